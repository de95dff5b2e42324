//! Turns the JVMTI events that profilers can ask for into typed values, and hands them to the kernel.

use std::cell::Cell;
use std::convert::Infallible;

use jvmti_bindings::sys::jni::{JNIEnv, jboolean, jlong, jobject};
use jvmti_bindings::sys::jvmti::{jvmtiCapabilities, jvmtiEnv, jvmtiEventCallbacks};
use plugin_bridge::{Access, Interest};

use super::tool::tool;
use super::{Class, Code, Event, Jni, Object, Result, ThreadHook, contain};
use crate::kernel;

/// The thread that an event happened on, which is the calling one.
#[derive(Clone, Copy)]
pub struct Here<'local> {
    pub jni: Jni<'local>,
    pub thread: Object<'local>,
}

/// The handles of the profilers inside this library.
pub enum Direct {}

impl Access for Direct {
    type Vm<'a> = Jni<'a>;
    type Here<'a> = Here<'a>;
    type Object<'a> = Object<'a>;
    type Class<'a> = Class<'a>;
    type Batch<'a> = Infallible;
    type Internal<'a> = Internal<'a>;

    fn interest_of(event: Internal<'_>) -> Interest {
        match event {
            Internal::ThreadHook(..) => Interest::ThreadHook,
            Internal::CodeLoad(..) => Interest::CodeLoad,
            Internal::CodeUnload { .. } => Interest::CodeUnload,
            Internal::Stub { .. } => Interest::Stub,
            Internal::ReferenceMade { .. } | Internal::ReferenceDeleted { .. } => Interest::JniReference,
        }
    }
}

pub type VmEvent<'a> = plugin_bridge::Event<'a, Direct>;

/// The events that plug-ins cannot have.
#[derive(Clone, Copy)]
pub enum Internal<'a> {
    ThreadHook(Here<'a>, ThreadHook<'a>),
    CodeLoad(Jni<'a>, Code<'a>),
    CodeUnload {
        address: usize,
    },
    /// Code that the JVM generated for itself.
    Stub {
        name: &'a str,
        address: usize,
        size: usize,
    },
    /// A global reference of JNI's.
    ReferenceMade {
        here: Here<'a>,
        id: usize,
        is_weak: bool,
    },
    ReferenceDeleted {
        id: usize,
    },
}

/// Turns an event on or off. HotSpot grants the capabilities that these need at any time.
pub fn subscribe(interest: Interest, enabled: bool) -> Result<()> {
    let event = match interest {
        Interest::ThreadStart => Event::ThreadStart,
        Interest::ThreadEnd => Event::ThreadEnd,
        Interest::MonitorContendedEnter => Event::MonitorContendedEnter,
        Interest::MonitorContendedEntered => Event::MonitorContendedEntered,
        Interest::MonitorWait => Event::MonitorWait,
        Interest::MonitorWaited => Event::MonitorWaited,
        Interest::ClassLoad => Event::ClassLoad,
        Interest::ClassPrepare => Event::ClassPrepare,
        Interest::GcStart => Event::GcStart,
        Interest::GcFinish => Event::GcFinish,
        Interest::CodeLoad => Event::CodeLoad,
        Interest::CodeUnload => Event::CodeUnload,
        Interest::Stub => Event::Stub,
        Interest::JniReference => return super::jni_references::intercept(enabled),
        // The rest come from probes.
        _ => return Ok(()),
    };
    if enabled {
        let mut needed = jvmtiCapabilities::default();
        match event {
            Event::GcStart | Event::GcFinish => needed.set_can_generate_garbage_collection_events(true),
            Event::MonitorContendedEnter | Event::MonitorContendedEntered => {
                needed.set_can_generate_monitor_events(true);
                needed.set_can_get_monitor_info(true);
            }
            Event::MonitorWait | Event::MonitorWaited => needed.set_can_generate_monitor_events(true),
            Event::CodeLoad | Event::CodeUnload => needed.set_can_generate_compiled_method_load_events(true),
            _ => {}
        }
        tool().add_capabilities(&needed)?;
    }
    super::set_event(event, enabled)
}

pub(super) fn fill(callbacks: &mut jvmtiEventCallbacks) {
    super::code::fill(callbacks);
    callbacks.ThreadStart = Some(thread_start);
    callbacks.MonitorContendedEnter = Some(contended_enter);
    callbacks.MonitorContendedEntered = Some(contended_entered);
    callbacks.MonitorWait = Some(wait);
    callbacks.MonitorWaited = Some(waited);
    callbacks.ClassLoad = Some(class_load);
    callbacks.ClassPrepare = Some(class_prepare);
    callbacks.GarbageCollectionStart = Some(gc_start);
    callbacks.GarbageCollectionFinish = Some(gc_finish);
}

thread_local! {
    static IS_DELIVERING: Cell<bool> = const { Cell::new(false) };
}

pub(super) fn is_delivering() -> bool {
    IS_DELIVERING.get()
}

pub(super) fn deliver(event: VmEvent<'_>) {
    let was_delivering = IS_DELIVERING.replace(true);
    contain((), || kernel::on_event(event));
    IS_DELIVERING.set(was_delivering);
}

/// # Safety
/// The arguments must be those of the running callback: this thread's environment, and references or nulls.
pub(super) unsafe fn deliver_here<'a>(
    (env, thread, object): (*mut JNIEnv, jobject, jobject),
    event: impl FnOnce(Here<'a>, Object<'a>) -> VmEvent<'a>,
) {
    // SAFETY: the references last until the callback returns, and no profiler can keep an event.
    if let (jni, Some(thread), Some(object)) = unsafe { (Jni::new(env), Object::new(thread), Object::new(object)) } {
        let event = event(Here { jni, thread }, object);
        if matches!(event, VmEvent::ClassLoad(..) | VmEvent::ClassPrepare(..)) {
            jni.allow_for_outer_frames();
        }
        deliver(event);
    }
}

unsafe extern "system" fn thread_start(_: *mut jvmtiEnv, env: *mut JNIEnv, thread: jobject) {
    // SAFETY: these are the callback's arguments.
    unsafe { deliver_here((env, thread, thread), |here, _| VmEvent::ThreadStart(here)) }
}

unsafe extern "system" fn contended_enter(_: *mut jvmtiEnv, env: *mut JNIEnv, thread: jobject, monitor: jobject) {
    // SAFETY: these are the callback's arguments.
    unsafe { deliver_here((env, thread, monitor), VmEvent::MonitorContendedEnter) }
}

unsafe extern "system" fn contended_entered(_: *mut jvmtiEnv, env: *mut JNIEnv, thread: jobject, monitor: jobject) {
    // SAFETY: these are the callback's arguments.
    unsafe { deliver_here((env, thread, monitor), |here, _| VmEvent::MonitorContendedEntered(here)) }
}

unsafe extern "system" fn wait(_: *mut jvmtiEnv, env: *mut JNIEnv, thread: jobject, monitor: jobject, ms: jlong) {
    let event = |here, monitor| VmEvent::MonitorWait { here, monitor, timeout_ms: ms };
    // SAFETY: these are the callback's arguments.
    unsafe { deliver_here((env, thread, monitor), event) }
}

unsafe extern "system" fn waited(_: *mut jvmtiEnv, env: *mut JNIEnv, thread: jobject, monitor: jobject, out: jboolean) {
    // SAFETY: these are the callback's arguments.
    unsafe { deliver_here((env, thread, monitor), |here, _| VmEvent::MonitorWaited { here, timed_out: out != 0 }) }
}

unsafe extern "system" fn class_load(_: *mut jvmtiEnv, env: *mut JNIEnv, thread: jobject, class: jobject) {
    // SAFETY: these are the callback's arguments.
    unsafe { deliver_here((env, thread, class), |here, class| VmEvent::ClassLoad(here, Class(class))) }
}

unsafe extern "system" fn class_prepare(_: *mut jvmtiEnv, env: *mut JNIEnv, thread: jobject, class: jobject) {
    // SAFETY: these are the callback's arguments.
    unsafe { deliver_here((env, thread, class), |here, class| VmEvent::ClassPrepare(here, Class(class))) }
}

extern "system" fn gc_start(_: *mut jvmtiEnv) {
    deliver(VmEvent::GcStart { time_ns: kernel::clock::now_ns() });
}

extern "system" fn gc_finish(_: *mut jvmtiEnv) {
    deliver(VmEvent::GcFinish { time_ns: kernel::clock::now_ns() });
}
