//! The call-graph profiler (`CGProf`). This file is the probes' slow path; ARCHITECTURE.md explains the whole.
//!
//! A probe's token is the offset of the thread's [`Cell`] in its upper half. Its lower half is the caller's row, which
//! the exit probe stores back; or, with the sign bit set, the depth of a timed frame, which [`exit`] closes.

mod cells;
mod edge_cache;
mod flow;
mod heat;
mod lane;
mod lanes;
mod profiler;
mod self_time;
mod snapshot;
mod stack;
mod ticker;
mod tree;

pub use cells::{Cell, Suspension, address as cells_address, reserve as reserve_cells};
pub use edge_cache::Entry;
pub use heat::Heat;
pub use lanes::on_thread_end;
pub use profiler::CallProfiler;

use self::lane::Entered;
use crate::jvm::{Jni, Object};
use crate::kernel::symbols::{self, MethodId};
use crate::kernel::{muting, probes};

/// The token of a call that is not recorded. Its exit writes to a cell that nobody reads.
pub const IGNORED: i64 = token(cells::SCRATCH, 0);

const fn token(cell: u32, low: u32) -> i64 {
    (cell as i64 * size_of::<Cell>() as i64) << 32 | low as i64
}

fn cell_of(token: i64) -> u32 {
    ((token & i64::MAX) >> 32) as u32 / size_of::<Cell>() as u32
}

pub fn enter(jni: Jni<'_>, thread: Object<'_>, thread_id: i64, method: MethodId, timed: bool) -> i64 {
    if muting::is_muted() {
        return IGNORED;
    }
    let Some(index) = cells::find(thread_id).or_else(|| lanes::admit(jni, thread, thread_id)) else { return IGNORED };
    let cell = cells::get(index);
    let mut is_caller_confirmed = false;
    loop {
        let entered = lanes::lock(cell).enter(cell, method, timed, is_caller_confirmed);
        match entered {
            Entered::Timed { depth, column } => {
                column.inspect(|&column| probes::set_column(jni, method, column));
                return token(index, depth) | i64::MIN;
            }
            Entered::Untimed { caller_row, column } => {
                column.inspect(|&column| probes::set_column(jni, method, column));
                return token(index, caller_row);
            }
            Entered::ConfirmCaller(constructor) => {
                is_caller_confirmed = is_running(jni, constructor) || !lanes::lock(cell).abandon_constructor(cell);
            }
        }
    }
}

pub fn exit(jni: Jni<'_>, token: i64) {
    let cell = cells::get(cell_of(token));
    let turned_hot = lanes::lock(cell).exit(cell, token as u32);
    if let Some((method, column)) = turned_hot {
        probes::set_column(jni, method, column);
    }
}

pub fn resume(token: i64, method: MethodId) {
    if token != IGNORED {
        let cell = cells::get(cell_of(token));
        let mut lane = lanes::lock(cell);
        if token < 0 { lane.resume_timed(cell, token as u32) } else { lane.resume_hot(cell, token as u32, method) }
    }
}

/// Whether a constructor is on the real stack, below the method being entered. If in doubt, it is.
fn is_running(jni: Jni<'_>, constructor: MethodId) -> bool {
    let class = &*symbols::class(symbols::method(constructor).identity.class).name;
    let is_of = |method, class: &str| jni.declaring_class_name(method).is_ok_and(|name| name == class);
    // Nearly always it is the direct caller, so a short look comes first.
    for most in [6, 1024] {
        let Ok(stack) = jni.stack(most) else { return true };
        let is_probe = |name: &str| matches!(name, "enterSlowly" | "enterTimed" | "enterUncached" | "enter" | "count");
        let named = stack.iter().map(|&method| (method, jni.method_name(method).unwrap_or_default()));
        let mut callers = named
            .enumerate()
            .skip_while(|(depth, (method, name))| is_probe(name) && (*depth < 2 || is_of(*method, probes::CLASS_NAME)));
        let _entered = callers.next();
        if callers.any(|(_, (method, name))| name == "<init>" && is_of(method, class)) {
            return true;
        }
        if stack.len() < most as usize {
            return false;
        }
    }
    true
}
