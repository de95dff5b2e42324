//! Fields by the numbers that a walk of the heap gives them.

use crate::jvm::{Class, Jni, Result};

/// The field by which a weak, soft, phantom or final reference holds its object. `None` for any other class.
pub fn referent(jni: Jni<'_>, class: Class<'_>) -> Option<u32> {
    let names = jni.is_reference_class(class).then(|| names(jni, class))?.ok()?;
    names.iter().position(|name| name == "referent").map(|field| field as u32)
}

/// In the order that JVMTI numbers them: those of all interfaces, then each class's from `Object` down.
pub fn names(jni: Jni<'_>, class: Class<'_>) -> Result<Vec<String>> {
    jni.with_frame(64, |jni| {
        let lineage: Vec<Class<'_>> = std::iter::successors(Some(class), |&class| jni.superclass(class)).collect();
        let (mut interfaces, mut unread) = (Vec::<Class<'_>>::new(), lineage.clone());
        while let Some(class) = unread.pop() {
            for interface in jni.interfaces(class)? {
                if !interfaces.iter().any(|known| jni.is_same(known.object(), interface.object())) {
                    interfaces.push(interface);
                    unread.push(interface);
                }
            }
        }
        let mut names = Vec::new();
        for &class in interfaces.iter().chain(lineage.iter().rev()) {
            names.extend(jni.declared_field_names(class)?);
        }
        Ok(names)
    })?
}
