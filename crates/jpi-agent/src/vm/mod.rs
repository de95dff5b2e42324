//! The VM profiler (`VMProf`): collections, class loads and unloads, JNI references and compiled code.

mod classes;
mod code;
mod perf_map;
mod references;
mod replay;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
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

/// Bounds for the rest after a question to the JVM that a collection overlapped.
const SHORTEST_REST: Duration = Duration::from_millis(20);
const LONGEST_REST: Duration = Duration::from_secs(30);
/// The heap's last bytes are the program's.
const LEAST_ROOM: i64 = 512 << 10;
const SNAPSHOT_PATIENCE: Duration = Duration::from_secs(3);

/// `None` after a collection. A snapshot sends a channel, and waits for it to be dropped.
type Cue = Option<Sender<()>>;

pub struct VmProfiler(Arc<Recorder>);

struct Recorder {
    output: Output,
    is_paused: AtomicBool,
    is_stopped: AtomicBool,
    pauses: AtomicU64,
    collected: Sender<Cue>,
    after_collections: Mutex<Option<Receiver<Cue>>>,
    collectors: Mutex<Vec<Collector>>,
    classes: Classes,
    code: CodeCache,
    references: References,
}

impl VmProfiler {
    pub fn new(options: &VmOptions, output: Output) -> Result<VmProfiler, SessionError> {
        let (collected, after_collections) = mpsc::channel();
        Ok(VmProfiler(Arc::new(Recorder {
            is_paused: false.into(),
            is_stopped: false.into(),
            pauses: 0.into(),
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
        let (_no_census, mut earlier) = (crate::heap::hold_off_census(), self.collectors.lock());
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

    /// Asking the JVM allocates, so only this thread does: with the heap full, that can block it for good.
    fn follow_collections(&self, jni: Jni<'_>, cues: &Receiver<Cue>) {
        let (mut swept, mut needs_sweep) = (Instant::now(), false);
        let (mut asked, mut rest) = (Instant::now(), Duration::ZERO);
        loop {
            let cues: Vec<Cue> = cues.recv_timeout(SWEEP_INTERVAL).into_iter().chain(cues.try_iter()).collect();
            if self.is_stopped.load(Relaxed) {
                return;
            }
            let is_wanted = cues.iter().any(Option::is_some);
            let has_collected = cues.iter().any(Option::is_none);
            // A concurrent collection ends some time after its last pause.
            if is_wanted || (has_collected || needs_sweep) && asked.elapsed() >= rest {
                let pauses = self.pauses.load(Relaxed);
                if jni.heap_room().is_ok_and(|bytes| bytes >= LEAST_ROOM) {
                    self.send_collections(jni);
                } else if is_wanted {
                    self.note_full_heap();
                }
                // The room may be of no use. Then asking causes the next collection, and so would never end.
                let is_cause = self.pauses.load(Relaxed) != pauses;
                rest = if is_cause { (rest * 8).clamp(SHORTEST_REST, LONGEST_REST) } else { Duration::ZERO };
                asked = Instant::now();
            }
            drop(cues);
            needs_sweep |= has_collected;
            if needs_sweep && swept.elapsed() >= SWEEP_INTERVAL {
                self.classes.sweep(jni, self.is_recording());
                (swept, needs_sweep) = (Instant::now(), has_collected);
            }
        }
    }

    fn note_full_heap(&self) {
        let text = "the heap was too full to ask what the last collections freed".to_owned();
        self.output.send(|trace| trace.event(Note { text }));
    }

    fn replay_code(&self, jni: Jni<'_>) {
        if let Err(error) = replay::run(jni) {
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
            VmEvent::GcFinish { .. } => {
                recorder.pauses.fetch_add(1, Relaxed);
                let _ = recorder.collected.send(None);
            }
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
        // The first time, it has to load a class.
        let _ = jni.heap_room();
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
            say(format_args!("the bytes that collections free will not be measured: {error}"));
        }
    }

    fn snapshot(&self, jni: Jni<'_>) {
        let (asking, answered) = mpsc::channel();
        drop(self.0.collected.send(Some(asking)));
        if answered.recv_timeout(SNAPSHOT_PATIENCE) == Err(RecvTimeoutError::Timeout) {
            self.0.note_full_heap();
        }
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
        // Its thread must not be asleep when the JVM ends, which would wait for it.
        drop(self.0.collected.send(None));
        self.0.classes.forget_all(jni);
    }
}
