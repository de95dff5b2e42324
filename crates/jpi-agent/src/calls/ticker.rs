//! Looks where each thread is, about a thousand times a second. That is how hot methods get their time.

use std::sync::Weak;
use std::time::Duration;

use super::lane::Lane;
use super::lanes;
use super::profiler::Recording;
use crate::jvm::{self, Jni};
use crate::kernel::clock;

const TICK: Duration = Duration::from_millis(1);
/// With very many threads, ticks are spaced so that they take at most this share of one core.
const MOST_BUSY: u32 = 20;
/// About how long one takes, not counting waits for locks or for the JVM.
const EACH_THREAD: Duration = Duration::from_nanos(150);

/// Ticks until the recording is dropped.
pub fn spawn(jni: Jni<'_>, recording: Weak<Recording>) -> jvm::Result<()> {
    jni.spawn("jpi-ticker", move |_| {
        let (mut threads, mut last_ns) = (0, clock::now_ns());
        while recording.strong_count() > 0 {
            std::thread::park_timeout(TICK.max(EACH_THREAD * threads * MOST_BUSY));
            threads = tick(&recording, &mut last_ns);
        }
    })
}

/// Returns how many threads there were.
fn tick(recording: &Weak<Recording>, last_ns: &mut i64) -> u32 {
    let is_ours = |lane: &Lane| lane.recording.as_deref().is_some_and(|it| std::ptr::eq(it, recording.as_ptr()));
    let stacks = lanes::stacks(|lane, _| is_ours(lane));
    let rows: Vec<_> = stacks.iter().map(|stack| stack.field.get()).collect();
    // Reading waits for a collection to end. Its time goes to where the threads then are, close to where they stopped.
    let now_ns = clock::now_ns();
    let length_ns = now_ns - std::mem::replace(last_ns, now_ns);
    for (stack, row) in stacks.iter().zip(rows) {
        let Some(lane) = &mut stack.lock().filter(|lane| is_ours(lane)) else { continue };
        if let Some(context) = row.and_then(|row| lane.context(row)) {
            let Lane { stacks, tree, .. } = &mut **lane;
            stacks[stack.index].tick(tree, context, length_ns);
        }
    }
    stacks.len() as u32
}
