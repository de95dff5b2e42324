//! Keeps a retransformation from undoing a hot swap.
//!
//! Before JDK 20, once an agent has changed a class, each retransformation starts from the bytes that it had then, even if
//! a debugger or another agent has redefined it since (JDK-7124710). So on those JDKs the newer bytes are kept here.
//!
//! An agent that came before us is given the old bytes first. Its changes to them cannot be moved to the newer ones.

use std::hash::BuildHasher;
use std::sync::{Arc, LazyLock, OnceLock};

use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::muting;
use crate::jvm::{self, Class, Jni, Weak};
use crate::say;

struct Swapped {
    class: Weak,
    /// Those of the last redefinition that succeeded.
    bytes: Option<Arc<[u8]>>,
    /// The last that was tried, with the class's version before it. The JVM does not say whether it succeeded.
    attempt: Option<(Arc<[u8]>, i32)>,
}

static IS_WATCHING: OnceLock<bool> = OnceLock::new();
/// By name.
static SWAPPED: LazyLock<Mutex<FxHashMap<Vec<u8>, Vec<Swapped>>>> = LazyLock::new(Mutex::default);
/// By the hash of a class's name: that of the bytes which we first changed, or `None` once another agent has changed them.
static ORIGINALS: LazyLock<Mutex<FxHashMap<u64, Option<u64>>>> = LazyLock::new(Mutex::default);

/// Call it before any class is changed.
pub(super) fn watch() {
    IS_WATCHING.get_or_init(|| jvm::java_release() < 20 && jvm::watch_redefinitions().is_ok());
}

/// If so, the class file hook must stay on between sessions.
pub(super) fn is_watching() -> bool {
    IS_WATCHING.get() == Some(&true)
}

/// Call it when a class is changed, since the JVM then keeps `offered`.
pub(super) fn note_original(name: &[u8], offered: &[u8]) {
    if is_watching() {
        ORIGINALS.lock().entry(FxBuildHasher.hash_one(name)).or_insert_with(|| Some(FxBuildHasher.hash_one(offered)));
    }
}

/// For a retransformation that another agent asked for.
fn is_another_agents(name: &[u8], offered: &[u8]) -> bool {
    let mut originals = ORIGINALS.lock();
    let Some(original) = originals.get_mut(&FxBuildHasher.hash_one(name)) else { return true };
    original.take_if(|original| *original != FxBuildHasher.hash_one(offered));
    original.is_none()
}

/// Sees a loaded class pass the hook. Returns what to start from, if `offered` is out of date.
pub(super) fn latest_bytes(jni: Jni<'_>, (class, name): (Class<'_>, &[u8]), offered: &[u8]) -> Option<Arc<[u8]>> {
    let is_redefinition = jvm::take_is_redefining();
    // The agent's own retransformations are muted.
    let must_yield = is_watching() && !is_redefinition && !muting::is_muted() && is_another_agents(name, offered);
    if !is_redefinition && SWAPPED.lock().is_empty() {
        return None;
    }
    let version = jni.with_frame(8, |jni| jni.version_of(class)).flatten().ok()?;
    let mut all = SWAPPED.lock();
    let namesakes = if is_redefinition { all.entry(name.into()).or_default() } else { all.get_mut(name)? };
    namesakes.extract_if(.., |it| it.class.is_cleared(jni)).for_each(|unloaded| unloaded.class.delete(jni));
    if is_redefinition && !namesakes.iter().any(|it| it.class.is(jni, class.object())) {
        namesakes.push(Swapped { class: jni.weak(class.object())?, bytes: None, attempt: None });
    }
    let swapped = namesakes.iter_mut().find(|it| it.class.is(jni, class.object()))?;
    if let Some((bytes, _)) = swapped.attempt.take().filter(|&(_, before)| before != version) {
        swapped.bytes = Some(bytes);
    }
    if must_yield && swapped.bytes.take().is_some() && ORIGINALS.lock().contains_key(&FxBuildHasher.hash_one(name)) {
        let name = jpi_instrument::text(name).replace('/', ".");
        say(format_args!("another agent has changed {}, which before JDK 20 undoes its hot swap", name.escape_debug()));
    }
    swapped.attempt = is_redefinition.then(|| (offered.into(), version));
    swapped.bytes.clone().filter(|_| !is_redefinition)
}
