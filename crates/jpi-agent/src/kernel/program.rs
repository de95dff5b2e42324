//! Tells whether the program has started, since only then may its trace replace an earlier one.
//!
//! That a class of it was loaded is not enough: the JVM may refuse the class, or find no `main` in it. One must have
//! been initialized, have run a probe, or be on a stack.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use crate::jvm::{self, Jni, RawFrame};

const MOST_FRAMES: usize = 64;

static HAS_STARTED: AtomicBool = AtomicBool::new(false);
/// The program's classes that were loaded before it started.
static CLASSES: LazyLock<Mutex<FxHashSet<String>>> = LazyLock::new(Mutex::default);

pub fn program_has_started() -> bool {
    HAS_STARTED.load(Relaxed)
}

pub fn note_program_start() {
    HAS_STARTED.store(true, Relaxed);
}

/// `is_jdk` goes by the class's loader, so it is also true of a program on the boot class path.
pub(super) fn saw_class(name: &str, is_jdk: bool) {
    let has_jdks_name = || ["[", "java.", "javax.", "jdk.", "sun.", "com.sun."].iter().any(|it| name.starts_with(it));
    let is_programs = || !is_jdk && !name.starts_with('[') || !has_jdks_name() || starts_a_jdk_tool(name);
    if !program_has_started() && is_programs() && !super::rewrite::is_an_agents(name) {
        CLASSES.lock().insert(name.to_owned());
    }
}

/// The launcher of source files is no such tool: its program may fail to compile.
fn starts_a_jdk_tool(class: &str) -> bool {
    static COMMAND: LazyLock<String> = LazyLock::new(|| jvm::system_property("sun.java.command").unwrap_or_default());
    let named = COMMAND.split(' ').next().and_then(|main| main.rsplit('/').next());
    (named == Some(class) || class.ends_with(".Main")) && !class.starts_with("com.sun.tools.javac.launcher.")
}

/// A probe has run in this class.
pub(super) fn saw_call(class: &str) {
    if !program_has_started() && CLASSES.lock().contains(class) {
        note_program_start();
    }
}

pub(super) fn is_in_doubt() -> bool {
    !program_has_started() && !CLASSES.lock().is_empty()
}

fn is_on_stack(jni: Jni<'_>, frames: &[RawFrame]) -> bool {
    frames.iter().any(|frame| jni.method_info(frame.method).is_ok_and(|it| CLASSES.lock().contains(&it.class)))
}

/// Most programs soon load a class, and are seen here, with no need for a thread of ours to join the JVM.
pub(super) fn look_at_this_thread(jni: Jni<'_>) {
    if is_in_doubt() && is_on_stack(jni, &jni.own_frames(MOST_FRAMES)) {
        note_program_start();
    }
}

/// Call it before a last collection, which may unload the program's classes.
pub fn look_everywhere(jni: Jni<'_>) {
    // Stacks come first, so that an initializer which ends meanwhile is not missed.
    let has_run = |jni: Jni<'_>| {
        let is_programs = |class| jni.class_name(class).is_ok_and(|name| CLASSES.lock().contains(&name));
        jni.all_stacks(MOST_FRAMES).iter().any(|(.., frames)| is_on_stack(jni, frames))
            || jni.loaded_classes().into_iter().flatten().any(|it| jni.has_run_initializer(it) && is_programs(it))
    };
    if is_in_doubt() && jni.with_frame(16, has_run).unwrap_or(true) {
        note_program_start();
    }
}
