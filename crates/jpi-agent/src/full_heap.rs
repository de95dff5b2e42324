//! Saves the profile when `main` ends with the heap full. If the launcher then finds no room for the thread that shuts
//! the JVM down, it exits at once, and the JVM tells of no end. The session goes on, since memory may yet be freed.

use std::cell::Cell;

use tptp_protocol::trace::Note;

use crate::jvm::{self, Jni, Object};
use crate::kernel::{self, TraceWriter, muting};
use crate::{calls, heap};

/// Less than any JDK needs for a new thread.
const PROBE_BYTES: i32 = 256;

thread_local! {
    static IS_MAIN: Cell<bool> = const { Cell::new(false) };
}

pub fn note_main_thread() {
    // Another launcher may shut the JVM down on this very thread.
    IS_MAIN.set(jvm::has_standard_launcher());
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
    kernel::look_for_program(jni);
    kernel::with_trace(|trace| trace.event(Note { text: "the heap was full when the main thread ended".to_owned() }));
    heap::inspect_as_at_the_end(jni);
    kernel::snapshot(jni);
    calls::between_checkpoints(|| kernel::with_trace(TraceWriter::end_checkpoint));
}
