//! How far the JVM has come with a class.

use jvmti_bindings::sys::jvmti::{JVMTI_CLASS_STATUS_ERROR, JVMTI_CLASS_STATUS_INITIALIZED};

use super::tool::tool;
use super::{Class, Jni};

impl Jni<'_> {
    /// Whether its static initializer has run, to its end or to an exception.
    pub fn has_run_initializer(self, class: Class<'_>) -> bool {
        // SAFETY: the reference is a valid class.
        let status = unsafe { tool().get_class_status(class.0.raw) };
        status.is_ok_and(|status| status & (JVMTI_CLASS_STATUS_INITIALIZED | JVMTI_CLASS_STATUS_ERROR) != 0)
    }
}
