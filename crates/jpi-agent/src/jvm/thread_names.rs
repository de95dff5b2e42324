//! A thread's names, read from its fields. JVMTI's `GetThreadInfo` waits for virtual threads to finish mounting, so
//! it would deadlock in a probe that runs during a mount.

use jni::objects::{JObject, JString};
use jni::signature::{FieldSignature, JavaType};
use jni::strings::JNIStr;
use jni::{Env, jni_sig, jni_str};

use super::{Jni, Object, Result, java_release};

#[derive(Clone, Default)]
pub struct ThreadNames {
    pub name: String,
    pub group: String,
    pub parent_group: String,
}

impl Jni<'_> {
    pub fn thread_names(self, thread: Object<'_>) -> Result<ThreadNames> {
        let is_virtual = self.is_virtual(thread);
        self.with_frame(24, |jni| {
            jni.with_env(|env| {
                let thread = thread.typed(env);
                let name = name_of(env, &thread, jni_str!("java/lang/Thread"))?;
                if is_virtual {
                    return Ok(ThreadNames { name, group: "VirtualThreads".to_owned(), parent_group: String::new() });
                }
                let group = if java_release() >= 19 {
                    let holder = jni_sig!("Ljava/lang/Thread$FieldHolder;");
                    let holder = field(env, &thread, jni_str!("java/lang/Thread"), jni_str!("holder"), &holder)?;
                    field(env, &holder, jni_str!("java/lang/Thread$FieldHolder"), jni_str!("group"), &GROUP)?
                } else {
                    field(env, &thread, jni_str!("java/lang/Thread"), jni_str!("group"), &GROUP)?
                };
                let parent = field(env, &group, GROUP_CLASS, jni_str!("parent"), &GROUP)?;
                let (group, parent_group) = (name_of(env, &group, GROUP_CLASS)?, name_of(env, &parent, GROUP_CLASS)?);
                Ok(ThreadNames { name, group, parent_group })
            })
        })?
    }
}

const GROUP_CLASS: &JNIStr = jni_str!("java/lang/ThreadGroup");
const GROUP: FieldSignature = jni_sig!("Ljava/lang/ThreadGroup;");

/// A reference field that `class` declares, or null if `object` is. A subclass may have another field of that name.
fn field<'env>(
    env: &mut Env<'env>,
    object: &JObject<'_>,
    class: &JNIStr,
    name: &JNIStr,
    signature: &FieldSignature,
) -> jni::errors::Result<JObject<'env>> {
    let class = env.find_class(class)?;
    if object.is_null() || !env.is_instance_of(object, &class)? {
        return Ok(JObject::null());
    }
    let field = env.get_field_id(&class, name, signature)?;
    // SAFETY: the object is of the class, and every signature in this file is a reference's.
    unsafe { env.get_field_unchecked(object, field, JavaType::Object) }?.l()
}

fn name_of(env: &mut Env<'_>, object: &JObject<'_>, class: &JNIStr) -> jni::errors::Result<String> {
    let name = field(env, object, class, jni_str!("name"), &jni_sig!("Ljava/lang/String;"))?;
    if name.is_null() {
        return Ok(String::new());
    }
    // SAFETY: the field's type is `String`.
    unsafe { JString::from_raw(env, name.into_raw()) }.try_to_string(env)
}
