//! Sampling where signals cannot be used. The JVM stops each thread at its next safepoint, which may be in another
//! method than the one that took the time.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;

use super::{Tally, Weight};
use crate::jvm::{Here, Jni, MOST_SAMPLED_FRAMES, ThreadState};
use crate::kernel::clock;
use crate::kernel::threads::Thread;

#[derive(Default)]
pub struct AtSafepoints {
    /// By `Thread.tid`, each with the reading of its CPU clock that has been charged.
    threads: FxHashMap<i64, (Arc<Thread>, i64)>,
    last_tick_ns: i64,
}

impl AtSafepoints {
    pub fn tick(&mut self, jni: Jni<'_>, tally: &Tally) {
        let (now_ns, mut earlier) = (clock::now_ns(), std::mem::take(&mut self.threads));
        let elapsed_ns = now_ns - std::mem::replace(&mut self.last_tick_ns, now_ns);
        if tally.is_paused.load(Relaxed) {
            return;
        }
        for (object, state, frames) in jni.all_stacks(MOST_SAMPLED_FRAMES) {
            let (Ok(id), cpu_clock_ns) = (jni.thread_id(object), jni.thread_cpu_ns(object)) else { continue };
            let Some((thread, mut charged_ns)) = earlier.remove(&id) else {
                self.threads
                    .extend(tally.meet(Here { jni, thread: object }).map(|thread| (id, (thread, cpu_clock_ns))));
                continue;
            };
            let mut weight =
                Weight { wall_ns: if thread.belongs_to_jvm() { 0 } else { elapsed_ns }, ..Weight::default() };
            if state == ThreadState::Running && cpu_clock_ns > charged_ns {
                (weight.cpu_samples, weight.cpu_ns, charged_ns) = (1, cpu_clock_ns - charged_ns, cpu_clock_ns);
            }
            if !frames.is_empty() && weight.wall_ns + weight.cpu_ns > 0 {
                tally.add(&thread, tally.stack(jni, frames), weight);
            }
            self.threads.insert(id, (thread, charged_ns));
        }
    }
}
