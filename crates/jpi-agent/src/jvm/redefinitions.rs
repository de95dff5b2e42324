//! Tells another agent's `RedefineClasses` from a retransformation, which the class file hook is not told.

use std::cell::Cell;
use std::ffi::c_char;

use jni::{jni_sig, jni_str};
use jvmti_bindings::sys::jni::{JNIEnv, jint, jobject};
use jvmti_bindings::sys::jvmti::{jvmtiCapabilities, jvmtiEnv, jvmtiEventCallbacks};

use super::heap_walk::new_environment;
use super::{Class, Event, Jni, Result};

thread_local! {
    static IS_REDEFINING: Cell<bool> = const { Cell::new(false) };
}

/// Adds the hook of an environment that cannot retransform. The JVM calls it before the agent's own, and never for a
/// retransformation.
pub fn watch_redefinitions() -> Result<()> {
    let environment = new_environment(&jvmtiCapabilities::default())?;
    let mut callbacks = jvmtiEventCallbacks::default();
    callbacks.ClassFileLoadHook = Some(class_file_load);
    environment.set_event_callbacks(callbacks)?;
    Ok(environment.enable_events_global(&[Event::ClassFileLoad as u32])?)
}

/// For the agent's own hook, once for each class that is already loaded.
pub fn take_is_redefining() -> bool {
    IS_REDEFINING.take()
}

extern "system" fn class_file_load(
    _: *mut jvmtiEnv,
    _: *mut JNIEnv,
    redefined: jobject,
    _loader: jobject,
    _name: *const c_char,
    _domain: jobject,
    _len: jint,
    _data: *const u8,
    _new_len: *mut jint,
    _new_data: *mut *mut u8,
) {
    if !redefined.is_null() {
        IS_REDEFINING.set(true);
    }
}

impl Jni<'_> {
    /// A number that changes when the class gets new bytes, and only then.
    pub fn version_of(self, class: Class<'_>) -> Result<i32> {
        let count = |class: Class<'_>| {
            self.with_env(|env| env.get_field(class.0.typed(env), jni_str!("classRedefinedCount"), jni_sig!("I"))?.i())
        };
        // HotSpot also counts the redefinitions of superclasses, and those of `Object` for an interface.
        let object = self.superclass(self.class_of(class.0)?).filter(|object| !self.is_same(object.0, class.0));
        Ok(count(class)?.wrapping_sub(self.superclass(class).or(object).map_or(Ok(0), count)?))
    }
}
