//! Names the lines of included methods for the probes. Running frames hold these ids, so they last as long as the JVM.

use std::sync::LazyLock;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::table::Context;
use crate::kernel::symbols::MethodId;

/// `HeapProbes.LINE_BITS`. The method's id is above them.
const LINE_BITS: u32 = 10;
/// Shared by a method's lines past the first thousand with a call.
const UNKNOWN: usize = (1 << LINE_BITS) - 1;

static LINES: LazyLock<Mutex<FxHashMap<MethodId, Vec<u16>>>> = LazyLock::new(Mutex::default);

pub fn id(method: MethodId, line: u16) -> i32 {
    let mut methods = LINES.lock();
    let lines = methods.entry(method).or_default();
    let index = lines.iter().position(|&known| known == line).unwrap_or(lines.len());
    if index == lines.len() && index < UNKNOWN {
        lines.push(line);
    }
    (method << LINE_BITS | index as u32).cast_signed()
}

/// The method and line that a context is at; `None` outside all included methods.
pub fn of_context(Context { callers, line }: Context) -> Option<(MethodId, u16)> {
    let (method, index) = (callers != 0).then_some((line >> LINE_BITS, line as usize & UNKNOWN))?;
    Some((method, LINES.lock().get(&method)?.get(index).copied().unwrap_or(0)))
}
