//! The field of a `Thread` in which the call probes keep their state.

use std::sync::OnceLock;

use jni::objects::JFieldID;
use jni::strings::JNIStr;
use jni::{jni_sig, jni_str};
use jvmti_bindings::sys::jni::{JNIEnv, jfieldID, jobject};

use super::jni_references::unwatched_weak;
use super::references::attached_env;
use super::{Jni, Object, ThreadState};

/// It does not keep its thread alive. Only threads that are attached to the JVM can use or free it.
pub struct ThreadField {
    weak: jobject,
    id: jfieldID,
}

// SAFETY: JNI lets any thread use a weak global reference, and a field's id.
unsafe impl Send for ThreadField {}
// SAFETY: as above.
unsafe impl Sync for ThreadField {}

impl ThreadField {
    pub const NAME: &JNIStr = jni_str!("threadLocalRandomSecondarySeed");

    /// `thread` must be a thread. `None` if memory is short.
    pub fn of(jni: Jni<'_>, thread: Object<'_>) -> Option<ThreadField> {
        Some(ThreadField { id: Self::look_up(jni).ok()?.into_raw().cast(), weak: jni.weak(thread)?.0 })
    }

    /// Call it before any probe runs.
    pub fn look_up(jni: Jni<'_>) -> super::Result<JFieldID> {
        static ID: OnceLock<JFieldID> = OnceLock::new();
        jni.field_of_thread(&ID, Self::NAME, &jni_sig!("I"))
    }

    /// `None` once the thread is collected.
    pub fn get(&self) -> Option<u32> {
        // SAFETY: the environment is this thread's, and the id is that of an `int` of the object's class.
        self.with_thread(|env, thread| unsafe { ((**env).GetIntField)(env, thread, self.id) }.cast_unsigned())
    }

    pub fn set(&self, value: u32) {
        // SAFETY: as above.
        self.with_thread(|env, thread| unsafe { ((**env).SetIntField)(env, thread, self.id, value.cast_signed()) });
    }

    /// For a virtual thread. The state is read first: a thread that waits then has no mount under way.
    pub fn is_parked_with_no_carrier(&self, jni: Jni<'_>) -> bool {
        let is_parked = |_, thread| {
            let thread = jni.local(thread);
            let has_no_carrier = |jni: Jni<'_>| {
                let kind = jni_sig!("Ljava/lang/Thread;");
                jni.with_env(|env| {
                    Ok(env.get_field(thread.typed(env), jni_str!("carrierThread"), kind)?.l()?.is_null())
                })
            };
            !matches!(jni.thread_state(thread), ThreadState::Running | ThreadState::Blocked)
                && jni.with_frame(4, has_no_carrier).flatten().unwrap_or(false)
        };
        self.with_thread(is_parked).unwrap_or(false)
    }

    fn with_thread<T>(&self, work: impl FnOnce(*mut JNIEnv, jobject) -> T) -> Option<T> {
        let env = attached_env()?;
        // SAFETY: the environment is this thread's, and a weak reference gives null or a local one.
        let thread = Some(unsafe { ((**env).NewLocalRef)(env, self.weak) }).filter(|it| !it.is_null())?;
        let outcome = work(env, thread);
        // SAFETY: nothing else has the reference.
        unsafe { ((**env).DeleteLocalRef)(env, thread) };
        Some(outcome)
    }
}

impl Drop for ThreadField {
    fn drop(&mut self) {
        // SAFETY: the environment is this thread's, and nothing else has the reference.
        attached_env().inspect(|&env| unsafe { unwatched_weak(env).1(env, self.weak) });
    }
}
