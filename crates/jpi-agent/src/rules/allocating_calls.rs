//! The calls that a rule on allocation has seen begin and not end, so that one which never returns is judged too.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::IGNORED;
use super::check::{Breach, Check, Whereabouts};
use crate::jvm::{Held, Jni, Object};
use crate::kernel::own_bytes;

struct Open {
    /// `None` if the outermost call may have ended unseen.
    thread: Option<Held>,
    agents_bytes: Arc<AtomicI64>,
    /// The thread's count as each call began, the outermost first.
    starts: Vec<i64>,
}

/// By thread id. Nobody calls the JVM under this lock, since a thread can be suspended there.
#[derive(Default)]
pub struct AllocatingCalls(Mutex<FxHashMap<i64, Open>>);

impl AllocatingCalls {
    /// Returns the thread's count so far. `thread` is the calling one, if the call's end is sure to be seen.
    pub fn begin(&self, jni: Jni<'_>, check: &Check, thread: Option<Object<'_>>) -> i64 {
        let Some((id, start, agents_bytes)) = read_own_count(jni) else {
            check.unchecked.fetch_add(1, Relaxed);
            return IGNORED;
        };
        let mut thread = thread.and_then(|thread| jni.hold(thread));
        let first = || Open { thread: thread.take(), agents_bytes, starts: Vec::new() };
        self.0.lock().entry(id).or_insert_with(first).starts.push(start);
        start
    }

    pub fn end(&self, jni: Jni<'_>, check: &Check, start: i64) {
        let Some((id, bytes, _)) = read_own_count(jni) else { return };
        let mut threads = self.0.lock();
        // One that is not there was judged at a pause.
        let Some(starts) = threads.get_mut(&id).map(|open| &mut open.starts) else { return };
        let Some(depth) = starts.iter().rposition(|&open| open == start) else { return };
        let has_lost_ends = starts.drain(depth..).len() > 1;
        let _freed_once_unlocked = (depth == 0).then(|| threads.remove(&id));
        drop(threads);
        has_lost_ends.then(|| check.note_gap(super::UNSEEN_END));
        check.judge(jni, bytes - start);
    }

    /// Judges each thread's outermost call as far as it has come, for when ends will go unseen.
    pub fn judge_all(&self, jni: Jni<'_>, check: &Check) {
        let threads = std::mem::take(&mut *self.0.lock());
        for Open { thread, agents_bytes, starts } in threads.into_values() {
            let thread = thread.filter(|thread| check.is_running_on(jni, thread.get()));
            let Some((Some(bytes), thread)) = thread.map(|thread| (jni.allocated_bytes(thread.get()), thread)) else {
                check.note_gap(super::UNSEEN_END);
                continue;
            };
            let value = bytes - agents_bytes.load(Relaxed) - starts[0];
            check.measure(value);
            if value > check.rule.limit {
                let whereabouts = jni.with_frame(8, |jni| Whereabouts::of(jni, thread.get())).unwrap_or_default();
                let earlier = check.breaches.fetch_add(1, Relaxed);
                check.report(Breach { earlier, value, is_running: true, whereabouts });
            }
        }
    }
}

/// The calling thread's id, what the program has allocated on it, and what the agent has. A virtual thread has no count.
fn read_own_count(jni: Jni<'_>) -> Option<(i64, i64, Arc<AtomicI64>)> {
    let thread = jni.current_thread().ok().filter(|&thread| !jni.is_virtual(thread))?;
    let (all, agents) = (jni.own_allocated_bytes()?, own_bytes::of_this_thread()?);
    Some((jni.thread_id(thread).ok()?, all - agents.load(Relaxed), agents))
}
