//! Gives back the memory that a session has left free. The JVM takes tens of megabytes to rewrite and recompile
//! classes, and the C library would keep that much for each of its arenas.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

/// HotSpot keeps freed memory in a pool, which it empties every five seconds.
const DELAY: Duration = Duration::from_secs(6);

static IS_DUE: AtomicBool = AtomicBool::new(false);

pub(super) fn soon() {
    let tidy = || {
        std::thread::sleep(DELAY);
        IS_DUE.store(false, Relaxed);
        crate::os::return_freed_memory();
    };
    if !IS_DUE.swap(true, Relaxed) && std::thread::Builder::new().name("jpi-tidy".into()).spawn(tidy).is_err() {
        IS_DUE.store(false, Relaxed);
    }
}
