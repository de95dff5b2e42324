//! The one table that all threads' inline probes count in, and its division among their trees.
//!
//! A row is an offset in bytes, and the table's address is a constant that fits in an x86 instruction. So a probe needs
//! no pointer and no test of whose row it has. Each tree has a plot, and claims the pages of it that it needs. Plots start
//! as far apart as their number allows, and overlap when they are many; a page has one owner, so no cache line is shared.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI64, AtomicU32};

use parking_lot::Mutex;
use slab::Slab;

use crate::os::{self, SparseArray};

const ENTRY_BYTES: u32 = size_of::<Entry>() as u32;
pub const COLUMNS: u32 = 1 << 16;
/// The places of a plot where a row may start.
pub const STARTS: u32 = 1 << 20;
/// The row of a thread that has made no call, as the JVM leaves its field. It has no entries.
pub const FIRST_ROW: u32 = 0;
/// Past that row's columns, each number is a row with no entries, up to the first plot.
pub const FIRST_EMPTY_ROW: u32 = COLUMNS * ENTRY_BYTES;
const FIRST_PLACE: u32 = (1 << 24) / ENTRY_BYTES;
const PAGE_PLACES: u32 = 4096 / ENTRY_BYTES;
/// In places. The smaller is for when the JVM has taken the middle of the low addresses.
const SIZES: [u32; 2] = [1 << 25, 1 << 24];
/// Where address space is limited, the program needs it more.
const SMALL_SIZE: u32 = 1 << 22;
const NOBODY: u32 = 0;

/// `Probes.java` knows this layout. Only the thread that uses the plot writes it.
#[repr(C)]
pub struct Entry {
    /// The row that has this entry, or 0. The probe has it in a register, where a column would be four bytes of code.
    pub(super) row: AtomicU32,
    pub(super) callee_row: AtomicU32,
    pub(super) calls: AtomicI64,
}

impl Entry {
    /// The callee's row, and the calls.
    pub(super) fn content(&self) -> (u32, i64) {
        (self.callee_row.load(Relaxed), self.calls.load(Relaxed))
    }

    pub(super) fn set(&self, row: u32, (callee_row, calls): (u32, i64)) {
        self.callee_row.store(callee_row, Relaxed);
        self.calls.store(calls, Relaxed);
        self.row.store(row, Relaxed);
    }
}

pub struct Table {
    /// A full set of columns follows the last row.
    entries: SparseArray<Entry>,
    /// By page: its plot's number.
    owners: SparseArray<AtomicU32>,
    plots: Mutex<Slab<()>>,
}

static TABLE: OnceLock<Table> = OnceLock::new();

pub(super) fn reserve() -> std::io::Result<()> {
    if TABLE.get().is_none() {
        let lengths =
            if os::limits_address_space() { [SMALL_SIZE; 2] } else { SIZES }.map(|size| (size + COLUMNS) as usize);
        let low = lengths.into_iter().find_map(SparseArray::only_low);
        let entries = low.map_or_else(|| SparseArray::new(lengths[1]), Ok)?;
        let owners = SparseArray::new(entries.len() / PAGE_PLACES as usize)?;
        TABLE.get_or_init(|| Table { entries, owners, plots: Mutex::default() });
    }
    Ok(())
}

#[inline]
pub fn table() -> &'static Table {
    TABLE.get().expect("the table is reserved before the probes are defined")
}

impl Table {
    pub fn address(&self) -> i64 {
        self.entries.address()
    }

    pub fn row_mask(&self) -> u32 {
        self.size() * ENTRY_BYTES - 1
    }

    /// A free entry seems to be [`FIRST_ROW`]'s. This keeps that row from taking one in a column that is new.
    pub fn open_column(&self, column: u16) {
        self.entries[usize::from(column)].row.store(u32::MAX, Relaxed);
    }

    #[cfg(test)]
    pub fn entry_of(&self, row: u32, column: u16) -> &Entry {
        &self.entries[(row / ENTRY_BYTES + u32::from(column)) as usize]
    }

    fn size(&self) -> u32 {
        self.entries.len() as u32 - COLUMNS
    }
}

/// One tree's part of the table. Its places count from its own first. Its entries must be zero when it is dropped.
#[derive(Default)]
pub struct Plot {
    /// From 1, once it has claimed a page.
    number: u32,
    first_place: u32,
    pages: Vec<u32>,
}

impl Plot {
    /// Whether the place is this plot's, as it becomes if no other has its page.
    pub fn claim(&mut self, place: u32) -> bool {
        let table = table();
        if self.number == NOBODY {
            let index = table.plots.lock().insert(()) as u32;
            // With its bits reversed, each index halves one of the largest gaps.
            let spare_pages = u64::from((table.size() - FIRST_PLACE - STARTS) / PAGE_PLACES);
            let page = ((u64::from(index.reverse_bits()) * spare_pages) >> u32::BITS) as u32;
            (self.number, self.first_place) = (index + 1, FIRST_PLACE + page * PAGE_PLACES);
        }
        let page = (self.first_place + place) / PAGE_PLACES;
        let owner = &table.owners[page as usize];
        if owner.load(Relaxed) == NOBODY && owner.compare_exchange(NOBODY, self.number, Acquire, Relaxed).is_ok() {
            self.pages.push(page);
        }
        owner.load(Relaxed) == self.number
    }

    #[inline]
    pub fn entry(&self, place: u32) -> &'static Entry {
        &table().entries[(self.first_place + place) as usize]
    }

    #[inline]
    pub fn row_at(&self, place: u32) -> u32 {
        (self.first_place + place) * ENTRY_BYTES
    }

    #[inline]
    pub fn place_of(&self, row: u32) -> Option<u32> {
        (row / ENTRY_BYTES).checked_sub(self.first_place).filter(|_| self.number != NOBODY)
    }
}

impl Drop for Plot {
    fn drop(&mut self) {
        if self.number != NOBODY {
            self.pages.iter().for_each(|&page| table().owners[page as usize].store(NOBODY, Release));
            table().plots.lock().remove(self.number as usize - 1);
        }
    }
}
