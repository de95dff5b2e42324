//! One rule during one session: what it has seen, and what it does about a breach.

use std::sync::atomic::{AtomicI32, AtomicI64, Ordering::Relaxed};
use std::sync::{OnceLock, mpsc};
use std::time::Duration;

use jpi_report::sections::rules::{describe_breach, unit_name};
use tptp_protocol::rules::{Measure, Rule};
use tptp_protocol::trace::{Frame, RuleBreach, RuleResult};

use super::live_objects::Census;
use super::open_calls::OpenCalls;
use crate::jvm::{Jni, Object, RawFrame};
use crate::kernel::stacks::Stacks;
use crate::kernel::{self, Output, clock, in_jvm, muting, threads};

/// Later breaches of a rule are only counted.
pub const BREACHES_WITH_STACKS: i64 = 10;
const MOST_FRAMES: usize = 128;
pub const MOST_FRAMES_SEARCHED: usize = 1 << 16;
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
    pub worst: AtomicI64,
    pub census: Census,
    pub open: OpenCalls,
    gap: OnceLock<String>,
}

pub struct Breach {
    /// How many of the rule's came before it.
    pub earlier: i64,
    pub value: i64,
    /// The call has not ended, and `value` is its time so far.
    pub is_running: bool,
    pub whereabouts: Whereabouts,
}

#[derive(Default, Clone)]
pub struct Whereabouts {
    thread: String,
    stack: Vec<Frame>,
}

impl Whereabouts {
    pub fn of(jni: Jni<'_>, thread: Object<'_>) -> Whereabouts {
        let stacks = Stacks::default();
        let stack = stacks.spelled(stacks.intern(jni, &jni.frames_of(thread, MOST_FRAMES), MOST_FRAMES));
        let name = jni.thread_names(thread).unwrap_or_default().name;
        Whereabouts { thread: threads::shown_name(name, jni.thread_id(thread).unwrap_or(0)), stack }
    }
}

impl Check {
    pub fn new(rule: Rule, output: Output) -> Check {
        static NEXT_ID: AtomicI32 = AtomicI32::new(0);
        let (matched, measured, unchecked, breaches, worst, open, gap) = Default::default();
        let (id, census) = (NEXT_ID.fetch_add(1, Relaxed), Census::new(rule.limit));
        Check { id, rule, output, matched, measured, unchecked, breaches, worst, census, open, gap }
    }

    /// Something that the rule names has gone unchecked.
    pub fn note_gap(&self, reason: &str) {
        self.gap.get_or_init(|| reason.to_owned());
    }

    pub fn names_any(&self, jni: Jni<'_>, frames: &[RawFrame]) -> bool {
        let stacks = Stacks::default();
        let stack = stacks.intern(jni, frames, usize::MAX);
        stacks.methods(stack).any(|it| self.rule.matches_method(&it.name) && self.rule.matches_class(&it.class))
    }

    /// No probe sees a call that ends with the stack full, so one that seems to be running is looked for.
    pub fn is_running_on(&self, jni: Jni<'_>, thread: Object<'_>) -> bool {
        self.names_any(jni, &jni.frames_of(thread, MOST_FRAMES_SEARCHED))
    }

    pub fn measure(&self, value: i64) {
        self.measured.fetch_add(1, Relaxed);
        self.raise_worst(value);
    }

    pub fn raise_worst(&self, value: i64) {
        // Looking first spares the cores a fight over it.
        if value > self.worst.load(Relaxed) {
            self.worst.fetch_max(value, Relaxed);
        }
    }

    /// By the calling thread.
    #[cold]
    pub fn breach(&self, jni: Jni<'_>, value: i64) {
        let earlier = self.breaches.fetch_add(1, Relaxed);
        if earlier < BREACHES_WITH_STACKS {
            let whereabouts = jni.current_thread().map(|thread| Whereabouts::of(jni, thread)).unwrap_or_default();
            self.report_and_act(Breach { earlier, value, is_running: false, whereabouts });
        }
    }

    /// Not for a thread in one of the kernel's commands, which would keep the snapshot waiting.
    pub fn report_and_act(&self, breach: Breach) {
        let takes_snapshot = breach.earlier == 0 && self.rule.takes_snapshot;
        self.report(breach);
        if takes_snapshot {
            save_snapshot(format!("rule{}", self.rule.line));
        }
    }

    pub fn report(&self, breach: Breach) {
        let Breach { earlier, value, is_running, whereabouts: Whereabouts { thread, stack } } = breach;
        let (line, rule, unit) =
            (self.rule.line as i64, self.rule.text.clone(), unit_name(self.rule.measure).to_owned());
        let breach = RuleBreach { line, rule, unit, value, time_ns: clock::now_ns(), thread, stack, is_running };
        self.output.send(move |trace| {
            if earlier == 0 {
                trace.tell(describe_breach(&breach));
            }
            if earlier < BREACHES_WITH_STACKS {
                trace.event(breach);
            }
        });
    }

    pub fn result(&self) -> RuleResult {
        let worst = if self.rule.measure == Measure::Calls { &self.measured } else { &self.worst };
        RuleResult {
            line: self.rule.line as i64,
            rule: self.rule.text.clone(),
            unit: unit_name(self.rule.measure).to_owned(),
            matched: self.matched.load(Relaxed),
            measured: self.measured.load(Relaxed) + self.open.stripes().map(|stripe| stripe.measured).sum::<i64>(),
            unchecked: self.unchecked.load(Relaxed),
            breaches: self.breaches.load(Relaxed),
            worst: worst.load(Relaxed),
            gap: self.gap.get().cloned().unwrap_or_default(),
        }
    }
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
