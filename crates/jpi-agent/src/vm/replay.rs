//! Replays the code that was compiled before the profile began, without letting repeated attaches fill the code cache.
//!
//! From JDK 20 on, a replay marks all code as recently used, even code that a rewrite has made dead, and the JVM frees
//! code only after two collections with no use. So with fewer between attaches, it would keep all the code of each.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::jvm::{self, Jni};
use crate::kernel::collections;

/// Collections stop the program, so they are asked for only when about this much is to be gained.
const MOST_DEAD_BYTES: usize = 24 << 20;

static LATEST_BYTES: AtomicUsize = AtomicUsize::new(0);
/// The smallest replay since dead code was last freed.
static LEAST_BYTES: AtomicUsize = AtomicUsize::new(usize::MAX);

pub fn count(bytes: usize) {
    LATEST_BYTES.fetch_add(bytes, Relaxed);
}

pub fn run(jni: Jni<'_>) -> jvm::Result<()> {
    let growth = LATEST_BYTES.swap(0, Relaxed).saturating_sub(LEAST_BYTES.load(Relaxed));
    if growth > MOST_DEAD_BYTES && jvm::java_release() >= 20 && !collections::are_disabled() {
        (0..2).try_for_each(|_| jni.collect_garbage())?;
        LEAST_BYTES.store(usize::MAX, Relaxed);
    }
    jni.replay_code()?;
    LEAST_BYTES.fetch_min(LATEST_BYTES.load(Relaxed), Relaxed);
    Ok(())
}
