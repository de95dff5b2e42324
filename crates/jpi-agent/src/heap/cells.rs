//! Each thread's cell: the cache line where the heap probes keep its context and find its table.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU32};

use super::table::Context;
use crate::kernel::thread_cells::{NOBODY, ThreadCell, ThreadCells};
use crate::kernel::threads::Thread;

/// Its hash of callers is not 0 while allocations are counted.
const SWITCH: u32 = Cell::DIRECT;
/// For threads that can have no cell. Nobody reads it.
const SCRATCH: u32 = Cell::DIRECT + 1;

static CELLS: ThreadCells<Cell> = ThreadCells::new();

/// `HeapProbes.java` knows the offsets of all fields but `lane`.
#[repr(C, align(64))]
pub struct Cell {
    owner: AtomicI64,
    /// With `line`, the thread's context. Only the thread itself writes them.
    callers: AtomicI64,
    /// The owner's id while probes may use its table.
    connected: AtomicI64,
    table: AtomicI64,
    table_mask: AtomicI64,
    folds: AtomicU32,
    _counted: AtomicU32,
    line: AtomicU32,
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
    CELLS.at(SWITCH).callers.store(is_counting.into(), Relaxed);
}

#[inline]
pub fn is_counting() -> bool {
    CELLS.at(SWITCH).callers.load(Relaxed) != 0
}

/// The cell of the calling thread or of its carrier, which is claimed if need be.
#[inline]
pub fn of(thread: i64) -> Option<&'static Cell> {
    CELLS.find(thread).or_else(|| Thread::is_alive(thread).then(|| CELLS.claim(thread))?)
}

/// For the probes, which always need a place to write.
pub fn index_for(thread: i64) -> i64 {
    let address = |cell: &Cell| std::ptr::from_ref(cell).addr();
    of(thread).map_or(SCRATCH.into(), |cell| ((address(cell) - address(CELLS.at(0))) / size_of::<Cell>()) as i64)
}

/// Frees the cell of the calling thread, which is ending, after showing it to `close`.
pub fn release(thread: i64, close: impl FnOnce(&Cell)) {
    let Some(cell) = CELLS.find(thread) else { return };
    close(cell);
    cell.callers.store(0, Relaxed);
    cell.line.store(0, Relaxed);
    CELLS.release(cell);
}

pub fn are_reserved() -> bool {
    CELLS.are_reserved()
}

impl Cell {
    pub fn thread(&self) -> i64 {
        self.owner.load(Relaxed)
    }

    #[inline]
    pub fn context(&self) -> Context {
        Context { callers: self.callers.load(Relaxed), line: self.line.load(Relaxed) }
    }

    /// Lets probes use the table at this address. Only the thread itself may call it.
    pub fn connect(&self, (table, mask): (i64, i64), folds: bool) {
        self.table.store(table, Relaxed);
        self.table_mask.store(mask, Relaxed);
        self.folds.store(folds.into(), Relaxed);
        self.connected.store(self.owner.load(Relaxed), Relaxed);
    }
}
