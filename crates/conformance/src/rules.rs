//! The rules of the trace format. Eclipse's loaders pass over most breaches in silence, and show wrong numbers.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use quick_xml::events::Event as Xml;
use rustc_hash::{FxHashMap, FxHashSet};
use tptp_protocol::trace::{Decoder, Ending, Event, Format};

use crate::Report;

pub const DECODES: &str = "is well-formed";
pub const ENDS: &str = "ends, with no call left open";
pub const HEADER: &str = "has its header first, in order";
pub const DEFINED: &str = "defines each id once, before its use";
pub const NESTS: &str = "nests its calls";
pub const TIME_RISES: &str = "has rising times within each thread";
pub const SPELLING: &str = "spells times and signatures as the loaders need";

const HEADER_ELEMENTS: [&str; 4] = ["node", "processCreate", "agentCreate", "traceStart"];
/// The binary messages whose bodies Eclipse skips. Any other unknown id ends an import.
const SKIPPED_IDS: [i64; 9] = [1018, 1019, 1020, 1021, 1022, 1025, 1026, 1028, 1029];

pub fn check(path: &Path, group: &'static str, report: &mut Report) {
    let (mut decoder, mut checker) = (Decoder::new(), Checker::default());
    let decoded = File::open(path).map_err(anyhow::Error::from).and_then(|file| {
        let mut input = BufReader::new(file);
        while decoder.feed_from(&mut input, |event| checker.event(event))? {}
        ensure!(checker.position > 0, "it holds no event");
        Ok(())
    });
    if decoded.is_err() {
        report.add(group, DECODES, decoded);
        return;
    }
    let is_open = checker.threads.values().any(|thread| !thread.depths.is_empty() || thread.aggregated > 0);
    checker.require(decoder.ending() == Ending::Whole && checker.has_ended, ENDS, || "it is cut short".into());
    checker.require(!is_open, ENDS, || "a call has no exit".into());
    if let Some(Err(error)) = (decoder.format() == Some(Format::Xml)).then(|| check_time_spelling(path)) {
        checker.breaches.entry(SPELLING).or_insert((error.to_string(), 1));
    }
    for rule in [DECODES, HEADER, DEFINED, NESTS, TIME_RISES, SPELLING, ENDS] {
        let breach = checker.breaches.get(rule).map(|(first, count)| anyhow!("{first} ({count} in all)"));
        report.add(group, rule, breach.map_or(Ok(()), Err));
    }
}

#[derive(Default)]
struct Checker {
    position: u64,
    header_seen: usize,
    has_ended: bool,
    defined: FxHashSet<(Kind, i64)>,
    threads: FxHashMap<i32, Thread>,
    /// For each rule: its first breach, and how many there were.
    breaches: FxHashMap<&'static str, (String, u64)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
    Thread,
    Class,
    Method,
    Object,
}

#[derive(Default)]
struct Thread {
    last_ns: i64,
    depths: Vec<i64>,
    aggregated: usize,
}

impl Checker {
    fn require(&mut self, holds: bool, rule: &'static str, breach: impl FnOnce() -> String) {
        if !holds {
            self.breaches.entry(rule).or_insert_with(|| (format!("at event {}, {}", self.position, breach()), 0)).1 +=
                1;
        }
    }

    fn define(&mut self, kind: Kind, id: i64) {
        let is_new = self.defined.insert((kind, id));
        self.require(is_new && id > 0, DEFINED, || format!("{kind:?} {id} is defined again, or is not positive"));
    }

    fn uses(&mut self, kind: Kind, id: impl Into<i64>) {
        let id = id.into();
        self.require(self.defined.contains(&(kind, id)), DEFINED, || format!("{kind:?} {id} is not defined"));
    }

    fn may_use(&mut self, kind: Kind, id: impl Into<i64>) {
        Some(id.into()).filter(|&id| id != 0).into_iter().for_each(|id| self.uses(kind, id));
    }

    fn thread(&mut self, id: i32) -> &mut Thread {
        self.uses(Kind::Thread, id);
        self.threads.entry(id).or_default()
    }

    /// Calls and monitor events may be buffered apart, so only calls are compared with one another.
    fn call_at(&mut self, thread: i32, time_ns: i64) {
        let last_ns = std::mem::replace(&mut self.thread(thread).last_ns, time_ns);
        self.require(time_ns >= last_ns, TIME_RISES, || format!("thread {thread} goes back {} ns", last_ns - time_ns));
    }

    fn monitor(&mut self, thread: i32, object: i64) {
        self.uses(Kind::Thread, thread);
        self.may_use(Kind::Object, object);
    }

    fn event(&mut self, event: &Event) {
        self.position += 1;
        let (element, due) = (event.element(), HEADER_ELEMENTS.get(self.header_seen));
        if due.is_some() || HEADER_ELEMENTS.contains(&element) {
            self.require(due == Some(&element), HEADER, || format!("<{element}> is out of place"));
            self.header_seen += 1;
        }
        match event {
            Event::TraceEnd(_) => self.has_ended = true,
            // A repeat renames the thread.
            Event::ThreadStart(start) => _ = self.defined.insert((Kind::Thread, start.thread.into())),
            Event::ThreadEnd(end) => self.uses(Kind::Thread, end.thread),
            Event::ClassDef(class) => {
                self.may_use(Kind::Thread, class.thread);
                self.define(Kind::Class, class.class);
            }
            Event::MethodDef(method) => {
                self.uses(Kind::Class, method.class);
                self.define(Kind::Method, method.method.into());
                self.require(is_descriptor(&method.signature), SPELLING, || {
                    format!("{:?} is no descriptor", method.signature)
                });
            }
            Event::MethodEntry(entry) => {
                self.uses(Kind::Method, entry.method);
                self.uses(Kind::Class, entry.class);
                self.call_at(entry.thread, entry.time_ns);
                let depths = &mut self.threads.entry(entry.thread).or_default().depths;
                let caller = depths.last().copied().unwrap_or(0);
                depths.push(entry.depth);
                self.require(entry.depth > caller, NESTS, || "a call is no deeper than its caller".into());
            }
            Event::MethodExit(exit) => {
                self.call_at(exit.thread, exit.time_ns);
                let was_open = self.threads.entry(exit.thread).or_default().depths.pop().is_some();
                self.require(was_open, NESTS, || "an exit has no entry".into());
            }
            Event::AgMethodEntry(entry) => {
                self.uses(Kind::Method, entry.method);
                let thread = self.thread(entry.thread);
                thread.aggregated += 1;
                let is_outside_calls = thread.depths.is_empty();
                self.require(is_outside_calls, NESTS, || "totals come inside an open call".into());
            }
            Event::AgMethodExit(exit) => {
                let open = &mut self.thread(exit.thread).aggregated;
                let was_open = std::mem::replace(open, open.saturating_sub(1)) > 0;
                self.require(was_open, NESTS, || "an exit has no entry".into());
            }
            Event::ObjAlloc(allocation) => {
                self.may_use(Kind::Thread, allocation.thread);
                self.may_use(Kind::Class, allocation.class);
                self.may_use(Kind::Method, allocation.method);
                self.define(Kind::Object, allocation.object);
            }
            Event::ObjFree(free) => {
                self.uses(Kind::Object, free.object);
                self.defined.remove(&(Kind::Object, free.object));
            }
            Event::MonWait(it) => self.monitor(it.thread, it.object),
            Event::MonWaited(it) => self.monitor(it.thread, it.object),
            Event::MonContendedEnter(it) => self.monitor(it.thread, it.object),
            Event::MonContendedEntered(it) => self.monitor(it.thread, it.object),
            Event::MonNotifyCalled(it) => self.monitor(it.thread, it.object),
            Event::Opaque(it) => {
                self.require(SKIPPED_IDS.contains(&it.id), DECODES, || format!("message {} ends an import", it.id))
            }
            _ => {}
        }
    }
}

/// JVMS 4.3.3. An old agent's empty signature is harmless.
fn is_descriptor(signature: &str) -> bool {
    fn after_type(text: &str) -> Option<&str> {
        let text = text.trim_start_matches('[');
        let class = || Some(text.strip_prefix('L')?.split_once(';')?.1);
        text.strip_prefix(['B', 'C', 'D', 'F', 'I', 'J', 'S', 'Z']).or_else(class)
    }
    let Some(mut rest) = signature.strip_prefix('(') else { return signature.is_empty() };
    while let Some(after) = after_type(rest) {
        rest = after;
    }
    rest.strip_prefix(')').is_some_and(|result| result == "V" || after_type(result) == Some(""))
}

/// The loaders drop a time's last character, so `0.5` reads as 0.
fn check_time_spelling(path: &Path) -> Result<()> {
    let (mut reader, mut buffer) = (quick_xml::Reader::from_reader(BufReader::new(File::open(path)?)), Vec::new());
    loop {
        match reader.read_event_into(&mut buffer) {
            Ok(Xml::Start(element) | Xml::Empty(element)) => {
                for name in ["time", "cpuTime", "overhead"] {
                    let Some(value) = element.try_get_attribute(name)?.map(|attribute| attribute.value) else {
                        continue;
                    };
                    let has_nine_decimals = value.split_once('.').is_some_and(|(_, decimals)| decimals.len() == 9);
                    ensure!(has_nine_decimals || value == "0", "{name}={value:?} needs nine decimals");
                }
            }
            // A trace that is cut short breaks another rule.
            Ok(Xml::Eof) | Err(_) => return Ok(()),
            Ok(_) => {}
        }
        buffer.clear();
    }
}
