//! Keeps the Java code that the agent itself causes to run out of the profile.

use std::cell::Cell;

use crate::calls::Suspension;
use crate::jvm::Jni;

thread_local! {
    static MUTED: Cell<bool> = const { Cell::new(false) };
}

/// Probes ignore this thread until it is dropped.
pub struct Muted {
    was_muted: bool,
    _inline_probes: Option<Suspension>,
}

pub fn mute(jni: Jni<'_>) -> Muted {
    crate::heap::suspend_probes();
    let thread_id = jni.with_frame(4, |jni| jni.thread_id(jni.current_thread()?)).flatten();
    thread_id.iter().copied().for_each(crate::plugins::suspend_probes);
    let _inline_probes = thread_id.ok().and_then(Suspension::of_thread);
    Muted { was_muted: MUTED.replace(true), _inline_probes }
}

/// For a thread of the agent's own, before it attaches to the JVM.
pub fn mute_for_good() {
    MUTED.set(true);
}

#[inline]
pub fn is_muted() -> bool {
    MUTED.get()
}

impl Drop for Muted {
    fn drop(&mut self) {
        MUTED.set(self.was_muted);
    }
}
