//! What the agent allocates on the program's threads, so that no rule charges it to the program.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};

use crate::jvm::Jni;

static IS_WANTED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static OWN: Arc<AtomicI64> = Arc::default();
}

/// The calling thread's sum, for other threads to read.
pub fn shared() -> Option<Arc<AtomicI64>> {
    OWN.try_with(Arc::clone).ok()
}

/// The calling thread's count of bytes, less the agent's since the first such call.
pub fn of_program(jni: Jni<'_>) -> Option<i64> {
    if !IS_WANTED.load(Relaxed) {
        IS_WANTED.store(true, Relaxed);
    }
    Some(jni.own_allocated_bytes()? - OWN.try_with(|own| own.load(Relaxed)).ok()?)
}

/// Adds what `work` allocates to the calling thread's sum.
pub fn counting<T>(jni: Jni<'_>, work: impl FnOnce() -> T) -> T {
    let before = IS_WANTED.load(Relaxed).then(|| of_program(jni)).flatten();
    let outcome = work();
    if let Some((before, after)) = before.and_then(|before| Some((before, of_program(jni)?))) {
        OWN.with(|own| own.fetch_add(after - before, Relaxed));
    }
    outcome
}
