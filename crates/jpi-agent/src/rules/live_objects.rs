//! Checks a limit on live objects. Constructions since the last count bound how many there can be, so the heap is
//! collected and counted only when the limit might have been passed.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;

use super::check::Check;
use crate::jvm::{self, Jni, Link, Tags};
use crate::kernel::{clock, collections, fields, own_bytes};

/// Counting may take this long, and beyond it one part in [`SHARE`] of the time.
const ALLOWANCE_NS: i64 = 2_000_000_000;
const SHARE: i64 = 10;
/// How long a constructor waits for another thread's count. A debugger may have suspended that thread.
const PATIENCE: Duration = Duration::from_secs(10);

/// In tags: a class that the rule names, an object that has been counted, and one more than a class's weak field.
const NAMED: i64 = 1;
const COUNTED: i64 = 2;
const WEAK_FIELD_SHIFT: u32 = 2;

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
pub fn catch_up(jni: Jni<'_>, check: &Check) {
    check.census.headroom.store(check.rule.limit - count_with_garbage(jni, check), Relaxed);
    take(jni, check);
}

/// Objects that were cloned or deserialized have led to no count.
pub fn on_stop(jni: Jni<'_>, check: &Check) {
    if check.breaches.load(Relaxed) > 0 {
        return;
    }
    if collections::may_be_asked_for() {
        catch_up(jni, check);
    } else if count_with_garbage(jni, check) > check.rule.limit {
        check.note_gap("more than that were in the heap at the end, when garbage could no longer be collected");
    }
}

pub fn on_construction(jni: Jni<'_>, check: &Check) {
    if check.census.headroom.fetch_sub(1, Relaxed) <= 0 {
        own_bytes::counting(jni, || take(jni, check));
    }
}

fn take(jni: Jni<'_>, check: &Check) {
    // Past the limit, each new object would cost a collection and tell nothing new.
    let is_settled = || check.worst.load(Relaxed) > check.rule.limit || check.census.headroom.load(Relaxed) >= 0;
    if is_settled() {
        return;
    }
    // A thread that ran on could make objects and drop them before the next count.
    let Some(mut next_ns) = check.census.next_ns.try_lock_for(PATIENCE) else {
        check.unchecked.fetch_add(1, Relaxed);
        return;
    };
    if is_settled() {
        return;
    }
    let started_ns = clock::now_ns();
    let earlier = check.census.headroom.load(Relaxed);
    let is_due = started_ns >= *next_ns;
    let has_collected = is_due && collections::force(jni);
    if is_due && !has_collected && collections::may_be_asked_for() {
        check.note_gap("the JVM did not collect when asked, as with Epsilon, or Shenandoah and DisableExplicitGC");
    }
    let live = has_collected.then(|| count_live(jni, check).ok()).flatten();
    if is_due {
        *next_ns += (clock::now_ns() - started_ns) * SHARE;
    }
    let Some(live) = live else {
        check.unchecked.fetch_add(1, Relaxed);
        return;
    };
    // What other threads have made meanwhile still counts against the headroom.
    check.census.headroom.fetch_add((check.rule.limit - live).saturating_sub(earlier), Relaxed);
    check.measure(live);
    // A thread that waits could hold a lock that the report needs.
    drop(next_ns);
    if live > check.rule.limit {
        check.breach(jni, live);
    }
}

/// Other threads may have made garbage since the collection, so too high a count is checked by a walk from the roots.
fn count_live(jni: Jni<'_>, check: &Check) -> jvm::Result<i64> {
    let Some(tags) = tag_classes(jni, check)? else { return Ok(0) };
    let with_garbage = count(&tags)?;
    if with_garbage <= check.rule.limit {
        return Ok(with_garbage);
    }
    jni.with_frame(16, |jni| tag_weak_fields(jni, &tags))??;
    let mut reachable = 0;
    tags.follow_references(|reference, tag| {
        let weak_field = (reference.referrer_class_tag >> WEAK_FIELD_SHIFT) - 1;
        if matches!(reference.link, Link::Field(field) if i64::from(field) == weak_field) {
            return false;
        }
        if reference.class_tag & NAMED != 0 && *tag & COUNTED == 0 {
            (*tag, reachable) = (*tag | COUNTED, reachable + 1);
        }
        true
    })?;
    Ok(reachable)
}

fn count_with_garbage(jni: Jni<'_>, check: &Check) -> i64 {
    tag_classes(jni, check).and_then(|tags| tags.as_ref().map_or(Ok(0), count)).unwrap_or(i64::MAX)
}

fn count(tags: &Tags) -> jvm::Result<i64> {
    let mut objects = 0;
    tags.each_object(|class_tag, _, _| objects += class_tag & NAMED).map(|()| objects)
}

/// `None` if no class that the rule names is loaded, as at the JVM's start. The heap then needs no walk.
fn tag_classes(jni: Jni<'_>, check: &Check) -> jvm::Result<Option<Tags>> {
    jni.with_frame(16, |jni| {
        let loaded = jni.loaded_classes()?;
        let is_named = |name: String| !name.starts_with('[') && check.rule.matches_class(&name);
        let named = Vec::from_iter(loaded.iter().filter(|&&class| jni.class_name(class).is_ok_and(is_named)));
        if named.is_empty() {
            return Ok(None);
        }
        let tags = Tags::new()?;
        for class in loaded.iter().filter(|&&class| named.iter().any(|&&named| jni.is_or_extends(class, named))) {
            tags.set(class.object(), NAMED)?;
        }
        Ok(Some(tags))
    })?
}

/// What a soft reference holds survives a collection, so only the other kinds are weak.
fn tag_weak_fields(jni: Jni<'_>, tags: &Tags) -> jvm::Result<()> {
    let is_soft = |class| jni.class_name(class).is_ok_and(|name| name == "java.lang.ref.SoftReference");
    for class in jni.loaded_classes()? {
        let Some(field) = fields::referent(jni, class) else { continue };
        if !std::iter::successors(Some(class), |&class| jni.superclass(class)).any(is_soft) {
            tags.set(class.object(), tags.get(class.object()) | (i64::from(field) + 1) << WEAK_FIELD_SHIFT)?;
        }
    }
    Ok(())
}
