//! What the agent needs of the operating system beyond the standard library.

use std::io;
use std::marker::PhantomData;
use std::ops::Deref;

use memmap2::{MmapOptions, MmapRaw};

/// A type that is valid as all zeros, and that several threads may change through shared references.
///
/// # Safety
/// Every field must be an atomic integer.
pub unsafe trait Atomics: Sync {}

// SAFETY: both are made of atomic integers alone.
unsafe impl Atomics for crate::calls::Cell {}
// SAFETY: as above.
unsafe impl Atomics for crate::calls::Entry {}

/// An array of zeros at a fixed address, which takes memory only where it is written. Probes reach it by address.
pub struct SparseArray<T> {
    memory: MmapRaw,
    items: PhantomData<T>,
}

impl<T: Atomics> SparseArray<T> {
    pub fn new(len: usize) -> io::Result<Self> {
        let memory: MmapRaw = MmapOptions::new().len(len * size_of::<T>()).no_reserve_swap().map_anon()?.into();
        // With huge pages always on, each page that is touched would cost 2 MiB.
        #[cfg(target_os = "linux")]
        let _ = memory.advise(memmap2::Advice::NoHugePage);
        Ok(SparseArray { memory, items: PhantomData })
    }

    pub fn address(&self) -> i64 {
        self.memory.as_ptr() as i64
    }
}

impl<T: Atomics> Deref for SparseArray<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the mapping is page-aligned, zeroed, and lives as long as `self`; `Atomics` makes zeros a valid `T`
        // and allows writes by others.
        unsafe { std::slice::from_raw_parts(self.memory.as_ptr().cast(), self.memory.len() / size_of::<T>()) }
    }
}

/// One thread's CPU clock, which any thread may read.
#[derive(Clone, Copy)]
pub struct CpuClock(libc::clockid_t);

impl CpuClock {
    pub fn of_current_thread() -> Option<CpuClock> {
        let mut clock = 0;
        // SAFETY: the calling thread is alive, and `clock` is writable.
        (unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &mut clock) } == 0).then_some(CpuClock(clock))
    }

    /// `None` once the thread is gone.
    pub fn read_ns(self) -> Option<i64> {
        let mut time = libc::timespec::default();
        // SAFETY: `time` is writable, and a stale clock is only an error.
        (unsafe { libc::clock_gettime(self.0, &mut time) } == 0).then_some(time.tv_sec * 1_000_000_000 + time.tv_nsec)
    }
}

pub fn host_name() -> String {
    let mut name = [0u8; 256];
    // SAFETY: the call writes at most the given length, which leaves the last byte zero.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) };
    std::ffi::CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned()
}

/// The path by which the JVM loaded this library, with links left as they are.
pub fn library_path() -> Option<std::path::PathBuf> {
    let mut found = std::mem::MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: `found` is writable. On success it is filled in, with a name that lasts while the library is loaded.
    let name = unsafe {
        (libc::dladdr(library_path as *const libc::c_void, found.as_mut_ptr()) != 0)
            .then(|| std::ffi::CStr::from_ptr(found.assume_init().dli_fname))
    };
    name.map(|name| name.to_string_lossy().into_owned().into())
}
