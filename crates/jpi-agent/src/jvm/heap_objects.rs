//! What the heap profiler asks about objects and classes.
//!
//! Every `unsafe` call here passes this thread's environment, and references whose types prove them valid.

use std::ptr::null_mut;
use std::sync::OnceLock;

use jni::objects::{JObject, JObjectArray};
use jni::{jni_sig, jni_str};
use jvmti_bindings::sys::jni::jobject;

use super::jni_references::unwatched_weak;
use super::tool::tool;
use super::{Class, Global, Jni, Object, Result};

/// A reference that does not keep its object alive. It must be deleted, or it leaks.
pub struct Weak(pub(super) jobject);

// SAFETY: JNI lets any thread use a weak global reference.
unsafe impl Send for Weak {}

impl Weak {
    #[inline]
    pub fn is_cleared(&self, jni: Jni<'_>) -> bool {
        // SAFETY: see the top of the file.
        unsafe { ((**jni.env).IsSameObject)(jni.env, self.0, null_mut()) != 0 }
    }

    pub fn is(&self, jni: Jni<'_>, object: Object<'_>) -> bool {
        // SAFETY: see the top of the file.
        unsafe { ((**jni.env).IsSameObject)(jni.env, self.0, object.raw) != 0 }
    }

    #[inline]
    pub fn delete(self, jni: Jni<'_>) {
        // SAFETY: see the top of the file; nothing else has the reference.
        unsafe { unwatched_weak(jni.env).1(jni.env, self.0) }
    }
}

impl<'local> Jni<'local> {
    fn wrap(self, object: JObject<'_>) -> Option<Object<'local>> {
        // SAFETY: JNI has just made the local reference, and the wrapper does not free it.
        unsafe { Object::new(object.into_raw().cast()) }
    }

    /// `None` if the JVM has no memory for it.
    #[inline]
    pub fn weak(self, object: Object<'_>) -> Option<Weak> {
        // SAFETY: see the top of the file.
        let weak = unsafe { unwatched_weak(self.env).0(self.env, object.raw) };
        if weak.is_null() {
            // SAFETY: as above. The error is ours, and not for the program to see.
            unsafe { ((**self.env).ExceptionClear)(self.env) };
        }
        (!weak.is_null()).then_some(Weak(weak))
    }

    pub fn is_same(self, one: Object<'_>, other: Object<'_>) -> bool {
        // SAFETY: see the top of the file.
        unsafe { ((**self.env).IsSameObject)(self.env, one.raw, other.raw) != 0 }
    }

    pub fn size_of(self, object: Object<'_>) -> Result<i64> {
        // SAFETY: see the top of the file.
        Ok(unsafe { tool().get_object_size(object.raw) }?)
    }

    /// `element` is the first letter of the element type's descriptor.
    pub fn new_array(self, element: u8, length: i32) -> Result<Object<'local>> {
        let len = length as usize;
        let array: JObject<'_> = self.with_env(|env| {
            Ok(match element {
                b'Z' => env.new_boolean_array(len)?.into(),
                b'B' => env.new_byte_array(len)?.into(),
                b'C' => env.new_char_array(len)?.into(),
                b'S' => env.new_short_array(len)?.into(),
                b'I' => env.new_int_array(len)?.into(),
                b'J' => env.new_long_array(len)?.into(),
                b'F' => env.new_float_array(len)?.into(),
                b'D' => env.new_double_array(len)?.into(),
                _ => env.new_object_array(length, jni_str!("java/lang/Object"), JObject::null())?.into(),
            })
        })?;
        Ok(self.wrap(array).ok_or(jni::errors::Error::NullPtr("a new array"))?)
    }

    /// The array inside `string`, which must be a string.
    pub fn string_value(self, string: Object<'_>) -> Option<Object<'local>> {
        let kind = if super::java_release() == 8 { jni_sig!("[C") } else { jni_sig!("[B") };
        self.wrap(self.with_env(|env| env.get_field(string.typed(env), jni_str!("value"), &kind)?.l()).ok()?)
    }

    /// Shows `visit` a static `char[][]` of `class`, and the arrays in it.
    pub fn each_array_in(self, class: Object<'_>, field: &jni::strings::JNIStr, mut visit: impl FnMut(Object<'_>)) {
        let _ = self.with_env(|env| {
            let outer = env.get_static_field(Class(class).typed(env), field, jni_sig!("[[C"))?.l()?;
            let outer = env.cast_local::<JObjectArray>(outer)?;
            for index in 0..outer.len(env)? {
                self.wrap(outer.get_element(env, index)?).map(&mut visit);
            }
            self.wrap(outer.into()).map(&mut visit);
            Ok(())
        });
    }

    /// What a static field of type `Class` holds. This initializes `owner`.
    pub fn class_in(self, owner: Class<'_>, field: &jni::strings::JNIStr) -> Option<Class<'local>> {
        let read = self.with_env(|env| {
            let held = env.get_static_field(owner.typed(env), field, jni_sig!("Ljava/lang/Class;"))?.l()?;
            Ok(self.wrap(held))
        });
        read.ok()?.map(Class)
    }

    pub fn superclass(self, class: Class<'_>) -> Option<Class<'local>> {
        // SAFETY: see the top of the file; the answer is a new local reference or null.
        unsafe { Object::new(((**self.env).GetSuperclass)(self.env, class.0.raw)) }.map(Class)
    }

    /// Those that it names itself.
    pub fn interfaces(self, class: Class<'_>) -> Result<Vec<Class<'local>>> {
        // SAFETY: see the top of the file; the answers are new local references.
        Ok(unsafe { tool().get_implemented_interfaces(class.0.raw)?.into_iter().flat_map(|raw| Object::new(raw)) }
            .map(Class)
            .collect())
    }

    pub fn declared_field_names(self, class: Class<'_>) -> Result<Vec<String>> {
        // SAFETY: see the top of the file; the fields are this class's.
        unsafe {
            let fields = tool().get_class_fields(class.0.raw)?;
            fields.into_iter().map(|field| Ok(tool().get_field_name(class.0.raw, field)?.0)).collect()
        }
    }

    /// Whether its instances are weak, soft, phantom or final references.
    pub fn is_reference_class(self, class: Class<'_>) -> bool {
        static REFERENCE: OnceLock<Option<Global>> = OnceLock::new();
        let reference = REFERENCE.get_or_init(|| {
            let class = self.with_env(|env| env.find_class(jni_str!("java/lang/ref/Reference"))).ok()?;
            self.global(self.wrap(class.into())?).ok()
        });
        reference.as_ref().is_some_and(|reference| self.is_or_extends(class, Class(reference.get())))
    }

    pub fn is_or_extends(self, class: Class<'_>, other: Class<'_>) -> bool {
        // SAFETY: see the top of the file; both are classes.
        unsafe { ((**self.env).IsAssignableFrom)(self.env, class.0.raw, other.0.raw) != 0 }
    }

    /// Whether a virtual call of `Object.clone` on one of its instances runs some other method.
    pub fn overrides_clone(self, class: Class<'_>) -> bool {
        let is_clone = |method| {
            // SAFETY: the method is of a class that a local reference keeps loaded.
            let names = unsafe { tool().get_method_name(method) };
            names.is_ok_and(|(name, signature, _)| name == "clone" && signature == "()Ljava/lang/Object;")
        };
        // SAFETY: see the top of the file.
        let methods = |class: Class<'_>| unsafe { tool().get_class_methods(class.0.raw) }.unwrap_or_default();
        let lineage = std::iter::successors(Some(class), |&class| self.superclass(class));
        lineage.filter(|&class| methods(class).into_iter().any(is_clone)).count() > 1
    }
}
