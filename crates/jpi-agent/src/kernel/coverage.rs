//! Counts what the filters let through, to explain a profile that is empty or nearly so.

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use tptp_protocol::filter::Rule;

#[derive(Default)]
pub struct Coverage(Mutex<Counts>);

#[derive(Default)]
struct Counts {
    probed: u64,
    /// Classes that are not the JDK's.
    seen: u64,
    excluded_by: FxHashMap<String, u64>,
}

impl Coverage {
    pub fn saw_application_class(&self) {
        self.0.lock().seen += 1;
    }

    pub fn probed(&self) {
        self.0.lock().probed += 1;
    }

    pub fn excluded(&self, rule: &Rule) {
        *self.0.lock().excluded_by.entry(rule.to_string()).or_default() += 1;
    }

    /// A line for the user if no class got probes, or only one of many.
    pub fn why_nearly_empty(&self) -> Option<String> {
        let Counts { probed, seen, excluded_by } = &*self.0.lock();
        let widest = excluded_by.iter().max_by_key(|&(rule, count)| (count, rule));
        let summary = format!("classes seen outside the JDK: {seen}, probed: {probed}");
        match widest {
            Some((rule, count)) if *probed <= 1 => Some(format!("{summary}; the rule `{rule}` excluded {count}")),
            None if *probed == 0 => Some(format!("{summary}; the JDK's own are left out unless a rule includes them")),
            _ => None,
        }
    }
}
