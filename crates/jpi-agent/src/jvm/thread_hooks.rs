//! The native side of `java/jpi/ThreadProbes.java`.

use std::ffi::c_void;
use std::sync::OnceLock;

use jni::{NativeMethod, jni_str};
use jvmti_bindings::sys::jni::{JNIEnv, jint, jlong, jobject};

use super::events::{deliver, deliver_here};
use super::{Class, Here, Internal, Jni, Object, Result, VmEvent, contain};

/// What a thread is doing in one of the JDK's methods.
#[derive(Clone, Copy)]
pub enum ThreadHook<'a> {
    /// With no timeout, it is 0.
    Park {
        timeout_ns: i64,
    },
    Parked,
    Sleep,
    Slept,
    /// The virtual thread that parks or sleeps cannot leave its carrier.
    Pinned,
    Notified {
        monitor: Object<'a>,
        all: bool,
    },
    Start(Object<'a>),
    Interrupt(Object<'a>),
}

type Sleep = unsafe extern "system" fn(*mut JNIEnv, jobject, jlong);

static JVM_SLEEP: OnceLock<Sleep> = OnceLock::new();

/// Found by its name, for the reason that `natives.rs` gives.
#[unsafe(no_mangle)]
unsafe extern "system" fn Java_java_lang_JpiThreadProbes_link(env: *mut JNIEnv, probes: jobject) {
    // SAFETY: a static native method gets this thread's environment, and its class.
    let (jni, Some(probes)) = (unsafe { (Jni::new(env), Object::new(probes)) }) else { return };
    contain((), || _ = register(jni, Class(probes)).inspect_err(|error| crate::say(error)));
}

fn register(jni: Jni<'_>, probes: Class<'_>) -> Result<()> {
    // SAFETY: each function takes an environment, a class and then what its descriptor says. So does `JVM_Sleep`.
    jni.with_env(|env| unsafe {
        let descriptor = jni_str!("(Ljava/lang/Thread;ILjava/lang/Object;J)V");
        let native = NativeMethod::from_raw_parts(jni_str!("report"), descriptor, report as *mut c_void);
        env.register_native_methods(probes.typed(env), &[native])?;
        // Before virtual threads, `Thread.sleep` is native, and has no code to hook.
        if let Some(original) = super::exported(c"JVM_Sleep").filter(|_| super::java_release() < 19) {
            JVM_SLEEP.get_or_init(|| std::mem::transmute::<*mut c_void, Sleep>(original));
            let native = NativeMethod::from_raw_parts(jni_str!("sleep"), jni_str!("(J)V"), sleep as *mut c_void);
            let thread = env.find_class(jni_str!("java/lang/Thread"))?;
            env.register_native_methods(&thread, &[native])?;
        }
        Ok(())
    })
}

unsafe extern "system" fn report(
    env: *mut JNIEnv,
    _: jobject,
    thread: jobject,
    code: jint,
    subject: jobject,
    value: jlong,
) {
    let event = |here, subject| {
        let hook = match code {
            0 => ThreadHook::Park { timeout_ns: value },
            1 => ThreadHook::Parked,
            2 => ThreadHook::Sleep,
            3 => ThreadHook::Slept,
            4 => ThreadHook::Pinned,
            5 => ThreadHook::Notified { monitor: subject, all: value != 0 },
            6 => ThreadHook::Start(subject),
            _ => ThreadHook::Interrupt(subject),
        };
        VmEvent::Internal(Internal::ThreadHook(here, hook))
    };
    // SAFETY: these are the native method's arguments.
    unsafe { deliver_here((env, thread, if subject.is_null() { thread } else { subject }), event) }
}

unsafe extern "system" fn sleep(env: *mut JNIEnv, class: jobject, millis: jlong) {
    // SAFETY: a native method gets this thread's environment.
    let jni = unsafe { Jni::new(env) };
    let thread = contain(None, || jni.current_thread().ok());
    let report = |hook| {
        thread
            .into_iter()
            .for_each(|thread| deliver(VmEvent::Internal(Internal::ThreadHook(Here { jni, thread }, hook))))
    };
    report(ThreadHook::Sleep);
    // SAFETY: the original gets what it always got.
    JVM_SLEEP.get().inspect(|original| unsafe { original(env, class, millis) });
    jni.with_exception_aside(|| report(ThreadHook::Slept));
}
