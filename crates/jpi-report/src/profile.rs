use tptp_protocol::trace::{Event, FIRST_MONITOR_ID};

use crate::frames::Frames;
use crate::sections::Section;
use crate::sections::calls::Calls;
use crate::sections::gc::Gc;
use crate::sections::heap::Heap;
use crate::sections::plugins::Plugins;
use crate::sections::rules::Rules;
use crate::sections::run::Run;
use crate::sections::samples::Samples;
use crate::sections::threads::Threads;
use crate::sections::vm::Vm;
use crate::symbols::Symbols;

/// What a trace has said so far. It can be rendered between any two events.
#[derive(Default)]
pub struct Profile {
    pub symbols: Symbols,
    pub frames: Frames,
    pub run: Run,
    pub rules: Rules,
    pub calls: Calls,
    pub heap: Heap,
    pub threads: Threads,
    pub gc: Gc,
    pub samples: Samples,
    pub vm: Vm,
    pub plugins: Plugins,
}

impl Profile {
    /// A profile that keeps no single calls.
    pub fn new() -> Profile {
        Profile::default()
    }

    /// A profile that also keeps the longest calls of a per-call trace, up to `calls` of them, for a time axis.
    pub fn with_timeline(calls: usize) -> Profile {
        Profile { calls: Calls::with_timeline(calls), ..Profile::default() }
    }

    #[inline]
    pub fn apply(&mut self, event: &Event) {
        match event {
            Event::MethodEntry(entry) => self.calls.enter(entry, &mut self.symbols),
            Event::MethodExit(exit) => self.calls.exit(exit, &mut self.symbols),
            Event::ObjAlloc(object) if object.object >= FIRST_MONITOR_ID && self.threads.has_totals() => {
                self.threads.name_object(object, &mut self.symbols);
            }
            _ => self.apply_to_all(event),
        }
    }

    fn apply_to_all(&mut self, event: &Event) {
        self.symbols.apply(event);
        self.frames.apply(event);
        self.run.apply(event);
        self.rules.apply(event);
        self.calls.apply(event, &mut self.symbols);
        self.heap.apply(event, &mut self.symbols);
        self.threads.apply(event, &mut self.symbols, &mut self.frames, &self.heap);
        self.gc.apply(event);
        self.samples.apply(event, &mut self.symbols, &self.frames);
        self.vm.apply(event, &self.frames);
        self.plugins.apply(event);
    }

    /// Each section with the name of its topic, in the order that reports show them.
    pub fn topics(&self) -> [(&'static str, &dyn Section); 9] {
        [
            ("Rules", &self.rules),
            ("Calls", &self.calls),
            ("Samples", &self.samples),
            ("Heap", &self.heap),
            ("Threads", &self.threads),
            ("Plug-ins", &self.plugins),
            ("JVM", &self.gc),
            ("JVM", &self.vm),
            ("Run", &self.run),
        ]
    }

    pub fn sections(&self) -> Vec<&dyn Section> {
        self.topics().map(|(_, section)| section).into()
    }

    /// When the trace began, since 1970. Reports count times from here.
    pub fn start_ns(&self) -> i64 {
        self.run.start_ns.or(self.calls.first_ns()).unwrap_or(0)
    }

    /// The time of the latest event, since 1970.
    pub fn end_ns(&self) -> i64 {
        self.run.last_ns.max(self.calls.last_ns()).max(self.start_ns())
    }

    pub fn duration_ns(&self) -> i64 {
        self.since_start(self.end_ns())
    }

    pub fn since_start(&self, time_ns: i64) -> i64 {
        time_ns.saturating_sub(self.start_ns())
    }
}
