//! Checks a limit on live objects. Constructions since the last count bound how many there can be, so the heap is
//! collected and counted only when the limit might have been passed.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use parking_lot::Mutex;

use super::check::Check;
use crate::jvm::{self, Class, Jni, Tags};
use crate::kernel::{clock, collections};

/// Counting may take this long, and beyond it one part in [`SHARE`] of the time.
const ALLOWANCE_NS: i64 = 2_000_000_000;
const SHARE: i64 = 10;

pub struct Census {
    /// How many more can be made before the limit might be passed.
    headroom: AtomicI64,
    /// When the next count may start.
    next_ns: Mutex<i64>,
}

impl Census {
    pub fn new(limit: i64) -> Census {
        Census { headroom: limit.into(), next_ns: Mutex::new(clock::now_ns() - ALLOWANCE_NS * SHARE) }
    }
}

/// Takes account of the objects that were made while no probe counted them.
pub fn on_start(jni: Jni<'_>, check: &Check) {
    let with_garbage = count(jni, check).unwrap_or(i64::MAX);
    check.census.headroom.store(check.rule.limit - with_garbage, Relaxed);
    if with_garbage > check.rule.limit {
        take(jni, check);
    }
}

/// Objects that were cloned or deserialized have led to no count.
pub fn on_stop(jni: Jni<'_>, check: &Check) {
    if check.breaches.load(Relaxed) > 0 || count(jni, check).is_ok_and(|all| all <= check.rule.limit) {
        return;
    }
    match collections::may_be_asked_for() {
        true => take(jni, check),
        false => {
            check.note_gap("more than that were in the heap at the end, when garbage could no longer be collected")
        }
    }
}

pub fn on_construction(jni: Jni<'_>, check: &Check) {
    if check.census.headroom.fetch_sub(1, Relaxed) <= 0 {
        take(jni, check);
    }
}

fn take(jni: Jni<'_>, check: &Check) {
    // Past the limit, each new object would cost a collection and tell nothing new.
    if check.breaches.load(Relaxed) > 0 {
        return;
    }
    // A thread that waited here could hold a lock that the counting one needs, to report a breach.
    let Some(mut next_ns) = check.census.next_ns.try_lock() else { return };
    let started_ns = clock::now_ns();
    let earlier = check.census.headroom.load(Relaxed);
    let is_due = started_ns >= *next_ns;
    let live = (is_due && collections::force(jni)).then(|| count_live(jni, check).ok()).flatten();
    if is_due {
        *next_ns += (clock::now_ns() - started_ns) * SHARE;
    }
    let Some(live) = live else {
        check.unchecked.fetch_add(1, Relaxed);
        return;
    };
    // What other threads have made meanwhile still counts against the headroom.
    check.census.headroom.fetch_add((check.rule.limit - live).saturating_sub(earlier), Relaxed);
    check.judge(jni, live);
}

/// Other threads have made garbage since the collection, so too high a count is checked by the slower walk from the roots.
fn count_live(jni: Jni<'_>, check: &Check) -> jvm::Result<i64> {
    const COUNTED: i64 = 1;
    let with_garbage = count(jni, check)?;
    if with_garbage <= check.rule.limit {
        return Ok(with_garbage);
    }
    let (tags, mut reachable) = (Tags::new()?, 0);
    jni.with_frame(16, |jni| classes(jni, check)?.iter().try_for_each(|class| tags.set(class.object(), COUNTED)))??;
    tags.follow_references(|reference, tag| {
        if reference.class_tag == COUNTED && *tag == 0 {
            (*tag, reachable) = (-COUNTED, reachable + 1);
        }
        true
    })?;
    Ok(reachable)
}

fn count(jni: Jni<'_>, check: &Check) -> jvm::Result<i64> {
    jni.with_frame(16, |jni| match &classes(jni, check)?[..] {
        [] => Ok(0),
        classes => jni.count_instances(classes),
    })?
}

fn classes<'a>(jni: Jni<'a>, check: &Check) -> jvm::Result<Vec<Class<'a>>> {
    let mut named = jni.loaded_classes()?;
    let is_named = |name: String| !name.starts_with('[') && check.rule.matches_class(&name);
    named.retain(|&class| jni.class_name(class).is_ok_and(is_named));
    jni.with_subclasses(&named)
}
