//! The heap profiler (`HeapProf`). This file is the probes' slow path; docs/heap.md explains the whole.
//!
//! Probes count in a [`table`] of their thread's. An object comes here only if its context and class are new to the
//! thread, or if it is to be followed until it dies.

mod callers;
mod cells;
mod census;
mod charging;
mod dump;
mod gate;
mod graph;
mod included;
mod lanes;
mod layouts;
mod ledger;
mod lines;
mod object_events;
mod own_objects;
mod paths;
mod places;
mod profiler;
mod sampling;
mod table;
mod unprobed;

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use parking_lot::MutexGuard;

pub use cells::{Cell, index_for as cell_index, reserve as reserve_cells};
pub use own_objects::{hold_off_census, note as note_own_object};
pub use profiler::{HeapProfiler, Inspection, inspect, inspect_as_at_the_end, on_explicit_collection, on_program_end};
pub use table::ClassKey;
pub use unprobed::{on_jni_allocation, on_vm_allocation};

use self::lanes::{Lane, Tally};
use self::ledger::{AccountId, Newborn};
use self::profiler::Recording;
use self::table::Key;
use crate::jvm::{Jni, Object, Weak};
use crate::kernel::muting;
use crate::kernel::thread_cells::ThreadCell;

/// A lane hands its new objects to the ledger once it has so many.
const NEWBORNS_PER_BATCH: usize = 1024;

static FOLLOWS_ALL: AtomicBool = AtomicBool::new(false);
/// How many collections the JVM has reported.
static COLLECTIONS: AtomicU32 = AtomicU32::new(0);

/// A new object, as a probe describes it.
#[derive(Clone, Copy)]
pub struct Allocation<'local> {
    pub object: Object<'local>,
    pub class: ClassKey,
    /// Negative for an instance.
    pub length: i32,
    /// Only where the class and the length do not tell it.
    pub size: Option<i64>,
    pub thread: i64,
    pub carrier: i64,
}

/// An object to be followed: its size, account and weight.
type Sample = (i64, AccountId, u32);

pub fn count(jni: Jni<'_>, allocation: Allocation<'_>) {
    if muting::is_muted() {
        return own_objects::note(jni, allocation.object);
    }
    // Where it is all but sure to be needed, making it now saves taking the lane's lock twice.
    let mut weak = FOLLOWS_ALL.load(Relaxed).then(|| jni.weak(allocation.object)).flatten();
    count_and_follow(jni, allocation, &mut weak);
    weak.into_iter().for_each(|unused| unused.delete(jni));
    gate::pass();
}

/// No lane is locked during a call into the JVM, where its thread may be suspended.
#[inline]
fn count_and_follow(jni: Jni<'_>, allocation: Allocation<'_>, weak: &mut Option<Weak>) -> Option<()> {
    let home = cells::of(allocation.carrier)?;
    let key = Key { context: cells::of(allocation.thread)?.context(), class: allocation.class };
    let mut lane = lanes::lock(home);
    if !lane.recording.as_ref().is_some_and(|recording| recording.is_counting()) {
        let recording = profiler::current().filter(|recording| recording.is_counting())?;
        home.disconnect();
        if !lane.serves(&recording) {
            *lane = Lane { recording: Some(recording), home: Some(home), ..Lane::default() };
        }
    }
    let row = match lane.find(key) {
        Some(row) => row,
        None => {
            let (recording, folds) = (lane.recording.clone()?, lane.folds);
            let charge =
                MutexGuard::unlocked(&mut lane, || charging::charge(jni, &recording, &allocation, key, folds))?;
            lane.folds |= charge.key != key;
            home.disconnect();
            lane.table.insert(charge.key, charge.layout, charge.tally)
        }
    };
    let (size, account, weight) = lane.count(row, &allocation, home)?;
    if weak.is_none() {
        *weak = MutexGuard::unlocked(&mut lane, || jni.weak(allocation.object));
    }
    let recording = lane.recording.as_ref().filter(|recording| !recording.has_ended())?;
    let is_due = lane.newborns.len() + 1 >= NEWBORNS_PER_BATCH || recording.needs_sweep();
    let due = is_due.then(|| recording.clone());
    let newborn = Newborn::new(weak.take()?, size, account, weight, &mut lane.stamp);
    lane.newborns.push(newborn);
    drop(lane);
    due.map(|recording| settle(jni, &recording, home))
}

impl Lane {
    #[inline]
    fn find(&self, key: Key) -> Option<usize> {
        self.table.find(key).or_else(|| self.folds.then(|| self.table.find(key.folded()))?)
    }

    #[inline]
    fn count(&mut self, row: usize, allocation: &Allocation<'_>, home: &Cell) -> Option<Sample> {
        // A pause clears the flag and then disconnects each lane under its lock, so none stays connected.
        self.recording.as_ref().filter(|recording| recording.is_counting())?;
        home.connect(self.table.place(), self.folds);
        let size = allocation.size.unwrap_or_else(|| self.table.layout(row).size(allocation.length));
        if !self.table.count(row, size) {
            return None;
        }
        let (sample, gap) = match self.table.value_mut(row) {
            Tally::Account(account, sampler) => {
                let (weight, gap) = sampler.as_mut().map_or((1, 0), |sampler| sampler.sample(size, &mut self.dice));
                (Some((size, *account, weight)), gap)
            }
            Tally::Outside | Tally::Repeat => (None, i64::MAX / 2),
        };
        self.table.grant(row, gap);
        sample
    }
}

/// Hands the lane's new objects to the ledger, and looks for dead ones if there has been a collection.
#[cold]
fn settle(jni: Jni<'_>, recording: &Recording, home: &'static Cell) {
    if let Some(ledger) = recording.ledger.lock().as_mut() {
        ledger.adopt(&mut lanes::lock(home));
        if recording.sweep(jni, ledger) && ledger.is_snapshot_due(true) {
            recording.snapshot(ledger, true);
        }
    }
}

/// Sends the calling thread's allocations to the slow path, which knows when it is muted.
pub fn suspend_probes() {
    lanes::home().inspect(|home| home.disconnect());
}

pub fn on_thread_end(jni: Jni<'_>, thread: Object<'_>) {
    if cells::are_reserved()
        && let Ok(thread) = jni.thread_id(thread)
    {
        cells::release(thread, lanes::close);
    }
}
