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
        (jni_str!("enter"), jni_str!("(Ljava/lang/Thread;JIIZ)J"), enter as *mut c_void),
        (jni_str!("exit"), jni_str!("(JII)I"), exit as *mut c_void),
        (jni_str!("resume"), jni_str!("(JIII)I"), resume as *mut c_void),
        (jni_str!("setMounted"), jni_str!("(JZ)V"), set_mounted as *mut c_void),
        (jni_str!("tableAddress"), jni_str!("()J"), table_address as *mut c_void),
        (jni_str!("rowMask"), jni_str!("()I"), row_mask as *mut c_void),
    ];
    // SAFETY: each function below takes an environment, a class and then what its descriptor says.
    unsafe { bind(jni, probes, natives) }
}

/// After a failure the next native method is not bound, so the class is not initialized. The JVM finds this one by its
/// name: binding a boot class's methods from outside the class would print a warning on the program's stdout.
#[unsafe(no_mangle)]
unsafe extern "system" fn Java_java_lang_JpiProbes_link(env: *mut JNIEnv, probes: jobject) -> jlong {
    // SAFETY: a static native method gets this thread's environment, and its class.
    let (jni, Some(probes)) = (unsafe { (Jni::new(env), Object::new(probes)) }) else { return 0 };
    contain(None, || calls::reserve().ok().filter(|_| register(jni, Class(probes)).is_ok())).unwrap_or(0)
}

extern "system" fn table_address(_: *mut JNIEnv, _: jobject) -> jlong {
    contain(0, || calls::table().address())
}

extern "system" fn row_mask(_: *mut JNIEnv, _: jobject) -> jint {
    contain(0, || calls::table().row_mask().cast_signed())
}

unsafe extern "system" fn enter(
    env: *mut JNIEnv,
    _: jobject,
    thread: jobject,
    thread_id: jlong,
    row: u32,
    method: u32,
    timed: jboolean,
) -> jlong {
    // SAFETY: a native method gets this thread's environment, and references that last until it returns.
    let (jni, thread) = unsafe { (Jni::new(env), Object::new(thread)) };
    let pack = |(token, row): (i32, u32)| i64::from(token) << 32 | i64::from(row);
    let entered = contain(None, || calls::enter(jni, thread?, thread_id, row, method, timed != 0).map(pack));
    entered.unwrap_or_else(|| pack((calls::ignored(row, timed != 0), row)))
}

unsafe extern "system" fn exit(env: *mut JNIEnv, _: jobject, thread_id: jlong, row: u32, token: jint) -> u32 {
    // SAFETY: a native method gets this thread's environment.
    contain(None, || calls::exit(unsafe { Jni::new(env) }, thread_id, token)).unwrap_or(row)
}

extern "system" fn resume(_: *mut JNIEnv, _: jobject, thread_id: jlong, row: u32, token: jint, method: u32) -> u32 {
    contain(None, || calls::resume(thread_id, token, method)).unwrap_or(row)
}

extern "system" fn set_mounted(_: *mut JNIEnv, _: jobject, thread_id: jlong, is_mounted: jboolean) {
    contain((), || calls::set_mounted(thread_id, is_mounted != 0));
}
