//! Saves the profile when `main` ends with the heap full. The launcher then has no room for the thread that shuts the
//! JVM down, so it exits at once, and the JVM tells of no end.

use std::cell::Cell;

use tptp_protocol::trace::Note;

use crate::calls;
use crate::jvm::{self, Jni, Object};
use crate::kernel::{self, TraceWriter, collections, muting};

/// Less than any JDK needs for a new thread.
const PROBE_BYTES: i32 = 256;

thread_local! {
    static IS_MAIN: Cell<bool> = const { Cell::new(false) };
}

pub fn note_main_thread() {
    // Another launcher may shut the JVM down on this very thread.
    IS_MAIN.set(jvm::system_property("sun.java.launcher").is_some_and(|launcher| launcher == "SUN_STANDARD"));
}

pub fn on_thread_end(jni: Jni<'_>, thread: Object<'_>) {
    // A thread also ends within `System.exit`, once the collector has stopped. To allocate then could hang.
    if !IS_MAIN.get() || !kernel::is_running() || jni.has_frames(thread) {
        return;
    }
    let _muted = muting::mute(jni);
    if jni.with_frame(2, |jni| jni.new_array(b'B', PROBE_BYTES).is_ok()).unwrap_or(true) {
        return;
    }
    kernel::with_trace(|trace| trace.event(Note { text: "the heap was full when the main thread ended".to_owned() }));
    let is_last = jni.with_frame(16, |jni| {
        jni.all_threads().is_ok_and(|all| all.into_iter().all(|it| jni.is_same(it, thread) || jni.is_daemon(it)))
    });
    if is_last.unwrap_or(false) {
        kernel::shut_down(jni);
    } else {
        // The other threads may yet free memory, and then the program goes on.
        let _ = collections::run(jni);
        kernel::snapshot(jni);
        calls::between_checkpoints(|| kernel::with_trace(TraceWriter::end_checkpoint));
    }
}
