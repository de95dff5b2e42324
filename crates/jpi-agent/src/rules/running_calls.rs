//! Judges calls that still run: one that hangs past a limit on time, and all when their ends will go unseen.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Duration;

use tptp_protocol::rules::Measure;

use super::UNSEEN_END;
use super::check::{BREACHES_WITH_STACKS, Breach, Check, Whereabouts};
use super::open_calls::{Call, Runner, State};
use crate::jvm::Jni;
use crate::kernel::{clock, in_jvm, muting};

const WATCH_INTERVAL: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Occasion {
    /// Only calls that are past the limit are judged.
    Watch,
    Pause,
    End,
}

/// Each thread with a call that is wanted, and the start of the first such call.
fn runners(check: &Check, is_wanted: impl Fn(&Call) -> bool) -> Vec<(Arc<Runner>, i64)> {
    let mut found = Vec::new();
    for stripe in check.open.stripes() {
        for caller in stripe.callers.values() {
            found.extend(caller.calls.iter().find(|call| is_wanted(call)).map(|it| (caller.runner.clone(), it.start)));
        }
    }
    found
}

fn is_overdue(check: &Check) -> impl Fn(&Call) -> bool {
    let due_ns = clock::now_ns() - check.rule.limit;
    move |call| call.start < due_ns && call.state == State::Open
}

/// The probes must still be active: a call that ended unseen would be taken for a later one. Returns the first breaches.
pub fn judge(jni: Jni<'_>, check: &Check, occasion: Occasion) -> Vec<Breach> {
    let is_overdue = is_overdue(check);
    let runners = runners(check, |call| occasion != Occasion::Watch || is_overdue(call));
    runners.iter().flat_map(|(runner, start)| judge_thread(jni, check, runner, *start, occasion)).collect()
}

fn read(jni: Jni<'_>, check: &Check, runner: &Runner) -> Option<i64> {
    match check.rule.measure {
        Measure::Time => Some(clock::now_ns()),
        _ => Some(jni.allocated_bytes(runner.thread.get())? - runner.agents_bytes.as_ref()?.load(Relaxed)),
    }
}

fn judge_thread(jni: Jni<'_>, check: &Check, runner: &Runner, first_start: i64, occasion: Occasion) -> Vec<Breach> {
    let (thread, limit, mut breaches) = (runner.thread.get(), check.rule.limit, Vec::new());
    let Some(reading) = read(jni, check, runner) else {
        check.note_gap(UNSEEN_END);
        return breaches;
    };
    let wants_stack = reading - first_start > limit && check.breaches.load(Relaxed) < BREACHES_WITH_STACKS;
    // A virtual thread's stack is slow to get, and there can be a million.
    let is_running = runner.is_virtual && !wants_stack || check.is_running_on(jni, thread);
    let find = || jni.with_frame(8, |jni| Whereabouts::of(jni, thread)).unwrap_or_default();
    let whereabouts = wants_stack.then(find).unwrap_or_default();

    let mut stripe = check.open.stripe(runner.id);
    let Some(calls) = stripe.callers.get_mut(&runner.id).map(|caller| &mut caller.calls) else { return breaches };
    for call in calls.iter_mut() {
        let value = (reading - call.start).max(0);
        match call.state {
            State::Open if occasion == Occasion::Watch && value <= limit => {}
            State::Open if !is_running && value > 0 => call.state = State::Doubtful,
            State::Open if value > limit => {
                call.state = State::Reported;
                check.measure(value);
                let earlier = check.breaches.fetch_add(1, Relaxed);
                let breach = || Breach { earlier, value, is_running: true, whereabouts: whereabouts.clone() };
                breaches.extend((earlier < BREACHES_WITH_STACKS).then(breach));
            }
            State::Open if occasion == Occasion::Pause => check.note_gap("a call was running when a pause began"),
            State::Open => check.measure(value),
            State::Reported => check.raise_worst(value),
            State::Doubtful => {}
        }
    }
    if occasion != Occasion::Watch && calls.drain(..).any(|call| call.state == State::Doubtful) {
        check.note_gap(UNSEEN_END);
    }
    breaches
}

/// Watches until the checks are dropped.
pub fn watch(checks: Vec<Weak<Check>>) -> std::io::Result<()> {
    // Once no more stacks are wanted, a call can as well be counted at its end, or at the session's.
    let needs_a_look = |check: &Arc<Check>| {
        check.breaches.load(Relaxed) < BREACHES_WITH_STACKS && check.open.has_any(is_overdue(check))
    };
    let run = move || {
        muting::mute_for_good();
        while checks.iter().any(|check| check.strong_count() > 0) {
            for check in checks.iter().filter_map(Weak::upgrade).filter(needs_a_look) {
                let breaches = in_jvm(|jni| judge(jni, &check, Occasion::Watch)).unwrap_or_default();
                breaches.into_iter().for_each(|breach| check.report_and_act(breach));
            }
            std::thread::sleep(WATCH_INTERVAL);
        }
    };
    std::thread::Builder::new().name("jpi-rules".into()).spawn(run).map(drop)
}
