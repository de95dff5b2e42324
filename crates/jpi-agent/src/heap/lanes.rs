//! Each platform thread's counts. A carrier's lane also serves the virtual threads that it runs.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};

use parking_lot::{Mutex, MutexGuard};

use super::cells::Cell;
use super::ledger::{AccountId, Newborn, Stamp};
use super::profiler::Recording;
use super::sampling::Sampler;
use super::table::Table;
use crate::kernel::thread_cells::ThreadCell;

/// What one entry of a table counts for.
pub enum Tally {
    /// With no sampler, every object is followed.
    Account(AccountId, Option<Sampler>),
    /// No included method is on the stack.
    Outside,
    /// The objects have been counted already.
    Repeat,
}

#[derive(Default)]
pub struct Lane {
    /// The table stays after its recording has ended, since a probe may be in it. Only its thread drops it.
    pub recording: Option<Arc<Recording>>,
    pub home: Option<&'static Cell>,
    pub table: Table<Tally>,
    /// New contexts are counted by their site alone.
    pub folds: bool,
    pub newborns: Vec<Newborn>,
    pub stamp: Stamp,
    pub dice: fastrand::Rng,
}

/// Aligned so that two threads' locks never share a cache line.
#[derive(Default)]
#[repr(align(128))]
struct Slot(Mutex<Lane>);

static LANES: LazyLock<boxcar::Vec<Slot>> = LazyLock::new(boxcar::Vec::new);
static UNUSED: Mutex<Vec<usize>> = Mutex::new(Vec::new());

thread_local! {
    static HOME: std::cell::Cell<Option<&'static Cell>> = const { std::cell::Cell::new(None) };
}

/// The calling thread's lane. `home` is the cell of that thread, or of its carrier.
#[inline]
pub fn lock(home: &'static Cell) -> MutexGuard<'static, Lane> {
    if home.lane.load(Relaxed) == 0 {
        let index = UNUSED.lock().pop().unwrap_or_else(|| LANES.push(Slot::default()));
        LANES[index].0.lock().home = Some(home);
        home.lane.store(index as u32 + 1, Relaxed);
        HOME.set(Some(home));
    }
    LANES[home.lane.load(Relaxed) as usize - 1].0.lock()
}

/// The cell of this thread of the operating system, if it has a lane.
pub fn home() -> Option<&'static Cell> {
    HOME.get()
}

/// Locks each lane of the recording in turn.
pub fn each(recording: &Recording) -> impl Iterator<Item = MutexGuard<'static, Lane>> {
    LANES.iter().map(|(_, slot)| slot.0.lock()).filter(|lane| lane.serves(recording))
}

/// Settles and frees the lane of the calling thread, which is ending.
pub fn close(cell: &Cell) {
    let Some(index) = (cell.lane.swap(0, Relaxed) as usize).checked_sub(1) else { return };
    cell.disconnect();
    HOME.set(None);
    let recording = LANES[index].0.lock().recording.clone();
    let mut ledger = recording.as_ref().map(|recording| recording.ledger.lock());
    let lane = std::mem::take(&mut *LANES[index].0.lock());
    recording.as_ref().inspect(|recording| _ = recording.entries.fetch_sub(lane.table.len(), Relaxed));
    if let Some(ledger) = ledger.as_mut().and_then(|ledger| ledger.as_mut()) {
        ledger.retire(lane);
    }
    UNUSED.lock().push(index);
}

impl Lane {
    #[inline]
    pub fn serves(&self, recording: &Recording) -> bool {
        self.recording.as_deref().is_some_and(|own| std::ptr::eq(own, recording))
    }
}
