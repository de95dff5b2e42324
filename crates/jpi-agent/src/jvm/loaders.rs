//! The application's class loader.

use jni::objects::JClassLoader;
use jni::strings::JNIStr;

use super::{Jni, Result};

impl Jni<'_> {
    pub fn define_system_class(self, bytes: &[u8]) -> Result<()> {
        self.with_frame(8, |jni| {
            jni.with_env(|env| {
                let loader = JClassLoader::get_system_class_loader(env)?;
                env.define_class(None::<&JNIStr>, &loader, bytes).map(drop)
            })
        })?
    }
}
