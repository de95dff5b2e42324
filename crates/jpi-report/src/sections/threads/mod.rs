//! What threads waited for: contended monitors, waits, sleeps and deadlocks.

mod views;

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use tptp_protocol::trace::{Event, Frame};

use super::heap::Heap;
use crate::symbols::{ClassIndex, Symbols, ThreadIndex};
use crate::timeline::{Longest, SpanKind};
use crate::units::add;

#[derive(Default)]
pub struct Threads {
    /// The stalls that have begun and not ended, with their start.
    open: BTreeMap<ThreadIndex, (Stall, i64)>,
    totals: IndexMap<Cause, Totals, FxBuildHasher>,
    ended: Longest<(ThreadIndex, Stall, i64)>,
    /// The monitor that each blocked thread wants. Unlike `open` it outlasts the thread, which an agent may end at exit.
    wanted: BTreeMap<ThreadIndex, Stall>,
    /// The monitors that any thread wants.
    contended: FxHashMap<i64, Monitor>,
}

#[derive(Default)]
struct Monitor {
    /// The latest that is known.
    owner: Option<ThreadIndex>,
    wanted_by: usize,
}

/// One spell in which a thread did not run.
#[derive(Clone, Copy)]
struct Stall {
    /// An index into `totals`.
    cause: usize,
    object: i64,
    owner: Option<ThreadIndex>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Cause {
    thread: ThreadIndex,
    kind: SpanKind,
    /// The monitor's class, if the trace says.
    class: Option<ClassIndex>,
    /// Only kept for blocking.
    stack: Vec<Frame>,
}

#[derive(Clone, Copy, Default)]
struct Totals {
    count: i64,
    ns: i64,
    max_ns: i64,
}

impl Totals {
    fn add(&mut self, other: Totals) {
        add(&mut self.count, other.count);
        add(&mut self.ns, other.ns);
        self.max_ns = self.max_ns.max(other.max_ns);
    }

    fn of_one(start_ns: i64, end_ns: i64) -> Totals {
        let ns = end_ns.saturating_sub(start_ns).max(0);
        Totals { count: 1, ns, max_ns: ns }
    }
}

impl Threads {
    pub(crate) fn apply(&mut self, event: &Event, symbols: &mut Symbols, heap: &Heap) {
        let mut cause = |thread, kind, object, stack: &[Frame]| Cause {
            thread: symbols.thread_index(thread),
            kind,
            class: heap.class_of(object),
            stack: stack.to_vec(),
        };
        match event {
            Event::MonContendedEnter(enter) => {
                let cause = cause(enter.thread, SpanKind::Blocked, enter.object, &enter.stack);
                let (thread, owner) = (cause.thread, (enter.owner > 0).then(|| symbols.thread_index(enter.owner)));
                let stall = self.begin(cause, enter.object, owner, enter.time_ns);
                self.wanted.insert(thread, stall);
                let monitor = self.contended.entry(enter.object).or_default();
                (monitor.owner, monitor.wanted_by) = (owner, monitor.wanted_by + 1);
            }
            Event::MonContendedEntered(entered) => {
                let thread = symbols.thread_index(entered.thread);
                self.end(thread, entered.time_ns);
                self.stop_wanting(thread);
                self.contended.entry(entered.object).and_modify(|monitor| monitor.owner = Some(thread));
            }
            // Eclipse shows no wait on object -1, which is no monitor.
            Event::MonWait(wait) => {
                let kind = if wait.object == -1 { SpanKind::Sleeping } else { SpanKind::Waiting };
                self.begin(cause(wait.thread, kind, wait.object, &[]), wait.object, None, wait.time_ns);
            }
            Event::ThreadSleepStart(sleep) => {
                self.begin(cause(sleep.thread, SpanKind::Sleeping, 0, &[]), 0, None, sleep.time_ns);
            }
            Event::MonWaited(waited) => self.end(symbols.thread_index(waited.thread), waited.time_ns),
            Event::ThreadSleepEnd(sleep) => self.end(symbols.thread_index(sleep.thread), sleep.time_ns),
            Event::ThreadEnd(end) => self.end(symbols.thread_index(end.thread), end.time_ns),
            _ => {}
        }
    }

    fn begin(&mut self, cause: Cause, object: i64, owner: Option<ThreadIndex>, time_ns: i64) -> Stall {
        let thread = cause.thread;
        self.end(thread, time_ns);
        self.stop_wanting(thread);
        let entry = self.totals.entry(cause);
        let stall = Stall { cause: entry.index(), object, owner };
        entry.or_default();
        self.open.insert(thread, (stall, time_ns));
        stall
    }

    fn stop_wanting(&mut self, thread: ThreadIndex) {
        if let Some(stall) = self.wanted.remove(&thread)
            && let Entry::Occupied(mut monitor) = self.contended.entry(stall.object)
        {
            monitor.get_mut().wanted_by -= 1;
            if monitor.get().wanted_by == 0 {
                monitor.remove();
            }
        }
    }

    fn end(&mut self, thread: ThreadIndex, time_ns: i64) {
        if let Some((stall, start_ns)) = self.open.remove(&thread) {
            let totals = Totals::of_one(start_ns, time_ns);
            self.totals[stall.cause].add(totals);
            self.ended.offer(totals.ns, (thread, stall, start_ns));
        }
    }

    fn cause(&self, stall: &Stall) -> &Cause {
        self.totals.get_index(stall.cause).expect("the index came from there").0
    }

    /// A stall that has not ended counts up to `now_ns`.
    fn totals_at(&self, now_ns: i64) -> impl Iterator<Item = (&Cause, Totals)> {
        let open =
            self.open.values().map(move |(stall, start_ns)| (self.cause(stall), Totals::of_one(*start_ns, now_ns)));
        self.totals.iter().map(|(cause, totals)| (cause, *totals)).chain(open)
    }

    /// Cycles of blocked threads, in which each wants a monitor that the next one holds.
    fn deadlocks(&self) -> Vec<Vec<ThreadIndex>> {
        let holder = |thread: &ThreadIndex| self.contended.get(&self.wanted.get(thread)?.object)?.owner;
        let (mut cycles, mut walk_that_saw) = (Vec::new(), FxHashMap::default());
        for &first in self.wanted.keys() {
            let mut path = Vec::new();
            for thread in std::iter::successors(Some(first), holder) {
                if let Some(&walk) = walk_that_saw.get(&thread) {
                    let cycle: Vec<ThreadIndex> = path.into_iter().skip_while(|&seen| seen != thread).collect();
                    cycles.extend((walk == first && cycle.len() > 1).then_some(cycle));
                    break;
                }
                walk_that_saw.insert(thread, first);
                path.push(thread);
            }
        }
        cycles
    }
}
