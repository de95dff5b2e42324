//! Tells whether the program has started, since only then may its trace replace an earlier one.
//!
//! That a class of it was loaded is not enough: the JVM may refuse the class, or find no `main` in it. One must have
//! been initialized, have run a probe, or be on a stack. Beside a Java agent, whose code runs first and looks like the
//! program's, only the launcher's main class counts.

use std::sync::LazyLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use jni::jni_str;
use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use crate::jvm::{self, Class, Jni, RawFrame};

const MOST_FRAMES: usize = 64;
/// Its program may fail to compile.
const SOURCE_LAUNCHER: &str = "com.sun.tools.javac.launcher.";

static HAS_STARTED: AtomicBool = AtomicBool::new(false);
static HAS_JAVA_AGENT: AtomicBool = AtomicBool::new(false);
/// Until then a Java agent that came before us may not have been noticed.
static HAS_SEEN_EARLIER_CLASSES: AtomicBool = AtomicBool::new(false);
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
    if name == "sun.instrument.InstrumentationImpl" {
        HAS_JAVA_AGENT.store(jvm::has_standard_launcher(), Relaxed);
    }
    let has_jdks_name = || ["[", "java.", "javax.", "jdk.", "sun.", "com.sun."].iter().any(|it| name.starts_with(it));
    let is_programs = || !is_jdk && !name.starts_with('[') || !has_jdks_name() || starts_a_jdk_tool(name);
    if !program_has_started() && is_programs() && !super::rewrite::is_an_agents(name) {
        CLASSES.lock().insert(name.to_owned());
    }
}

pub(super) fn saw_earlier_classes() {
    HAS_SEEN_EARLIER_CLASSES.store(true, Release);
}

fn starts_a_jdk_tool(class: &str) -> bool {
    static COMMAND: LazyLock<String> = LazyLock::new(|| jvm::system_property("sun.java.command").unwrap_or_default());
    let named = COMMAND.split(' ').next().and_then(|main| main.rsplit('/').next());
    (named == Some(class) || class.ends_with(".Main")) && !class.starts_with(SOURCE_LAUNCHER)
}

/// A probe has run in this class.
pub(super) fn saw_call(class: &str) {
    if is_in_doubt() && !HAS_JAVA_AGENT.load(Relaxed) && CLASSES.lock().contains(class) {
        note_program_start();
    }
}

pub(super) fn is_in_doubt() -> bool {
    !program_has_started() && HAS_SEEN_EARLIER_CLASSES.load(Acquire) && !CLASSES.lock().is_empty()
}

fn is_on_stack(jni: Jni<'_>, frames: &[RawFrame], is_programs: impl Fn(&str) -> bool) -> bool {
    frames.iter().any(|frame| jni.method_info(frame.method).is_ok_and(|it| is_programs(&it.class)))
}

/// Most programs soon load a class, and are seen here, with no need for a thread of ours to join the JVM.
pub(super) fn look_at_this_thread(jni: Jni<'_>) {
    if is_in_doubt()
        && !HAS_JAVA_AGENT.load(Relaxed)
        && is_on_stack(jni, &jni.own_frames(MOST_FRAMES), |class| CLASSES.lock().contains(class))
    {
        note_program_start();
    }
}

/// Call it before a last collection, which may unload the program's classes.
pub fn look_everywhere(jni: Jni<'_>) {
    if is_in_doubt() && jni.with_frame(16, has_run).unwrap_or(true) {
        note_program_start();
    }
}

fn has_run(jni: Jni<'_>) -> bool {
    let classes = jni.loaded_classes().unwrap_or_default();
    let main = match HAS_JAVA_AGENT.load(Relaxed).then(|| main_class(jni, &classes)) {
        Some(None) => return false,
        main => main.flatten().filter(|name| !name.starts_with(SOURCE_LAUNCHER)),
    };
    let is_programs = |class: &str| main.as_ref().map_or_else(|| CLASSES.lock().contains(class), |main| main == class);
    // Stacks come first, so that an initializer which ends meanwhile is not missed.
    jni.all_stacks(MOST_FRAMES).iter().any(|(.., frames)| is_on_stack(jni, frames, is_programs))
        || classes.iter().any(|&it| jni.has_run_initializer(it) && jni.class_name(it).is_ok_and(|it| is_programs(&it)))
}

/// `None` until the launcher has loaded it.
fn main_class(jni: Jni<'_>, classes: &[Class<'_>]) -> Option<String> {
    let is_launcher = |class| jni.class_name(class).is_ok_and(|name| name == "sun.launcher.LauncherHelper");
    let launcher = classes.iter().find(|&&class| jni.has_run_initializer(class) && is_launcher(class))?;
    jni.class_name(jni.class_in(*launcher, jni_str!("appClass"))?).ok()
}
