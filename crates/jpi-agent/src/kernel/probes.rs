//! Puts the probes' class (`java/jpi/Probes.java`) into the JVM.

use std::sync::OnceLock;

use jni::{jni_sig, jni_str};
use jpi_instrument::ClassFile;

use super::SessionError;
use super::symbols::MethodId;
use crate::jvm::{self, Global, Jni, Object};

/// In `java.lang`, since every module reads that package and every class loader must delegate it.
pub const CLASS: &str = "java/lang/JpiProbes";
pub const CLASS_NAME: &str = "java.lang.JpiProbes";

/// Each stand-in's name, then what it stands for in JDK 8, and from 9 on.
const NAMES: [(&str, &str, &str); 5] = [
    ("jpi/Probes", CLASS, CLASS),
    ("jpi/Unsafe", "sun/misc/Unsafe", "jdk/internal/misc/Unsafe"),
    ("jpi/ForceInline", "java/lang/invoke/ForceInline", "jdk/internal/vm/annotation/ForceInline"),
    ("jpi/DontInline", "java/lang/invoke/DontInline", "jdk/internal/vm/annotation/DontInline"),
    ("jpi/Stable", "java/lang/invoke/Stable", "jdk/internal/vm/annotation/Stable"),
];

static INSTALLED: OnceLock<Global> = OnceLock::new();

/// Does nothing the second time.
pub(super) fn install(jni: Jni<'_>) -> Result<(), SessionError> {
    if INSTALLED.get().is_some() {
        return Ok(());
    }
    crate::calls::reserve_cells()?;
    let release = jvm::java_release();
    let mut class = ClassFile::parse(include_bytes!(concat!(env!("OUT_DIR"), "/jpi/Probes.class")))?;
    for (stand_in, old, new) in NAMES {
        class.pool.rename(stand_in, if release == 8 { old } else { new })?;
    }
    let hidden = if release < 13 { "java/lang/invoke/LambdaForm$Hidden" } else { "jdk/internal/vm/annotation/Hidden" };
    class.pool.rename("jpi/Hidden", hidden)?;
    let class = jni.define_boot_class(&class.to_bytes()?)?;
    jni.class_for_name(CLASS_NAME, None)?;
    let class = jni.global(class.object())?;
    INSTALLED.get_or_init(|| class);
    Ok(())
}

/// Whether classes of `loader` can call the probes. Asking now, muted, also spares the profile the calls that the
/// loader would otherwise get when the first probe runs.
pub(super) fn are_visible_to(jni: Jni<'_>, loader: Object<'_>) -> bool {
    let _muted = super::muting::mute(jni);
    jni.with_frame(8, |jni| jni.class_for_name(CLASS_NAME, Some(loader))).flatten().is_ok()
}

/// Turns on a method's inline probes. A failure, such as a full stack, only leaves it on the slow path.
pub fn set_column(jni: Jni<'_>, method: MethodId, column: u16) {
    // One at a time, since the call may make a page; and without waiting, since a probe must never block on Java code.
    static ONE_AT_A_TIME: parking_lot::Mutex<()> = parking_lot::Mutex::new(());
    if let (Some(class), Some(_alone)) = (INSTALLED.get(), ONE_AT_A_TIME.try_lock()) {
        let arguments = [method.cast_signed(), column.into()];
        let _ = jni.call_static(class.get(), jni_str!("setColumn"), &jni_sig!("(II)V"), &arguments);
    }
}
