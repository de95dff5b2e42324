//! The functions that the JVM calls: the library's entry point and JVMTI's events.

use std::ffi::{CStr, c_char, c_void};
use std::time::Duration;

use jvmti_bindings::env::Jvmti;
use jvmti_bindings::sys::jni::{JNI_ERR, JNI_OK, JNIEnv, JavaVM, jint, jobject};
use jvmti_bindings::sys::jvmti::{jvmtiCapabilities, jvmtiEnv, jvmtiEventCallbacks};

use super::tool::tool;
use super::{Class, Event, Jni, Object, Result, VM, Vm, contain, set_event};
use crate::{kernel, say, startup};

/// # Safety
/// Only a JVM may call this, with itself and a null or NUL-terminated `options`.
#[unsafe(no_mangle)]
unsafe extern "system" fn Agent_OnLoad(vm: *mut JavaVM, options: *const c_char, _reserved: *mut c_void) -> jint {
    contain(JNI_ERR, || {
        // SAFETY: the JVM passes itself.
        let Ok(env) = (unsafe { Jvmti::from_java_vm_raw(vm) }) else {
            say("this JVM has no tool interface (JVMTI)");
            return JNI_ERR;
        };
        if VM.set(Vm { java: vm, tool: env.raw() }).is_err() {
            say("the agent is named twice (look in JAVA_TOOL_OPTIONS too); using the first");
            return JNI_OK;
        }
        // SAFETY: the string stays unchanged until this call returns, and it is copied before that.
        let line = if options.is_null() { c"" } else { unsafe { CStr::from_ptr(options) } }.to_string_lossy();
        if let Err(error) = listen().and_then(|()| set_event(Event::VmInit, true)) {
            say(format_args!("cannot start: {error}"));
            return JNI_ERR;
        }
        startup::on_load(&line);
        JNI_OK
    })
}

/// Connects to the client whose socket `options` names. The JVM calls this for each client.
///
/// # Safety
/// As for [`Agent_OnLoad`].
#[unsafe(no_mangle)]
unsafe extern "system" fn Agent_OnAttach(vm: *mut JavaVM, options: *const c_char, _reserved: *mut c_void) -> jint {
    contain(JNI_ERR, || {
        // SAFETY: the string stays unchanged until this call returns, and it is copied before that.
        let options = if options.is_null() { c"" } else { unsafe { CStr::from_ptr(options) } }.to_string_lossy();
        let Some(socket) = options.strip_prefix(jpi_live::protocol::SOCKET_OPTION) else {
            say("to profile a JVM that is running, use `jpi attach PID`");
            return JNI_ERR;
        };
        if VM.get().is_none() {
            // A JVM that is starting takes requests before it hands out its tool interface.
            let tool_interface = |_| {
                // SAFETY: the JVM passes itself.
                unsafe { Jvmti::from_java_vm_raw(vm) }.map_err(|_| std::thread::sleep(Duration::from_millis(10))).ok()
            };
            let Some(env) = (0..500).find_map(tool_interface) else { return JNI_ERR };
            // The JVM unloads a library whose first call fails, and by then it has our callbacks.
            crate::os::keep_library_loaded();
            if VM.set(Vm { java: vm, tool: env.raw() }).is_err() || listen().is_err() {
                return JNI_ERR;
            }
        }
        if crate::live::connect(socket.as_ref()).is_ok() { JNI_OK } else { JNI_ERR }
    })
}

fn listen() -> Result<()> {
    let mut capabilities = jvmtiCapabilities::default();
    capabilities.set_can_retransform_classes(true);
    capabilities.set_can_support_virtual_threads(tool().get_potential_capabilities()?.can_support_virtual_threads());
    // Only this tells which virtual thread holds a monitor, and it cannot be had later. Old JITs compile worse with it.
    let can_list_monitors = tool().get_potential_capabilities()?.can_get_owned_monitor_info();
    capabilities.set_can_get_owned_monitor_info(can_list_monitors && super::java_release() >= 23);
    tool().add_capabilities(&capabilities)?;
    let mut callbacks = jvmtiEventCallbacks::default();
    callbacks.VMInit = Some(vm_init);
    callbacks.VMDeath = Some(vm_death);
    callbacks.ThreadEnd = Some(thread_end);
    callbacks.VirtualThreadEnd = Some(thread_end);
    callbacks.ClassFileLoadHook = Some(class_file_load);
    super::events::fill(&mut callbacks);
    tool().set_event_callbacks(callbacks)?;
    set_event(Event::VmDeath, true)
}

unsafe extern "system" fn vm_init(_: *mut jvmtiEnv, env: *mut JNIEnv, _thread: jobject) {
    // SAFETY: an event brings this thread's environment.
    contain((), || startup::on_vm_init(unsafe { Jni::new(env) }));
}

unsafe extern "system" fn vm_death(_: *mut jvmtiEnv, env: *mut JNIEnv) {
    // SAFETY: an event brings this thread's environment.
    contain((), || startup::on_vm_death(unsafe { Jni::new(env) }));
}

unsafe extern "system" fn thread_end(_: *mut jvmtiEnv, env: *mut JNIEnv, thread: jobject) {
    // SAFETY: an event brings this thread's environment, and references that last until it returns.
    if let (jni, Some(thread)) = unsafe { (Jni::new(env), Object::new(thread)) } {
        contain((), || kernel::on_thread_end(jni, thread));
        contain((), || crate::full_heap::on_thread_end(jni, thread));
    }
}

unsafe extern "system" fn class_file_load(
    _: *mut jvmtiEnv,
    env: *mut JNIEnv,
    redefined: jobject,
    loader: jobject,
    name: *const c_char,
    _domain: jobject,
    len: jint,
    data: *const u8,
    new_len: *mut jint,
    new_data: *mut *mut u8,
) {
    let Some(len) = usize::try_from(len).ok().filter(|_| !data.is_null()) else { return };
    // SAFETY: the JVM gives this thread's environment, a class and a loader or nulls, a NUL-terminated name or null, and
    // `len` readable bytes. All stay valid until the hook returns, and nothing keeps a borrow of them.
    let (jni, redefined, loader, name, original) = unsafe {
        let name = (!name.is_null()).then(|| CStr::from_ptr(name).to_bytes());
        (
            Jni::new(env),
            Object::new(redefined).map(Class),
            Object::new(loader),
            name,
            std::slice::from_raw_parts(data, len),
        )
    };
    contain(None, || {
        jni.allow_for_outer_frames();
        let rewritten = kernel::on_class_file(jni, redefined, loader, name, original)?;
        let rewritten_len = jint::try_from(rewritten.len()).ok()?;
        let tool = tool();
        let mut memory = tool.allocate(rewritten.len()).ok()?;
        memory.as_mut_slice().copy_from_slice(&rewritten);
        // SAFETY: both pointers are the hook's out-parameters, and the JVM frees what `Allocate` gave.
        unsafe { (*new_len, *new_data) = (rewritten_len, memory.into_raw()) };
        Some(())
    });
}
