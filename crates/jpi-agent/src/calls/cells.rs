//! Each thread's cell: the cache line where probes keep its current context.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU32};

use crate::kernel::thread_cells::{NOBODY, ThreadCell, ThreadCells};

pub static CELLS: ThreadCells<Cell> = ThreadCells::new();

/// `Probes.java` knows the offsets of the fields up to `row`, and of `pinned`.
#[repr(C, align(64))]
pub struct Cell {
    /// The id of the thread whose inline probes may use the edge cache.
    connected: AtomicI64,
    /// The address of its edge cache.
    table: AtomicI64,
    /// The id of the thread that has claimed the cell.
    thread: AtomicI64,
    /// The current context. Only the thread itself writes it.
    pub row: AtomicU32,
    pub lane: AtomicU32,
    /// Which of the lane's stacks is the thread's.
    pub stack: AtomicU32,
    /// Written by probes, and never read.
    pinned: AtomicI64,
}

const _: () = assert!(std::mem::offset_of!(Cell, row) == 24 && std::mem::offset_of!(Cell, pinned) == 40);

impl ThreadCell for Cell {
    const DIRECT: u32 = 1 << 16;

    fn owner(&self) -> &AtomicI64 {
        &self.thread
    }

    fn disconnect(&self) {
        self.connected.store(NOBODY, Relaxed);
    }
}

impl Cell {
    /// Lets the thread's inline probes use the edge cache at this address. Only the thread itself may call it.
    pub fn connect(&self, table: i64) {
        self.table.store(table, Relaxed);
        self.connected.store(self.thread.load(Relaxed), Relaxed);
    }
}

/// Sends all of the calling thread's probes to the slow path, until it is dropped.
pub struct Suspension {
    cell: &'static Cell,
    connected: i64,
}

impl Suspension {
    pub fn of_thread(thread: i64) -> Option<Suspension> {
        let cell = CELLS.find(thread)?;
        Some(Suspension { cell, connected: cell.connected.swap(NOBODY, Relaxed) })
    }
}

impl Drop for Suspension {
    fn drop(&mut self) {
        self.cell.connected.store(self.connected, Relaxed);
    }
}
