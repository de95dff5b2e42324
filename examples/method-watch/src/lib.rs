//! A plug-in that watches the time, memory and objects of each method.

#![forbid(unsafe_code)]

use std::collections::BTreeMap;
use std::sync::Mutex;

use plugin_bridge::{Event, Host, Interest, MethodId, Profiler, Setup, Step, export_plugin};

#[derive(Default)]
struct Totals {
    calls: i64,
    self_ns: i64,
    objects: i64,
    bytes: i64,
}

/// One thread's open calls, and when it last entered or left one.
#[derive(Default)]
struct Stack {
    open: Vec<MethodId>,
    last_ns: i64,
}

#[derive(Default)]
struct Watch(Mutex<BTreeMap<MethodId, Totals>>);

fn create(setup: &mut Setup) -> Result<Watch, String> {
    while let Some(pattern) = setup.option::<String>("only")? {
        setup.include(&pattern);
    }
    Ok(Watch::default())
}

impl Profiler for Watch {
    fn interests(&self) -> &[Interest] {
        &[Interest::Calls, Interest::CallTimes, Interest::Allocations]
    }

    fn on_event(&self, event: Event<'_>) {
        let Event::Batch(batch) = event else { return };
        let (mut stack, mut totals) = (batch.thread.state::<Stack>(), self.0.lock().unwrap());
        for step in batch.steps() {
            if let Step::Entry { time_ns, .. } | Step::Exit { time_ns, .. } = step {
                if let Some(&running) = stack.open.last() {
                    totals.entry(running).or_default().self_ns += time_ns - stack.last_ns;
                }
                stack.last_ns = time_ns;
            }
            match step {
                Step::Entry { method, .. } => {
                    totals.entry(method).or_default().calls += 1;
                    stack.open.push(method);
                }
                Step::Exit { .. } => _ = stack.open.pop(),
                Step::Allocation { method, bytes, .. } => {
                    let totals = totals.entry(method).or_default();
                    totals.objects += 1;
                    totals.bytes += bytes;
                }
            }
        }
    }

    /// Also called as the session stops.
    fn snapshot(&self, host: Host) {
        let new = std::mem::take(&mut *self.0.lock().unwrap());
        for (method, Totals { calls, self_ns, objects, bytes }) in new {
            let figures = [("self_ns", self_ns), ("calls", calls), ("objects", objects), ("bytes", bytes)];
            host.record(&host.method(method).to_string(), &figures);
        }
    }
}

export_plugin!(create);
