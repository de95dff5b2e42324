//! Reads how much a thread has allocated from HotSpot's own records. The public way runs Java code, which allocates when
//! it is compiled or its stack is full.

use std::sync::LazyLock;

use jvmti_bindings::sys::jvmti::JVMTI_PHASE_ONLOAD;

use super::tool::tool;
use super::vm_structs::{offset_of, switch_of_jdk_8};
use super::{Jni, Object};
use crate::os::read_words;

/// In a thread's record: the bytes outside its current buffer, and that buffer's start and top.
static OFFSETS: LazyLock<Option<[usize; 3]>> = LazyLock::new(|| {
    let in_buffer = |field| Some(offset_of(&[c"Thread"], c"_tlab")? + offset_of(&[c"ThreadLocalAllocBuffer"], field)?);
    Some([offset_of(&[c"Thread"], c"_allocated_bytes")?, in_buffer(c"_start")?, in_buffer(c"_top")?])
        .filter(|_| cfg!(target_pointer_width = "64"))
});

/// With it, C1's code counts a thread's buffer when it is full, and the JVM does so again if a collection follows.
fn fast_refill() -> Option<*mut bool> {
    switch_of_jdk_8(c"FastTLABRefill")
}

pub fn may_count_buffers_twice() -> bool {
    // SAFETY: the switch is a static boolean, which nothing writes once the JVM runs.
    fast_refill().is_some_and(|switch| unsafe { switch.read() })
}

/// As `-XX:-FastTLABRefill`, which is all that later JDKs have. It has no effect once the JVM has started.
pub fn stop_counting_buffers_twice() {
    if let Some(switch) = fast_refill().filter(|_| tool().get_phase() == Ok(JVMTI_PHASE_ONLOAD)) {
        // SAFETY: the switch is a static boolean. While agents load, the JVM has one thread and has made no code.
        unsafe { switch.write(false) };
    }
}

fn sum([earlier, start, top]: [usize; 3]) -> i64 {
    earlier.wrapping_add(top.wrapping_sub(start)) as i64
}

impl Jni<'_> {
    /// By the calling thread, or its carrier. `None` if this JVM does not describe its records.
    pub fn own_allocated_bytes(self) -> Option<i64> {
        let (record, offsets) = (self.own_record()?, (*OFFSETS)?);
        // SAFETY: the offsets are this JVM's, and the record is the running thread's.
        let read = || sum(offsets.map(|offset| unsafe { ((record + offset) as *const usize).read_volatile() }));
        loop {
            // A collector may be retiring the buffer. Any call into the JVM waits for that.
            let (before, _, after) = (read(), self.has_exception(), read());
            if before == after {
                return Some(after);
            }
        }
    }

    /// By a platform thread that may be running. `None` once it has ended.
    pub fn allocated_bytes(self, thread: Object<'_>) -> Option<i64> {
        let read = || {
            let record = Some(self.vm_thread(thread)).filter(|&record| record != 0)?;
            let words = read_words((*OFFSETS)?.into_iter().map(|offset| record + offset), 1);
            (self.vm_thread(thread) == record).then_some(sum(words.try_into().ok()?))
        };
        // The count only rises, so the middle reading leaves out one that met a change of buffers.
        let mut readings = [read()?, read()?, read()?];
        readings.sort_unstable();
        Some(readings[1])
    }
}
