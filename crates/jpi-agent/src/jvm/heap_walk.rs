//! Tags objects and walks the heap. The JVM stands still during a walk, so its callbacks must not call it.

use std::ffi::c_void;
use std::ptr::null_mut;

use jvmti_bindings::env::Jvmti;
use jvmti_bindings::sys::jni::{jint, jlong};
use jvmti_bindings::sys::jvmti::{self as sys, jvmtiCapabilities, jvmtiHeapCallbacks, jvmtiHeapReferenceInfo};

use super::{JvmError, Object, Result, Weak, contain, vm};

/// A JVMTI environment of its own, so that dropping it drops all of its tags at once.
pub struct Tags(Jvmti);

// SAFETY: JVMTI lets any thread use an environment.
unsafe impl Send for Tags {}
// SAFETY: as above.
unsafe impl Sync for Tags {}

/// How one object holds another, or why an object is a root. Fields have JVMTI's numbers.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Link {
    Field(u32),
    Static(u32),
    Element,
    Local,
    JniGlobal,
    JniLocal,
    Thread,
    Monitor,
    Other,
}

pub struct Reference {
    pub link: Link,
    pub class_tag: i64,
    /// Both are 0 for a root.
    pub referrer_tag: i64,
    pub referrer_class_tag: i64,
}

pub(super) fn new_environment(capabilities: &jvmtiCapabilities) -> Result<Jvmti> {
    // SAFETY: the JVM lasts as long as the process.
    let environment = unsafe { Jvmti::from_java_vm_raw(vm().java) }.map_err(|_| JvmError::Attach)?;
    environment.add_capabilities(capabilities)?;
    Ok(environment)
}

impl Tags {
    pub fn new() -> Result<Tags> {
        let mut capabilities = jvmtiCapabilities::default();
        capabilities.set_can_tag_objects(true);
        new_environment(&capabilities).map(Tags)
    }

    /// 0 until it is set.
    pub fn get(&self, object: Object<'_>) -> i64 {
        // SAFETY: the reference is valid.
        unsafe { self.0.get_tag(object.raw) }.unwrap_or(0)
    }

    pub fn set(&self, object: Object<'_>, tag: i64) -> Result<()> {
        // SAFETY: the reference is valid.
        Ok(unsafe { self.0.set_tag(object.raw, tag) }?)
    }

    /// Does nothing if the object has been collected.
    pub fn set_weak(&self, object: &Weak, tag: i64) {
        // SAFETY: the reference has not been deleted, and JVMTI answers a cleared one with an error.
        let _ = unsafe { self.0.set_tag(object.0, tag) };
    }

    /// Calls `visit` with the class's tag, the size and the tag of every object, reachable or not.
    pub fn each_object<F: FnMut(i64, i64, i64)>(&self, mut visit: F) -> Result<()> {
        unsafe extern "system" fn on_object<F: FnMut(i64, i64, i64)>(
            class_tag: jlong,
            size: jlong,
            tag: *mut jlong,
            _length: jint,
            visit: *mut c_void,
        ) -> jint {
            // SAFETY: the JVM passes a readable tag, and our closure, on one thread at a time.
            let (visit, tag) = unsafe { (&mut *visit.cast::<F>(), *tag) };
            contain((), || visit(class_tag, size, tag));
            0
        }
        let callbacks = jvmtiHeapCallbacks { heap_iteration_callback: Some(on_object::<F>), ..Default::default() };
        // SAFETY: the callbacks and the closure outlive the walk, which ends before the call returns.
        Ok(unsafe { self.0.iterate_through_heap(0, null_mut(), &callbacks, (&raw mut visit).cast()) }?)
    }

    /// Calls `visit` with each reference from the roots on, and its target's tag. True goes on into the target.
    pub fn follow_references<F: FnMut(Reference, &mut i64) -> bool>(&self, mut visit: F) -> Result<()> {
        unsafe extern "system" fn on_reference<F: FnMut(Reference, &mut i64) -> bool>(
            kind: sys::jvmtiHeapReferenceKind,
            info: *const jvmtiHeapReferenceInfo,
            class_tag: jlong,
            referrer_class_tag: jlong,
            _size: jlong,
            tag: *mut jlong,
            referrer_tag: *mut jlong,
            _length: jint,
            visit: *mut c_void,
        ) -> jint {
            // SAFETY: it is called only for the two kinds that come with a field.
            let field = || unsafe { (*info).field.index }.cast_unsigned();
            let link = match kind {
                sys::JVMTI_HEAP_REFERENCE_FIELD => Link::Field(field()),
                sys::JVMTI_HEAP_REFERENCE_STATIC_FIELD => Link::Static(field()),
                sys::JVMTI_HEAP_REFERENCE_ARRAY_ELEMENT => Link::Element,
                sys::JVMTI_HEAP_REFERENCE_STACK_LOCAL => Link::Local,
                sys::JVMTI_HEAP_REFERENCE_JNI_GLOBAL => Link::JniGlobal,
                sys::JVMTI_HEAP_REFERENCE_JNI_LOCAL => Link::JniLocal,
                sys::JVMTI_HEAP_REFERENCE_THREAD => Link::Thread,
                sys::JVMTI_HEAP_REFERENCE_MONITOR => Link::Monitor,
                _ => Link::Other,
            };
            // SAFETY: the JVM passes the referrer's tag or null. It may be the target's too, so it is read first.
            let referrer_tag = unsafe { referrer_tag.as_ref() }.copied().unwrap_or(0);
            // SAFETY: the JVM passes a writable tag, and our closure, on one thread at a time.
            let (visit, tag) = unsafe { (&mut *visit.cast::<F>(), &mut *tag) };
            let reference = Reference { link, class_tag, referrer_tag, referrer_class_tag };
            if contain(false, || visit(reference, tag)) { sys::JVMTI_VISIT_OBJECTS } else { 0 }
        }
        let callbacks = jvmtiHeapCallbacks { heap_reference_callback: Some(on_reference::<F>), ..Default::default() };
        // SAFETY: the callbacks and the closure outlive the walk, which ends before the call returns.
        Ok(unsafe { self.0.follow_references(0, null_mut(), null_mut(), &callbacks, (&raw mut visit).cast()) }?)
    }
}

impl Drop for Tags {
    fn drop(&mut self) {
        // SAFETY: nothing else has this environment, and it is not used again.
        let _ = unsafe { Jvmti::from_raw(self.0.raw()).dispose_environment() };
    }
}
