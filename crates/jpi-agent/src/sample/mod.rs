//! The sampler (`SampleProf`): CPU and wall-clock time by thread and stack, with no class rewritten.

mod safepoints;
mod signals;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

use parking_lot::Mutex;
use plugin_bridge::{Interest, Profiler};
use rustc_hash::FxHashMap;
use tptp_protocol::options::SampleOptions;
use tptp_protocol::trace::{Event, Note, Samples};

use self::safepoints::AtSafepoints;
use self::signals::BySignals;
use crate::jvm::{self, AsyncTracer, Direct, Here, Internal, Jni, MOST_SAMPLED_FRAMES, RawFrame, VmEvent};
use crate::kernel::stacks::{StackId, Stacks};
use crate::kernel::threads::Thread;
use crate::kernel::{Checkpoint, Output, Probing, TraceWriter};
use crate::say;

const PROFILER: &str = "samples";
/// Each checkpoint writes all that has not been sent for good, so that is kept to so many stacks.
const MOST_PROVISIONAL: usize = 10_000;

pub struct SampleProfiler(Arc<Sampler>);

struct Sampler {
    options: SampleOptions,
    tally: Tally,
    /// Set by the sampler's thread, unless it has to sample at safepoints.
    signals: OnceLock<BySignals>,
    is_stopped: AtomicBool,
}

#[derive(Clone, Copy, Default)]
struct Weight {
    cpu_samples: i64,
    cpu_ns: i64,
    wall_ns: i64,
}

/// The samples that have not been sent.
struct Tally {
    output: Output,
    stacks: Arc<Stacks>,
    /// By thread and stack.
    weights: Mutex<FxHashMap<(i32, StackId), Weight>>,
    is_paused: AtomicBool,
    is_biased: AtomicBool,
}

impl Tally {
    /// Puts a thread in the trace, unless it is the agent's.
    fn meet(&self, Here { jni, thread }: Here<'_>) -> Option<Arc<Thread>> {
        let id = jni.thread_id(thread).ok().filter(|&id| !jvm::is_own_thread(id))?;
        let met = Thread::current(jni, thread, id)?;
        let defined = met.clone();
        self.output.send(move |trace| _ = trace.thread(&defined));
        Some(met)
    }

    /// Lines are left out: they would multiply the stacks.
    fn stack(&self, jni: Jni<'_>, mut frames: Vec<RawFrame>) -> StackId {
        frames.iter_mut().for_each(|frame| *frame = RawFrame::of(frame.method));
        self.stacks.intern(jni, &frames, MOST_SAMPLED_FRAMES)
    }

    fn add(&self, thread: &Thread, stack: StackId, Weight { cpu_samples, cpu_ns, wall_ns }: Weight) {
        if !self.is_paused.load(Relaxed) {
            let mut weights = self.weights.lock();
            let sum = weights.entry((thread.id, stack)).or_default();
            *sum = Weight {
                cpu_samples: sum.cpu_samples + cpu_samples,
                cpu_ns: sum.cpu_ns + cpu_ns,
                wall_ns: sum.wall_ns + wall_ns,
            };
        }
    }

    fn note(&self, text: String) {
        self.output.send(move |trace| trace.event(Note { text }));
    }

    /// If `is_provisional`, the samples only end a file's checkpoints, so that it does not grow with time.
    fn send(&self, is_provisional: bool) {
        let mut unsent = self.weights.lock();
        let is_provisional = is_provisional && unsent.len() <= MOST_PROVISIONAL;
        let weights = if is_provisional { unsent.clone() } else { std::mem::take(&mut *unsent) };
        let (stacks, is_biased) = (self.stacks.clone(), self.is_biased.load(Relaxed));
        self.output.send(move |trace| {
            let event = |((thread, stack), Weight { cpu_samples, cpu_ns, wall_ns })| {
                Samples { thread, stack: stacks.define(trace, stack), cpu_samples, cpu_ns, wall_ns, is_biased }.into()
            };
            let mut events: Vec<Event> = weights.into_iter().map(event).collect();
            if !is_provisional {
                events.drain(..).for_each(|event| trace.event(event));
            }
            trace.set_provisional(PROFILER, events);
        });
    }
}

impl SampleProfiler {
    pub fn new(options: SampleOptions, output: Output) -> SampleProfiler {
        let (stacks, weights, is_paused, is_biased) = Default::default();
        let tally = Tally { output, stacks, weights, is_paused, is_biased };
        SampleProfiler(Arc::new(Sampler { options, tally, signals: OnceLock::new(), is_stopped: false.into() }))
    }
}

impl Sampler {
    /// Drops `starting` once every thread is being sampled.
    fn run(&self, jni: Jni<'_>, starting: mpsc::Sender<()>) {
        let interval = Duration::from_millis(self.options.interval_ms.into());
        match (!self.options.at_safepoints).then(|| AsyncTracer::get(jni)) {
            Some(Ok(tracer)) => {
                let signals = self.signals.get_or_init(|| BySignals::new(tracer, interval));
                signals.meet_running_threads(jni, &self.tally);
            }
            Some(Err(reason)) => self.tally.note(format!("{reason}, so samples were taken at safepoints")),
            None => {}
        }
        self.tally.is_biased.store(self.signals.get().is_none(), Relaxed);
        drop(starting);
        let mut at_safepoints = AtSafepoints::default();
        while !self.is_stopped.load(Relaxed) {
            match self.signals.get() {
                Some(signals) => signals.tick(jni, &self.tally),
                None => _ = jni.with_frame(16, |jni| at_safepoints.tick(jni, &self.tally)),
            }
            std::thread::park_timeout(interval);
        }
    }
}

impl Probing for SampleProfiler {
    fn probes_methods(&self) -> bool {
        false
    }
}

impl Profiler<Direct> for SampleProfiler {
    /// `AsyncGetCallTrace` refuses to work without `ClassLoad`. With `CodeLoad`, the JIT notes which method each
    /// instruction came from, and not only at safepoints.
    fn interests(&self) -> &[Interest] {
        &[
            Interest::ThreadStart,
            Interest::ThreadEnd,
            Interest::ClassLoad,
            Interest::ClassPrepare,
            Interest::CodeLoad,
            Interest::Stub,
        ]
    }

    fn on_event(&self, event: VmEvent<'_>) {
        match (event, self.0.signals.get()) {
            (VmEvent::ClassPrepare(here, class), _) => here.jni.make_method_ids(class),
            (VmEvent::Internal(Internal::Stub { name, address, size }), _) => jvm::note_stub(name, address, size),
            (VmEvent::ThreadStart(here), Some(signals)) if !crate::kernel::muting::is_muted() => {
                signals.meet(here, crate::os::thread_id(), &self.0.tally)
            }
            (VmEvent::ThreadEnd(here), Some(signals)) if !here.jni.is_virtual(here.thread) => {
                signals.on_end(crate::os::thread_id());
            }
            _ => {}
        }
    }

    fn start(&self, jni: Jni<'_>) {
        let _ = jni.replay_stubs();
        // A signal handler cannot make them.
        let _ = jni.with_frame(16, |jni| {
            jni.loaded_classes().into_iter().flatten().for_each(|class| jni.make_method_ids(class))
        });
        let (sampler, (starting, started)) = (self.0.clone(), mpsc::channel());
        match jni.spawn("jpi-sampler", move |jni| sampler.run(jni, starting)) {
            Ok(()) => _ = started.recv_timeout(Duration::from_secs(5)),
            Err(error) => say(format_args!("cannot sample: {error}")),
        }
    }

    fn snapshot(&self, jni: Jni<'_>) {
        self.0.signals.get().inspect(|signals| signals.collect(jni, &self.0.tally));
        self.0.tally.send(false);
    }

    fn flush(&self) {
        let checkpoint = self.0.tally.output.ask(TraceWriter::wanted_checkpoint).flatten();
        self.0.tally.send(checkpoint == Some(Checkpoint::Tail));
    }

    fn set_paused(&self, jni: Jni<'_>, paused: bool) {
        self.snapshot(jni);
        self.0.tally.is_paused.store(paused, Relaxed);
    }

    fn stop(&self, jni: Jni<'_>) {
        self.0.is_stopped.store(true, Relaxed);
        self.set_paused(jni, true);
        self.0.signals.get().inspect(|signals| signals.stop(&self.0.tally));
    }
}
