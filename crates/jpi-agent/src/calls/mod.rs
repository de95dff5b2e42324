//! The call-graph profiler (`CGProf`). This file is the probes' slow path; ARCHITECTURE.md explains the whole.
//!
//! An entry probe gives its method a token: the caller's row, which the exit probe stores back; or, if negative, the
//! complement of a timed frame's depth, which [`exit`] closes.

mod cells;
mod edge_cache;
mod flow;
mod heat;
mod idle;
mod lane;
mod lanes;
mod marks;
mod probe_cost;
mod profiler;
mod row_field;
mod self_time;
mod snapshot;
mod stack;
mod table;
mod ticker;
mod tree;
mod turns;
mod unseen_exit;

pub use cells::Cell;
pub use heat::Heat;
pub use lanes::{on_thread_end, set_mounted};
pub use profiler::CallProfiler;
pub use row_field::Suspension;
pub use table::{Entry, table};

use self::cells::CELLS;
use self::lane::Entered;
use crate::jvm::{Jni, Object};
use crate::kernel::symbols::MethodId;
use crate::kernel::{muting, probes};

/// The token of a call that is not recorded: a timed frame deeper than any stack.
const IGNORED: i32 = i32::MIN;

/// Maps the memory that probes use, the first time, and returns the address of the cells.
pub fn reserve() -> std::io::Result<i64> {
    // First, since it gains most from a low address.
    table::reserve()?;
    CELLS.reserve()
}

/// Returns the call's token and the thread's new row, or `None` if the call is not recorded.
pub fn enter(
    jni: Jni<'_>,
    thread: Object<'_>,
    thread_id: i64,
    row: u32,
    method: MethodId,
    timed: bool,
) -> Option<(i32, u32)> {
    if muting::is_muted() {
        return None;
    }
    let cell = CELLS.find(thread_id).or_else(|| lanes::admit(jni, thread, thread_id))?;
    let mut lane = lanes::lock(cell);
    let (mut caller, mut is_caller_confirmed) = (lane.context_of_row(cell, row), false);
    loop {
        let entered = lane.enter(cell, caller, method, timed, is_caller_confirmed);
        drop(lane);
        match entered {
            Entered::Done { token, row, column } => {
                column.inspect(|&column| probes::set_column(jni, method, column));
                return Some((token, row));
            }
            Entered::ConfirmCaller(constructor) => {
                let outer = unseen_exit::true_caller(jni, cell, (caller, constructor), method);
                (caller, is_caller_confirmed) = (outer.unwrap_or(caller), outer.is_none());
            }
        }
        lane = lanes::lock(cell);
    }
}

/// A token whose exit changes nothing.
pub fn ignored(row: u32, timed: bool) -> i32 {
    if timed { IGNORED } else { row.cast_signed() }
}

/// Ends a timed call, and returns its caller's row.
pub fn exit(jni: Jni<'_>, thread_id: i64, token: i32) -> Option<u32> {
    let cell = CELLS.find(thread_id)?;
    let (row, turned_hot) = lanes::lock(cell).exit(cell, !token as u32)?;
    if let Some((method, column)) = turned_hot {
        probes::set_column(jni, method, column);
    }
    Some(row)
}

/// Returns the row of the call that got `token`.
pub fn resume(thread_id: i64, token: i32, method: MethodId) -> Option<u32> {
    let cell = CELLS.find(thread_id).filter(|_| !muting::is_muted())?;
    let mut lane = lanes::lock(cell);
    let context =
        if token < 0 { lane.resume_timed(cell, !token as u32) } else { lane.resume_hot(cell, token as u32, method) };
    // A frame can outlive its session. The field is then the JDK's again, and one value in a loop would ruin its seed.
    lane.recording.as_ref().and(context).map(|context| lane.cache.row(context))
}

/// Runs `work` while no checkpoint of the call totals is half written.
pub fn between_checkpoints<T>(work: impl FnOnce() -> T) -> T {
    let _no_checkpoint = lanes::SNAPSHOTS.read();
    work()
}
