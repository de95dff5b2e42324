//! Each thread's cell: the cache line where the heap probes keep its context and find its table.
//!
//! Probes find a cell by the low bits of the thread's id. A thread that finds its cell taken gets a spare one, which
//! only a native call can find.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI64, AtomicU32};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::os::SparseArray;

/// `HeapProbes.CELL_MASK + 1`.
const DIRECT: u32 = 1 << 18;
/// Its context is not 0 while allocations are counted.
const SWITCH: u32 = DIRECT;
/// For threads that can have no cell. Nobody reads it.
const SCRATCH: u32 = DIRECT + 1;
const TOTAL: u32 = 1 << 24;
const NOBODY: i64 = -1;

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

/// Returns their address.
pub fn reserve() -> std::io::Result<i64> {
    if let Some(cells) = CELLS.get() {
        return Ok(cells.all.address());
    }
    let all: SparseArray<Cell> = SparseArray::new(TOTAL as usize)?;
    // A thread's id is 0 while its constructor runs, and must not match a cell that is still all zeros.
    all[0].owner.store(NOBODY, Relaxed);
    all[0].disconnect();
    Ok(CELLS.get_or_init(|| Cells { all, spares: Mutex::default() }).all.address())
}

#[inline]
fn cells() -> &'static Cells {
    CELLS.get().expect("cells are reserved before the probes are defined")
}

#[inline]
fn get(index: u32) -> &'static Cell {
    &cells().all[index as usize]
}

pub fn set_counting(is_counting: bool) {
    get(SWITCH).context.store(is_counting.into(), Relaxed);
}

#[inline]
pub fn is_counting() -> bool {
    get(SWITCH).context.load(Relaxed) != 0
}

/// The cell of the calling thread or of its carrier, which is claimed if need be.
#[inline]
pub fn of(thread: i64) -> Option<&'static Cell> {
    let direct = get(thread as u32 % DIRECT);
    if direct.owner.load(Relaxed) == thread { Some(direct) } else { spare_or_new(thread, direct) }
}

fn spare_or_new(thread: i64, direct: &'static Cell) -> Option<&'static Cell> {
    if thread == 0 || thread == JUST_ENDED.get() {
        return None;
    }
    let mut spares = cells().spares.lock();
    if let Some(&index) = spares.by_thread.get(&thread) {
        return Some(get(index));
    }
    let mut cell = direct;
    if direct.owner.load(Acquire) > 0 {
        let unused = SCRATCH + 1 + spares.by_thread.len() as u32;
        let index = spares.free.pop().or((unused < TOTAL).then_some(unused))?;
        spares.by_thread.insert(thread, index);
        cell = get(index);
    }
    cell.owner.store(thread, Relaxed);
    Some(cell)
}

/// For the probes, which always need a place to write.
pub fn address_for(thread: i64) -> i64 {
    std::ptr::from_ref(of(thread).unwrap_or(get(SCRATCH))) as i64
}

/// Frees the cell of the calling thread, which is ending, after showing it to `close`.
pub fn release(thread: i64, close: impl FnOnce(&Cell)) {
    let Some(cell) = of(thread) else { return };
    JUST_ENDED.set(thread);
    close(cell);
    cell.context.store(0, Relaxed);
    cell.owner.store(NOBODY, Release);
    if !std::ptr::eq(cell, get(thread as u32 % DIRECT)) {
        let mut spares = cells().spares.lock();
        let index = spares.by_thread.remove(&thread);
        spares.free.extend(index);
    }
}

pub fn are_reserved() -> bool {
    CELLS.get().is_some()
}

impl Cell {
    pub fn thread(&self) -> i64 {
        self.owner.load(Relaxed)
    }

    /// Sends the thread's next allocation to the slow path.
    pub fn disconnect(&self) {
        self.connected.store(NOBODY, Relaxed);
    }

    /// Lets probes use the table at this address. Only the thread itself may call it.
    pub fn connect(&self, (table, mask): (i64, i64), folds: bool) {
        self.table.store(table, Relaxed);
        self.table_mask.store(mask, Relaxed);
        self.folds.store(folds.into(), Relaxed);
        self.connected.store(self.owner.load(Relaxed), Relaxed);
    }
}
