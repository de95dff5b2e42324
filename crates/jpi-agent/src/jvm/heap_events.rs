//! The ways by which the heap profiler hears of objects: its probes' native methods, JVMTI's event for the JVM's own,
//! and the JNI functions that allocate, for which JVMTI has no event.

use std::ffi::{c_char, c_void};
use std::sync::OnceLock;

use jni::jni_str;
use jvmti_bindings::env::Jvmti;
use jvmti_bindings::sys::jni::{JNIEnv, JNINativeInterface_, jint, jlong, jobject};
use jvmti_bindings::sys::jvmti::{self as sys, jvmtiCapabilities, jvmtiEnv, jvmtiEventCallbacks};

use super::heap_walk::new_environment;
use super::{Class, Jni, Object, Result, contain};
use crate::heap::{self, Allocation, ClassKey};

/// The address of an environment of the heap profiler's own, so that its events are not another profiler's concern.
static WATCHER: OnceLock<usize> = OnceLock::new();
/// The functions that ours stand before.
static JNI_FUNCTIONS: OnceLock<Functions> = OnceLock::new();

/// The start of JNI's table, which all releases have.
macro_rules! functions {
    ($($name:ident($($argument:ident: $type:ty),*) $is_string:literal),*) => {
        struct Functions {
            $($name: unsafe extern "system" fn(*mut JNIEnv, $($type),*) -> jobject,)*
        }

        /// # Safety
        /// `table` must be a writable copy of this JVM's table.
        unsafe fn stand_before(table: *mut JNINativeInterface_) {
            // SAFETY: only slots that every release has are touched, and through the pointer alone.
            JNI_FUNCTIONS.get_or_init(|| unsafe { Functions { $($name: (*table).$name,)* } });
            $({
                unsafe extern "system" fn $name(env: *mut JNIEnv, $($argument: $type),*) -> jobject {
                    // SAFETY: the caller's arguments go to the function that it meant.
                    let object = unsafe { (jni_functions().$name)(env, $($argument),*) };
                    // SAFETY: that function took the environment for this thread's, and made the reference.
                    unsafe { on_jni_allocation(env, object, $is_string) };
                    object
                }
                // SAFETY: as for reading the slot.
                unsafe { (*table).$name = $name };
            })*
        }
    };
}

functions! {
    AllocObject(class: jobject) false,
    NewString(text: *const u16, length: jint) true,
    NewStringUTF(text: *const c_char) true,
    NewObjectArray(length: jint, class: jobject, element: jobject) false,
    NewBooleanArray(length: jint) false,
    NewByteArray(length: jint) false,
    NewCharArray(length: jint) false,
    NewShortArray(length: jint) false,
    NewIntArray(length: jint) false,
    NewLongArray(length: jint) false,
    NewFloatArray(length: jint) false,
    NewDoubleArray(length: jint) false
}

#[inline]
fn jni_functions() -> &'static Functions {
    JNI_FUNCTIONS.get().expect("the table is read before anything is counted")
}

/// # Safety
/// `env` must be this thread's, and `object` null or a local reference.
unsafe fn on_jni_allocation(env: *mut JNIEnv, object: jobject, is_string: bool) {
    // SAFETY: the caller says so.
    let (jni, object) = unsafe { (Jni::new(env), Object::new(object)) };
    if let Some(object) = object.filter(|_| !jni.has_exception()) {
        contain((), || heap::on_jni_allocation(jni, object, is_string));
    }
}

fn watcher() -> Result<Jvmti> {
    if let Some(&address) = WATCHER.get() {
        // SAFETY: the environment is never disposed of.
        return Ok(unsafe { Jvmti::from_raw(std::ptr::with_exposed_provenance_mut(address)) });
    }
    let mut capabilities = jvmtiCapabilities::default();
    capabilities.set_can_generate_vm_object_alloc_events(true);
    let watcher = new_environment(&capabilities)?;
    let mut callbacks = jvmtiEventCallbacks::default();
    callbacks.VMObjectAlloc = Some(vm_object_alloc);
    watcher.set_event_callbacks(callbacks)?;
    // The table stays in for good: a thread may be inside one of its functions at any time.
    let table = watcher.get_jni_function_table()?;
    // SAFETY: JVMTI allocated the copy for us, and copies it back.
    unsafe {
        stand_before(table.as_ptr().cast_mut());
        watcher.set_jni_function_table(table.as_ptr())?;
    }
    drop(table);
    WATCHER.get_or_init(|| watcher.raw().expose_provenance());
    Ok(watcher)
}

pub fn watch_vm_allocations(enabled: bool) -> Result<()> {
    let (watcher, events) = (watcher()?, [sys::JVMTI_EVENT_VM_OBJECT_ALLOC]);
    Ok(if enabled { watcher.enable_events_global(&events) } else { watcher.disable_events_global(&events) }?)
}

unsafe extern "system" fn vm_object_alloc(
    _: *mut jvmtiEnv,
    env: *mut JNIEnv,
    _thread: jobject,
    object: jobject,
    _class: jobject,
    _size: jlong,
) {
    // SAFETY: an event brings this thread's environment, and references that last until it returns.
    let (jni, object) = unsafe { (Jni::new(env), Object::new(object)) };
    if let Some(object) = object.filter(|_| !jni.has_exception()) {
        contain((), || heap::on_vm_allocation(jni, object));
    }
}

fn register(jni: Jni<'_>, probes: Class<'_>) -> Result<()> {
    let natives = [
        (jni_str!("countSlowly"), jni_str!("(Ljava/lang/Object;IIIJJ)V"), count_slowly as *mut c_void),
        (jni_str!("findCell"), jni_str!("(J)J"), find_cell as *mut c_void),
        (jni_str!("collected"), jni_str!("()V"), collected as *mut c_void),
        (jni_str!("ending"), jni_str!("()V"), ending as *mut c_void),
    ];
    // SAFETY: each function below takes an environment, a class and then what its descriptor says.
    unsafe { super::natives::bind(jni, probes, natives) }
}

/// As the call probes' `link`.
#[unsafe(no_mangle)]
unsafe extern "system" fn Java_java_lang_JpiHeapProbes_link(env: *mut JNIEnv, probes: jobject) -> jlong {
    // SAFETY: a static native method gets this thread's environment, and its class.
    let (jni, Some(probes)) = (unsafe { (Jni::new(env), Object::new(probes)) }) else { return 0 };
    contain(0, || register(jni, Class(probes)).ok().and_then(|()| heap::reserve_cells().ok()).unwrap_or(0))
}

unsafe extern "system" fn count_slowly(
    env: *mut JNIEnv,
    _: jobject,
    object: jobject,
    word: jint,
    hash: jint,
    length: jint,
    thread: jlong,
    carrier: jlong,
) {
    // SAFETY: a native method gets this thread's environment, and references that last until it returns.
    let (jni, Some(object)) = (unsafe { (Jni::new(env), Object::new(object)) }) else { return };
    let class = ClassKey { word, hash };
    contain((), || heap::count(jni, Allocation { object, class, length, size: None, thread, carrier }));
}

extern "system" fn find_cell(_: *mut JNIEnv, _: jobject, thread: jlong) -> jlong {
    contain(None, || Some(heap::cell_index(thread))).unwrap_or_else(|| heap::cell_index(0))
}

unsafe extern "system" fn collected(env: *mut JNIEnv, _: jobject) {
    // SAFETY: a native method gets this thread's environment.
    contain((), || heap::on_explicit_collection(unsafe { Jni::new(env) }));
}

unsafe extern "system" fn ending(env: *mut JNIEnv, _: jobject) {
    // SAFETY: a native method gets this thread's environment.
    contain((), || heap::on_program_end(unsafe { Jni::new(env) }));
}
