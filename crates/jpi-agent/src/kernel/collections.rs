//! Collections that the agent asks for, and the program's wish that there be none.
//!
//! HotSpot has no safe way to hold off a collection: with the heap full, the program would hang. So while collection
//! is disabled the agent starts none, and reports no object as freed.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::muting;
use crate::heap::{self, Inspection};
use crate::jvm::{self, Jni};

pub const DISABLED: &str = "the program has disabled collection, and has yet to call enableGC";

const PATIENCE: Duration = Duration::from_millis(500);

static DEPTH: AtomicU32 = AtomicU32::new(0);
/// By then the concurrent collectors have stopped, and to ask for a collection would hang.
static VM_IS_DYING: AtomicBool = AtomicBool::new(false);

pub fn on_vm_death() {
    VM_IS_DYING.store(true, Relaxed);
}

pub fn may_be_asked_for() -> bool {
    !VM_IS_DYING.load(Relaxed) && !are_disabled()
}

/// Returns whether there was a full collection. While a thread is in a JNI critical region, as in compressing, HotSpot
/// skips one, or has a young one in its place.
pub fn force(jni: Jni<'_>) -> bool {
    let _muted = muting::mute(jni);
    let attempt = || {
        let before = jvm::full_collections();
        // Without a count, an object that only a weak reference holds shows a collection.
        let new_witness = || jni.with_frame(2, |jni| jni.weak(jni.new_array(b'B', 0).ok()?)).ok()?;
        let witness = before.is_none().then(new_witness).flatten();
        let has_run = jni.collect_garbage().is_ok()
            && match jvm::full_collections() {
                Some(after) => after != before.unwrap_or(0),
                None => witness.as_ref().is_none_or(|it| it.is_cleared(jni)),
            };
        witness.into_iter().for_each(|witness| witness.delete(jni));
        has_run
    };
    let started = Instant::now();
    while may_be_asked_for() && started.elapsed() < PATIENCE {
        if attempt() {
            return true;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    false
}

pub fn disable() {
    DEPTH.fetch_add(1, Relaxed);
}

/// Undoes one [`disable`], if there is one.
pub fn enable() {
    let _ = DEPTH.fetch_update(Relaxed, Relaxed, |depth| depth.checked_sub(1));
}

pub fn enable_fully() {
    DEPTH.store(0, Relaxed);
}

pub fn are_disabled() -> bool {
    DEPTH.load(Relaxed) > 0
}

/// The heap profiler, if it runs, then brings its live figures up to date.
pub fn run(jni: Jni<'_>) -> Result<(), String> {
    if are_disabled() {
        return Err(DISABLED.to_owned());
    }
    if heap::inspect(jni, Inspection::Census).unwrap_or_else(|| force(jni)) {
        Ok(())
    } else {
        Err("the JVM did not collect".to_owned())
    }
}
