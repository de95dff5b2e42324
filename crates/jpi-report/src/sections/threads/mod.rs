//! What threads waited for: contended locks, waits, sleeps and deadlocks.
//!
//! Our own traces bring totals and deadlocks, and their events only fill the time axis. In others, all comes from events.

pub(super) mod sites;
mod views;

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use tptp_protocol::trace::{
    Event, FIRST_MONITOR_ID, Frame, ObjAlloc, STALL_EVENTS_KEY, STAND_IN_SUFFIX, StallKind, cycles,
};

use super::heap::Heap;
use crate::View;
use crate::frames::Frames;
use crate::symbols::{ClassIndex, Symbols, ThreadIndex, source_name};
use crate::timeline::Longest;
use crate::tree::NodeId;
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
    /// Set if the trace brings totals: shorter stalls have no events.
    shortest_event_ns: Option<i64>,
    reported: IndexMap<Cause, Totals, FxBuildHasher>,
    reported_deadlocks: Vec<Vec<Link>>,
    object_classes: FxHashMap<i64, ClassIndex>,
}

/// One thread of a deadlock.
#[derive(Clone, Copy)]
struct Link {
    thread: ThreadIndex,
    class: Option<ClassIndex>,
    monitor: i64,
    holder: ThreadIndex,
    stack: NodeId,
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
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Cause {
    thread: ThreadIndex,
    kind: StallKind,
    /// The monitor's class, if the trace says.
    class: Option<ClassIndex>,
    /// 0 if monitors are not told apart.
    monitor: i64,
    owner: Option<ThreadIndex>,
    is_owner_inferred: bool,
    stack: NodeId,
    is_pinned: bool,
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
    pub(crate) fn has_totals(&self) -> bool {
        self.shortest_event_ns.is_some()
    }

    pub(crate) fn name_object(&mut self, object: &ObjAlloc, symbols: &mut Symbols) {
        let class = symbols.class_index(object.class);
        let name = symbols.class(class).trim_end_matches(STAND_IN_SUFFIX).to_owned();
        self.object_classes.insert(object.object, symbols.class_named(name));
    }

    pub(crate) fn apply(&mut self, event: &Event, symbols: &mut Symbols, frames: &mut Frames, heap: &Heap) {
        let mut cause = |thread, kind, object, stack: &[Frame]| Cause {
            thread: symbols.thread_index(thread),
            kind,
            class: self.object_classes.get(&object).copied().or_else(|| heap.class_of(object)),
            monitor: 0,
            owner: None,
            is_owner_inferred: false,
            stack: frames.spelled(if self.has_totals() { &[] } else { stack }),
            is_pinned: false,
        };
        let class =
            |symbols: &mut Symbols, name: &str| (!name.is_empty()).then(|| symbols.class_named(source_name(name)));
        match event {
            Event::TraceOption(option) if option.key == STALL_EVENTS_KEY => {
                self.shortest_event_ns = self.shortest_event_ns.max(option.value.parse().ok());
            }
            Event::Stalls(stalls) => {
                let Some(kind) = StallKind::named(&stalls.kind) else { return };
                let cause = Cause {
                    thread: symbols.thread_index(stalls.thread),
                    kind,
                    class: class(symbols, &stalls.class),
                    monitor: stalls.monitor,
                    owner: (stalls.owner > 0).then(|| symbols.thread_index(stalls.owner)),
                    is_owner_inferred: stalls.is_owner_inferred,
                    stack: frames.stack(stalls.stack),
                    is_pinned: stalls.is_pinned,
                };
                let totals = Totals { count: stalls.count.max(0), ns: stalls.ns.max(0), max_ns: stalls.max_ns };
                self.reported.entry(cause).or_default().add(totals);
            }
            Event::DeadlockLink(link) => {
                let (thread, holder) = (symbols.thread_index(link.thread), symbols.thread_index(link.holder));
                let (class, stack) = (class(symbols, &link.class), frames.stack(link.stack));
                let new = Link { thread, class, monitor: link.monitor, holder, stack };
                match self.reported_deadlocks.last_mut().filter(|_| link.position > 0) {
                    Some(cycle) => cycle.push(new),
                    None => self.reported_deadlocks.push(vec![new]),
                }
            }
            Event::MonContendedEnter(enter) => {
                let cause = cause(enter.thread, StallKind::Monitor, enter.object, &enter.stack);
                let (thread, owner) = (cause.thread, (enter.owner > 0).then(|| symbols.thread_index(enter.owner)));
                let stall = self.begin(Cause { owner, ..cause }, enter.object, enter.time_ns);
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
                let kind = if wait.object == -1 { StallKind::Sleep } else { StallKind::Wait };
                self.begin(cause(wait.thread, kind, wait.object, &wait.stack), wait.object, wait.time_ns);
            }
            Event::ThreadSleepStart(sleep) => {
                self.begin(cause(sleep.thread, StallKind::Sleep, 0, &[]), 0, sleep.time_ns);
            }
            Event::MonWaited(waited) => self.end(symbols.thread_index(waited.thread), waited.time_ns),
            Event::ThreadSleepEnd(sleep) => self.end(symbols.thread_index(sleep.thread), sleep.time_ns),
            Event::ThreadEnd(end) => self.end(symbols.thread_index(end.thread), end.time_ns),
            _ => {}
        }
    }

    fn begin(&mut self, cause: Cause, object: i64, time_ns: i64) -> Stall {
        let thread = cause.thread;
        self.end(thread, time_ns);
        self.stop_wanting(thread);
        let entry = self.totals.entry(cause);
        let stall = Stall { cause: entry.index(), object };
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

    /// A stall that has not ended counts up to the end of the trace.
    fn shown_totals<'a>(&'a self, view: &'a View) -> impl Iterator<Item = (&'a Cause, Totals)> {
        let open = self.open.values().filter(|_| !self.has_totals());
        let open = open.map(|(stall, start_ns)| (self.cause(stall), Totals::of_one(*start_ns, view.profile.end_ns())));
        let ended = if self.has_totals() { &self.reported } else { &self.totals };
        ended.iter().map(|(cause, totals)| (cause, *totals)).chain(open).filter(|(cause, _)| view.shows(cause.thread))
    }

    /// Cycles of blocked threads, in which each wants a monitor that the next one holds.
    fn deadlocks(&self) -> Vec<Vec<Link>> {
        if self.has_totals() {
            return self.reported_deadlocks.clone();
        }
        let holder = |thread: &ThreadIndex| self.contended.get(&self.wanted.get(thread)?.object)?.owner;
        let link = |thread: ThreadIndex| {
            let stall = &self.wanted[&thread];
            let Cause { class, stack, .. } = *self.cause(stall);
            Some(Link { thread, class, monitor: stall.object, holder: holder(&thread)?, stack })
        };
        let cycles = cycles(self.wanted.keys().copied(), holder);
        cycles.into_iter().map(|cycle| cycle.into_iter().filter_map(link).collect()).collect()
    }
}

impl Stall {
    fn monitor(&self) -> i64 {
        self.object % FIRST_MONITOR_ID
    }
}
