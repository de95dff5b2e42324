//! The stalls that are going on, and the totals that have not been sent. No lock here is held across a call to the JVM.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use parking_lot::{Mutex, MutexGuard};
use rustc_hash::FxHashMap;
use tptp_protocol::trace::{Event, STALL_EVENTS_KEY, StallKind, Stalls, TraceOption};

use super::journal::{Entry, Journal};
use super::owners::Owner;
use super::subjects::Subject;
use crate::jvm::Held;
use crate::kernel::stacks::{StackId, Stacks};
use crate::kernel::threads::Thread;
use crate::kernel::{Checkpoint, Output, TraceWriter, clock};

const PROFILER: &str = "threads";
const SHARDS: usize = 32;
/// Past this many, a shard's totals are sent at once.
const MOST_TOTALS: usize = 4096;
/// In totals, objects with higher numbers are known by their class alone.
const MOST_NUMBERED: i64 = 10_000;
/// A server's idle threads would write gigabytes an hour. So after each run of this many, a stall must be twice as long.
const EVENTS_AT_ONE_LENGTH: u64 = 1000;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Cause {
    /// Its id in the trace. All virtual threads share one.
    pub thread: i32,
    pub owner: Owner,
    pub kind: StallKind,
    pub subject: Subject,
    pub stack: StackId,
    pub is_pinned: bool,
}

#[derive(Clone, Copy, Default)]
struct Totals {
    count: i64,
    ns: i64,
    max_ns: i64,
}

impl Totals {
    fn add_to(self, totals: &mut FxHashMap<Cause, Totals>, mut cause: Cause) {
        if cause.subject.number > MOST_NUMBERED {
            cause.subject.number = 0;
        }
        let sum = totals.entry(cause).or_default();
        *sum = Totals { count: sum.count + self.count, ns: sum.ns + self.ns, max_ns: sum.max_ns.max(self.max_ns) };
    }
}

/// Defines what the events name.
fn events(trace: &mut TraceWriter, stacks: &Stacks, totals: FxHashMap<Cause, Totals>) -> Vec<Event> {
    let event = |(Cause { thread, owner, kind, subject, stack, is_pinned }, Totals { count, ns, max_ns })| {
        let Owner { thread: owner, is_inferred: is_owner_inferred } = owner;
        if [thread, owner].contains(&Thread::all_virtual().id) {
            trace.thread(&Thread::all_virtual());
        }
        let (kind, class, monitor) = (kind.name().to_owned(), subject.class_name().to_owned(), subject.number);
        let stack = stacks.define(trace, stack);
        Stalls { thread, kind, class, monitor, owner, stack, is_pinned, count, ns, max_ns, is_owner_inferred }.into()
    };
    totals.into_iter().map(event).collect()
}

/// What the watcher needs to ask the JVM about a stall.
pub struct Watched {
    pub thread: Held,
    pub object: Option<Held>,
    /// It has no timeout, so it can be part of a deadlock.
    pub is_endless: bool,
    /// It began before the session, so no hook may see its end.
    pub is_inherited: bool,
}

pub struct Stall {
    pub cause: Cause,
    pub start_ns: i64,
    pub timeout_ms: i64,
    /// The thread to write its events for, if it gets any.
    pub thread: Option<Arc<Thread>>,
    pub watched: Option<Arc<Watched>>,
    pub progress: Progress,
}

impl Stall {
    /// What the totals lack of it.
    fn uncharged(&self, now_ns: i64) -> Totals {
        let earlier_ns = self.progress.charged_ns;
        let max_ns = (now_ns - self.start_ns).max(earlier_ns.unwrap_or(0));
        Totals { count: earlier_ns.is_none().into(), ns: max_ns - earlier_ns.unwrap_or(0), max_ns }
    }
}

/// How much of a stall the trace has.
#[derive(Default)]
pub struct Progress {
    charged_ns: Option<i64>,
    has_begun: bool,
}

#[derive(Default)]
struct Shard {
    /// By `Thread.tid`.
    open: FxHashMap<i64, Stall>,
    totals: FxHashMap<Cause, Totals>,
}

pub struct Ledger {
    shards: [Mutex<Shard>; SHARDS],
    is_paused: AtomicBool,
    /// How often totals have been sent for good.
    sendings: Arc<AtomicU64>,
    /// Shorter stalls are only in the totals. With 0, all have events.
    shortest_event_ns: i64,
    /// How many stalls have had events: those that block apart from the rest, which would crowd them out.
    events: [AtomicU64; 2],
    output: Output,
    pub stacks: Arc<Stacks>,
    pub journal: Journal,
}

impl Ledger {
    pub fn new(output: Output, shortest_event_ns: i64, beside_heap: bool) -> Ledger {
        let stacks = Arc::new(Stacks::default());
        let journal = Journal::new(output.clone(), stacks.clone(), beside_heap);
        let (shards, is_paused, sendings, events) = Default::default();
        Ledger { shards, is_paused, sendings, shortest_event_ns, events, output, stacks, journal }
    }

    fn shard(&self, thread_id: i64) -> MutexGuard<'_, Shard> {
        self.shards[thread_id as usize % SHARDS].lock()
    }

    pub fn is_paused(&self) -> bool {
        self.is_paused.load(Relaxed)
    }

    /// A stall within another, as when a sleep has to load a class, is part of the outer one.
    pub fn begin(&self, thread_id: i64, mut stall: Stall) {
        let is_inherited = |stall: &Stall| stall.watched.as_ref().is_some_and(|watched| watched.is_inherited);
        let mut shard = self.shard(thread_id);
        let is_over = |open: &Stall| is_inherited(open) || open.cause.kind.ends_like(stall.cause.kind);
        if shard.open.get(&thread_id).is_some_and(|open| is_inherited(&stall) || !is_over(open)) {
            return drop(shard);
        }
        let mut earlier = shard.open.remove(&thread_id);
        if let Some(earlier) = &mut earlier {
            self.close(&mut shard.totals, earlier, stall.start_ns, false);
        }
        if self.shortest_event_ns == 0 {
            self.write_begin(&mut stall);
        }
        shard.open.insert(thread_id, stall);
        drop(shard);
    }

    /// Ends the thread's stall, if it `is_over`, and returns its cause.
    pub fn end(&self, thread_id: i64, timed_out: bool, is_over: impl FnOnce(&Stall) -> bool) -> Option<Cause> {
        let (now_ns, mut shard) = (clock::now_ns(), self.shard(thread_id));
        let is_over = shard.open.get(&thread_id).is_some_and(is_over);
        let mut stall = is_over.then(|| shard.open.remove(&thread_id))??;
        self.close(&mut shard.totals, &mut stall, now_ns, timed_out);
        drop(shard);
        Some(stall.cause)
    }

    /// Counts something that takes no time, such as a notify.
    pub fn count(&self, thread_id: i64, cause: Cause) {
        self.add(&mut self.shard(thread_id).totals, cause, Totals { count: 1, ..Totals::default() });
    }

    pub fn with_stall<T>(&self, thread_id: i64, work: impl FnOnce(&mut Stall) -> T) -> Option<T> {
        self.shard(thread_id).open.get_mut(&thread_id).map(work)
    }

    pub fn each_stall(&self, mut work: impl FnMut(i64, &mut Stall)) {
        for shard in &self.shards {
            shard.lock().open.iter_mut().for_each(|(&thread_id, stall)| work(thread_id, stall));
        }
    }

    /// Writes the event that begins a stall, unless the trace has it.
    pub fn write_begin(&self, stall: &mut Stall) {
        let Stall { cause: Cause { kind, subject, owner, stack, .. }, timeout_ms, .. } = *stall;
        if let Some(thread) = stall.thread.as_ref().filter(|_| !stall.progress.has_begun && !self.is_paused()) {
            // These events have no way to mark an inference.
            let owner = owner.certain();
            self.journal.add(thread, stall.start_ns, Entry::Begin { kind, subject, owner, timeout_ms, stack });
            stall.progress.has_begun = true;
            let events = self.events[usize::from(kind.is_blocking())].fetch_add(1, Relaxed) + 1;
            if events.is_multiple_of(EVENTS_AT_ONE_LENGTH) && self.shortest_event_ns != 0 {
                let value = self.shortest_event_ns(kind).to_string();
                self.output.send(|trace| trace.event(TraceOption { key: STALL_EVENTS_KEY.to_owned(), value }));
            }
        }
    }

    fn shortest_event_ns(&self, kind: StallKind) -> i64 {
        let doublings = self.events[usize::from(kind.is_blocking())].load(Relaxed) / EVENTS_AT_ONE_LENGTH;
        self.shortest_event_ns << doublings.min(20)
    }

    fn close(&self, totals: &mut FxHashMap<Cause, Totals>, stall: &mut Stall, now_ns: i64, timed_out: bool) {
        self.charge(totals, stall, now_ns);
        let Stall { cause: Cause { kind, subject, .. }, timeout_ms, .. } = *stall;
        if let Some(thread) = stall.thread.as_ref().filter(|_| stall.progress.has_begun) {
            self.journal.add(thread, now_ns.max(stall.start_ns), Entry::End { kind, subject, timeout_ms, timed_out });
        }
        stall.progress.has_begun = false;
    }

    /// Adds what is new of a stall to the totals.
    fn charge(&self, totals: &mut FxHashMap<Cause, Totals>, stall: &mut Stall, now_ns: i64) {
        let new = stall.uncharged(now_ns);
        if new.max_ns >= self.shortest_event_ns(stall.cause.kind) {
            self.write_begin(stall);
        }
        stall.progress.charged_ns = Some(new.max_ns);
        self.add(totals, stall.cause, new);
    }

    fn add(&self, totals: &mut FxHashMap<Cause, Totals>, cause: Cause, new: Totals) {
        if self.is_paused() {
            return;
        }
        new.add_to(totals, cause);
        if totals.len() >= MOST_TOTALS {
            self.send(totals);
        }
    }

    fn send(&self, totals: &mut FxHashMap<Cause, Totals>) {
        if totals.is_empty() {
            return;
        }
        self.sendings.fetch_add(1, Relaxed);
        // It holds the definitions of the threads.
        self.journal.flush();
        let (totals, stacks) = (std::mem::take(totals), self.stacks.clone());
        self.output.send(move |trace| {
            trace.set_provisional(PROFILER, Vec::new());
            events(trace, &stacks, totals).into_iter().for_each(|event| trace.event(event));
        });
    }

    /// Keeps a file current, with the stalls that go on: a program that hangs is often killed.
    pub fn checkpoint(&self) {
        match self.output.ask(TraceWriter::wanted_checkpoint).flatten() {
            None => self.flush(),
            Some(Checkpoint::Snapshot) => self.snapshot(),
            Some(Checkpoint::Tail) => self.send_provisional(),
        }
    }

    /// Gives checkpoints what the next snapshot would send, so that the file does not grow with time.
    fn send_provisional(&self) {
        let (mut all, now_ns, stacks) = (FxHashMap::default(), clock::now_ns(), self.stacks.clone());
        let (sendings, earlier_sendings) = (self.sendings.clone(), self.sendings.load(Relaxed));
        for shard in &self.shards {
            let Shard { open, totals } = &*shard.lock();
            totals.iter().for_each(|(&cause, totals)| totals.add_to(&mut all, cause));
            open.values().for_each(|stall| stall.uncharged(now_ns).add_to(&mut all, stall.cause));
        }
        self.journal.flush();
        self.output.send(move |trace| {
            // Otherwise some of these may be in the trace already.
            if sendings.load(Relaxed) == earlier_sendings {
                let events = events(trace, &stacks, all);
                trace.set_provisional(PROFILER, events);
            }
        });
    }

    /// Sends the totals of the stalls that have ended.
    fn flush(&self) {
        self.shards.iter().for_each(|shard| self.send(&mut shard.lock().totals));
        self.journal.flush();
    }

    /// Sends the totals, with the stalls that go on up to now.
    pub fn snapshot(&self) {
        self.settle(|totals, stall, now_ns| self.charge(totals, stall, now_ns));
    }

    /// Ends every stall in the trace. Those that outlast the pause begin again after it.
    pub fn pause(&self) {
        self.settle(|totals, stall, now_ns| self.close(totals, stall, now_ns, false));
        self.is_paused.store(true, Relaxed);
    }

    pub fn resume(&self) {
        let now_ns = clock::now_ns();
        self.each_stall(|_, stall| {
            (stall.start_ns, stall.progress.charged_ns) =
                (stall.start_ns.max(now_ns), stall.progress.charged_ns.and(Some(0)));
        });
        self.is_paused.store(false, Relaxed);
    }

    /// Lets go of the program's objects, once the trace has all.
    pub fn clear(&self) {
        self.is_paused.store(true, Relaxed);
        for shard in &self.shards {
            let open = std::mem::take(&mut shard.lock().open);
            drop(open);
        }
    }

    fn settle(&self, work: impl Fn(&mut FxHashMap<Cause, Totals>, &mut Stall, i64)) {
        for shard in &self.shards {
            let Shard { open, totals } = &mut *shard.lock();
            let now_ns = clock::now_ns();
            open.values_mut().for_each(|stall| work(totals, stall, now_ns));
        }
        self.flush();
    }
}
