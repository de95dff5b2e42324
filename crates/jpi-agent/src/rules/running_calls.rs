//! Checks a limit on time while calls still run, so that one which hangs is reported too.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Duration;

use super::check::{BREACHES_WITH_STACKS, Breach, Check, Whereabouts};
use super::open_calls::{Caller, State};
use crate::jvm::{Held, Jni};
use crate::kernel::{clock, in_jvm, muting};

const WATCH_INTERVAL: Duration = Duration::from_millis(20);

/// What `pick` makes of each thread with a call that began before `due_ns` and is not yet reported.
fn late_threads<T>(check: &Check, due_ns: i64, pick: impl Fn(i64, &Arc<Held>) -> T) -> Vec<T> {
    let mut late = Vec::new();
    for stripe in check.open.stripes() {
        for (&id, caller) in &stripe.callers {
            let mut calls = caller.calls.iter().take_while(|call| call.start < due_ns);
            late.extend(calls.any(|call| call.state == State::Open).then(|| pick(id, &caller.thread)));
        }
    }
    late
}

/// Counts the calls that are past their limit and not yet reported.
pub fn overdue(jni: Jni<'_>, check: &Check) -> Vec<Breach> {
    let now_ns = clock::now_ns();
    let (due_ns, mut breaches) = (now_ns - check.rule.limit, Vec::new());
    for (id, thread) in late_threads(check, due_ns, |id, thread| (id, thread.clone())) {
        let is_running = check.is_running_on(jni, thread.get());
        let find = || jni.with_frame(8, |jni| Whereabouts::of(jni, thread.get())).unwrap_or_default();
        let whereabouts = (check.breaches.load(Relaxed) < BREACHES_WITH_STACKS).then(find).unwrap_or_default();
        let mut stripe = check.open.stripe(id);
        let Some(calls) = stripe.callers.get_mut(&id).map(|caller| &mut caller.calls) else { continue };
        for call in calls.iter_mut().filter(|call| call.start < due_ns && call.state == State::Open) {
            call.state = if is_running { State::Reported } else { State::Missing };
            if !is_running {
                continue;
            }
            let (earlier, value) = (check.breaches.fetch_add(1, Relaxed), now_ns - call.start);
            check.measure(value);
            if earlier < BREACHES_WITH_STACKS {
                breaches.push(Breach { earlier, value, is_running: true, whereabouts: whereabouts.clone() });
            }
        }
    }
    breaches
}

/// Takes account of a thread's calls whose ends will go unseen, after [`overdue`].
pub fn close(check: &Check, caller: &Caller) {
    for call in &caller.calls {
        match call.state {
            State::Open => {}
            State::Reported => check.raise_worst(clock::now_ns() - call.start),
            State::Missing => check.note_gap(super::UNSEEN_END),
        }
    }
}

/// Watches until the checks are dropped.
pub fn watch(checks: Vec<Weak<Check>>) -> std::io::Result<()> {
    // Once no more stacks are wanted, a call can as well be counted at its end, or at the session's.
    let needs_a_look = |check: &Arc<Check>| {
        check.breaches.load(Relaxed) < BREACHES_WITH_STACKS
            && !late_threads(check, clock::now_ns() - check.rule.limit, |_, _| ()).is_empty()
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
