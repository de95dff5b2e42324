//! Checks a limit on the bytes that a call allocates, by the JVM's count for its thread.

use std::sync::atomic::Ordering::Relaxed;

use super::check::{Breach, Check, Whereabouts};
use super::open_calls::Caller;
use crate::jvm::{Jni, Object};
use crate::kernel::own_bytes;

/// For a call's beginning. A virtual thread has no count of its own.
pub fn read_start(jni: Jni<'_>, thread: Object<'_>) -> Option<i64> {
    (!jni.is_virtual(thread)).then(|| own_bytes::of_program(jni))?
}

/// Judges a thread's outermost call as far as it has come.
pub fn judge_running(jni: Jni<'_>, check: &Check, Caller { thread, agents_bytes, calls, .. }: Caller) {
    let all = check.is_running_on(jni, thread.get()).then(|| jni.allocated_bytes(thread.get())).flatten();
    let (Some(all), Some(agents)) = (all, agents_bytes) else { return check.note_gap(super::UNSEEN_END) };
    let value = all - agents.load(Relaxed) - calls[0].start;
    check.measure(value);
    if value > check.rule.limit {
        let whereabouts = jni.with_frame(8, |jni| Whereabouts::of(jni, thread.get())).unwrap_or_default();
        let earlier = check.breaches.fetch_add(1, Relaxed);
        check.report(Breach { earlier, value, is_running: true, whereabouts });
    }
}
