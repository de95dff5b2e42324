//! Reads who owns a monitor from HotSpot's own records, since JVMTI stops the world to tell.
//!
//! Another thread's record can be freed at any moment, so the kernel reads those for us, and answers a bad address with an
//! error.

use std::ops::Range;
use std::sync::LazyLock;

use super::stack_room::STACK_BOUNDS;
use super::vm_structs::offset_of;
use super::{Jni, Object, java_release};
use crate::os::read_words;

/// `LockStack::CAPACITY`.
const LOCK_STACK_LEN: usize = 8;
const WORD: usize = size_of::<usize>();
const THREADS_PER_READ: usize = 32;

/// How a monitor names its owner.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OwnerMark {
    /// It has just been released.
    Nobody,
    /// From JDK 24 on: its `Thread.tid`.
    Id(i64),
    /// Its [`Jni::vm_thread`], or a place in its stack.
    Address(usize),
    /// It took the lock before there was any contention, so only its own list of locks tells.
    Anonymous,
}

/// Offsets in a `JavaThread`, and in an `ObjectMonitor`.
pub struct MonitorRecords {
    pending_monitor: usize,
    stack_bounds: [usize; 2],
    /// Those of the list's end, and of its first entry.
    lock_stack: Option<(usize, usize)>,
    owner: usize,
    stack_locker: Option<usize>,
}

impl MonitorRecords {
    /// `None` if this JVM does not describe them.
    pub fn get() -> Option<&'static MonitorRecords> {
        static RECORDS: LazyLock<Option<MonitorRecords>> = LazyLock::new(|| {
            let in_thread = |field| offset_of(&[c"JavaThread", c"Thread"], field);
            let in_list = |field| Some(in_thread(c"_lock_stack")? + offset_of(&[c"LockStack"], field)?);
            Some(MonitorRecords {
                pending_monitor: in_thread(c"_current_pending_monitor")?,
                stack_bounds: (*STACK_BOUNDS)?,
                lock_stack: in_list(c"_top").zip(in_list(c"_base[0]")).filter(|(end, first)| end < first),
                owner: offset_of(&[c"ObjectMonitor"], c"_owner")?,
                stack_locker: offset_of(&[c"ObjectMonitor"], c"_stack_locker"),
            })
        });
        RECORDS.as_ref()
    }

    /// Of the monitor that the calling thread is about to block on. `None` if there is none.
    pub fn awaited_owner(&self, jni: Jni<'_>) -> Option<OwnerMark> {
        let own_record = jni.own_record()?;
        // SAFETY: the offsets are this JVM's, and the record is the running thread's. HotSpot names the pending monitor
        // only while the thread counts among its contenders, and never frees a monitor that has any.
        let (owner, stack_locker) = unsafe {
            let word = |address: usize| (address as *const usize).read_volatile();
            let monitor = Some(word(own_record + self.pending_monitor)).filter(|&monitor| monitor != 0)?;
            (word(monitor + self.owner), self.stack_locker.map_or(0, |offset| word(monitor + offset)))
        };
        // `ObjectMonitor::ANONYMOUS_OWNER` is 1. `DEFLATER_MARKER` is 2, or all ones in earlier releases.
        Some(match owner {
            0 | 2 | usize::MAX => OwnerMark::Nobody,
            1 if stack_locker != 0 => OwnerMark::Address(stack_locker),
            1 => OwnerMark::Anonymous,
            id if java_release() >= 24 => OwnerMark::Id(id as i64),
            address => OwnerMark::Address(address),
        })
    }

    pub fn stack_of(&self, vm_thread: usize) -> Option<Range<usize>> {
        let fields = self.stack_bounds.map(|offset| vm_thread + offset);
        let [base, size] = read_words(fields.into_iter(), 1)[..] else { return None };
        Some(base.checked_sub(size)?..base)
    }

    /// Which of these threads lists `monitor`, a local reference, among its locks.
    pub fn find_locker(&self, vm_threads: &[usize], monitor: Object<'_>) -> Option<usize> {
        let (end_at, first_at) = self.lock_stack?;
        // SAFETY: in HotSpot a local reference is the address of a word, which holds the object's address.
        let address = || unsafe { monitor.raw.cast::<usize>().read_volatile() };
        let (wanted, header) = (address(), (first_at - end_at) / WORD);
        let lists_it = |list: &[usize]| {
            // The end is a 32-bit offset in the thread's record.
            let end = list[0].to_ne_bytes().first_chunk().map_or(0, |&bytes| u32::from_ne_bytes(bytes)) as usize;
            list[header..].iter().take(end.saturating_sub(first_at) / WORD).any(|&locked| locked == wanted)
        };
        let found = vm_threads.chunks(THREADS_PER_READ).find_map(|threads| {
            let lists = read_words(threads.iter().map(|thread| thread + end_at), header + LOCK_STACK_LEN);
            lists.chunks_exact(header + LOCK_STACK_LEN).position(lists_it).map(|index| threads[index])
        });
        // A collection may have put another object at that address.
        found.filter(|_| address() == wanted)
    }
}
