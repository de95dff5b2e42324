//! Linux, the one system on which the agent can do everything.

use std::ffi::{CStr, c_void};
use std::io;
use std::ptr::NonNull;

use rustix::io::Errno;
use rustix::net::RecvFlags;

pub const PATH_SEPARATOR: &str = ":";

/// Refuses, on other systems, a feature that has no implementation there.
pub fn require_linux(_feature: &str) -> Result<(), String> {
    Ok(())
}

/// Zeroed pages, which take memory only where they are written.
pub(super) struct Pages {
    pub start: NonNull<u8>,
    bytes: usize,
}

impl Pages {
    /// Goes elsewhere if something is at `address` already.
    pub fn preferably_at(address: usize, bytes: usize) -> io::Result<Pages> {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let kind = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: without MAP_FIXED, a new mapping replaces nothing.
        let start = unsafe { libc::mmap(std::ptr::without_provenance_mut(address), bytes, access, kind, -1, 0) };
        let start = NonNull::new(start).filter(|_| start != libc::MAP_FAILED).ok_or_else(io::Error::last_os_error)?;
        // With huge pages always on, each page that is touched would cost 2 MiB.
        // SAFETY: the advice changes no contents, and the range is the new mapping.
        let _ = unsafe { libc::madvise(start.as_ptr(), bytes, libc::MADV_NOHUGEPAGE) };
        Ok(Pages { start: start.cast(), bytes })
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: the mapping is this value's, and no borrow of it is left.
        unsafe { libc::munmap(self.start.as_ptr().cast(), self.bytes) };
    }
}

/// One thread's CPU clock, which any thread may read.
#[derive(Clone, Copy)]
pub struct CpuClock(pub libc::clockid_t);

/// The system's id of the calling thread.
pub fn thread_id() -> i32 {
    // SAFETY: it has no conditions.
    unsafe { libc::syscall(libc::SYS_gettid) as i32 }
}

impl CpuClock {
    /// As Linux's `MAKE_THREAD_CPUCLOCK` forms it.
    pub fn of(thread_id: i32) -> CpuClock {
        CpuClock(!thread_id << 3 | 6)
    }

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

/// The clock that `System.nanoTime` reads.
pub fn monotonic_ns() -> i64 {
    CpuClock(libc::CLOCK_MONOTONIC).read_ns().unwrap_or(0)
}

/// A number that changes every few milliseconds, and is several times cheaper to read than the time.
#[inline]
pub fn coarse_tick() -> i64 {
    CpuClock(libc::CLOCK_MONOTONIC_COARSE).read_ns().unwrap_or(0)
}

pub fn host_name() -> String {
    let mut name = [0u8; 256];
    // SAFETY: the call writes at most the given length, which leaves the last byte zero.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) };
    CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned()
}

/// The path by which the JVM loaded this library, with links left as they are.
pub fn library_path() -> Option<std::path::PathBuf> {
    let mut found = std::mem::MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: `found` is writable. On success it is filled in, with a name that lasts while the library is loaded.
    let name = unsafe {
        (libc::dladdr(library_path as *const c_void, found.as_mut_ptr()) != 0)
            .then(|| CStr::from_ptr(found.assume_init().dli_fname))
    };
    name.map(|name| name.to_string_lossy().into_owned().into())
}

/// Whether `path` leads to the file that stdout or stderr is open on.
pub fn is_standard_stream(path: &std::path::Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    let identity = |path: &std::path::Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    identity(path).is_some_and(|file| ["/dev/fd/1", "/dev/fd/2"].iter().any(|it| identity(it.as_ref()) == Some(file)))
}

/// Whether `path` leads to `file`, and no other path does.
pub fn is_only_name(path: &std::path::Path, file: &std::fs::File) -> bool {
    use std::os::unix::fs::MetadataExt;
    let both = path.metadata().ok().zip(file.metadata().ok());
    both.is_some_and(|(named, open)| (named.dev(), named.ino(), named.nlink()) == (open.dev(), open.ino(), 1))
}

/// Keeps this library in memory, whoever closes it.
pub fn keep_library_loaded() {
    let path = library_path().and_then(|path| std::ffi::CString::new(path.into_os_string().into_encoded_bytes()).ok());
    // SAFETY: the path ends in NUL, and with `RTLD_NOLOAD` no code is loaded or run.
    path.map(|path| unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE) });
}

/// Starts writing part of a file to disk, and frees the pages of what is written already.
pub fn release_cached(file: &std::fs::File, bytes: std::ops::Range<u64>) {
    use std::os::fd::AsRawFd;
    let (start, len) = (bytes.start.cast_signed(), (bytes.end - bytes.start).cast_signed());
    // SAFETY: the descriptor is open, and the advice changes no contents.
    unsafe { libc::posix_fadvise(file.as_raw_fd(), start, len, libc::POSIX_FADV_DONTNEED) };
}

/// As `ulimit -v` does.
pub fn limits_address_space() -> bool {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: `limit` is writable, and stays as it is on a failure.
    unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut limit) };
    limit.rlim_cur != libc::RLIM_INFINITY
}

/// Gives freed memory back to the system. glibc would keep it in the arena of the thread that had it.
pub fn return_freed_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes no pointer, and touches only memory that is free.
    let _ = unsafe { libc::malloc_trim(0) };
}

/// Marks a trace as in use. Without locks, as on some network file systems, only the protection from other JVMs is lost.
pub fn lock(file: &std::fs::File) {
    let _ = file.try_lock();
}

/// A new file that only its owner can read, open for appending.
pub fn create_private(path: &std::path::Path) -> io::Result<std::fs::File> {
    use std::os::unix::fs::OpenOptionsExt;
    std::fs::File::options().append(true).create_new(true).mode(0o600).open(path)
}

/// A connection to a client that has attached.
pub type Socket = std::os::unix::net::UnixStream;

pub fn connect(path: &std::path::Path) -> io::Result<Socket> {
    Socket::connect(path)
}

/// Whether a read would return at once, with bytes or with the end.
pub fn is_readable(socket: &Socket) -> bool {
    let peeked = rustix::net::recv(socket, &mut [0], RecvFlags::PEEK | RecvFlags::DONTWAIT);
    !matches!(peeked, Err(Errno::WOULDBLOCK | Errno::INTR))
}

/// The system's ids of this process's threads.
pub fn thread_ids() -> impl Iterator<Item = i32> {
    let tasks = std::fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    tasks.filter_map(|task| task.file_name().to_str()?.parse().ok())
}

/// A symbol of the library that holds `address`.
pub fn exported_beside(address: *const c_void, name: &CStr) -> Option<*mut c_void> {
    // SAFETY: zeros are a valid `Dl_info`, `address` is only looked up, and with `RTLD_NOLOAD` no code is run.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(address, &mut info) != 0).then_some(())?;
        let library = libc::dlopen(info.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        (!library.is_null()).then(|| libc::dlsym(library, name.as_ptr())).filter(|address| !address.is_null())
    }
}

/// The words at each address, up to the first address that cannot be read.
pub fn read_words(addresses: impl Iterator<Item = usize>, words_each: usize) -> Vec<usize> {
    const WORD: usize = size_of::<usize>();
    let part = |address| libc::iovec { iov_base: address as *mut _, iov_len: words_each * WORD };
    let parts: Vec<libc::iovec> = addresses.map(part).collect();
    let mut words = vec![0usize; parts.len() * words_each];
    let into = libc::iovec { iov_base: words.as_mut_ptr().cast(), iov_len: words.len() * WORD };
    // SAFETY: the kernel writes only to `words`, and checks the other addresses itself.
    let bytes = unsafe { libc::process_vm_readv(libc::getpid(), &into, 1, parts.as_ptr(), parts.len() as _, 0) };
    words.truncate(bytes.max(0) as usize / WORD);
    words
}
