//! Counts what the filters let through, to explain a profile that is empty or nearly so.

use jpi_report::sections::run::COVERAGE_NOTE;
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
    pub fn why_nearly_empty(&self, rules: &[Rule]) -> Option<String> {
        let Counts { probed, seen, excluded_by } = &*self.0.lock();
        let widest = excluded_by.iter().max_by_key(|&(rule, count)| (count, rule));
        let summary = format!("{COVERAGE_NOTE}: {seen}, probed: {probed}");
        let (the_rest, included) = (Rule::new("*", "*", false).to_string(), included_patterns(rules));
        match widest {
            Some((rule, count)) if *probed <= 1 && *rule == the_rest && !included.is_empty() => {
                let meant = included.iter().find_map(|pattern| as_method(pattern));
                let hint = meant.map(|pattern| format!("; for a method, write `{pattern}`")).unwrap_or_default();
                Some(format!("{summary}; including only `{}` left out {count}{hint}", included.join("`, `")))
            }
            Some((rule, count)) if *probed <= 1 => Some(format!("{summary}; the rule `{rule}` excluded {count}")),
            None if *probed == 0 => Some(format!("{summary}; the JDK's own are left out unless a rule includes them")),
            _ => None,
        }
    }
}

/// The inclusions as a user writes them: without the rules that a bare name brings for its members.
fn included_patterns(rules: &[Rule]) -> Vec<String> {
    let mut patterns: Vec<String> = Vec::new();
    let reachable = rules.iter().take_while(|rule| rule.class != "*" || rule.method != "*");
    for Rule { class, method, .. } in reachable.filter(|rule| rule.include) {
        let owner = class.strip_suffix(".*").or(class.strip_suffix("$*"));
        if owner.is_none() || owner != patterns.last().map(String::as_str) {
            patterns.push(if method == "*" { class.clone() } else { format!("{class}#{method}") });
        }
    }
    patterns
}

/// `a.Shop#fib` for `a.Shop.fib`.
fn as_method(pattern: &str) -> Option<String> {
    let (class, method) = pattern.rsplit_once('.').filter(|_| !pattern.contains('#'))?;
    let is_one = class.rsplit('.').next()?.starts_with(char::is_uppercase) && !method.starts_with(char::is_uppercase);
    is_one.then(|| format!("{class}#{method}"))
}
