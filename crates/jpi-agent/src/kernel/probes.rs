//! Puts the probes' classes (`java/jpi/`) into the JVM.

use std::sync::OnceLock;

use jni::{jni_sig, jni_str};
use jpi_instrument::ClassFile;
use jpi_instrument::opcode::INVOKESTATIC;
use tptp_protocol::options::Settings;

use super::symbols::MethodId;
use super::{SessionError, own_bytes};
use crate::jvm::{self, Global, Jni, Object};

/// In `java.lang`, since every module reads that package and every class loader must delegate it.
pub const CLASS: &str = "java/lang/JpiProbes";
pub const CLASS_NAME: &str = "java.lang.JpiProbes";
pub const HEAP_CLASS: &str = "java/lang/JpiHeapProbes";
const HEAP_CLASS_NAME: &str = "java.lang.JpiHeapProbes";
pub const THREAD_CLASS: &str = "java/lang/JpiThreadProbes";
pub const PLUGIN_CLASS: &str = "java/lang/JpiPluginProbes";
const PLUGIN_CLASS_NAME: &str = "java.lang.JpiPluginProbes";

/// Each stand-in's name, then what it stands for in JDK 8, and from 9 on.
const NAMES: [(&str, &str, &str); 9] = [
    ("jpi/PluginProbes", PLUGIN_CLASS, PLUGIN_CLASS),
    ("jpi/Probes", CLASS, CLASS),
    ("jpi/HeapProbes", HEAP_CLASS, HEAP_CLASS),
    ("jpi/Carrier", "java/lang/Thread", "java/lang/Thread"),
    ("jpi/ThreadProbes", THREAD_CLASS, THREAD_CLASS),
    ("jpi/Unsafe", "sun/misc/Unsafe", "jdk/internal/misc/Unsafe"),
    ("jpi/ForceInline", "java/lang/invoke/ForceInline", "jdk/internal/vm/annotation/ForceInline"),
    ("jpi/DontInline", "java/lang/invoke/DontInline", "jdk/internal/vm/annotation/DontInline"),
    ("jpi/Stable", "java/lang/invoke/Stable", "jdk/internal/vm/annotation/Stable"),
];

static INSTALLED: OnceLock<Global> = OnceLock::new();
static HEAP_INSTALLED: OnceLock<Global> = OnceLock::new();
static THREAD_INSTALLED: OnceLock<Global> = OnceLock::new();
static PLUGIN_INSTALLED: OnceLock<Global> = OnceLock::new();

/// Defines the classes that these settings need and that are not there yet.
pub(super) fn install(jni: Jni<'_>, settings: &Settings) -> Result<(), SessionError> {
    if INSTALLED.get().is_none() {
        jni.prepare_for_full_heap()?;
        crate::calls::reserve()?;
        jvm::ThreadField::look_up(jni)?;
        let class = define(jni, include_bytes!(concat!(env!("OUT_DIR"), "/jpi/Probes.class")))?;
        INSTALLED.get_or_init(|| class);
    }
    if settings.heap.is_some() && HEAP_INSTALLED.get().is_none() {
        crate::heap::reserve_cells()?;
        let class = define(jni, include_bytes!(concat!(env!("OUT_DIR"), "/jpi/HeapProbes.class")))?;
        HEAP_INSTALLED.get_or_init(|| class);
    }
    if settings.threads.is_some() && THREAD_INSTALLED.get().is_none() {
        let class = define(jni, include_bytes!(concat!(env!("OUT_DIR"), "/jpi/ThreadProbes.class")))?;
        THREAD_INSTALLED.get_or_init(|| class);
    }
    if !settings.plugins.is_empty() && PLUGIN_INSTALLED.get().is_none() {
        crate::plugins::reserve_cells()?;
        let class = define(jni, include_bytes!(concat!(env!("OUT_DIR"), "/jpi/PluginProbes.class")))?;
        PLUGIN_INSTALLED.get_or_init(|| class);
    }
    Ok(())
}

fn define(jni: Jni<'_>, bytes: &[u8]) -> Result<Global, SessionError> {
    let release = jvm::java_release();
    let mut class = ClassFile::parse(bytes)?;
    if release < 19 {
        class.pool.rename("currentCarrierThread", "currentThread")?;
    }
    if release == 8 {
        class.pool.rename("putLongOpaque", "putOrderedLong")?;
    }
    for (stand_in, old, new) in NAMES {
        class.pool.rename(stand_in, if release == 8 { old } else { new })?;
    }
    let hidden = if release < 13 { "java/lang/invoke/LambdaForm$Hidden" } else { "jdk/internal/vm/annotation/Hidden" };
    class.pool.rename("jpi/Hidden", hidden)?;
    let class = jni.define_boot_class(&class.to_bytes()?)?;
    jni.initialize(class)?;
    Ok(jni.global(class.object())?)
}

pub fn is_ours(class: &str) -> bool {
    class.starts_with("java.lang.Jpi")
}

/// True of bytes that another agent has copied from a class with probes. A name in the pool is no proof: the JVM keeps
/// a class's old constants.
pub(super) fn are_called_by(bytes: &[u8]) -> bool {
    const PREFIX: &[u8] = b"java/lang/Jpi";
    let calls_probe = |class: ClassFile<'_>| {
        let bodies = (0..class.methods.len()).filter_map(|index| class.body(index).ok().flatten());
        let mut calls = bodies.flat_map(|body| body.instructions).filter(|it| it.opcode == INVOKESTATIC);
        calls.any(|call| class.pool.member(call.operand).is_ok_and(|it| it.class.starts_with(PREFIX)))
    };
    memchr::memmem::find(bytes, PREFIX).is_some() && ClassFile::parse(bytes).is_ok_and(calls_probe)
}

/// Shows `visit` the arrays that the probes keep on the heap.
pub fn each_own_array(jni: Jni<'_>, visit: impl FnMut(Object<'_>)) {
    if let Some(class) = INSTALLED.get() {
        jni.each_array_in(class.get(), jni_str!("COLUMNS"), visit);
    }
}

/// Whether classes of `loader` can call the probes. Asking now, muted, also spares the profile the calls that the
/// loader would otherwise get when the first probe runs.
pub(super) fn are_visible_to(jni: Jni<'_>, loader: Object<'_>) -> bool {
    let _muted = super::muting::mute(jni);
    let is_visible =
        |name| own_bytes::counting(jni, || jni.with_frame(8, |jni| jni.load_class(name, loader)).flatten().is_ok());
    is_visible(CLASS_NAME)
        && (HEAP_INSTALLED.get().is_none() || is_visible(HEAP_CLASS_NAME))
        && (PLUGIN_INSTALLED.get().is_none() || is_visible(PLUGIN_CLASS_NAME))
}

/// Turns on a method's inline probes. A failure, such as a full stack, only leaves it on the slow path.
pub fn set_column(jni: Jni<'_>, method: MethodId, column: u16) {
    // One at a time, since the call may make a page; and without waiting, since a probe must never block on Java code.
    static ONE_AT_A_TIME: parking_lot::Mutex<()> = parking_lot::Mutex::new(());
    if let (Some(class), Some(_alone)) = (INSTALLED.get(), ONE_AT_A_TIME.try_lock()) {
        let arguments = [method.cast_signed(), column.into()];
        let _ = own_bytes::counting(jni, || {
            jni.call_static(class.get(), jni_str!("setColumn"), &jni_sig!("(II)V"), &arguments)
        });
    }
}

/// Has the JVM look up the rules' native methods now. That allocates, which a rule would charge to the program.
pub fn link_rules(jni: Jni<'_>) {
    INSTALLED.get().map(|class| jni.call_static(class.get(), jni_str!("linkRules"), &jni_sig!("()V"), &[]));
}
