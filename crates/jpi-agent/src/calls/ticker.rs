//! Looks where each thread is, about a thousand times a second. That is how hot methods get their time.

use std::sync::Weak;
use std::time::Duration;

use super::lanes;
use super::profiler::Recording;
use crate::kernel::clock;

const TICK: Duration = Duration::from_millis(1);
/// With very many threads, ticks are spaced so that they take at most this share of one core.
const MOST_BUSY: u32 = 20;

/// Ticks until the recording is dropped.
pub fn spawn(recording: Weak<Recording>) -> std::io::Result<()> {
    let run = move || {
        let (mut pause, mut last_ns) = (TICK, clock::now_ns());
        while recording.strong_count() > 0 {
            std::thread::sleep(pause);
            let now_ns = clock::now_ns();
            pause = TICK.max(tick(&recording, now_ns - std::mem::replace(&mut last_ns, now_ns)) * MOST_BUSY);
        }
    };
    std::thread::Builder::new().name("jpi-ticker".into()).spawn(run).map(drop)
}

/// Returns about how long that took, not counting waits for locks.
fn tick(recording: &Weak<Recording>, length_ns: i64) -> Duration {
    const EACH_THREAD: Duration = Duration::from_nanos(100);
    let mut threads = 0;
    for mut lane in lanes::each() {
        let lane = &mut *lane;
        if lane.recording.as_deref().is_some_and(|current| std::ptr::eq(current, recording.as_ptr())) {
            for (_, stack) in &mut lane.stacks {
                let context = lane.cache.context(stack.cell.row.load(std::sync::atomic::Ordering::Relaxed));
                stack.tick(&mut lane.tree, context, length_ns);
                threads += 1;
            }
        }
    }
    EACH_THREAD * threads
}
