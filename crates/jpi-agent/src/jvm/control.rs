//! Suspending and ending the JVM, and what rules measure.
//!
//! As in `tool.rs`, each `unsafe` call passes references whose types prove them valid.

use jni::{JValue, jni_sig, jni_str};
use jvmti_bindings::sys::jni::{jint, jmethodID};
use jvmti_bindings::sys::jvmti::{self as sys, jvmtiCapabilities};

use super::tool::tool;
use super::{Class, Jni, MethodRef, Object, Result, java_release};

/// Only one agent can have this right, so it is held no longer than it is needed.
pub fn hold_right_to_suspend(is_held: bool) -> Result<()> {
    let mut right = jvmtiCapabilities::default();
    right.set_can_suspend(true);
    Ok(if is_held { tool().add_capabilities(&right) } else { tool().relinquish_capabilities(&right) }?)
}

impl Jni<'_> {
    /// Suspends `threads`, and every virtual thread but the calling one. One that has ended is passed over.
    pub fn suspend(self, threads: &[Object<'_>]) -> Result<()> {
        let (raw, current): (Vec<_>, _) = (threads.iter().map(|thread| thread.raw).collect(), self.current_thread()?);
        if java_release() >= 21 {
            let spared = [current.raw];
            // SAFETY: see the top of the file.
            unsafe { tool().suspend_all_virtual_threads(if self.is_virtual(current) { &spared } else { &[] }) }?;
        }
        // SAFETY: see the top of the file.
        Ok(unsafe { tool().suspend_thread_list(&raw) }.map(drop)?)
    }

    /// Resumes every thread. Those that were not suspended are passed over.
    pub fn resume_all(self) -> Result<()> {
        if java_release() >= 21 {
            // SAFETY: no reference is passed.
            unsafe { tool().resume_all_virtual_threads(&[]) }?;
        }
        let raw: Vec<_> = self.all_threads()?.iter().map(|thread| thread.raw).collect();
        // SAFETY: see the top of the file.
        Ok(unsafe { tool().resume_thread_list(&raw) }.map(drop)?)
    }

    /// Returns only if `System.exit` throws.
    pub fn exit(self, status: i32) -> Result<()> {
        let (class, status) = (jni_str!("java/lang/System"), [JValue::Int(status)]);
        self.with_env(|env| env.call_static_method(class, jni_str!("exit"), jni_sig!("(I)V"), &status).map(drop))
    }

    /// Whether the class's initializer threw.
    pub fn has_failed(self, class: Class<'_>) -> bool {
        // SAFETY: see the top of the file.
        unsafe { tool().get_class_status(class.0.raw) }.is_ok_and(|status| status & sys::JVMTI_CLASS_STATUS_ERROR != 0)
    }

    /// Whether it is an interface whose methods are all abstract. One that is not yet prepared cannot tell.
    pub fn has_no_code(self, class: Class<'_>) -> bool {
        const ABSTRACT: jint = 0x0400;
        // SAFETY: see the top of the file. The reference to the class keeps its methods' ids valid.
        unsafe {
            let is_abstract = |method| tool().get_method_modifiers(method).is_ok_and(|flags| flags & ABSTRACT != 0);
            tool().is_interface(class.0.raw) == Ok(true)
                && tool().get_class_methods(class.0.raw).is_ok_and(|methods| methods.into_iter().all(is_abstract))
        }
    }

    /// Whether a retransformation has replaced the method's code.
    pub fn is_obsolete(self, method: MethodRef) -> bool {
        // SAFETY: see `MethodRef`.
        unsafe { tool().is_method_obsolete(method.0 as jmethodID) }.unwrap_or(false)
    }
}
