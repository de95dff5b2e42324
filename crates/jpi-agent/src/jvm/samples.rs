//! What a sampled thread tells, and how its record in the JVM is found.

use std::sync::OnceLock;

use jni::{jni_sig, jni_str};

use super::{Jni, Object, RawFrame};

pub const MOST_SAMPLED_FRAMES: usize = 1024;

#[derive(Clone, Copy)]
pub enum Occasion {
    /// The thread has used this many intervals of CPU time.
    Cpu {
        intervals: i64,
    },
    Wall {
        cpu_clock_ns: i64,
    },
    /// It was asked which [`Jni::vm_thread`] it is.
    RollCall {
        vm_thread: usize,
    },
}

pub struct Sample {
    pub os_thread: i32,
    pub occasion: Occasion,
    /// The frames, innermost first, or HotSpot's code for why there are none.
    pub frames: Result<Vec<RawFrame>, i32>,
}

impl Jni<'_> {
    /// The address of the JVM's own record of a platform thread, or 0.
    pub fn vm_thread(self, thread: Object<'_>) -> usize {
        self.with_env(|env| env.get_field(thread.typed(env), jni_str!("eetop"), jni_sig!("J"))?.j()).unwrap_or(0)
            as usize
    }

    /// The address of the calling thread's record, or of its carrier's.
    pub(super) fn own_record(self) -> Option<usize> {
        Some(self.env as usize - self.env_offset()?)
    }

    /// From that address to the thread's `JNIEnv`, which lies within the record. Only a platform thread can learn it.
    pub(super) fn env_offset(self) -> Option<usize> {
        static OFFSET: OnceLock<usize> = OnceLock::new();
        OFFSET.get().copied().or_else(|| {
            let own = self.with_frame(4, |jni| jni.current_thread().map(|thread| jni.vm_thread(thread))).flatten();
            let offset = (self.env as usize).checked_sub(own.ok()?).filter(|&offset| offset < 1 << 16)?;
            Some(*OFFSET.get_or_init(|| offset))
        })
    }
}
