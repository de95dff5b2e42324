//! Writes TPTP's thread events, in the order that they were added, and around the faults of Eclipse's loaders.

use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use tptp_protocol::trace::*;

use super::subjects::Subject;
use crate::kernel::stacks::{StackId, Stacks};
use crate::kernel::threads::Thread;
use crate::kernel::{Output, TraceWriter, symbols};

const BATCH: usize = 256;

pub enum Entry {
    Started,
    Ending,
    Begin {
        kind: StallKind,
        subject: Subject,
        owner: i32,
        timeout_ms: i64,
        stack: StackId,
    },
    End {
        kind: StallKind,
        subject: Subject,
        timeout_ms: i64,
        timed_out: bool,
    },
    Notify {
        subject: Subject,
        all: bool,
    },
    /// With the target's `Thread.tid`.
    Start(i64),
    Interrupt(i64),
}

pub struct Journal {
    output: Output,
    waiting: Mutex<Vec<(Arc<Thread>, i64, Entry)>>,
    /// Only the writing thread locks it.
    scribe: Arc<Mutex<Scribe>>,
}

impl Journal {
    /// `beside_heap` is true if the heap profiler writes to the same trace.
    pub fn new(output: Output, stacks: Arc<Stacks>, beside_heap: bool) -> Journal {
        let scribe = Scribe { stacks, beside_heap, monitors: Vec::new(), threads: FxHashSet::default() };
        Journal { output, waiting: Mutex::default(), scribe: Arc::new(Mutex::new(scribe)) }
    }

    pub fn add(&self, thread: &Arc<Thread>, time_ns: i64, entry: Entry) {
        let mut waiting = self.waiting.lock();
        waiting.push((thread.clone(), time_ns, entry));
        if waiting.len() >= BATCH {
            self.send(&mut waiting);
        }
    }

    pub fn flush(&self) {
        self.send(&mut self.waiting.lock());
    }

    fn send(&self, waiting: &mut Vec<(Arc<Thread>, i64, Entry)>) {
        if !waiting.is_empty() {
            let (batch, scribe) = (std::mem::take(waiting), self.scribe.clone());
            self.output.send(move |trace| {
                let mut scribe = scribe.lock();
                batch.into_iter().for_each(|(thread, time_ns, entry)| scribe.write(trace, &thread, time_ns, entry));
            });
        }
    }
}

struct Scribe {
    stacks: Arc<Stacks>,
    beside_heap: bool,
    /// A bit for each number, set once the trace has named its object.
    monitors: Vec<u64>,
    /// The live threads whose objects it has named.
    threads: FxHashSet<i64>,
}

impl Scribe {
    fn write(&mut self, trace: &mut TraceWriter, actor: &Thread, time_ns: i64, entry: Entry) {
        let thread = trace.thread(actor);
        let stack = Vec::new();
        let event: Event = match entry {
            Entry::Started => return,
            Entry::Ending => {
                self.threads.remove(&actor.java_id);
                return;
            }
            Entry::Begin { kind: StallKind::Sleep, .. } => ThreadSleepStart { thread, time_ns }.into(),
            Entry::End { kind: StallKind::Sleep, .. } => ThreadSleepEnd { thread, time_ns }.into(),
            Entry::Begin { kind, subject, owner, timeout_ms, stack } => {
                let (object, stack) = (self.monitor(trace, thread, time_ns, subject), self.stacks.spelled(stack));
                if owner == Thread::all_virtual().id {
                    trace.thread(&Thread::all_virtual());
                }
                match kind.is_blocking() {
                    true => MonContendedEnter { thread, time_ns, object, owner, stack }.into(),
                    false => MonWait { thread, time_ns, object, timeout_ms, stack, excess_stack: Vec::new() }.into(),
                }
            }
            Entry::End { kind, subject, timeout_ms, timed_out } => {
                let object = self.monitor(trace, thread, time_ns, subject);
                match kind.is_blocking() {
                    true => MonContendedEntered { thread, time_ns, object, stack }.into(),
                    false => MonWaited { thread, time_ns, object, timeout_ms, stack, timed_out }.into(),
                }
            }
            Entry::Notify { subject, all } => {
                let object = self.monitor(trace, thread, time_ns, subject);
                MonNotifyCalled { thread, time_ns, object, all, stack }.into()
            }
            Entry::Start(target) => {
                let object = self.thread_object(trace, thread, time_ns, target);
                ThreadStartCalled { thread, time_ns, object, stack }.into()
            }
            Entry::Interrupt(target) => {
                let object = self.thread_object(trace, thread, time_ns, target);
                ThreadInterruptCalled { thread, time_ns, object, stack }.into()
            }
        };
        trace.event(event);
    }

    /// A thread's monitor has an id apart from the thread's object, or Eclipse would lose each `join`.
    fn monitor(&mut self, trace: &mut TraceWriter, thread: i32, time_ns: i64, subject: Subject) -> i64 {
        if subject.number == 0 {
            return 0;
        }
        let (word, bit) = (subject.number as usize / 64, 1 << (subject.number % 64));
        self.monitors.resize(self.monitors.len().max(word + 1), 0);
        let object = FIRST_MONITOR_ID + subject.number;
        if self.monitors[word] & bit == 0 {
            self.monitors[word] |= bit;
            self.name(trace, ObjAlloc { thread, time_ns, object, ..Default::default() }, subject.class_name());
        }
        object
    }

    fn thread_object(&mut self, trace: &mut TraceWriter, thread: i32, time_ns: i64, java_id: i64) -> i64 {
        let object = Thread::object_id(java_id);
        if self.threads.insert(java_id) {
            self.name(trace, ObjAlloc { thread, time_ns, object, ..Default::default() }, "java.lang.Thread");
        }
        object
    }

    /// Eclipse learns of an object only by its allocation, and counts that. So beside the heap profiler's true
    /// allocations, these go to classes of their own.
    fn name(&self, trace: &mut TraceWriter, object: ObjAlloc, class: &str) {
        let suffix = if self.beside_heap { STAND_IN_SUFFIX } else { "" };
        let class = symbols::class_id(&format!("{class}{suffix}"), "");
        trace.class(class, object.thread);
        trace.event(ObjAlloc { class: class.into(), ..object });
    }
}
