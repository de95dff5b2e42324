//! Each thread's cell: the cache line where probes keep its current context.
//!
//! Probes find a cell by the low bits of the thread's id. A thread that finds its cell taken gets a spare one, which
//! only the slow path can find.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI64, AtomicU32};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::os::SparseArray;

/// `Probes.CELL_MASK + 1`.
const DIRECT: u32 = 1 << 16;
/// With the direct cells, the most threads that can be profiled at once.
pub const TOTAL: u32 = 1 << 21;
const NOBODY: i64 = -1;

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

#[derive(Default)]
struct Spares {
    by_thread: FxHashMap<i64, u32>,
    free: Vec<u32>,
}

struct Cells {
    all: SparseArray<Cell>,
    spares: Mutex<Spares>,
}

static CELLS: OnceLock<Cells> = OnceLock::new();

pub fn reserve() -> std::io::Result<()> {
    if CELLS.get().is_none() {
        let all: SparseArray<Cell> = SparseArray::low(TOTAL as usize)?;
        // A thread's id is 0 while its constructor runs, and must not match a cell that is still all zeros.
        all[0].connected.store(NOBODY, Relaxed);
        all[0].thread.store(NOBODY, Relaxed);
        CELLS.get_or_init(|| Cells { all, spares: Mutex::default() });
    }
    Ok(())
}

#[inline]
fn cells() -> &'static Cells {
    CELLS.get().expect("cells are reserved before the probes are defined")
}

pub fn address() -> i64 {
    cells().all.address()
}

#[inline]
pub fn get(index: u32) -> &'static Cell {
    &cells().all[index as usize]
}

fn direct(thread: i64) -> u32 {
    thread as u32 % DIRECT
}

#[inline]
pub fn find(thread: i64) -> Option<u32> {
    let cells = CELLS.get().filter(|_| thread != 0)?;
    if cells.all[direct(thread) as usize].thread.load(Relaxed) == thread {
        return Some(direct(thread));
    }
    cells.spares.lock().by_thread.get(&thread).copied()
}

/// `None` if all are taken.
pub fn claim(thread: i64) -> Option<u32> {
    let if_free = |holder| (holder <= 0).then_some(thread);
    if get(direct(thread)).thread.fetch_update(Acquire, Relaxed, if_free).is_ok() {
        return Some(direct(thread));
    }
    let mut spares = cells().spares.lock();
    let unused = DIRECT + spares.by_thread.len() as u32;
    let index = spares.free.pop().or((unused < TOTAL).then_some(unused))?;
    spares.by_thread.insert(thread, index);
    get(index).thread.store(thread, Relaxed);
    Some(index)
}

pub fn release(index: u32) {
    let cell = get(index);
    cell.disconnect();
    let thread = cell.thread.swap(NOBODY, Release);
    if index >= DIRECT {
        let mut spares = cells().spares.lock();
        spares.by_thread.remove(&thread);
        spares.free.push(index);
    }
}

impl Cell {
    pub fn disconnect(&self) {
        self.connected.store(NOBODY, Relaxed);
    }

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
        let cell = get(find(thread)?);
        Some(Suspension { cell, connected: cell.connected.swap(NOBODY, Relaxed) })
    }
}

impl Drop for Suspension {
    fn drop(&mut self) {
        self.cell.connected.store(self.connected, Relaxed);
    }
}
