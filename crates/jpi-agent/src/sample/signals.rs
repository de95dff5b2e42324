//! Sampling without safepoint bias. A timer on each thread's CPU clock gives CPU samples, and the sampler's own thread
//! asks for wall-clock ones.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::{Tally, Weight};
use crate::jvm::{AsyncTracer, CpuTimer, Here, Jni, Occasion, Sample};
use crate::kernel::clock;
use crate::kernel::stacks::StackId;
use crate::kernel::threads::Thread;
use crate::os::CpuClock;

/// With more threads than this, they take turns, and each wall-clock sample stands for more time.
const THREADS_PER_TICK: usize = 32;
/// What an idle thread may use to get back to sleep after a sample.
const SETTLING_NS: i64 = 100_000;
const ROLL_CALL_PATIENCE: Duration = Duration::from_secs(1);

struct Target {
    thread: Arc<Thread>,
    /// `None` if the system had none to give.
    _timer: Option<CpuTimer>,
    has_ended: bool,
    visited_ns: i64,
    /// Wall-clock time for the next sample to take.
    owed_ns: i64,
    /// Where it stands, for as long as its CPU clock does not pass the given time.
    resting: Option<(StackId, i64)>,
    idle_visits: u64,
    cpu_clock_ns: i64,
    /// Its last CPU sample since the last visit.
    running: Option<StackId>,
}

#[derive(Default)]
struct Targets {
    by_os_thread: BTreeMap<i32, Target>,
    last_visited: i32,
}

pub struct BySignals {
    tracer: &'static AsyncTracer,
    interval_ns: i64,
    /// Never held across a call to the JVM.
    targets: Mutex<Targets>,
    without_timer: AtomicI64,
}

/// HotSpot's reasons for giving no frames, from `forte.cpp`.
fn failure(code: i32) -> &'static str {
    match code {
        -2 => "[during GC]",
        -6 | -5 => "[Java code that cannot be walked]",
        -9 => "[deoptimizing]",
        _ => "[in the JVM]",
    }
}

impl BySignals {
    pub fn new(tracer: &'static AsyncTracer, interval: Duration) -> BySignals {
        // They are an earlier session's.
        drop(tracer.drain());
        BySignals {
            tracer,
            interval_ns: interval.as_nanos() as i64,
            targets: Mutex::default(),
            without_timer: 0.into(),
        }
    }

    pub fn meet(&self, here: Here<'_>, os_thread: i32, tally: &Tally) {
        let Some(thread) = tally.meet(here) else { return };
        let mut targets = self.targets.lock();
        if targets.by_os_thread.get(&os_thread).is_none_or(|known| known.has_ended) {
            // A random start gives a thread that is shorter than the interval its fair chance.
            let first_ns = 1 + std::hash::RandomState::new().hash_one(os_thread) % self.interval_ns as u64;
            let _timer = self.tracer.cpu_timer(os_thread, first_ns as i64, self.interval_ns);
            self.without_timer.fetch_add(_timer.is_none().into(), Relaxed);
            let visited_ns = clock::now_ns();
            let (has_ended, owed_ns, resting, idle_visits, cpu_clock_ns, running) = Default::default();
            let target =
                Target { thread, _timer, has_ended, visited_ns, owed_ns, resting, idle_visits, cpu_clock_ns, running };
            targets.by_os_thread.insert(os_thread, target);
        }
    }

    /// The JVM does not tell the system's id of a thread that is already running, so each is asked who it is.
    pub fn meet_running_threads(&self, jni: Jni<'_>, tally: &Tally) {
        let _ = jni.with_frame(16, |jni| {
            let threads = jni.all_threads().unwrap_or_default().into_iter();
            let addressed = |thread| (jni.with_frame(4, |jni| jni.vm_thread(thread)).unwrap_or(0), thread);
            let mut unmet: FxHashMap<_, _> = threads.map(addressed).collect();
            let mut tasks = crate::os::thread_ids().peekable();
            let mut last_asked = Instant::now();
            while !unmet.is_empty() && last_asked.elapsed() < ROLL_CALL_PATIENCE {
                for os_thread in tasks.by_ref().take(128) {
                    self.tracer.call_roll(os_thread);
                    last_asked = Instant::now();
                }
                std::thread::sleep(Duration::from_millis(1));
                for Sample { os_thread, occasion, .. } in self.tracer.drain() {
                    if let Occasion::RollCall { vm_thread } = occasion {
                        unmet.remove(&vm_thread).inspect(|&thread| self.meet(Here { jni, thread }, os_thread, tally));
                    }
                }
                unmet.retain(|_, thread| jni.with_frame(4, |jni| jni.vm_thread(*thread) != 0).unwrap_or(false));
            }
            self.without_timer.fetch_add(unmet.len() as i64, Relaxed);
        });
    }

    pub fn on_end(&self, os_thread: i32) {
        if let Some(target) = self.targets.lock().by_os_thread.get_mut(&os_thread) {
            (target._timer, target.has_ended) = (None, true);
        }
    }

    /// Takes the samples that wait.
    pub fn collect(&self, jni: Jni<'_>, tally: &Tally) {
        for Sample { os_thread, occasion, frames } in self.tracer.drain() {
            let is_walked = frames.is_ok();
            let stack = match frames {
                Ok(frames) => tally.stack(jni, frames),
                Err(code) => tally.stacks.labelled(jni, 0, failure(code)),
            };
            let mut targets = self.targets.lock();
            let Some(target) = targets.by_os_thread.get_mut(&os_thread) else { continue };
            let weight = match occasion {
                Occasion::Cpu { intervals } => {
                    target.running = Some(stack);
                    Weight { cpu_samples: intervals, cpu_ns: intervals * self.interval_ns, wall_ns: 0 }
                }
                Occasion::Wall { cpu_clock_ns } => {
                    target.resting = is_walked.then_some((stack, cpu_clock_ns + SETTLING_NS));
                    Weight { wall_ns: std::mem::take(&mut target.owed_ns), ..Weight::default() }
                }
                Occasion::RollCall { .. } => continue,
            };
            tally.add(&target.thread, stack, weight);
        }
    }

    pub fn tick(&self, jni: Jni<'_>, tally: &Tally) {
        self.collect(jni, tally);
        let Targets { by_os_thread, last_visited } = &mut *self.targets.lock();
        by_os_thread.retain(|_, target| !target.has_ended);
        let turn = by_os_thread.range(*last_visited + 1..).chain(by_os_thread.range(..=*last_visited));
        for os_thread in Vec::from_iter(turn.map(|(&os_thread, _)| os_thread).take(THREADS_PER_TICK)) {
            by_os_thread.entry(os_thread).and_modify(|target| self.visit(os_thread, target, tally));
            *last_visited = os_thread;
        }
    }

    /// A thread that has not run is where it was, and is spared the signal. It is still asked now and then, since a
    /// short run can pass for settling. One that has run all the time is spared it too: its CPU sample serves.
    fn visit(&self, os_thread: i32, target: &mut Target, tally: &Tally) {
        let now_ns = clock::now_ns();
        let elapsed_ns = now_ns - std::mem::replace(&mut target.visited_ns, now_ns);
        if target.thread.belongs_to_jvm() || tally.is_paused.load(Relaxed) {
            return;
        }
        let Some(cpu_clock_ns) = CpuClock::of(os_thread).read_ns() else { return target.has_ended = true };
        let ran_ns = cpu_clock_ns - std::mem::replace(&mut target.cpu_clock_ns, cpu_clock_ns);
        if let Some(stack) = target.running.take().filter(|_| ran_ns >= elapsed_ns - elapsed_ns / 32) {
            (target.resting, target.idle_visits) = (None, 0);
            return tally.add(&target.thread, stack, Weight { wall_ns: elapsed_ns, ..Weight::default() });
        }
        let resting = target.resting.take().filter(|&(_, until_ns)| cpu_clock_ns <= until_ns);
        target.idle_visits = if resting.is_some() { target.idle_visits + 1 } else { 0 };
        match resting.filter(|_| !target.idle_visits.is_power_of_two()) {
            Some((stack, _)) => {
                target.resting = Some((stack, cpu_clock_ns));
                tally.add(&target.thread, stack, Weight { wall_ns: elapsed_ns, ..Weight::default() });
            }
            None => {
                target.owed_ns += elapsed_ns;
                self.tracer.sample_now(os_thread);
            }
        }
    }

    pub fn stop(&self, tally: &Tally) {
        self.targets.lock().by_os_thread.clear();
        if let lost @ 1.. = self.tracer.lost.swap(0, Relaxed) {
            tally.note(format!("{lost} samples were dropped, since they came faster than they could be read"));
        }
        if let threads @ 1.. = self.without_timer.load(Relaxed) {
            tally.note(format!("{threads} threads have no CPU samples: they block SIGPROF, or `ulimit -i` is too low"));
        }
    }
}
