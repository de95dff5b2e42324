//! The VM profiler (`VMProf`): collections, class loads and unloads, JNI references and compiled code.

mod classes;
mod code;
mod perf_map;
mod references;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use plugin_bridge::{Interest, Profiler};
use tptp_protocol::options::VmOptions;
use tptp_protocol::trace::{Collections, Note};

use self::classes::Classes;
use self::code::CodeCache;
use self::references::References;
use crate::jvm::{Collector, Direct, Internal, Jni, VmEvent};
use crate::kernel::{Output, Probing, SessionError, clock};
use crate::say;

/// Looking for unloaded classes takes time for each class, so it is not done after every collection.
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);

pub struct VmProfiler(Arc<Recorder>);

struct Recorder {
    output: Output,
    is_paused: AtomicBool,
    is_stopped: AtomicBool,
    collected: SyncSender<()>,
    after_collections: Mutex<Option<Receiver<()>>>,
    collectors: Mutex<Vec<Collector>>,
    classes: Classes,
    code: CodeCache,
    references: References,
}

impl VmProfiler {
    pub fn new(options: &VmOptions, output: Output) -> Result<VmProfiler, SessionError> {
        let (collected, after_collections) = mpsc::sync_channel(1);
        Ok(VmProfiler(Arc::new(Recorder {
            is_paused: false.into(),
            is_stopped: false.into(),
            collected,
            after_collections: Some(after_collections).into(),
            collectors: Mutex::default(),
            classes: Classes::new(output.clone())?,
            code: CodeCache::new(options.perf_map, output.clone()),
            references: References::new(output.clone()),
            output,
        })))
    }
}

impl Recorder {
    fn is_recording(&self) -> bool {
        !self.is_paused.load(Relaxed)
    }

    /// The JVM keeps the sizes of each collector's latest collection only.
    fn send_collections(&self, jni: Jni<'_>) {
        let mut earlier = self.collectors.lock();
        let Ok(now) = jni.collectors(&earlier) else { return };
        for (earlier, now) in
            earlier.iter().zip(&now).filter(|(earlier, now)| now.count > earlier.count && self.is_recording())
        {
            let (used_before, used_after) = now.latest.unwrap_or_default();
            let (count, measured) = (now.count - earlier.count, now.latest.is_some().into());
            let (time_ns, collector) = (clock::now_ns(), now.name.clone());
            self.output.send(move |trace| {
                trace.event(Collections { time_ns, collector, count, measured, used_before, used_after })
            });
        }
        *earlier = now;
    }

    fn follow_collections(&self, jni: Jni<'_>, collections: &Receiver<()>) {
        let (mut swept, mut needs_sweep) = (Instant::now(), false);
        while !self.is_stopped.load(Relaxed) {
            let has_collected = collections.recv_timeout(SWEEP_INTERVAL).is_ok();
            // A concurrent collection ends some time after its last pause.
            if has_collected || needs_sweep {
                self.send_collections(jni);
            }
            needs_sweep |= has_collected;
            if needs_sweep && swept.elapsed() >= SWEEP_INTERVAL {
                self.classes.sweep(jni, self.is_recording());
                (swept, needs_sweep) = (Instant::now(), has_collected);
            }
        }
    }

    fn replay_code(&self, jni: Jni<'_>) {
        if let Err(error) = jni.replay_code() {
            say(format_args!("the profile lacks the code that was compiled before it began: {error}"));
        }
    }
}

impl Probing for VmProfiler {
    fn probes_methods(&self) -> bool {
        false
    }
}

impl Profiler<Direct> for VmProfiler {
    fn interests(&self) -> &[Interest] {
        use Interest::*;
        &[GcStart, GcFinish, ClassLoad, CodeLoad, CodeUnload, Stub, JniReference]
    }

    fn on_event(&self, event: VmEvent<'_>) {
        let (recorder, is_recording) = (&self.0, self.0.is_recording());
        match event {
            VmEvent::GcFinish { .. } => _ = recorder.collected.try_send(()),
            VmEvent::ClassLoad(here, class) => recorder.classes.on_load(here.jni, class, is_recording),
            VmEvent::Internal(Internal::CodeLoad(jni, code)) if is_recording => recorder.code.on_load(jni, code),
            VmEvent::Internal(Internal::CodeUnload { address }) => recorder.code.on_unload(address),
            VmEvent::Internal(Internal::Stub { name, address, size }) => recorder.code.on_stub(name, address, size),
            VmEvent::Internal(Internal::ReferenceMade { here, id, is_weak }) if is_recording => {
                recorder.references.on_made(here, id, is_weak)
            }
            VmEvent::Internal(Internal::ReferenceDeleted { id }) => recorder.references.on_deleted(id),
            _ => {}
        }
    }

    fn start(&self, jni: Jni<'_>) {
        match jni.collectors(&[]) {
            Ok(collectors) => *self.0.collectors.lock() = collectors,
            Err(_) => {
                let text = "this JVM has no java.management module, so the bytes that collections freed are unknown";
                self.0.output.send(|trace| trace.event(Note { text: text.to_owned() }));
            }
        }
        self.0.classes.meet_loaded(jni);
        self.0.replay_code(jni);
        let (recorder, Some(collections)) = (self.0.clone(), self.0.after_collections.lock().take()) else { return };
        if let Err(error) = jni.spawn("jpi-vm", move |jni| recorder.follow_collections(jni, &collections)) {
            say(format_args!("collections will be measured at snapshots only: {error}"));
        }
    }

    fn snapshot(&self, jni: Jni<'_>) {
        self.0.send_collections(jni);
        self.0.classes.sweep(jni, self.0.is_recording());
        self.flush();
    }

    fn flush(&self) {
        if self.0.is_recording() {
            self.0.code.flush();
            self.0.references.flush();
        }
    }

    fn set_paused(&self, jni: Jni<'_>, paused: bool) {
        self.snapshot(jni);
        self.0.is_paused.store(paused, Relaxed);
        if !paused {
            self.0.replay_code(jni);
        }
    }

    fn stop(&self, jni: Jni<'_>) {
        self.snapshot(jni);
        self.0.is_paused.store(true, Relaxed);
        self.0.is_stopped.store(true, Relaxed);
        self.0.classes.forget_all(jni);
    }
}
