//! Holds the JVM after the program has ended, so that its final figures can be read.

use parking_lot::{Condvar, Mutex};

use crate::jvm::Jni;
use crate::{kernel, say};

struct Hold {
    is_wanted: bool,
    has_begun: bool,
}

static HOLD: Mutex<Hold> = Mutex::new(Hold { is_wanted: false, has_begun: false });
static CHANGED: Condvar = Condvar::new();

pub fn ask_for_hold(is_wanted: bool) {
    HOLD.lock().is_wanted = is_wanted;
    CHANGED.notify_all();
}

pub fn is_held() -> bool {
    HOLD.lock().has_begun
}

/// For the JVM's last event. Returns once nobody wants a hold.
pub fn hold_if_asked(jni: Jni<'_>) {
    if !HOLD.lock().is_wanted {
        return;
    }
    // Daemon threads run on, and must not add to the final figures.
    kernel::snapshot(jni);
    kernel::set_paused(jni, true);
    let mut hold = HOLD.lock();
    hold.has_begun = true;
    say("the program has ended, and the JVM is held; `jpi vm PID release` lets it go");
    CHANGED.wait_while(&mut hold, |hold| hold.is_wanted);
}
