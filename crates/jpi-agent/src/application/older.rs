//! The native side of `org.eclipse.hyades.collection.profiler.Profiler`, Eclipse's or ours. Its methods throw nothing.

use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};

use super::with;
use crate::heap::{self, Inspection};
use crate::jvm::Jni;
use crate::kernel::threads::Thread;
use crate::kernel::{self, clock, collections, crowds};
use crate::os::CpuClock;
use crate::say;

const EXECUTION_ONLY: i32 = 1;
const EXECUTION_AND_HEAP: i32 = 3;

static MARK_NS: AtomicI64 = AtomicI64::new(0);

/// False unless the agent is in application mode.
pub fn initialize(jni: Jni<'_>) -> bool {
    // Each class loader that has the class calls this.
    static IS_FIRST: AtomicBool = AtomicBool::new(true);
    let is_available = with(|_| Ok(())).is_ok();
    if is_available && IS_FIRST.swap(false, Relaxed) {
        set_mode(jni, EXECUTION_AND_HEAP);
    }
    is_available
}

pub fn set_mode(jni: Jni<'_>, mode: i32) {
    let changed = with(|application| {
        application.has_calls = matches!(mode, EXECUTION_ONLY | EXECUTION_AND_HEAP);
        application.has_heap = mode != EXECUTION_ONLY;
        application.apply(jni)
    });
    changed.unwrap_or_else(say);
}

pub fn control(jni: Jni<'_>, method: &str) {
    super::control(jni, method).unwrap_or_else(say);
}

pub fn start(jni: Jni<'_>, only_this_thread: bool) -> bool {
    let this_thread = || {
        crowds::keep_threads_apart();
        let thread = jni.current_thread().ok()?;
        Thread::current(jni, thread, jni.thread_id(thread).ok()?)
    };
    let only = only_this_thread.then(this_thread).flatten().map(|thread| [thread.id, thread.in_totals().id]);
    let started = with(|application| {
        // The trace must be there, and choosy, before the first call is.
        if !application.has_trace {
            let trace = Box::new(application.create_trace()?);
            kernel::start(jni, Default::default(), trace).map_err(|error| error.to_string())?;
            application.has_trace = true;
        }
        kernel::with_trace(move |trace| trace.calling_threads = only);
        if application.running.is_none() { application.start(jni) } else { Ok(()) }
    });
    started.map_err(say).is_ok()
}

pub fn release(jni: Jni<'_>) {
    collections::enable_fully();
    control(jni, "stopProfiling");
}

pub fn mark_heap() {
    MARK_NS.store(clock::now_ns(), Relaxed);
}

pub fn analyze_heap(jni: Jni<'_>, name: String) {
    heap::inspect(jni, Inspection::NamedDump(name, MARK_NS.load(Relaxed)));
}

/// Returns the path of a copy of the trace, with the heap as it is now.
pub fn save_heap(jni: Jni<'_>) -> Option<String> {
    static SAVED: AtomicI64 = AtomicI64::new(0);
    let label = format!("heap{}", SAVED.fetch_add(1, Relaxed) + 1);
    analyze_heap(jni, label.clone());
    Some(kernel::with_trace(move |trace| trace.save_copy(&label))??.display().to_string())
}

pub fn seconds_since_1970() -> f64 {
    clock::now_ns() as f64 / 1e9
}

pub fn cpu_seconds() -> f64 {
    CpuClock::of_current_thread().and_then(CpuClock::read_ns).unwrap_or(0) as f64 / 1e9
}
