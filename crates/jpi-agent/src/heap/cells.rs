//! Each thread's cell: the cache line where the heap probes keep its context and find its table.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU32};

use crate::kernel::thread_cells::{NOBODY, ThreadCell, ThreadCells};

/// Its context is not 0 while allocations are counted.
const SWITCH: u32 = Cell::DIRECT;
/// For threads that can have no cell. Nobody reads it.
const SCRATCH: u32 = Cell::DIRECT + 1;

static CELLS: ThreadCells<Cell> = ThreadCells::new();

thread_local! {
    /// The JDK still runs code on a thread after reporting its end. That must not claim a cell.
    static JUST_ENDED: std::cell::Cell<i64> = const { std::cell::Cell::new(0) };
}

/// `HeapProbes.java` knows the offsets of all but the last field.
#[repr(C, align(64))]
pub struct Cell {
    owner: AtomicI64,
    /// Only the thread itself writes it.
    pub context: AtomicI64,
    /// The owner's id while probes may use its table.
    connected: AtomicI64,
    table: AtomicI64,
    table_mask: AtomicI64,
    folds: AtomicU32,
    _counted: AtomicU32,
    /// One more than the index of a platform thread's lane, or 0.
    pub lane: AtomicU32,
}

impl ThreadCell for Cell {
    const DIRECT: u32 = 1 << 18;
    const RESERVED: u32 = 2;

    fn owner(&self) -> &AtomicI64 {
        &self.owner
    }

    fn disconnect(&self) {
        self.connected.store(NOBODY, Relaxed);
    }
}

/// Returns their address.
pub fn reserve() -> std::io::Result<i64> {
    CELLS.reserve()
}

pub fn set_counting(is_counting: bool) {
    CELLS.at(SWITCH).context.store(is_counting.into(), Relaxed);
}

#[inline]
pub fn is_counting() -> bool {
    CELLS.at(SWITCH).context.load(Relaxed) != 0
}

/// The cell of the calling thread or of its carrier, which is claimed if need be.
#[inline]
pub fn of(thread: i64) -> Option<&'static Cell> {
    CELLS.find(thread).or_else(|| (thread != 0 && thread != JUST_ENDED.get()).then(|| CELLS.claim(thread))?)
}

/// For the probes, which always need a place to write.
pub fn address_for(thread: i64) -> i64 {
    std::ptr::from_ref(of(thread).unwrap_or(CELLS.at(SCRATCH))) as i64
}

/// Frees the cell of the calling thread, which is ending, after showing it to `close`.
pub fn release(thread: i64, close: impl FnOnce(&Cell)) {
    let Some(cell) = of(thread) else { return };
    JUST_ENDED.set(thread);
    close(cell);
    cell.context.store(0, Relaxed);
    CELLS.release(cell);
}

pub fn are_reserved() -> bool {
    CELLS.are_reserved()
}

impl Cell {
    pub fn thread(&self) -> i64 {
        self.owner.load(Relaxed)
    }

    /// Lets probes use the table at this address. Only the thread itself may call it.
    pub fn connect(&self, (table, mask): (i64, i64), folds: bool) {
        self.table.store(table, Relaxed);
        self.table_mask.store(mask, Relaxed);
        self.folds.store(folds.into(), Relaxed);
        self.connected.store(self.owner.load(Relaxed), Relaxed);
    }
}
