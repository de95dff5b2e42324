//! Checks the user's rules while the program runs. This file is the probes' side; each is one native call.
//!
//! Rules need no other profiler, and put probes only in the methods that they name.

mod check;
mod live_objects;
mod profiler;
mod running_calls;

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::RwLock;
use tptp_protocol::rules::Measure;

pub use profiler::RuleProfiler;

use self::check::Check;
use crate::jvm::{Jni, Object};
use crate::kernel::muting;

/// What [`begin`] returns for a call that is not checked.
pub const IGNORED: i64 = i64::MIN;

/// The checks of the session, unless it is paused. Ids rise for good, since a frame can outlive its session.
static ACTIVE: RwLock<Vec<Arc<Check>>> = RwLock::new(Vec::new());

fn find(id: i32) -> Option<Arc<Check>> {
    let active = ACTIVE.read();
    let index = usize::try_from(id.wrapping_sub(active.first()?.id)).ok()?;
    active.get(index).filter(|_| !muting::is_muted()).cloned()
}

/// A call of a method that is counted, or of a constructor.
pub fn count(jni: Jni<'_>, id: i32) {
    let Some(check) = find(id) else { return };
    if check.rule.measure == Measure::LiveObjects {
        return live_objects::on_construction(jni, &check);
    }
    let calls = check.measured.fetch_add(1, Relaxed) + 1;
    if calls - 1 == check.rule.limit {
        check.breach(jni, calls);
    }
}

/// Returns the reading whose rise over the call is what the rule limits. `thread` is the calling one, if the call is to
/// be watched while it runs.
pub fn begin(jni: Jni<'_>, thread: Option<Object<'_>>, id: i32) -> i64 {
    let Some(check) = find(id) else { return IGNORED };
    if check.rule.measure == Measure::Time {
        return check.running.begin(jni, thread);
    }
    allocated_bytes(jni).unwrap_or_else(|| {
        check.unchecked.fetch_add(1, Relaxed);
        IGNORED
    })
}

pub fn end(jni: Jni<'_>, id: i32, start: i64) {
    let Some(check) = find(id).filter(|_| start != IGNORED) else { return };
    if check.rule.measure == Measure::Time {
        check.running.end(jni, &check, start);
    } else if let Some(bytes) = allocated_bytes(jni) {
        check.judge(jni, bytes - start);
    }
}

/// What the calling thread has allocated, without what reading that has: before JDK 14, two arrays each time.
fn allocated_bytes(jni: Jni<'_>) -> Option<i64> {
    thread_local! {
        /// The cost of one reading, once known, and that of all so far.
        static OWN_BYTES: Cell<(Option<i64>, i64)> = const { Cell::new((None, 0)) };
    }
    let _muted = muting::mute(jni);
    let reading = jni.with_frame(8, |jni| {
        let thread = jni.thread_id(jni.current_thread().ok()?).ok()?;
        let read = || jni.allocated_bytes(thread).ok().filter(|&bytes| bytes >= 0);
        let (each, all) = OWN_BYTES.get();
        // The first reading may load classes, so the cost is that of the third.
        let each = each.or_else(|| read().and(read()).and_then(|second| Some(read()? - second)))?;
        OWN_BYTES.set((Some(each), all + each));
        Some(read()? - all)
    });
    reading.ok()?
}
