//! Global references that free themselves.

use std::marker::PhantomData;

use jvmti_bindings::sys::jni::{JNI_OK, JNI_VERSION_1_8, JNIEnv, jobject};

use super::{Jni, Object, vm};

/// The calling thread's environment, if it is attached.
pub(super) fn attached_env() -> Option<*mut JNIEnv> {
    let (java, mut env) = (vm().java, std::ptr::null_mut());
    // SAFETY: any thread may ask, and `env` is writable.
    (unsafe { ((**java).GetEnv)(java, &mut env, JNI_VERSION_1_8) } == JNI_OK).then_some(env.cast())
}

/// A global reference that is freed when an attached thread drops it.
pub struct Held(jobject);

// SAFETY: JNI lets any thread use a global reference.
unsafe impl Send for Held {}
// SAFETY: as above.
unsafe impl Sync for Held {}

impl Held {
    pub fn get(&self) -> Object<'_> {
        Object { raw: self.0, frame: PhantomData }
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        // SAFETY: the environment is this thread's, and nothing borrows the reference any more.
        attached_env().inspect(|&env| unsafe { ((**env).DeleteGlobalRef)(env, self.0) });
    }
}

impl Jni<'_> {
    /// `None` if memory is short.
    pub fn hold(self, object: Object<'_>) -> Option<Held> {
        // SAFETY: the environment is this thread's, and the reference is valid.
        let raw = unsafe { ((**self.env).NewGlobalRef)(self.env, object.raw) };
        (!raw.is_null()).then(|| Held(raw))
    }
}
