//! What the agent allocates on the program's threads, so that no rule charges it to the program.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};

use crate::jvm::Jni;

static IS_WANTED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static OWN: Arc<AtomicI64> = Arc::default();
}

/// The calling thread's sum, which is kept from the first such call on.
pub fn of_this_thread() -> Option<Arc<AtomicI64>> {
    IS_WANTED.store(true, Relaxed);
    OWN.try_with(Arc::clone).ok()
}

/// Adds what `work` allocates to the calling thread's sum.
pub fn counting<T>(jni: Jni<'_>, work: impl FnOnce() -> T) -> T {
    let own = IS_WANTED.load(Relaxed).then(of_this_thread).flatten();
    let programs = own.as_ref().and_then(|own| Some(jni.own_allocated_bytes()? - own.load(Relaxed)));
    let outcome = work();
    if let (Some(own), Some(programs)) = (own, programs) {
        jni.own_allocated_bytes().inspect(|all| own.store(all - programs, Relaxed));
    }
    outcome
}
