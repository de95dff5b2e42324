//! The calls that a rule on time has seen begin and not end, so that one which hangs is reported too.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::check::{BREACHES_WITH_STACKS, Breach, Check, Whereabouts};
use crate::jvm::{Held, Jni, Object};
use crate::kernel::{clock, in_jvm, muting};

const WATCH_INTERVAL: Duration = Duration::from_millis(20);

#[derive(Default)]
pub struct RunningCalls {
    /// The thread of each call, by its start; `None` once the call is reported. Nobody calls the JVM under this lock,
    /// since a thread can be suspended there.
    calls: Mutex<BTreeMap<i64, Option<Arc<Held>>>>,
    /// Calls that began before this were judged as far as they had come.
    forgotten_ns: AtomicI64,
    /// How many calls with no thread in `calls` have begun and not ended.
    unwatched: AtomicI64,
}

impl RunningCalls {
    /// Returns the call's start, which no other call has.
    pub fn begin(&self, jni: Jni<'_>, thread: Option<Object<'_>>) -> i64 {
        let (thread, mut start_ns) = (thread.and_then(|thread| jni.hold(thread)), clock::now_ns());
        let Some(thread) = thread.map(Arc::new) else {
            self.unwatched.fetch_add(1, Relaxed);
            return start_ns;
        };
        let mut calls = self.calls.lock();
        while calls.contains_key(&start_ns) {
            start_ns += 1;
        }
        calls.insert(start_ns, Some(thread));
        start_ns
    }

    pub fn end(&self, jni: Jni<'_>, check: &Check, start_ns: i64) {
        let elapsed_ns = clock::now_ns() - start_ns;
        let call = self.calls.lock().remove(&start_ns);
        match call {
            Some(None) => _ = check.worst.fetch_max(elapsed_ns, Relaxed),
            None if start_ns <= self.forgotten_ns.load(Relaxed) => {}
            _ => {
                self.unwatched.fetch_sub(call.is_none().into(), Relaxed);
                check.judge(jni, elapsed_ns);
            }
        }
    }

    /// For when ends will go unseen. Returns the start of the oldest call that is reported and still runs.
    pub fn forget_all(&self, check: &Check) -> Option<i64> {
        if self.unwatched.swap(0, Relaxed) > 0 {
            check.note_gap(super::UNSEEN_END);
        }
        let calls = std::mem::take(&mut *self.calls.lock());
        self.forgotten_ns.store(clock::now_ns(), Relaxed);
        calls.into_iter().find_map(|(start_ns, thread)| thread.is_none().then_some(start_ns))
    }

    fn any_began_before(&self, time_ns: i64) -> bool {
        self.calls.lock().range(..time_ns).any(|(_, thread)| thread.is_some())
    }
}

/// Counts the calls that are past their limit and not yet reported.
pub fn overdue(jni: Jni<'_>, check: &Check) -> Vec<Breach> {
    let (calls, now_ns) = (&check.running.calls, clock::now_ns());
    let late: Vec<_> = (calls.lock().range(..now_ns - check.rule.limit))
        .filter_map(|(&start_ns, thread)| Some((start_ns, thread.clone()?)))
        .collect();
    // By thread, since each level of a recursion is a late call.
    let mut runs_such_a_call = FxHashMap::default();
    let breach = |(start_ns, thread): (i64, Arc<Held>)| {
        let known = runs_such_a_call.entry(jni.thread_id(thread.get()).ok()?);
        let is_running = *known.or_insert_with(|| check.is_running_on(jni, thread.get()));
        let find = || jni.with_frame(8, |jni| Whereabouts::of(jni, thread.get())).unwrap_or_default();
        let whereabouts = (check.breaches.load(Relaxed) < BREACHES_WITH_STACKS).then(find).unwrap_or_default();
        let mut calls = calls.lock();
        if !is_running {
            calls.remove(&start_ns);
        }
        calls.get_mut(&start_ns)?.take()?;
        let value = now_ns - start_ns;
        check.measure(value);
        Some(Breach { earlier: check.breaches.fetch_add(1, Relaxed), value, is_running: true, whereabouts })
    };
    late.into_iter().filter_map(breach).collect()
}

/// Watches until the checks are dropped.
pub fn watch(checks: Vec<Weak<Check>>) -> std::io::Result<()> {
    // Once no more stacks are wanted, a call can as well be counted at its end, or at the session's.
    let needs_a_look = |check: &Arc<Check>| {
        check.breaches.load(Relaxed) < BREACHES_WITH_STACKS
            && check.running.any_began_before(clock::now_ns() - check.rule.limit)
    };
    let run = move || {
        muting::mute_for_good();
        while checks.iter().any(|check| check.strong_count() > 0) {
            for check in checks.iter().filter_map(Weak::upgrade).filter(needs_a_look) {
                let breaches = in_jvm(|jni| overdue(jni, &check)).unwrap_or_default();
                breaches.into_iter().for_each(|breach| check.report_and_act(breach));
            }
            std::thread::sleep(WATCH_INTERVAL);
        }
    };
    std::thread::Builder::new().name("jpi-rules".into()).spawn(run).map(drop)
}
