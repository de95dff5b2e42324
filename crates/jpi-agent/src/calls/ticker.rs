//! Looks where each thread is, about a thousand times a second. That is how hot methods get their time.

use std::sync::{Arc, Weak};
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
    let mut found = Vec::new();
    for shared in lanes::all() {
        let lane = shared.lock();
        let stacks = lane.stacks.iter().filter(|_| is_ours(&lane));
        found.extend(stacks.map(|(index, stack)| (shared, index, stack.field.clone(), None)));
    }
    found.iter_mut().for_each(|(_, _, field, row)| *row = field.get());
    // Reading waits for a collection to end. Its time goes to where the threads then are, close to where they stopped.
    let now_ns = clock::now_ns();
    let length_ns = now_ns - std::mem::replace(last_ns, now_ns);
    for (lane, index, field, row) in &found {
        let lane = &mut *lane.lock();
        let context = row.and_then(|row| lane.context(row)).filter(|_| is_ours(lane));
        let stack = lane.stacks.get_mut(*index).filter(|stack| Arc::ptr_eq(&stack.field, field));
        if let (Some(stack), Some(context)) = (stack, context) {
            stack.tick(&mut lane.tree, context, length_ns);
        }
    }
    found.len() as u32
}
