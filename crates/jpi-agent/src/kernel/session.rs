//! One stretch of profiling with fixed settings, which gives one trace.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tptp_protocol::options::Settings;
use tptp_protocol::trace::{Note, Saved, TraceOption};

use super::coverage::Coverage;
use super::threads::{self, Thread};
use super::{HAD_INTERNAL_ERROR, Output, Probing, SessionError, Sink, clock, program};
use crate::calls::CallProfiler;
use crate::jvm::{self, Jni};
use crate::rules::RuleProfiler;
use crate::sample::SampleProfiler;
use crate::threads::ThreadProfiler;
use crate::vm::VmProfiler;

const FLUSH_INTERVAL: Duration = Duration::from_secs(1);

static NEXT_ID: AtomicU64 = AtomicU64::new(1);

pub struct Session {
    /// From 1.
    pub id: u64,
    pub settings: Settings,
    pub output: Output,
    pub profilers: Vec<Box<dyn Probing>>,
    pub coverage: Coverage,
    /// Whether the trace has a collection's start and not yet its finish.
    pub is_in_collection: Mutex<bool>,
    is_paused: AtomicBool,
}

impl Session {
    pub fn open(jni: Jni<'_>, settings: Settings, sink: Box<dyn Sink>) -> Result<Arc<Session>, SessionError> {
        let output = Output::open(sink)?;
        let (now, rules) = (clock::now_ns(), settings.filters.rules().to_vec());
        let command = jvm::system_property("sun.java.command").unwrap_or_else(|| "java".to_owned());
        let options: Vec<TraceOption> = Vec::new();
        output.send(move |trace| trace.begin(now, &command, &rules, options));
        if settings.snapshot_interval.is_some() {
            output.send(|trace| trace.has_regular_snapshots = true);
        }
        Session::continuing(jni, settings, output)
    }

    /// A session that adds to a trace which has begun.
    pub fn continuing(jni: Jni<'_>, settings: Settings, output: Output) -> Result<Arc<Session>, SessionError> {
        let mut profilers: Vec<Box<dyn Probing>> = Vec::new();
        if let Some(options) = &settings.calls {
            profilers.push(Box::new(CallProfiler::new(jni, options.clone(), output.clone())?));
        }
        if let Some(options) = &settings.heap {
            profilers.push(Box::new(crate::heap::HeapProfiler::new(options.clone(), output.clone())));
        }
        if let Some(options) = &settings.threads {
            let beside_heap = settings.heap.is_some();
            profilers.push(Box::new(ThreadProfiler::new(jni, options.clone(), beside_heap, output.clone())?));
        }
        if let Some(options) = &settings.vm {
            profilers.push(Box::new(VmProfiler::new(options, output.clone())?));
        }
        if let Some(options) = &settings.samples {
            profilers.push(Box::new(SampleProfiler::new(options.clone(), output.clone())));
        }
        for options in &settings.plugins {
            let plugin = crate::plugins::load(options).map_err(std::io::Error::other)?;
            profilers.push(Box::new(crate::plugins::PluginProfiler::new(plugin, output.clone())));
        }
        if !settings.rules.is_empty() {
            profilers.push(Box::new(RuleProfiler::new(&settings.rules, output.clone())?));
        }
        let (id, coverage) = (NEXT_ID.fetch_add(1, Ordering::Relaxed), Coverage::default());
        let (is_in_collection, is_paused) = Default::default();
        let session = Arc::new(Session { id, settings, output, profilers, coverage, is_in_collection, is_paused });
        let flushed = Arc::downgrade(&session);
        std::thread::Builder::new().name("jpi-flusher".into()).spawn(move || flush_now_and_then(&flushed))?;
        Ok(session)
    }

    pub fn is_paused(&self) -> bool {
        self.is_paused.load(Ordering::Relaxed)
    }

    pub fn probes_methods(&self) -> bool {
        self.profilers.iter().any(|profiler| profiler.probes_methods())
    }

    pub fn snapshot(&self, jni: Jni<'_>) {
        if !self.is_paused.load(Ordering::Relaxed) {
            Thread::refresh_all_names(jni, &self.output);
            self.profilers.iter().for_each(|profiler| profiler.snapshot(jni));
            self.output.send(|trace| trace.event(Saved { time_ns: clock::now_ns() }));
            self.publish();
            self.output.send_and_wait(|_| ());
        }
    }

    pub fn set_paused(&self, jni: Jni<'_>, paused: bool) {
        if self.is_paused.swap(paused, Ordering::Relaxed) != paused {
            self.profilers.iter().for_each(|profiler| profiler.set_paused(jni, paused));
            self.publish();
            self.output.send_and_wait(|_| ());
        }
    }

    pub fn flush(&self) {
        threads::write_waiting_ends(&self.output);
        if !self.is_paused() {
            self.profilers.iter().for_each(|profiler| profiler.flush());
            self.publish();
        }
    }

    /// Brings a file up to date, unless the call profiler does that with its totals.
    fn publish(&self) {
        if self.settings.calls.as_ref().is_none_or(|calls| calls.exec_details) {
            self.output.send(super::TraceWriter::checkpoint);
        }
    }

    /// Has the profilers send the rest. `is_last` is false if others take over at once.
    pub fn stop(&self, jni: Jni<'_>, is_last: bool) {
        program::look_everywhere(jni);
        Thread::refresh_all_names(jni, &self.output);
        self.profilers.iter().for_each(|profiler| profiler.stop(jni));
        threads::write_waiting_ends(&self.output);
        jvm::wake_own_threads();
        let should_have_probed = is_last && super::program_has_started() && self.probes_methods();
        if let Some(text) = self.coverage.why_nearly_empty(self.settings.filters.rules()).filter(|_| should_have_probed)
        {
            self.output.send(|trace| {
                trace.tell(text.clone());
                trace.event(Note { text });
            });
        }
    }

    pub fn close(&self, jni: Jni<'_>) {
        self.stop(jni, true);
        self.output.send_and_wait(|trace| {
            if HAD_INTERNAL_ERROR.load(Ordering::Relaxed) {
                let text = "the profiler had an internal error, so this profile may be incomplete".to_owned();
                trace.event(Note { text });
            }
            trace.end();
        });
    }
}

fn flush_now_and_then(session: &Weak<Session>) {
    super::muting::mute_for_good();
    let mut last_snapshot = Instant::now();
    // Sooner at first, so that a short run that is killed leaves something too.
    for divisor in [8, 8, 4, 2].into_iter().chain(std::iter::repeat(1)) {
        std::thread::sleep(FLUSH_INTERVAL / divisor);
        let Some(session) = session.upgrade() else { return };
        if program::is_in_doubt() {
            super::in_jvm(program::look_everywhere);
        }
        session.flush();
        if session.settings.snapshot_interval.is_some_and(|interval| last_snapshot.elapsed() >= interval) {
            last_snapshot = Instant::now();
            super::in_jvm(super::snapshot);
        }
    }
}
