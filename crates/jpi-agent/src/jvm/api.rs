//! The native methods of the Java API, of Eclipse's older one, and of the probes for rules. The JVM finds each by name.
//!
//! One may be called with no agent started, if a program has only loaded the library.

use jni::objects::{JByteArray, JObjectArray, JString};
use jvmti_bindings::sys::jni::{JNIEnv, jboolean, jdouble, jint, jlong, jobject};

use super::{Jni, Object, contain};
use crate::application::{self, Emitted, older};
use crate::kernel::collections;
use crate::{live, rules};

impl Jni<'_> {
    /// # Safety
    /// `string` must be a `String`.
    unsafe fn text(self, string: Object<'_>) -> Option<String> {
        // SAFETY: the caller vouches for the class, and the wrapper does not free the reference.
        self.with_env(|env| unsafe { JString::from_raw(env, string.raw.cast()) }.try_to_string(env)).ok()
    }

    /// `None` if an element is null.
    ///
    /// # Safety
    /// `array` must be a `String[]`.
    unsafe fn texts(self, array: Object<'_>) -> Option<Vec<String>> {
        let texts = self.with_env(|env| {
            // SAFETY: the caller vouches for the class, and the wrapper does not free the reference.
            let array = unsafe { JObjectArray::<JString>::from_raw(env, array.raw.cast()) };
            let indexes = 0..array.len(env)?;
            indexes.map(|at| env.with_local_frame(2, |env| array.get_element(env, at)?.try_to_string(env))).collect()
        });
        texts.ok()
    }

    /// # Safety
    /// `array` must be a `byte[]`.
    unsafe fn bytes(self, array: Object<'_>) -> Option<Vec<u8>> {
        // SAFETY: the caller vouches for the class, and the wrapper does not free the reference.
        self.with_env(|env| env.convert_byte_array(unsafe { JByteArray::from_raw(env, array.raw.cast()) })).ok()
    }

    fn string_or_null(self, text: Option<String>) -> jobject {
        let string = text.and_then(|text| self.with_env(|env| env.new_string(text)).ok());
        string.map_or(std::ptr::null_mut(), |string| string.into_raw().cast())
    }
}

/// Exports functions as native methods. Each gets its `Jni` under the name that comes first, and gives the value after
/// `or` if it panics.
macro_rules! natives {
    ($class:literal; $($method:literal |$jni:ident $(, $name:ident: $type:ty)*| -> $result:ty, or $fallback:expr, $body:expr;)*) => {$(
        const _: () = {
            #[unsafe(export_name = concat!("Java_", $class, "_", $method))]
            unsafe extern "system" fn native(env: *mut JNIEnv, _: jobject $(, $name: $type)*) -> $result {
                // SAFETY: a native method gets this thread's environment.
                let $jni = unsafe { Jni::new(env) };
                contain($fallback, || $body)
            }
        };
    )*};
}

/// Reads an argument with one of the methods above. `None` for null.
macro_rules! argument {
    ($jni:ident.$read:ident($reference:ident)) => {
        // SAFETY: the reference lasts until the native method returns, and the method's descriptor fixes its class.
        unsafe { Object::new($reference).and_then(|object| $jni.$read(object)) }
    };
}

const NULL: jobject = std::ptr::null_mut();
const FAILED: jint = Emitted::Failed as jint;

natives! { "org_eclipse_tptp_platform_jvmti_runtime_profiler_Agent";
    "control" |jni, method: jobject| -> jobject, or NULL, {
        jni.string_or_null(application::control(jni, &argument!(jni.text(method)).unwrap_or_default()).err())
    };
    "configure" |jni, method: jobject, arguments: jobject| -> jobject, or NULL, {
        let method = argument!(jni.text(method)).unwrap_or_default();
        let arguments = argument!(jni.texts(arguments)).ok_or_else(|| format!("{method} takes no null"));
        jni.string_or_null(arguments.and_then(|arguments| application::configure(jni, &method, &arguments)).err())
    };
    "emit" |jni, utf8: jobject| -> jint, or FAILED, {
        argument!(jni.bytes(utf8)).map_or(FAILED, |utf8| application::emit(&utf8) as jint)
    };
    "mute" |jni, is_muted: jboolean| -> (), or (), live::mute_program(jni, is_muted != 0);
    "request" |jni, request: jobject| -> jobject, or NULL, {
        let reply = live::serve_program(jni, &argument!(jni.bytes(request)).unwrap_or_default());
        jni.with_env(|env| env.byte_array_from_slice(&reply)).map_or(NULL, |reply| reply.into_raw().cast())
    };
}

natives! { "org_eclipse_hyades_collection_profiler_Profiler";
    "initialize0" |jni| -> jint, or -1, if older::initialize(jni) { 0 } else { -1 };
    "setMode0" |jni, mode: jint| -> (), or (), older::set_mode(jni, mode);
    "startProfiling0" |jni, only_this_thread: jboolean, _depth: jint| -> jint, or -1, {
        if older::start(jni, only_this_thread != 0) { 0 } else { -1 }
    };
    "stopProfiling0" |jni| -> (), or (), older::control(jni, "stopProfiling");
    "disableGC0" |_jni| -> (), or (), collections::disable();
    "enableGC0" |jni| -> (), or (), older::control(jni, "enableGC");
    "runGC0" |jni| -> (), or (), older::control(jni, "runGC");
    "release0" |jni| -> (), or (), older::release(jni);
    "markHeap0" |_jni| -> (), or (), older::mark_heap();
    "analyzeHeap0" |jni, name: jobject| -> (), or (), {
        older::analyze_heap(jni, argument!(jni.text(name)).unwrap_or_default())
    };
    "optimizedHeapDump0" |jni| -> jobject, or NULL, jni.string_or_null(older::save_heap(jni));
    "stopOptimizedHeapInfoSnapshot0" |jni| -> jobject, or NULL, jni.string_or_null(older::save_heap(jni));
    "emitXMLFragment0" |jni, utf8: jobject, offset: jint, len: jint| -> jint, or FAILED, {
        let part = |utf8: Vec<u8>| {
            Some(application::emit(utf8.get(usize::try_from(offset).ok()?..)?.get(..usize::try_from(len).ok()?)?))
        };
        argument!(jni.bytes(utf8)).and_then(part).map_or(FAILED, |emitted| emitted as jint)
    };
    "getCurrentTime0" |_jni| -> jdouble, or 0.0, older::seconds_since_1970();
    "getCurrentThreadCpuTime0" |_jni| -> jdouble, or 0.0, older::cpu_seconds();
}

natives! { "java_lang_JpiProbes";
    "ruleCount" |jni, rule: jint| -> (), or (), rules::count(jni, rule);
    "beginCall" |jni, rule: jint, is_watched: jboolean, id: jlong, thread: jobject| -> jlong, or rules::IGNORED, {
        // SAFETY: the reference lasts until the native method returns.
        let (thread, probe) = (unsafe { Object::new(thread) }, rules::Probe::new(id, is_watched != 0));
        thread.and_then(|thread| rules::begin(jni, rule, probe, thread)).unwrap_or(rules::IGNORED)
    };
    "endCall" |jni, rule: jint, is_watched: jboolean, id: jlong, token: jlong| -> (), or (), if token != rules::IGNORED {
        rules::end(jni, rule, rules::Probe::new(id, is_watched != 0), token);
    };
}
