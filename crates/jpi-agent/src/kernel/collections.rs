//! Collections that the agent asks for, and the program's wish that there be none.
//!
//! HotSpot has no safe way to hold off a collection: with the heap full, the program would hang. So while collection
//! is disabled the agent starts none, and reports no object as freed.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use crate::heap::{self, Inspection};
use crate::jvm::Jni;

pub const DISABLED: &str = "the program has disabled collection, and has yet to call enableGC";

static DEPTH: AtomicU32 = AtomicU32::new(0);
/// By then the concurrent collectors have stopped, and to ask for a collection would hang.
static VM_IS_DYING: AtomicBool = AtomicBool::new(false);

pub fn on_vm_death() {
    VM_IS_DYING.store(true, Relaxed);
}

pub fn may_be_asked_for() -> bool {
    !VM_IS_DYING.load(Relaxed) && !are_disabled()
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
    if heap::inspect(jni, Inspection::Census) {
        Ok(())
    } else {
        jni.collect_garbage().map_err(|error| error.to_string())
    }
}
