//! Stands before the JNI functions that make and delete global references, for which JVMTI has no event.

use std::sync::OnceLock;

use jvmti_bindings::sys::jni::{JNIEnv, jobject};

use super::events::{deliver, is_delivering};
use super::tool::tool;
use super::{Here, Internal, Jni, Result, VmEvent, contain};

type New = unsafe extern "system" fn(*mut JNIEnv, jobject) -> jobject;
type Delete = unsafe extern "system" fn(*mut JNIEnv, jobject);

/// For strong references, and then for weak ones.
static ORIGINALS: OnceLock<[(New, Delete); 2]> = OnceLock::new();

/// The functions for the agent's own weak references, which are not the program's to be charged with.
///
/// # Safety
/// `env` must be this thread's.
#[inline]
pub(super) unsafe fn unwatched_weak(env: *mut JNIEnv) -> (New, Delete) {
    // SAFETY: the caller says so. Ours are in the table only once the originals are known.
    let current = unsafe { ((**env).NewWeakGlobalRef, (**env).DeleteWeakGlobalRef) };
    ORIGINALS.get().map_or(current, |[_, weak]| *weak)
}

pub(super) fn intercept(enabled: bool) -> Result<()> {
    let tool = tool();
    let copy = tool.get_jni_function_table()?;
    let table = copy.as_ptr().cast_mut();
    // SAFETY: JVMTI allocated the copy for us, and copies it back. Every release has these four slots.
    unsafe {
        let originals = *ORIGINALS.get_or_init(|| {
            [
                ((*table).NewGlobalRef, (*table).DeleteGlobalRef),
                ((*table).NewWeakGlobalRef, (*table).DeleteWeakGlobalRef),
            ]
        });
        let ours: [(New, Delete); 2] = [(new::<0>, delete::<0>), (new::<1>, delete::<1>)];
        let [strong, weak] = if enabled { ours } else { originals };
        ((*table).NewGlobalRef, (*table).DeleteGlobalRef) = strong;
        ((*table).NewWeakGlobalRef, (*table).DeleteWeakGlobalRef) = weak;
        Ok(tool.set_jni_function_table(table)?)
    }
}

unsafe extern "system" fn new<const WEAK: usize>(env: *mut JNIEnv, object: jobject) -> jobject {
    // SAFETY: the caller's arguments go to the function that it meant, which takes the environment for this thread's.
    let (jni, reference) = unsafe { (Jni::new(env), (ORIGINALS.wait()[WEAK].0)(env, object)) };
    // What is made during an event is the agent's own.
    if !reference.is_null() && !is_delivering() && !crate::kernel::muting::is_muted() {
        let report = |jni: Jni<'_>| {
            let made = |thread| {
                VmEvent::Internal(Internal::ReferenceMade {
                    here: Here { jni, thread },
                    id: reference as usize,
                    is_weak: WEAK == 1,
                })
            };
            jni.current_thread().map(made).map(deliver)
        };
        contain((), || jni.with_exception_aside(|| _ = jni.with_frame(4, report)));
    }
    reference
}

unsafe extern "system" fn delete<const WEAK: usize>(env: *mut JNIEnv, reference: jobject) {
    // First, since the id is free for reuse afterwards.
    if !is_delivering() {
        deliver(VmEvent::Internal(Internal::ReferenceDeleted { id: reference as usize }));
    }
    // SAFETY: the caller's arguments go to the function that it meant.
    unsafe { (ORIGINALS.wait()[WEAK].1)(env, reference) }
}
