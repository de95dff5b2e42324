//! Checks the user's rules while the program runs. This file is the probes' side; each is one native call.
//!
//! Rules need no other profiler, and put probes only in the methods that they name.

mod check;
mod live_objects;
mod open_calls;
mod profiler;
mod running_calls;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};

use arc_swap::ArcSwap;
use tptp_protocol::rules::Measure;

pub use open_calls::Probe;
pub use profiler::RuleProfiler;

use self::check::Check;
use self::open_calls::{Call, State};
use crate::jvm::{Jni, Object};
use crate::kernel::{clock, muting, own_bytes};

/// The token of a call that is not checked.
pub const IGNORED: i64 = i64::MIN;
const UNSEEN_END: &str = "a call was not seen to end, as when `super(...)` throws or the stack is full";

/// The checks of the session, unless it is paused. Ids rise for good, since a frame can outlive its session.
static ACTIVE: LazyLock<ArcSwap<Vec<Arc<Check>>>> = LazyLock::new(ArcSwap::default);

fn with_check<T>(id: i32, work: impl FnOnce(&Check) -> Option<T>) -> Option<T> {
    let active = ACTIVE.load();
    let index = usize::try_from(id.wrapping_sub(active.first()?.id)).ok()?;
    work(active.get(index).filter(|_| !muting::is_muted())?)
}

/// A call of a method that is counted, or of a constructor.
pub fn count(jni: Jni<'_>, id: i32) {
    with_check(id, |check| {
        if check.rule.measure == Measure::LiveObjects {
            live_objects::on_construction(jni, check);
        } else if check.measured.fetch_add(1, Relaxed) == check.rule.limit {
            check.breach(jni, check.rule.limit + 1);
        }
        Some(())
    });
}

/// Returns a token for [`end`]. `thread` is the calling one.
pub fn begin(jni: Jni<'_>, id: i32, probe: Probe, thread: Object<'_>) -> Option<i64> {
    with_check(id, |check| {
        let start = match check.rule.measure {
            Measure::Time => Some(clock::now_ns()),
            // A virtual thread has no count of its own.
            _ if jni.is_virtual(thread) => None,
            _ => own_bytes::of_program(jni),
        };
        let token = start.and_then(|start| check.open.begin(jni, probe, thread, start));
        token.is_none().then(|| check.unchecked.fetch_add(1, Relaxed));
        token
    })
}

pub fn end(jni: Jni<'_>, id: i32, probe: Probe, token: i64) {
    with_check(id, |check| {
        let is_time = check.rule.measure == Measure::Time;
        let reading = if is_time { clock::now_ns() } else { own_bytes::of_program(jni)? };
        // A call that is no longer there was judged at a pause.
        let Call { start, state } = check.open.end(probe, token)?;
        let value = reading - start;
        check.raise_worst(value);
        (value > check.rule.limit && state != State::Reported).then(|| check.breach(jni, value))
    });
}

pub fn on_thread_end(jni: Jni<'_>, thread: Object<'_>) {
    let active = ACTIVE.load();
    let Some(Ok(id)) = (!active.is_empty()).then(|| jni.thread_id(thread)) else { return };
    // A thread also ends within `System.exit`, and its calls are then judged as far as they have come.
    if jni.is_virtual(thread) || !jni.has_frames(thread) {
        active.iter().for_each(|check| check.open.forget_thread(id));
    }
}
