//! Any other system, with only the standard library. What that cannot do is refused before the program starts.

use std::ffi::{CStr, c_void};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::ptr::NonNull;

use crate::kernel::clock;

pub const PATH_SEPARATOR: &str = if cfg!(windows) { ";" } else { ":" };
const PAGE_BYTES: usize = 4096;

pub fn require_linux(feature: &str) -> Result<(), String> {
    Err(format!("{feature} needs Linux"))
}

/// Allocators take a large block of zeros straight from the system, so it takes memory only where it is written.
pub(super) struct Pages {
    pub start: NonNull<u8>,
    _block: Vec<u8>,
}

impl Pages {
    pub fn preferably_at(_address: usize, bytes: usize) -> io::Result<Pages> {
        let mut block = vec![0; bytes + PAGE_BYTES];
        let start = block.as_mut_ptr().map_addr(|address| address.next_multiple_of(PAGE_BYTES));
        Ok(Pages { start: NonNull::new(start).ok_or(io::ErrorKind::OutOfMemory)?, _block: block })
    }
}

#[derive(Clone, Copy)]
pub struct CpuClock;

impl CpuClock {
    pub fn of(_thread_id: i32) -> CpuClock {
        CpuClock
    }

    pub fn of_current_thread() -> Option<CpuClock> {
        None
    }

    pub fn read_ns(self) -> Option<i64> {
        None
    }
}

/// Only the sampler's signals need it.
pub fn thread_id() -> i32 {
    0
}

/// Only plug-ins need it to be the clock of `System.nanoTime`.
pub fn monotonic_ns() -> i64 {
    clock::now_ns()
}

pub fn coarse_tick() -> i64 {
    clock::now_ns() >> 22
}

pub fn host_name() -> String {
    "localhost".to_owned()
}

pub fn library_path() -> Option<PathBuf> {
    None
}

pub fn is_standard_stream(path: &Path) -> bool {
    path.starts_with("/dev")
}

/// A file's links are not known here, so none passes.
pub fn is_only_name(_: &Path, _: &std::fs::File) -> bool {
    false
}

/// On Windows a lock would keep readers out.
pub fn lock(file: &File) {
    let _ = cfg!(unix) && file.try_lock().is_ok();
}

pub fn keep_library_loaded() {}

pub fn release_cached(_file: &File, _bytes: std::ops::Range<u64>) {}

pub fn limits_address_space() -> bool {
    false
}

pub fn return_freed_memory() {}

pub fn create_private(_path: &Path) -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}

/// None is ever opened.
pub type Socket = std::net::TcpStream;

pub fn connect(_path: &Path) -> io::Result<Socket> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn is_readable(_socket: &Socket) -> bool {
    true
}

pub fn thread_ids() -> impl Iterator<Item = i32> {
    std::iter::empty()
}

pub fn exported_beside(_address: *const c_void, _name: &CStr) -> Option<*mut c_void> {
    None
}

pub fn read_words(_addresses: impl Iterator<Item = usize>, _words_each: usize) -> Vec<usize> {
    Vec::new()
}
