//! Decides when a method is called so often, and so briefly, that reading the clock would distort it.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU16, AtomicU32, AtomicU64};

/// A method is judged afresh after each run of this many calls.
const WINDOW: u64 = 128;
/// Timing a call costs about a hundredth of this.
const SHORT_NS: u64 = 10_000;
const CALLS_SHIFT: u32 = 48;

/// Column 0 means cold.
static NEXT_COLUMN: AtomicU32 = AtomicU32::new(1);

#[derive(Default)]
pub struct Heat {
    /// The calls of this window above [`CALLS_SHIFT`], and their time below.
    window: AtomicU64,
    column: AtomicU16,
}

impl Heat {
    /// The method's column in the edge caches, once it is hot.
    #[inline]
    pub fn column(&self) -> Option<u16> {
        Some(self.column.load(Acquire)).filter(|&column| column != 0)
    }

    /// Notes a call. Returns the column to tell the probes, if it ends a window of short calls.
    pub fn record(&self, duration_ns: i64) -> Option<u16> {
        // Threads may lose each other's updates, which only delays the verdict.
        let window = self.window.load(Relaxed) + (1 << CALLS_SHIFT) + duration_ns.clamp(0, 1 << 32) as u64;
        let is_full = window >> CALLS_SHIFT >= WINDOW;
        self.window.store(if is_full { 0 } else { window }, Relaxed);
        if !is_full || window % (1 << CALLS_SHIFT) > WINDOW * SHORT_NS {
            return None;
        }
        self.column().or_else(|| {
            // Columns are dense, and in the order of need, so methods that are hot together share cache lines.
            let next = NEXT_COLUMN.fetch_update(Relaxed, Relaxed, |next| (next <= 0xffff).then_some(next + 1)).ok()?;
            super::table().open_column(next as u16);
            let _ = self.column.compare_exchange(0, next as u16, Release, Relaxed);
            self.column()
        })
    }
}
