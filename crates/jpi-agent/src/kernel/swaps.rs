//! Keeps a retransformation from undoing a hot swap.
//!
//! Before JDK 20, once an agent has changed a class, each retransformation starts from the bytes that it had then, even if
//! a debugger or another agent has redefined it since (JDK-7124710). So on those JDKs the newer bytes are kept here.

use std::sync::{Arc, LazyLock, OnceLock};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::jvm::{self, Class, Jni, Weak};

struct Swapped {
    class: Weak,
    /// Those of the last redefinition that succeeded.
    bytes: Option<Arc<[u8]>>,
    /// The last that was tried, with the class's version before it. The JVM does not say whether it succeeded.
    attempt: Option<(Arc<[u8]>, i32)>,
}

static IS_WATCHING: OnceLock<bool> = OnceLock::new();
/// By name.
static SWAPPED: LazyLock<Mutex<FxHashMap<String, Vec<Swapped>>>> = LazyLock::new(Mutex::default);

/// Call it before any class is changed.
pub(super) fn watch() {
    IS_WATCHING.get_or_init(|| jvm::java_release() < 20 && jvm::watch_redefinitions().is_ok());
}

/// If so, the class file hook must stay on between sessions.
pub(super) fn is_watching() -> bool {
    IS_WATCHING.get() == Some(&true)
}

/// Sees a loaded class pass the hook. Returns what to start from, if `offered` is out of date.
pub(super) fn latest_bytes(jni: Jni<'_>, class: Class<'_>, offered: &[u8]) -> Option<Arc<[u8]>> {
    let is_redefinition = jvm::take_is_redefining();
    if !is_redefinition && SWAPPED.lock().is_empty() {
        return None;
    }
    let (name, version) = (jni.class_name(class).ok()?, jni.with_frame(8, |jni| jni.version_of(class)).flatten().ok()?);
    let mut all = SWAPPED.lock();
    let namesakes = if is_redefinition { all.entry(name).or_default() } else { all.get_mut(&name)? };
    namesakes.extract_if(.., |it| it.class.is_cleared(jni)).for_each(|unloaded| unloaded.class.delete(jni));
    if is_redefinition && !namesakes.iter().any(|it| it.class.is(jni, class.object())) {
        namesakes.push(Swapped { class: jni.weak(class.object())?, bytes: None, attempt: None });
    }
    let swapped = namesakes.iter_mut().find(|it| it.class.is(jni, class.object()))?;
    if let Some((bytes, _)) = swapped.attempt.take().filter(|&(_, before)| before != version) {
        swapped.bytes = Some(bytes);
    }
    swapped.attempt = is_redefinition.then(|| (offered.into(), version));
    swapped.bytes.clone().filter(|_| !is_redefinition)
}
