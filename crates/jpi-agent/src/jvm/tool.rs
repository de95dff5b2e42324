//! Questions and commands to the JVM, through JVMTI.
//!
//! Every `unsafe` call here passes references whose types prove them valid. JVMTI itself checks that each is of the
//! right class, and answers with an error if not.

use std::marker::PhantomData;
use std::sync::LazyLock;

use jvmti_bindings::env::Jvmti;
use jvmti_bindings::sys::jni::jobject;
use jvmti_bindings::sys::jvmti as sys;

use super::{Class, Jni, JvmError, Object, Result, vm};

pub(super) fn tool() -> Jvmti {
    // SAFETY: the environment is never disposed of.
    unsafe { Jvmti::from_raw(vm().tool) }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Event {
    VmInit = sys::JVMTI_EVENT_VM_INIT,
    VmDeath = sys::JVMTI_EVENT_VM_DEATH,
    ThreadEnd = sys::JVMTI_EVENT_THREAD_END,
    VirtualThreadEnd = sys::JVMTI_EVENT_VIRTUAL_THREAD_END,
    ClassFileLoad = sys::JVMTI_EVENT_CLASS_FILE_LOAD_HOOK,
    CodeLoad = sys::JVMTI_EVENT_COMPILED_METHOD_LOAD,
    CodeUnload = sys::JVMTI_EVENT_COMPILED_METHOD_UNLOAD,
    Stub = sys::JVMTI_EVENT_DYNAMIC_CODE_GENERATED,
    ThreadStart = sys::JVMTI_EVENT_THREAD_START,
    MonitorContendedEnter = sys::JVMTI_EVENT_MONITOR_CONTENDED_ENTER,
    MonitorContendedEntered = sys::JVMTI_EVENT_MONITOR_CONTENDED_ENTERED,
    MonitorWait = sys::JVMTI_EVENT_MONITOR_WAIT,
    MonitorWaited = sys::JVMTI_EVENT_MONITOR_WAITED,
    ClassLoad = sys::JVMTI_EVENT_CLASS_LOAD,
    ClassPrepare = sys::JVMTI_EVENT_CLASS_PREPARE,
    GcStart = sys::JVMTI_EVENT_GARBAGE_COLLECTION_START,
    GcFinish = sys::JVMTI_EVENT_GARBAGE_COLLECTION_FINISH,
}

pub fn set_event(event: Event, enabled: bool) -> Result<()> {
    let events = [event as u32];
    Ok(if enabled { tool().enable_events_global(&events) } else { tool().disable_events_global(&events) }?)
}

/// The JVM's feature release: 8, 11, 17 and so on.
pub fn java_release() -> u32 {
    // JVMTI's major version has been the release since 9; before that it was 1.
    static RELEASE: LazyLock<u32> =
        LazyLock::new(|| (tool().get_version_number().unwrap_or(0).cast_unsigned() >> 16 & 0xfff).max(8));
    *RELEASE
}

pub fn system_property(name: &str) -> Option<String> {
    tool().get_system_property(name).ok()
}

/// Whether the `java` command started this JVM, and not a program that embeds it.
pub fn has_standard_launcher() -> bool {
    system_property("sun.java.launcher").is_some_and(|launcher| launcher == "SUN_STANDARD")
}

impl<'local> Jni<'local> {
    pub(super) fn local(self, raw: jobject) -> Object<'local> {
        Object { raw, frame: PhantomData }
    }

    /// Makes room for references that JVMTI has just made, or `-Xcheck:jni` would warn of them.
    pub(super) fn locals(self, references: Vec<jobject>) -> Result<impl Iterator<Item = Object<'local>>> {
        // SAFETY: the environment is this thread's. A refusal leaves the references valid.
        unsafe { ((**self.env).EnsureLocalCapacity)(self.env, references.len().min(60_000) as i32 + 64) };
        Ok(references.into_iter().map(move |raw| self.local(raw)))
    }

    /// For the start of a callback. Older JVMs' `-Xcheck:jni` charges it with the references of the frames below it,
    /// which during a retransformation are as many as there are classes.
    pub(super) fn allow_for_outer_frames(self) {
        if java_release() < 17 {
            let _ = self.locals(Vec::new());
        }
    }

    pub fn current_thread(self) -> Result<Object<'local>> {
        let thread = tool().get_current_thread()?;
        if thread.is_null() { Err(sys::jvmtiError::INVALID_THREAD.into()) } else { Ok(self.local(thread)) }
    }

    pub fn collect_garbage(self) -> Result<()> {
        Ok(tool().force_garbage_collection()?)
    }

    /// The live platform threads.
    pub fn all_threads(self) -> Result<Vec<Object<'local>>> {
        Ok(self.locals(tool().get_all_threads()?)?.collect())
    }

    pub fn loaded_classes(self) -> Result<Vec<Class<'local>>> {
        // JDK 8 lists null for a class whose `Class` object did not fit in the heap.
        Ok(self.locals(tool().get_loaded_classes()?)?.filter(|class| !class.raw.is_null()).map(Class).collect())
    }

    /// The name as `Class.getName` gives it.
    pub fn class_name(self, class: Class<'_>) -> Result<String> {
        // SAFETY: see the top of the file.
        let (signature, _) = unsafe { tool().get_class_signature(class.0.raw) }?;
        let plain = signature.strip_prefix('L').and_then(|name| name.strip_suffix(';'));
        Ok(plain.unwrap_or(&signature).replace('/', "."))
    }

    pub fn class_loader(self, class: Class<'_>) -> Result<Option<Object<'local>>> {
        // SAFETY: see the top of the file; the answer is a new local reference or null.
        Ok(unsafe { Object::new(tool().get_class_loader(class.0.raw)?) })
    }

    pub fn is_modifiable(self, class: Class<'_>) -> bool {
        // SAFETY: see the top of the file.
        unsafe { tool().is_modifiable_class(class.0.raw) }.unwrap_or(false)
    }

    /// Passes the classes through the class file hook again. If one is refused, none is changed.
    pub fn retransform(self, classes: &[Class<'_>]) -> Result<()> {
        let raw: Vec<jobject> = classes.iter().map(|class| class.0.raw).collect();
        // SAFETY: see the top of the file.
        Ok(unsafe { tool().retransform_classes(&raw) }?)
    }
}

impl JvmError {
    /// Why a class could not be retransformed.
    pub fn in_words(&self) -> String {
        match *self {
            JvmError::Tool(sys::jvmtiError::UNMODIFIABLE_CLASS) => "the JVM does not let it be changed".to_owned(),
            JvmError::Tool(sys::jvmtiError::INVALID_CLASS) => "it failed to initialize, or to link".to_owned(),
            JvmError::Tool(sys::jvmtiError::FAILS_VERIFICATION | sys::jvmtiError::INTERNAL) => {
                "the JVM could not verify it, as happens when a class that it uses is missing".to_owned()
            }
            _ => self.to_string(),
        }
    }
}
