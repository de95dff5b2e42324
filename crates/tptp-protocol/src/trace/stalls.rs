//! What the writers and the readers of thread profiles agree on.

use std::hash::Hash;

use rustc_hash::FxHashMap;

/// The `option` that says that a trace has [`Stalls`](super::Stalls) records. Its value is the length in nanoseconds
/// from which a stall has TPTP's events too.
pub const STALL_EVENTS_KEY: &str = "jpi.shortestStallEvent";

/// An `objAlloc` with an id from here on only names a monitor or a thread, and is no allocation.
pub const FIRST_MONITOR_ID: i64 = 1_000_000_000_000_000;
pub const FIRST_THREAD_OBJECT_ID: i64 = 2 * FIRST_MONITOR_ID;
/// Ends the class of such an object in a trace that has true allocations too.
pub const STAND_IN_SUFFIX: &str = " (in thread events)";

/// Why a thread did not run, or what it did to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum StallKind {
    /// Blocked on `synchronized`.
    Monitor,
    /// Parked on a lock of `java.util.concurrent`.
    Lock,
    Wait,
    Park,
    Join,
    Sleep,
    Notify,
    Start,
    Interrupt,
}

impl StallKind {
    const NAMES: [(StallKind, &str); 9] = [
        (StallKind::Monitor, "monitor"),
        (StallKind::Lock, "lock"),
        (StallKind::Wait, "wait"),
        (StallKind::Park, "park"),
        (StallKind::Join, "join"),
        (StallKind::Sleep, "sleep"),
        (StallKind::Notify, "notify"),
        (StallKind::Start, "start"),
        (StallKind::Interrupt, "interrupt"),
    ];

    pub fn name(self) -> &'static str {
        StallKind::NAMES[self as usize].1
    }

    pub fn named(name: &str) -> Option<StallKind> {
        StallKind::NAMES.iter().find(|(_, known)| *known == name).map(|&(kind, _)| kind)
    }

    pub fn is_blocking(self) -> bool {
        matches!(self, StallKind::Monitor | StallKind::Lock)
    }

    /// Whether one event of the JVM's can end both. A join is a wait or a park.
    pub fn ends_like(self, other: StallKind) -> bool {
        use StallKind::*;
        self == other || matches!((self.min(other), self.max(other)), (Lock, Park) | (Lock | Wait | Park, Join))
    }
}

/// The cycles of two or more threads, in which each wants what its `holder` has.
pub fn cycles<T: Copy + Eq + Hash>(threads: impl Iterator<Item = T>, holder: impl Fn(&T) -> Option<T>) -> Vec<Vec<T>> {
    let (mut cycles, mut walk_that_saw) = (Vec::new(), FxHashMap::default());
    for first in threads {
        let mut path = Vec::new();
        for thread in std::iter::successors(Some(first), &holder) {
            if let Some(&walk) = walk_that_saw.get(&thread) {
                let cycle: Vec<T> = path.into_iter().skip_while(|&seen| seen != thread).collect();
                cycles.extend((walk == first && cycle.len() > 1).then_some(cycle));
                break;
            }
            walk_that_saw.insert(thread, first);
            path.push(thread);
        }
    }
    cycles
}
