//! The native methods of the probes' class.

use std::ffi::c_void;

use jni::strings::JNIStr;
use jni::{NativeMethod, jni_str};
use jvmti_bindings::sys::jni::{JNIEnv, jboolean, jint, jlong, jobject};

use super::{Class, Jni, Object, Result, contain};
use crate::calls;

/// # Safety
/// Each function must take an environment, a class, and then what the descriptor before it says.
pub(super) unsafe fn bind<const N: usize>(
    jni: Jni<'_>,
    class: Class<'_>,
    natives: [(&JNIStr, &JNIStr, *mut c_void); N],
) -> Result<()> {
    // SAFETY: the caller's promise.
    jni.with_env(|env| unsafe {
        let natives = natives.map(|(name, descriptor, code)| NativeMethod::from_raw_parts(name, descriptor, code));
        env.register_native_methods(class.typed(env), &natives)
    })
}

fn register(jni: Jni<'_>, probes: Class<'_>) -> Result<()> {
    let natives = [
        (jni_str!("enterSlowly"), jni_str!("(Ljava/lang/Thread;JIZ)I"), enter_slowly as *mut c_void),
        (jni_str!("exitSlowly"), jni_str!("(JI)V"), exit_slowly as *mut c_void),
        (jni_str!("resumeSlowly"), jni_str!("(JII)V"), resume_slowly as *mut c_void),
    ];
    // SAFETY: each function below takes an environment, a class and then what its descriptor says.
    unsafe { bind(jni, probes, natives) }
}

/// Binds the other native methods, and returns the address of the cells, or 0. The JVM finds this one by its name:
/// binding a boot class's methods from outside the class would print a warning on the program's stdout.
#[unsafe(no_mangle)]
unsafe extern "system" fn Java_java_lang_JpiProbes_link(env: *mut JNIEnv, probes: jobject) -> jlong {
    // SAFETY: a static native method gets this thread's environment, and its class.
    let (jni, Some(probes)) = (unsafe { (Jni::new(env), Object::new(probes)) }) else { return 0 };
    contain(0, || register(jni, Class(probes)).ok().and_then(|()| calls::CELLS.reserve().ok()).unwrap_or(0))
}

unsafe extern "system" fn enter_slowly(
    env: *mut JNIEnv,
    _: jobject,
    thread: jobject,
    thread_id: jlong,
    method: jint,
    timed: jboolean,
) -> jint {
    // SAFETY: a native method gets this thread's environment, and references that last until it returns.
    let (jni, thread) = unsafe { (Jni::new(env), Object::new(thread)) };
    let token = contain(None, || Some(calls::enter(jni, thread?, thread_id, method.cast_unsigned(), timed != 0)));
    token.unwrap_or_else(|| calls::ignored(thread_id, timed != 0))
}

unsafe extern "system" fn exit_slowly(env: *mut JNIEnv, _: jobject, thread_id: jlong, token: jint) {
    // SAFETY: a native method gets this thread's environment.
    contain((), || calls::exit(unsafe { Jni::new(env) }, thread_id, token));
}

extern "system" fn resume_slowly(_: *mut JNIEnv, _: jobject, thread_id: jlong, token: jint, method: jint) {
    contain((), || calls::resume(thread_id, token, method.cast_unsigned()));
}
