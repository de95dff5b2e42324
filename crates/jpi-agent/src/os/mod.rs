//! What the agent needs of the operating system beyond the standard library.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod large_blocks;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "elsewhere.rs")]
mod system;

use std::io;
use std::marker::PhantomData;
use std::ops::Deref;

use system::Pages;
pub use system::*;

/// A type that is valid as all zeros, and that several threads may change through shared references.
///
/// # Safety
/// Every field must be an atomic integer.
pub unsafe trait Atomics: Sync {}

// SAFETY: both are made of atomic integers alone.
unsafe impl Atomics for crate::calls::Cell {}
// SAFETY: as above.
unsafe impl Atomics for crate::calls::Entry {}
// SAFETY: as above.
unsafe impl Atomics for std::sync::atomic::AtomicU32 {}
// SAFETY: as above.
unsafe impl Atomics for crate::heap::Cell {}
// SAFETY: as above.
unsafe impl Atomics for crate::plugins::Cell {}

/// An array of zeros at a fixed address, which takes memory only where it is written. Probes reach it by address.
pub struct SparseArray<T> {
    pages: Pages,
    len: usize,
    element: PhantomData<T>,
}

// SAFETY: the array owns its mapping, and `Atomics` are `Sync`.
unsafe impl<T: Atomics> Send for SparseArray<T> {}
// SAFETY: as above.
unsafe impl<T: Atomics> Sync for SparseArray<T> {}

impl<T: Atomics> SparseArray<T> {
    pub fn new(len: usize) -> io::Result<Self> {
        Self::preferably_at(0, len)
    }

    /// In the first 2 GiB if there is room. There an address fits in an x86 instruction.
    pub fn low(len: usize) -> io::Result<Self> {
        Self::only_low(len).map_or_else(|| Self::new(len), Ok)
    }

    pub fn only_low(len: usize) -> Option<Self> {
        let end = (1 << 31) - len * size_of::<T>();
        let hints = (1..=end).rev().step_by(64 << 20);
        hints.filter_map(|hint| Self::preferably_at(hint, len).ok()).find(|array| array.address() <= end as i64)
    }

    fn preferably_at(address: usize, len: usize) -> io::Result<Self> {
        Ok(SparseArray { pages: Pages::preferably_at(address, len * size_of::<T>())?, len, element: PhantomData })
    }

    pub fn address(&self) -> i64 {
        self.pages.start.as_ptr() as i64
    }
}

impl<T: Atomics> Deref for SparseArray<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the mapping is page-aligned, zeroed, and lives as long as `self`; `Atomics` makes zeros a valid `T`
        // and allows writes by others.
        unsafe { std::slice::from_raw_parts(self.pages.start.as_ptr().cast(), self.len) }
    }
}
