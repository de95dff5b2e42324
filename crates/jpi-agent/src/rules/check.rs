//! One rule during one session: what it has seen, and what it does about a breach.

use std::sync::atomic::{AtomicI32, AtomicI64, Ordering::Relaxed};
use std::sync::mpsc;
use std::time::Duration;

use jpi_report::sections::rules::{describe_breach, unit_name};
use tptp_protocol::rules::{Measure, Rule};
use tptp_protocol::trace::{Frame, RuleBreach, RuleResult};

use super::live_objects::Census;
use crate::jvm::Jni;
use crate::kernel::stacks::Stacks;
use crate::kernel::{self, Output, clock, in_jvm, muting};

/// Later breaches of a rule are only counted.
const BREACHES_WITH_STACKS: i64 = 10;
const MOST_FRAMES: usize = 128;
/// The thread that broke the rule waits so long for its snapshot. It may hold a lock that the snapshot needs.
const SNAPSHOT_PATIENCE: Duration = Duration::from_secs(5);

pub struct Check {
    pub id: i32,
    pub rule: Rule,
    output: Output,
    /// The methods that got its probes.
    pub matched: AtomicI64,
    pub measured: AtomicI64,
    pub unchecked: AtomicI64,
    pub breaches: AtomicI64,
    worst: AtomicI64,
    pub census: Census,
}

impl Check {
    pub fn new(rule: Rule, output: Output) -> Check {
        static NEXT_ID: AtomicI32 = AtomicI32::new(0);
        let (matched, measured, unchecked, breaches, worst) = Default::default();
        let (id, census) = (NEXT_ID.fetch_add(1, Relaxed), Census::new(rule.limit));
        Check { id, rule, output, matched, measured, unchecked, breaches, worst, census }
    }

    pub fn judge(&self, jni: Jni<'_>, value: i64) {
        self.measured.fetch_add(1, Relaxed);
        self.worst.fetch_max(value, Relaxed);
        if value > self.rule.limit {
            self.breach(jni, value);
        }
    }

    #[cold]
    pub fn breach(&self, jni: Jni<'_>, value: i64) {
        let earlier = self.breaches.fetch_add(1, Relaxed);
        if earlier >= BREACHES_WITH_STACKS {
            return;
        }
        let thread = jni.current_thread().and_then(|thread| jni.thread_names(thread)).unwrap_or_default().name;
        let (line, rule, unit) =
            (self.rule.line as i64, self.rule.text.clone(), unit_name(self.rule.measure).to_owned());
        let breach = RuleBreach { line, rule, unit, value, time_ns: clock::now_ns(), thread, stack: stack(jni) };
        self.output.send(move |trace| {
            if earlier == 0 {
                trace.tell(describe_breach(&breach));
            }
            trace.event(breach);
        });
        if earlier == 0 && self.rule.takes_snapshot {
            save_snapshot(format!("rule{line}"));
        }
    }

    pub fn result(&self) -> RuleResult {
        let worst = if self.rule.measure == Measure::Calls { &self.measured } else { &self.worst };
        RuleResult {
            line: self.rule.line as i64,
            rule: self.rule.text.clone(),
            unit: unit_name(self.rule.measure).to_owned(),
            matched: self.matched.load(Relaxed),
            measured: self.measured.load(Relaxed),
            unchecked: self.unchecked.load(Relaxed),
            breaches: self.breaches.load(Relaxed),
            worst: worst.load(Relaxed),
        }
    }
}

fn stack(jni: Jni<'_>) -> Vec<Frame> {
    let frames = jni.own_frames(MOST_FRAMES);
    let stacks = Stacks::default();
    stacks.spelled(stacks.intern(jni, &frames, MOST_FRAMES))
}

fn save_snapshot(label: String) {
    let (done, wait) = mpsc::channel::<()>();
    let save = move || {
        muting::mute_for_good();
        in_jvm(kernel::snapshot);
        kernel::with_trace(move |trace| trace.save_copy(&label));
        drop(done);
    };
    let _ = std::thread::Builder::new().name("jpi-snapshot".into()).spawn(save);
    let _ = wait.recv_timeout(SNAPSHOT_PATIENCE);
}
