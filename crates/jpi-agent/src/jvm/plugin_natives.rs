//! The native methods of the class that plug-ins' probes call.

use std::ffi::c_void;

use jni::jni_str;
use jvmti_bindings::sys::jni::{JNIEnv, jint, jlong, jobject};

use super::{Class, Jni, Object, contain};
use crate::plugins;

/// Binds the other native methods, and returns the address of the cells, or 0.
#[unsafe(no_mangle)]
unsafe extern "system" fn Java_java_lang_JpiPluginProbes_link(env: *mut JNIEnv, probes: jobject) -> jlong {
    let natives = [
        (jni_str!("appendSlowly"), jni_str!("(Ljava/lang/Thread;JJJ)V"), append_slowly as *mut c_void),
        (jni_str!("sizeOf"), jni_str!("(Ljava/lang/Object;)J"), size_of as *mut c_void),
        (jni_str!("componentOf"), jni_str!("(I)I"), component_of as *mut c_void),
    ];
    // SAFETY: a static native method gets this thread's environment, and its class.
    let (jni, Some(probes)) = (unsafe { (Jni::new(env), Object::new(probes)) }) else { return 0 };
    // SAFETY: each function below takes an environment, a class and then what its descriptor says.
    contain(0, || unsafe { super::natives::bind(jni, Class(probes), natives) }.map_or(0, |()| plugins::cells_address()))
}

unsafe extern "system" fn append_slowly(
    env: *mut JNIEnv,
    _: jobject,
    thread: jobject,
    id: jlong,
    head: jlong,
    value: jlong,
) {
    // SAFETY: a native method gets this thread's environment, and references that last until it returns.
    if let (jni, Some(thread)) = unsafe { (Jni::new(env), Object::new(thread)) } {
        contain((), || plugins::append(super::Here { jni, thread }, id, [head, value]));
    }
}

unsafe extern "system" fn size_of(env: *mut JNIEnv, _: jobject, object: jobject) -> jlong {
    // SAFETY: as above.
    let (jni, object) = unsafe { (Jni::new(env), Object::new(object)) };
    contain(None, || jni.size_of(object?).ok()).unwrap_or(0)
}

extern "system" fn component_of(_: *mut JNIEnv, _: jobject, array_class: jint) -> jint {
    contain(0, || plugins::component_of(array_class.cast_unsigned()).cast_signed())
}
