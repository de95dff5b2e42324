//! The call-graph profiler (`CGProf`). This file is the probes' slow path; ARCHITECTURE.md explains the whole.
//!
//! An entry probe gives its method a token: the caller's row, which the exit probe stores back; or, if negative, the
//! complement of a timed frame's depth, which [`exit`] closes.

mod cells;
mod edge_cache;
mod flow;
mod heat;
mod lane;
mod lanes;
mod probe_cost;
mod profiler;
mod self_time;
mod snapshot;
mod stack;
mod ticker;
mod tree;
mod unseen_exit;

use std::sync::atomic::Ordering::Relaxed;

pub use cells::{CELLS, Cell, Suspension};
pub use edge_cache::Entry;
pub use heat::Heat;
pub use lanes::on_thread_end;
pub use profiler::CallProfiler;

use self::lane::Entered;
use crate::jvm::{Jni, Object};
use crate::kernel::symbols::MethodId;
use crate::kernel::{muting, probes};

/// The token of a call that is not recorded: a timed frame deeper than any stack.
const IGNORED: i32 = i32::MIN;

pub fn enter(jni: Jni<'_>, thread: Object<'_>, thread_id: i64, method: MethodId, timed: bool) -> i32 {
    let is_muted = muting::is_muted();
    let known = CELLS.find(thread_id);
    let cell = if is_muted { None } else { known.or_else(|| lanes::admit(jni, thread, thread_id)) };
    let Some(cell) = cell else { return ignored(thread_id, timed) };
    let mut is_caller_confirmed = false;
    loop {
        let entered = lanes::lock(cell).enter(cell, method, timed, is_caller_confirmed);
        match entered {
            Entered::Done { token, column } => {
                column.inspect(|&column| probes::set_column(jni, method, column));
                return token;
            }
            Entered::ConfirmCaller(constructor) => {
                is_caller_confirmed = unseen_exit::confirm_or_leave(jni, cell, constructor, method);
            }
        }
    }
}

/// A token whose exit changes nothing.
pub fn ignored(thread_id: i64, timed: bool) -> i32 {
    let row = CELLS.find(thread_id).map_or(edge_cache::ROOT_ROW, |cell| cell.row.load(Relaxed));
    if timed { IGNORED } else { row.cast_signed() }
}

pub fn exit(jni: Jni<'_>, thread_id: i64, token: i32) {
    let Some(cell) = CELLS.find(thread_id) else { return };
    if token >= 0 {
        return cell.row.store(token.cast_unsigned(), Relaxed);
    }
    let turned_hot = lanes::lock(cell).exit(cell, !token as u32);
    if let Some((method, column)) = turned_hot {
        probes::set_column(jni, method, column);
    }
}

pub fn resume(thread_id: i64, token: i32, method: MethodId) {
    let Some(cell) = CELLS.find(thread_id).filter(|_| !muting::is_muted()) else { return };
    let mut lane = lanes::lock(cell);
    if token < 0 { lane.resume_timed(cell, !token as u32) } else { lane.resume_hot(cell, token as u32, method) }
}
