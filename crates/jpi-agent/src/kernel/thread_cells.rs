//! A cache line for each thread, which probes find by the low bits of the thread's id. A thread that finds its cell
//! taken gets a spare one, which only a native call can find.

use std::sync::OnceLock;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::os::{Atomics, SparseArray};

/// The most threads that can have cells at once.
pub const TOTAL: u32 = 1 << 21;
/// In place of a thread's id.
pub const NOBODY: i64 = -1;

pub trait ThreadCell: Atomics + 'static {
    /// How many cells probes can find: one more than their mask.
    const DIRECT: u32;
    /// How many cells after those belong to no thread.
    const RESERVED: u32 = 0;
    /// The id of the thread that has claimed the cell.
    fn owner(&self) -> &AtomicI64;
    /// Sends the owner's next probe to the slow path.
    fn disconnect(&self);
}

#[derive(Default)]
struct Spares {
    by_thread: FxHashMap<i64, u32>,
    free: Vec<u32>,
}

pub struct ThreadCells<C>(OnceLock<(SparseArray<C>, Mutex<Spares>)>);

impl<C: ThreadCell> ThreadCells<C> {
    pub const fn new() -> Self {
        ThreadCells(OnceLock::new())
    }

    /// Maps the cells, the first time, and returns their address.
    pub fn reserve(&self) -> std::io::Result<i64> {
        if !self.are_reserved() {
            let all: SparseArray<C> = SparseArray::low(TOTAL as usize)?;
            // A thread's id is 0 while its constructor runs, and must not match a cell that is still all zeros.
            all[0].owner().store(NOBODY, Relaxed);
            all[0].disconnect();
            self.0.get_or_init(|| (all, Mutex::default()));
        }
        Ok(self.reserved().0.address())
    }

    pub fn are_reserved(&self) -> bool {
        self.0.get().is_some()
    }

    #[inline]
    fn reserved(&self) -> &(SparseArray<C>, Mutex<Spares>) {
        self.0.get().expect("cells are reserved before the probes are defined")
    }

    #[inline]
    pub fn at(&self, index: u32) -> &C {
        &self.reserved().0[index as usize]
    }

    #[inline]
    fn direct(&self, thread: i64) -> &C {
        self.at(thread as u32 % C::DIRECT)
    }

    #[inline]
    pub fn find(&self, thread: i64) -> Option<&C> {
        let (_, spares) = self.0.get().filter(|_| thread != 0)?;
        let direct = Some(self.direct(thread)).filter(|cell| cell.owner().load(Relaxed) == thread);
        direct.or_else(|| spares.lock().by_thread.get(&thread).map(|&index| self.at(index)))
    }

    /// For a thread that has no cell. `None` if all are taken.
    pub fn claim(&self, thread: i64) -> Option<&C> {
        let if_free = |holder| (holder <= 0).then_some(thread);
        if self.direct(thread).owner().fetch_update(Acquire, Relaxed, if_free).is_ok() {
            return Some(self.direct(thread));
        }
        let mut spares = self.reserved().1.lock();
        let unused = C::DIRECT + C::RESERVED + spares.by_thread.len() as u32;
        let index = spares.free.pop().or((unused < TOTAL).then_some(unused))?;
        spares.by_thread.insert(thread, index);
        self.at(index).owner().store(thread, Relaxed);
        Some(self.at(index))
    }

    pub fn release(&self, cell: &C) {
        cell.disconnect();
        let thread = cell.owner().swap(NOBODY, Release);
        if !std::ptr::eq(cell, self.direct(thread)) {
            let mut spares = self.reserved().1.lock();
            let index = spares.by_thread.remove(&thread);
            spares.free.extend(index);
        }
    }
}
