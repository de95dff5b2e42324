//! Checks the user's rules while the program runs. This file is the probes' side; each is one native call.
//!
//! Rules need no other profiler, and put probes only in the methods that they name.

mod allocating_calls;
mod check;
mod live_objects;
mod profiler;
mod running_calls;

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
const UNSEEN_END: &str = "a call was not seen to end, as when `super(...)` throws";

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
    check.allocating.begin(jni, &check, thread)
}

pub fn end(jni: Jni<'_>, id: i32, start: i64) {
    let Some(check) = find(id).filter(|_| start != IGNORED) else { return };
    if check.rule.measure == Measure::Time {
        check.running.end(jni, &check, start);
    } else {
        check.allocating.end(jni, &check, start);
    }
}
