//! HotSpot never again compiles a call that was running when its class changed. Mostly that call only waits for others,
//! but one that loops in its own body stays many times slower, and its owner must hear why.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::jvm::{Jni, ThreadState};

const LOOKS: usize = 6;
const BETWEEN_LOOKS: Duration = Duration::from_millis(3);

/// For when the probes have come out.
pub fn warnings(jni: Jni<'_>) -> Vec<String> {
    let mut sightings = BTreeMap::<(String, String), usize>::new();
    for _ in 0..LOOKS {
        let mut is_idle = true;
        let _ = jni.with_frame(16, |jni| {
            for (thread, state, frames) in jni.all_stacks(1) {
                let busy = frames.first().filter(|top| state == ThreadState::Running && !top.is_native());
                is_idle &= busy.is_none();
                if let Some(Ok(method)) =
                    busy.filter(|top| jni.is_obsolete(top.method)).map(|top| jni.method_info(top.method))
                {
                    let thread = jni.thread_names(thread).unwrap_or_default().name;
                    *sightings.entry((format!("{}.{}", method.class, method.name), thread)).or_default() += 1;
                }
            }
        });
        // Such a loop is nearly always in Java code, so a JVM with no thread there need not wait for more looks.
        if is_idle && sightings.is_empty() {
            break;
        }
        std::thread::sleep(BETWEEN_LOOKS);
    }
    let warning = |((method, thread), _)| {
        format!(
            "thread {thread} is busy in a call of {method} that was running when its class changed. The JVM interprets \
             such a call until it returns, which is slow; exclude its class to avoid that"
        )
    };
    sightings.into_iter().filter(|&(_, count)| count >= LOOKS / 2).map(warning).collect()
}
