//! Reads how much a thread has allocated from HotSpot's own records. The public way runs Java code, which allocates when
//! it is compiled or its stack is full.

use std::sync::LazyLock;

use super::vm_structs::offset_of;
use super::{Jni, Object};
use crate::os::read_words;

/// In a thread's record: the bytes outside its current buffer, and that buffer's start and top.
static OFFSETS: LazyLock<Option<[usize; 3]>> = LazyLock::new(|| {
    let in_buffer = |field| Some(offset_of(&[c"Thread"], c"_tlab")? + offset_of(&[c"ThreadLocalAllocBuffer"], field)?);
    Some([offset_of(&[c"Thread"], c"_allocated_bytes")?, in_buffer(c"_start")?, in_buffer(c"_top")?])
        .filter(|_| cfg!(target_pointer_width = "64"))
});

fn sum([earlier, start, top]: [usize; 3]) -> i64 {
    earlier.wrapping_add(top.wrapping_sub(start)) as i64
}

impl Jni<'_> {
    /// By the calling thread, or its carrier. `None` if this JVM does not describe its records.
    pub fn own_allocated_bytes(self) -> Option<i64> {
        let (record, offsets) = (self.env as usize - self.env_offset()?, (*OFFSETS)?);
        // SAFETY: the offsets are this JVM's, and the record is the running thread's.
        let read = || sum(offsets.map(|offset| unsafe { ((record + offset) as *const usize).read_volatile() }));
        loop {
            // A collector may be retiring the buffer. A call into the JVM waits for that.
            let (before, _, after) = (read(), self.with_frame(1, |_| ()), read());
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
