//! The thread profiler (`ThreadProf`). A stall is a spell in which a thread does not run: it is blocked, waits, parks
//! or sleeps. JVMTI reports monitors, and [`hooks`] the rest. Every stall goes into totals, and long ones, or all, into
//! TPTP's events too.

mod hooks;
mod journal;
mod ledger;
mod owners;
mod recorder;
mod subjects;
mod watcher;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use jpi_instrument::{ClassFile, Patch};
use plugin_bridge::{Interest, Profiler};
use tptp_protocol::options::{CLIENT_KEY_PREFIX, ThreadOptions};
use tptp_protocol::trace::{STALL_EVENTS_KEY, TraceOption};

use self::ledger::Ledger;
use self::owners::Owners;
use self::recorder::Recorder;
use self::subjects::Subjects;
use crate::jvm::{Direct, Here, Jni, VmEvent};
use crate::kernel::{Output, Probing, SessionError, muting};
use crate::say;

const LONG_EVENT_NS: i64 = 10_000_000;

pub struct ThreadProfiler(Arc<Recorder>);

impl ThreadProfiler {
    pub fn new(jni: Jni<'_>, options: ThreadOptions, beside_heap: bool, output: Output) -> Result<Self, SessionError> {
        let shortest_event_ns = if options.long_events_only { LONG_EVENT_NS } else { 0 };
        output.send(move |trace| {
            trace.gives_threads_objects = true;
            trace.event(TraceOption { key: STALL_EVENTS_KEY.to_owned(), value: shortest_event_ns.to_string() });
            if !beside_heap {
                let key = format!("{CLIENT_KEY_PREFIX}ATTR_EXEC_CONTENTION_ANALYSIS");
                trace.event(TraceOption { key, value: "true".to_owned() });
            }
        });
        Ok(ThreadProfiler(Arc::new(Recorder {
            owners: Owners::new(options.contention),
            options,
            ledger: Ledger::new(output.clone(), shortest_event_ns, beside_heap),
            output,
            subjects: Subjects::get(jni)?,
            is_stopped: AtomicBool::new(false),
        })))
    }
}

impl Probing for ThreadProfiler {
    fn probes_methods(&self) -> bool {
        false
    }

    fn hooks_class(&self, name: &str, is_included: bool, bytes: Option<&[u8]>) -> bool {
        hooks::may_need_any(name, is_included, bytes)
    }

    fn hook(&self, class: &mut ClassFile<'_>, patch: &mut Patch<'_>) -> jpi_instrument::Result<()> {
        hooks::add(class, patch)
    }
}

impl Profiler<Direct> for ThreadProfiler {
    fn interests(&self) -> &[Interest] {
        use Interest::*;
        &[
            ThreadStart,
            ThreadEnd,
            MonitorContendedEnter,
            MonitorContendedEntered,
            MonitorWait,
            MonitorWaited,
            ThreadHook,
        ]
    }

    fn on_event(&self, event: VmEvent<'_>) {
        if !muting::is_muted() {
            self.0.on_event(event);
        }
    }

    fn start(&self, jni: Jni<'_>) {
        let _ = jni.with_frame(16, |jni| {
            for thread in jni.all_threads().unwrap_or_default() {
                let _ = jni.with_frame(16, |jni| self.0.actor(Here { jni, thread }).map(|actor| self.0.inherit(actor)));
            }
        });
        let recorder = self.0.clone();
        if let Err(error) = jni.spawn("jpi-deadlocks", move |jni| watcher::watch(jni, &recorder)) {
            say(format_args!("deadlocks will not be found: {error}"));
        }
    }

    fn snapshot(&self, _: Jni<'_>) {
        self.0.ledger.snapshot();
    }

    fn flush(&self) {
        self.0.ledger.checkpoint();
    }

    fn set_paused(&self, _: Jni<'_>, paused: bool) {
        if paused { self.0.ledger.pause() } else { self.0.ledger.resume() }
    }

    fn stop(&self, _: Jni<'_>) {
        self.0.is_stopped.store(true, Relaxed);
        self.0.ledger.snapshot();
        self.0.ledger.clear();
    }
}
