//! The call-graph profiler as the kernel sees it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use jpi_instrument::calls::{Probes, add_probes};
use jpi_instrument::{ClassFile, Patch};
use parking_lot::Mutex;
use plugin_bridge::Profiler;
use rustc_hash::FxHashMap;
use tptp_protocol::options::CallOptions;
use tptp_protocol::trace::{MethodTotal, Note};

use super::lane::Lane;
use super::snapshot::{self, Occasion};
use super::{lanes, row_field, ticker, turns};
use crate::jvm::{self, Direct, Jni};
use crate::kernel::symbols::{self, MethodId};
use crate::kernel::{Checkpoint, Output, Probing, TraceWriter, clock, probes, thread_cells};

/// What all lanes share during one session.
pub struct Recording {
    pub options: CallOptions,
    pub output: Output,
    pub walking: Mutex<()>,
    pub method_totals: Mutex<FxHashMap<MethodId, i64>>,
    pub has_folded: AtomicBool,
    pub has_hinted: AtomicBool,
    pub had_too_many_threads: AtomicBool,
    pub lost_a_row: AtomicBool,
}

impl Recording {
    /// Whether hot, short methods are spared the clock.
    pub fn is_adaptive(&self) -> bool {
        !self.options.exec_details && !self.options.exact_timing
    }

    pub fn times_every_call(&self, method: MethodId) -> bool {
        !self.is_adaptive() || symbols::method(method).heat.column().is_none()
    }
}

/// Checkpoints come this far apart, sooner in a young session, and take at most a fortieth of the time.
const CHECKPOINT_INTERVAL: Duration = Duration::from_millis(1500);
const CHECKPOINT_SPACING: u32 = 40;

pub struct CallProfiler {
    recording: Arc<Recording>,
    born: Instant,
    next_checkpoint: Mutex<Instant>,
}

impl CallProfiler {
    pub fn new(jni: Jni<'_>, options: CallOptions, output: Output) -> jvm::Result<CallProfiler> {
        let recording = Arc::new(Recording {
            options,
            output,
            walking: Mutex::default(),
            method_totals: Mutex::default(),
            has_folded: AtomicBool::default(),
            has_hinted: AtomicBool::default(),
            had_too_many_threads: AtomicBool::default(),
            lost_a_row: AtomicBool::default(),
        });
        if recording.is_adaptive() {
            ticker::spawn(jni, Arc::downgrade(&recording))?;
            recording.output.send(|trace| trace.leaves_trivial_untimed = true);
        }
        Ok(CallProfiler { recording, born: Instant::now(), next_checkpoint: Mutex::new(Instant::now()) })
    }

    /// Drops what the lane counted while nothing was being recorded.
    fn restart(&self, lane: &mut Lane) {
        snapshot::discard(lane);
        let now_ns = clock::now_ns();
        lane.stacks.iter_mut().for_each(|(_, stack)| stack.restart(now_ns, self.recording.options.cpu_time));
    }

    /// Puts the totals so far where they outlive a `kill -9`.
    fn checkpoint(&self) {
        let started = Instant::now();
        if started < *self.next_checkpoint.lock() {
            return;
        }
        let _alone = lanes::SNAPSHOTS.write();
        let Some(kind) = self.recording.output.ask(TraceWriter::begin_checkpoint).flatten() else { return };
        let occasion = if kind == Checkpoint::Tail { Occasion::Provisional } else { Occasion::Interim };
        let is_ours = |lane: &Lane| lane.recording.as_ref().is_some_and(|its| Arc::ptr_eq(its, &self.recording));
        lanes::each().filter(|lane| is_ours(lane)).for_each(|mut lane| snapshot::send(&mut lane, occasion));
        self.recording.output.ask(TraceWriter::end_checkpoint);
        *self.next_checkpoint.lock() =
            started + CHECKPOINT_INTERVAL.min((started - self.born) / 2).max(started.elapsed() * CHECKPOINT_SPACING);
    }

    /// Folding leaves total times short. For a method that was always timed, the true figure is known.
    fn send_method_totals(&self) {
        let totals = std::mem::take(&mut *self.recording.method_totals.lock());
        let recording = self.recording.clone();
        self.recording.output.send(move |trace| {
            for (method, total_ns) in totals {
                if trace.knows_method(method) && recording.times_every_call(method) {
                    trace.event(MethodTotal { method: method.cast_signed(), total_ns });
                }
            }
        });
    }
}

impl Probing for CallProfiler {
    fn probe(&self, class: &mut ClassFile<'_>, patch: &mut Patch<'_>, method: MethodId) -> jpi_instrument::Result<()> {
        let kind = match (self.recording.is_adaptive(), symbols::method(method).identity.is_trivial) {
            (true, true) => Probes::Count,
            (true, false) => Probes::Adaptive,
            (false, _) => Probes::Exact,
        };
        add_probes(class, patch, probes::CLASS, method.cast_signed(), kind)
    }

    fn hooks_class(&self, name: &str, _: bool, bytes: Option<&[u8]>) -> bool {
        name == turns::HOOKED_CLASS || row_field::may_use_seed(name, bytes)
    }

    fn hook(&self, class: &mut ClassFile<'_>, patch: &mut Patch<'_>) -> jpi_instrument::Result<()> {
        turns::report_mounts(class, patch)?;
        row_field::move_seed(class, patch)
    }
}

impl Profiler<Direct> for CallProfiler {
    fn start(&self, jni: Jni<'_>) {
        turns::catch_up(jni);
        lanes::set_recording(Some(&self.recording), false, |lane| self.restart(lane));
    }

    fn snapshot(&self, _: Jni<'_>) {
        let _no_checkpoint = lanes::SNAPSHOTS.read();
        lanes::each().for_each(|mut lane| snapshot::send(&mut lane, Occasion::Interim));
    }

    fn flush(&self) {
        if self.recording.options.exec_details {
            lanes::each().for_each(|mut lane| lane.send_flow());
        } else {
            self.checkpoint();
        }
    }

    fn set_paused(&self, _: Jni<'_>, paused: bool) {
        let _no_checkpoint = lanes::SNAPSHOTS.read();
        lanes::set_recording(Some(&self.recording), paused, |lane| {
            if paused { snapshot::send(lane, Occasion::Interim) } else { self.restart(lane) }
        });
        // No checkpoint follows during a pause.
        self.recording.output.send(TraceWriter::end_checkpoint);
    }

    fn stop(&self, _: Jni<'_>) {
        let _no_checkpoint = lanes::SNAPSHOTS.read();
        lanes::set_recording(None, false, |lane| {
            // Running calls end in the trace, though their frames stay.
            for (_, stack) in &mut lane.stacks {
                stack.advance(&mut lane.tree, clock::now_ns());
                for depth in (0..stack.frames.len()).rev() {
                    if std::mem::take(&mut stack.frames[depth].is_in_flow) {
                        lane.flow.exit(stack, stack.frames[depth].own_cpu_ns);
                    }
                }
                stack.tickets = 0;
            }
            snapshot::send(lane, Occasion::Last);
        });
        // The trace may go on with no profiler, and then no checkpoint follows.
        self.recording.output.send(TraceWriter::end_checkpoint);
        if self.recording.has_folded.load(Relaxed) {
            self.send_method_totals();
        }
        if self.recording.lost_a_row.load(Relaxed) {
            self.recording.output.send(|trace| trace.event(Note { text: row_field::OVERWRITTEN.to_owned() }));
        }
        if self.recording.had_too_many_threads.load(Relaxed) {
            let text =
                format!("over {} threads were alive at once; the calls of the rest were dropped", thread_cells::TOTAL);
            self.recording.output.send(move |trace| trace.event(Note { text }));
        }
    }
}
