//! The thin layer over JNI and JVMTI: raw pointers in, safe values out. It holds no profiling logic.

mod allocation_records;
mod api;
#[cfg_attr(not(target_os = "linux"), path = "no_async_trace.rs")]
mod async_trace;
mod callbacks;
mod class_status;
mod code;
mod collectors;
mod control;
mod events;
mod frames;
mod heap_events;
mod heap_objects;
mod heap_walk;
mod java;
mod jni_references;
mod loaders;
mod locks;
mod monitor_records;
mod natives;
mod own_threads;
mod plugin_natives;
mod redefinitions;
mod references;
mod samples;
mod stack_room;
mod thread_field;
mod thread_hooks;
mod thread_names;
mod tool;
mod unwind;
mod vm_structs;

use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;

use jvmti_bindings::sys::jni::{JNIEnv, JavaVM, jobject};
use jvmti_bindings::sys::jvmti::{jvmtiEnv, jvmtiError};

pub use allocation_records::{may_count_buffers_twice, stop_counting_buffers_twice};
pub use async_trace::{AsyncTracer, CpuTimer};
pub use code::Code;
pub use collectors::{Collector, full_collections};
pub use control::hold_right_to_suspend;
pub use events::{Direct, Here, Internal, VmEvent, subscribe};
pub use frames::{MethodInfo, MethodRef, RawFrame};
pub use heap_events::watch_vm_allocations;
pub use heap_objects::Weak;
pub use heap_walk::{Link, Tags};
pub use java::{Global, with_attached_thread};
pub use locks::{Locks, ThreadState};
pub use monitor_records::{MonitorRecords, OwnerMark};
pub use own_threads::{await_own_threads, is_own_thread, wake_own_threads};
pub use redefinitions::{take_is_redefining, watch_redefinitions};
pub use references::Held;
pub use samples::{MOST_SAMPLED_FRAMES, Occasion, Sample};
pub use thread_field::ThreadField;
pub use thread_hooks::ThreadHook;
pub use thread_names::ThreadNames;
pub use tool::{Event, has_standard_launcher, java_release, set_event, system_property};
pub use unwind::note_stub;

#[derive(Debug, thiserror::Error)]
pub enum JvmError {
    #[error("the JVM answered {0}")]
    Tool(jvmtiError),
    #[error(transparent)]
    Java(#[from] jni::errors::Error),
    #[error("a thread of the agent could not join the JVM, whose heap may be full")]
    Attach,
}

impl From<jvmtiError> for JvmError {
    fn from(error: jvmtiError) -> Self {
        JvmError::Tool(error)
    }
}

pub type Result<T> = std::result::Result<T, JvmError>;

struct Vm {
    java: *mut JavaVM,
    tool: *mut jvmtiEnv,
}

// SAFETY: both specifications let any thread use these pointers for the life of the process.
unsafe impl Send for Vm {}
// SAFETY: as above.
unsafe impl Sync for Vm {}

static VM: OnceLock<Vm> = OnceLock::new();

fn vm() -> &'static Vm {
    VM.get().expect("the JVM calls Agent_OnLoad before anything else")
}

/// A function that the JVM's library exports, however the launcher loaded that.
fn exported(name: &std::ffi::CStr) -> Option<*mut std::ffi::c_void> {
    // SAFETY: the JVM's table of functions lasts as long as the process.
    crate::os::exported_beside(unsafe { (**vm().java).GetEnv } as *const _, name)
}

/// Proof that this thread is attached to the JVM, for as long as its local references last.
#[derive(Clone, Copy)]
pub struct Jni<'local> {
    env: *mut JNIEnv,
    frame: PhantomData<&'local ()>,
}

/// A reference that is valid and not null for `'local`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Object<'local> {
    raw: jobject,
    frame: PhantomData<&'local ()>,
}

/// An [`Object`] that is a `java.lang.Class`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Class<'local>(pub(self) Object<'local>);

impl Jni<'_> {
    /// # Safety
    /// `env` must be this thread's, and the value must not outlive the callback or native call that received it.
    unsafe fn new(env: *mut JNIEnv) -> Self {
        Jni { env, frame: PhantomData }
    }
}

impl Object<'_> {
    /// # Safety
    /// `raw` must be null or a reference that stays valid as long as the value.
    unsafe fn new(raw: jobject) -> Option<Self> {
        (!raw.is_null()).then_some(Object { raw, frame: PhantomData })
    }
}

/// Runs `work`, and gives `fallback` if it panics: nothing may unwind into the JVM.
#[inline]
fn contain<T>(fallback: T, work: impl FnOnce() -> T) -> T {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        crate::kernel::note_internal_error();
        fallback
    })
}
