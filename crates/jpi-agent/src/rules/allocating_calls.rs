//! The calls that a rule on allocation has seen begin and not end, so that one which never returns is judged too.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::IGNORED;
use super::check::{Breach, Check, Whereabouts};
use crate::jvm::{Held, Jni, Object};
use crate::kernel::muting;

thread_local! {
    /// What one reading of a thread's count allocates, once that is known: before JDK 14, two arrays.
    static READING_BYTES: Cell<Option<i64>> = const { Cell::new(None) };
    /// What all of this thread's readings have.
    static OWN_BYTES: Arc<AtomicI64> = Arc::default();
}

struct Open {
    /// `None` if the outermost call may have ended unseen.
    thread: Option<Held>,
    own_bytes: Arc<AtomicI64>,
    /// The thread's count as each call began, the outermost first.
    starts: Vec<i64>,
}

/// By thread id. Nobody calls the JVM under this lock, since a thread can be suspended there.
#[derive(Default)]
pub struct AllocatingCalls(Mutex<FxHashMap<i64, Open>>);

impl AllocatingCalls {
    /// Returns the thread's count so far. `thread` is the calling one, if the call's end is sure to be seen.
    pub fn begin(&self, jni: Jni<'_>, check: &Check, thread: Option<Object<'_>>) -> i64 {
        let Some((id, start)) = read_own_count(jni) else {
            check.unchecked.fetch_add(1, Relaxed);
            return IGNORED;
        };
        let mut thread = thread.and_then(|thread| jni.hold(thread));
        let first = || Open { thread: thread.take(), own_bytes: OWN_BYTES.with(Arc::clone), starts: Vec::new() };
        self.0.lock().entry(id).or_insert_with(first).starts.push(start);
        start
    }

    pub fn end(&self, jni: Jni<'_>, check: &Check, start: i64) {
        let Some((id, bytes)) = read_own_count(jni) else { return };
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
        for (id, Open { thread, own_bytes, starts }) in threads {
            let thread = thread.filter(|thread| check.is_running_on(jni, thread.get()));
            let Some((thread, Ok(bytes @ 0..))) = thread.map(|thread| (thread, jni.allocated_bytes(id))) else {
                check.note_gap(super::UNSEEN_END);
                continue;
            };
            let value = bytes - own_bytes.load(Relaxed) - starts[0];
            check.measure(value);
            if value > check.rule.limit {
                let whereabouts = jni.with_frame(8, |jni| Whereabouts::of(jni, thread.get())).unwrap_or_default();
                let earlier = check.breaches.fetch_add(1, Relaxed);
                check.report(Breach { earlier, value, is_running: true, whereabouts });
            }
        }
    }
}

/// The calling thread's id, and what it has allocated apart from these readings.
fn read_own_count(jni: Jni<'_>) -> Option<(i64, i64)> {
    let _muted = muting::mute(jni);
    let reading = jni.with_frame(8, |jni| {
        let thread = jni.thread_id(jni.current_thread().ok()?).ok()?;
        let read = || jni.allocated_bytes(thread).ok().filter(|&bytes| bytes >= 0);
        // The first reading may load classes, so the cost is that of the third.
        let each = READING_BYTES.get().or_else(|| read().and(read()).and_then(|second| Some(read()? - second)))?;
        READING_BYTES.set(Some(each));
        let earlier = OWN_BYTES.with(|all| all.fetch_add(each, Relaxed));
        Some((thread, read()? - earlier))
    });
    reading.ok()?
}
