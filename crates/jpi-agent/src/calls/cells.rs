//! Each thread's cell, which leads from its id to its lane.

use std::sync::atomic::{AtomicI64, AtomicU32};

use crate::kernel::thread_cells::{ThreadCell, ThreadCells};

pub static CELLS: ThreadCells<Cell> = ThreadCells::new();

/// `Probes.java` writes the first two fields, of any thread's cell, and Rust never reads them.
#[repr(C, align(64))]
pub struct Cell {
    pinned: AtomicI64,
    seed: AtomicU32,
    /// The id of the thread that has claimed the cell.
    thread: AtomicI64,
    pub lane: AtomicU32,
    /// Which of the lane's stacks is the thread's.
    pub stack: AtomicU32,
}

impl ThreadCell for Cell {
    const DIRECT: u32 = 1 << 16;

    fn owner(&self) -> &AtomicI64 {
        &self.thread
    }

    fn disconnect(&self) {}
}
