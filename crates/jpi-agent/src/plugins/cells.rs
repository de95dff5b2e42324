//! The memory that `PluginProbes.java` reads: a cell for each plug-in and thread, and each plug-in's control word.
//!
//! Probes find a cell by the low bits of the thread's id. A thread that finds its cell taken stays on the slow path.

use std::sync::OnceLock;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::os::SparseArray;

/// The most plug-ins that one JVM can load.
pub const SLOTS: usize = 32;
const THREAD_BITS: usize = 16;
const SLOT_SHIFT: u32 = 3;
const METHOD_SHIFT: u32 = 8;
const NOBODY: i64 = -1;

/// The probes know the offsets of the first five fields. A thread whose id is still 0 finds no room in a cell of zeros.
#[repr(C, align(64))]
pub struct Cell {
    /// The id of the thread whose probes may append.
    connected: AtomicI64,
    /// The control word under which they may.
    pub control: AtomicI64,
    /// The address of the next step, and that of the buffer's end.
    pub next: AtomicI64,
    end: AtomicI64,
    /// The id of a thread that the plug-in's criteria leave out.
    pub ignored: AtomicI64,
    claimed: AtomicI64,
}

static CELLS: OnceLock<SparseArray<Cell>> = OnceLock::new();

pub fn reserve() -> std::io::Result<()> {
    if CELLS.get().is_none() {
        let cells = SparseArray::new((SLOTS << THREAD_BITS) + SLOTS)?;
        CELLS.get_or_init(|| cells);
    }
    Ok(())
}

fn cells() -> &'static SparseArray<Cell> {
    CELLS.get().expect("cells are reserved before a plug-in is loaded")
}

pub fn address() -> i64 {
    cells().address()
}

pub fn control(slot: usize) -> &'static AtomicI64 {
    &cells()[SLOTS << THREAD_BITS | slot].control
}

fn of_thread(slot: usize, thread: i64) -> &'static Cell {
    &cells()[slot << THREAD_BITS | thread as usize & ((1 << THREAD_BITS) - 1)]
}

/// What a method's probes pass, but for the kind of step.
pub fn word(slot: usize, method: u32) -> i32 {
    (method << METHOD_SHIFT | (slot as u32) << SLOT_SHIFT).cast_signed()
}

/// The parts of a step's first half.
pub struct Head {
    pub kind: i32,
    pub slot: usize,
    pub method: u32,
    pub class: u32,
}

impl From<i64> for Head {
    #[inline]
    fn from(head: i64) -> Head {
        let (kind, slot) = (head as i32 & ((1 << SLOT_SHIFT) - 1), (head as usize >> SLOT_SHIFT) % SLOTS);
        Head { kind, slot, method: head as u32 >> METHOD_SHIFT, class: (head >> 32) as u32 }
    }
}

pub fn claim(slot: usize, thread: i64) -> Option<&'static Cell> {
    let cell = of_thread(slot, thread);
    cell.claimed.compare_exchange(0, thread, Acquire, Relaxed).is_ok().then_some(cell)
}

/// Sends the calling thread's next probe to the slow path.
pub fn disconnect(slot: usize, thread: i64) {
    let _ = of_thread(slot, thread).connected.compare_exchange(thread, NOBODY, Relaxed, Relaxed);
}

impl Cell {
    /// Lets the calling thread's probes append between two addresses, while the control word stays as it is.
    pub fn connect(&self, control: i64, next: i64, end: i64) {
        self.control.store(control, Relaxed);
        self.next.store(next, Relaxed);
        self.end.store(end, Relaxed);
        self.connected.store(self.claimed.load(Relaxed), Relaxed);
    }

    pub fn release(&self) {
        self.connected.store(NOBODY, Relaxed);
        self.claimed.store(0, Release);
    }
}
