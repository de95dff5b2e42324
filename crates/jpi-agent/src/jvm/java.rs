//! Calls into Java, through JNI. No exception is left pending.

use std::ffi::{CStr, c_void};
use std::marker::PhantomData;
use std::sync::OnceLock;

use jni::objects::{JClass, JFieldID, JObject};
use jni::signature::{JavaType, MethodSignature, Primitive};
use jni::strings::JNIStr;
use jni::{AttachGuard, Env, JValue, jni_sig, jni_str};
use jvmti_bindings::sys::jni::{JNI_OK, JNI_VERSION_1_8, JavaVMAttachArgs, jobject};

use super::{Class, Jni, JvmError, Object, Result, vm};

/// A reference that any thread may use. It is never freed.
pub struct Global(pub(super) jobject);

// SAFETY: JNI lets any thread use a global reference.
unsafe impl Send for Global {}
// SAFETY: as above.
unsafe impl Sync for Global {}

impl Global {
    pub fn get(&self) -> Object<'_> {
        Object { raw: self.0, frame: PhantomData }
    }
}

impl<'local> Object<'local> {
    pub(super) fn typed<'env>(self, env: &Env<'env>) -> JObject<'env> {
        // SAFETY: the reference is valid, and the wrapper neither frees it nor leaves `with_env`.
        unsafe { JObject::from_raw(env, self.raw.cast()) }
    }
}

impl<'local> Class<'local> {
    pub(super) fn typed<'env>(self, env: &Env<'env>) -> JClass<'env> {
        // SAFETY: as for an object, and this one is a class.
        unsafe { JClass::from_raw(env, self.0.raw.cast()) }
    }

    pub fn object(self) -> Object<'local> {
        self.0
    }
}

/// Runs `work` on a thread of ours, attached as a daemon so that it never holds up the JVM's exit.
pub fn with_attached_thread<T>(name: &CStr, work: impl FnOnce(Jni<'_>) -> T) -> Result<T> {
    let java = vm().java;
    let mut env: *mut c_void = std::ptr::null_mut();
    let mut arguments =
        JavaVMAttachArgs { version: JNI_VERSION_1_8, name: name.as_ptr().cast_mut(), group: std::ptr::null_mut() };
    // SAFETY: the JVM's table of functions lasts as long as the process, and the arguments outlive the call.
    if unsafe { ((**java).AttachCurrentThreadAsDaemon)(java, &mut env, (&raw mut arguments).cast()) } != JNI_OK {
        return Err(JvmError::Attach);
    }
    // SAFETY: the environment is this thread's, and `work` cannot keep it.
    let jni = unsafe { Jni::new(env.cast()) };
    let outcome = super::own_threads::as_own_thread(jni, || work(jni));
    // SAFETY: this thread is attached, and has no Java frames.
    unsafe { ((**java).DetachCurrentThread)(java) };
    Ok(outcome)
}

impl<'local> Jni<'local> {
    pub(super) fn with_env<T>(self, work: impl FnOnce(&mut Env<'local>) -> jni::errors::Result<T>) -> Result<T> {
        // SAFETY: `self` proves that the environment is this thread's, and the guard ends with this call.
        let mut guard = unsafe { AttachGuard::from_unowned(self.env.cast()) };
        let env = guard.borrow_env_mut();
        let outcome = work(env);
        if outcome.is_err() {
            env.exception_clear();
        }
        Ok(outcome?)
    }

    /// Runs `work` with room for `capacity` local references, and frees all that it made.
    pub fn with_frame<T>(self, capacity: usize, work: impl FnOnce(Jni<'_>) -> T) -> Result<T> {
        self.with_env(|env| env.with_local_frame(capacity, |_| Ok(work(self))))
    }

    /// Our own calls would clear it.
    pub(super) fn has_exception(self) -> bool {
        // SAFETY: the environment is this thread's.
        unsafe { ((**self.env).ExceptionCheck)(self.env) != 0 }
    }

    /// JNI allows few calls while an exception is pending, so any is set aside during `work`, and thrown again.
    pub(super) fn with_exception_aside(self, work: impl FnOnce()) {
        let env = self.env;
        // SAFETY: the environment is this thread's, and the reference is null or a throwable.
        unsafe {
            let thrown = ((**env).ExceptionOccurred)(env);
            ((**env).ExceptionClear)(env);
            super::contain((), work);
            if !thrown.is_null() {
                ((**env).Throw)(env, thrown);
                ((**env).DeleteLocalRef)(env, thrown);
            }
        }
    }

    /// The `jni` crate looks a class up at its first use, which takes a string. With the heap full, it would look up
    /// `OutOfMemoryError` to handle the failure to look up `OutOfMemoryError`, until the stack overflows.
    pub fn prepare_for_full_heap(self) -> Result<()> {
        use jni::exceptions::*;
        use jni::objects::{JObjectArray, JString, JThrowable};
        fn look_up<T: jni::refs::Reference>(env: &Env<'_>) -> jni::errors::Result<()> {
            T::lookup_class(env, &Default::default()).map(drop)
        }
        self.with_env(|env| {
            look_up::<JOutOfMemoryError>(env)?;
            look_up::<JThrowable>(env)?;
            look_up::<JClassNotFoundException>(env)?;
            look_up::<JExceptionInInitializerError>(env)?;
            look_up::<JLinkageError>(env)?;
            look_up::<JSecurityException>(env)?;
            look_up::<JString>(env)?;
            look_up::<JObjectArray>(env)
        })
    }

    pub fn global(self, object: Object<'_>) -> Result<Global> {
        self.with_env(|env| Ok(Global(env.new_global_ref(object.typed(env))?.into_raw().cast())))
    }

    pub fn define_boot_class(self, bytes: &[u8]) -> Result<Class<'local>> {
        let class =
            self.with_env(|env| env.define_class(None::<&JNIStr>, jni::objects::JClassLoader::null(), bytes))?;
        Ok(Class(Object { raw: class.into_raw().cast(), frame: PhantomData }))
    }

    /// Calls a static method of `class`, which must be one, with `int` arguments, and drops its result.
    pub fn call_static(
        self,
        class: Object<'_>,
        name: &JNIStr,
        signature: &MethodSignature,
        ints: &[i32],
    ) -> Result<()> {
        let arguments: Vec<JValue> = ints.iter().map(|&int| JValue::Int(int)).collect();
        self.with_env(|env| env.call_static_method(Class(class).typed(env), name, signature, &arguments).map(drop))
    }

    /// The class must have a constructor with no parameters. Unlike `Class.forName`, this asks no security manager.
    pub fn initialize(self, class: Class<'_>) -> Result<()> {
        self.with_env(|env| env.get_method_id(class.typed(env), jni_str!("<init>"), jni_sig!("()V")).map(drop))
    }

    /// Loads a class as `loader` sees it. This runs the loader's code, unless it has seen the class.
    pub fn load_class(self, name: &str, loader: Object<'_>) -> Result<()> {
        self.with_env(|env| {
            let (name, loader) = (env.new_string(name)?, loader.typed(env));
            let signature = jni_sig!("(Ljava/lang/String;ZLjava/lang/ClassLoader;)Ljava/lang/Class;");
            let arguments = [JValue::Object(&name), JValue::Bool(false), JValue::Object(&loader)];
            let class = env.find_class(jni_str!("java/lang/Class"))?;
            env.call_static_method(&class, jni_str!("forName"), signature, &arguments).map(drop)
        })
    }

    /// The class of an object.
    pub fn class_of(self, object: Object<'_>) -> Result<Class<'local>> {
        let class = self.with_env(|env| env.get_object_class(object.typed(env)))?;
        Ok(Class(Object { raw: class.into_raw().cast(), frame: PhantomData }))
    }

    /// The first call loads a class by name, which a probe must not do.
    pub(super) fn field_of_thread(
        self,
        known: &OnceLock<JFieldID>,
        name: &jni::strings::JNIStr,
        signature: &jni::signature::FieldSignature<'_>,
    ) -> Result<JFieldID> {
        if let Some(&field) = known.get() {
            return Ok(field);
        }
        let field = self.with_env(|env| env.get_field_id(jni_str!("java/lang/Thread"), name, signature))?;
        Ok(*known.get_or_init(|| field))
    }

    /// `Thread.tid`, which no other thread ever has. `thread` must be a thread.
    pub fn thread_id(self, thread: Object<'_>) -> Result<i64> {
        static FIELD: OnceLock<JFieldID> = OnceLock::new();
        let field = self.field_of_thread(&FIELD, jni_str!("tid"), &jni_sig!("J"))?;
        self.with_env(|env| {
            // SAFETY: the field is a `long` of `Thread`, a class that is never unloaded.
            unsafe { env.get_field_unchecked(thread.typed(env), field, JavaType::Primitive(Primitive::Long)) }?.j()
        })
    }

    pub fn is_virtual(self, thread: Object<'_>) -> bool {
        // SAFETY: JNI has this function from release 21 on, and it accepts any reference.
        super::java_release() >= 21 && unsafe { ((**self.env).IsVirtualThread)(self.env, thread.raw) } != 0
    }
}
