//! Holds threads that allocate, from a census's collection to its walk, which would take their garbage for live.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;

use super::lanes;
use super::profiler::Recording;
use crate::kernel::clock;
use crate::kernel::thread_cells::ThreadCell;

/// In case the collection waits for a thread that is held.
const LONGEST_NS: i64 = 10_000_000_000;
/// By then the walk has stopped the world, unless it waits for a held thread that is mounting a virtual one.
const WALK_START_NS: i64 = 50_000_000;

/// 0 while it is open.
static OPENS_NS: AtomicI64 = AtomicI64::new(0);

/// Opens when it is dropped.
pub struct Closed;

pub fn close(recording: &Recording) -> Closed {
    OPENS_NS.store(clock::now_ns() + LONGEST_NS, Relaxed);
    // A thread that connects after this takes its lane's lock, and so sees that the gate is closed.
    lanes::each(recording).filter_map(|lane| lane.home).for_each(|home| home.disconnect());
    Closed
}

impl Closed {
    pub fn before_walk(&self) {
        OPENS_NS.store(clock::now_ns() + WALK_START_NS, Relaxed);
    }
}

impl Drop for Closed {
    fn drop(&mut self) {
        OPENS_NS.store(0, Relaxed);
    }
}

/// For the end of the probes' slow path, with no lock held.
#[inline]
pub fn pass() {
    while let opens_ns @ 1.. = OPENS_NS.load(Relaxed)
        && clock::now_ns() < opens_ns
    {
        std::thread::sleep(Duration::from_millis(1));
    }
}
