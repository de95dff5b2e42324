//! Threads that count as one in totals, since a program starts them without end.
//!
//! A thread's own totals take tens of kilobytes in a trace. With a thread for each task, that would fill any disk.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::threads::Thread;
use crate::jvm::ThreadNames;

/// Of the threads with one stem, so many end before the next ones are a crowd.
const KEPT_APART: u32 = 100;
/// Names may be random.
const MOST_STEMS: usize = 10_000;

enum Kin {
    Ended(u32),
    Crowd(Arc<Thread>),
}

static BY_STEM: LazyLock<Mutex<FxHashMap<String, Kin>>> = LazyLock::new(Mutex::default);
static IS_OFF: AtomicBool = AtomicBool::new(false);

/// A name up to its first digit.
fn stem(names: &ThreadNames) -> &str {
    names.name.split(|it: char| it.is_ascii_digit()).next().unwrap_or_default()
}

/// The crowd that a new platform thread belongs to.
pub(super) fn of(names: &ThreadNames) -> Option<Arc<Thread>> {
    match BY_STEM.lock().get(stem(names)) {
        Some(Kin::Crowd(crowd)) if !IS_OFF.load(Relaxed) => Some(crowd.clone()),
        _ => None,
    }
}

/// Call it before the ending thread's name is refreshed: the next ones are judged by the name that they start with.
pub(super) fn note_end(names: &ThreadNames) {
    let (mut by_stem, stem) = (BY_STEM.lock(), stem(names));
    if by_stem.len() < MOST_STEMS && !by_stem.contains_key(stem) {
        by_stem.insert(stem.to_owned(), Kin::Ended(0));
    }
    let Some(kin) = by_stem.get_mut(stem) else { return };
    match kin {
        Kin::Ended(ended) if *ended + 1 < KEPT_APART => *ended += 1,
        Kin::Ended(_) => {
            let name = format!("{stem}* (all later threads)");
            *kin = Kin::Crowd(Thread::crowd(false, ThreadNames { name, ..names.clone() }));
        }
        Kin::Crowd(_) => {}
    }
}

/// From now on each platform thread counts alone, for a program that asks for single threads' calls.
pub fn keep_threads_apart() {
    IS_OFF.store(true, Relaxed);
}
