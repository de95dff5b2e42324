//! The heap profiler as the kernel sees it, and the moments at which it looks at the heap.

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use jpi_instrument::allocations::{add_contexts, add_counting};
use jpi_instrument::{ClassFile, Patch};
use parking_lot::{Mutex, RwLock};
use plugin_bridge::{Interest, Profiler};
use rustc_hash::{FxHashMap, FxHashSet};
use tptp_protocol::options::{CLIENT_KEY_PREFIX, HeapOptions};
use tptp_protocol::trace::{Note, TraceOption};

use super::included::Included;
use super::layouts::Layouts;
use super::ledger::Ledger;
use super::{COLLECTIONS, FOLLOWS_ALL, cells, census, dump, gate, lanes, lines, paths};
use crate::jvm::{self, Direct, Jni, MethodRef, VmEvent};
use crate::kernel::symbols::MethodId;
use crate::kernel::thread_cells::ThreadCell;
use crate::kernel::{Checkpoint, Output, Probing, TraceWriter, collections, muting, probes};
use crate::say;

/// What all threads share during one session.
pub struct Recording {
    pub options: HeapOptions,
    /// Taken before any lane's lock, never after. `None` once the recording has ended.
    pub ledger: Mutex<Option<Ledger>>,
    /// The entries of all threads' tables.
    pub entries: AtomicUsize,
    pub included: Included,
    pub layouts: OnceLock<Layouts>,
    /// The threads that were running the program before the probes went in.
    pub earlier_threads: OnceLock<FxHashSet<i64>>,
    /// For each method that the JVM has allocated in, its name if the probes count its results.
    pub natives: Mutex<FxHashMap<MethodRef, Option<&'static str>>>,
    pub uncompiled: AtomicU32,
    is_counting: AtomicBool,
    has_ended: AtomicBool,
    /// The program has run before the session, or during a pause.
    has_missed_objects: AtomicBool,
    /// The number of collections at the last sweep.
    swept: AtomicU32,
}

static CURRENT: RwLock<Option<Arc<Recording>>> = RwLock::new(None);

pub fn current() -> Option<Arc<Recording>> {
    CURRENT.read().clone()
}

/// A look at the whole heap, after a full collection.
#[derive(Clone, PartialEq, Eq)]
pub enum Inspection {
    /// Live objects by class, and paths to the sites that grow.
    Census,
    /// Roots and references too.
    Dump,
    /// A dump under a name of the program's, with the time from which objects count as new.
    NamedDump(String, i64),
}

impl Recording {
    #[inline]
    pub fn is_counting(&self) -> bool {
        self.is_counting.load(Relaxed)
    }

    #[inline]
    pub fn has_ended(&self) -> bool {
        self.has_ended.load(Relaxed)
    }

    #[inline]
    pub fn needs_sweep(&self) -> bool {
        self.swept.load(Relaxed) != COLLECTIONS.load(Relaxed) && !collections::are_disabled()
    }

    fn set_counting(&self, is_counting: bool) {
        self.is_counting.store(is_counting, Relaxed);
        cells::set_counting(is_counting);
        lanes::each(self).filter_map(|lane| lane.home).for_each(|home| home.disconnect());
    }

    /// False if there has been no collection since the last sweep, or the program wants no object freed.
    pub fn sweep(&self, jni: Jni<'_>, ledger: &mut Ledger) -> bool {
        let collections = COLLECTIONS.load(Relaxed);
        let is_needed = !collections::are_disabled() && self.swept.swap(collections, Relaxed) != collections;
        if is_needed {
            lanes::each(self).for_each(|mut lane| ledger.adopt(&mut lane));
            ledger.sweep(jni, collections);
        }
        is_needed
    }

    pub fn snapshot(&self, ledger: &mut Ledger, after_collection: bool) {
        lanes::each(self).for_each(|mut lane| ledger.take_counts(&mut lane));
        ledger.send_snapshot(after_collection);
    }

    /// Keeps a file current, in case the process is killed. Any other sink gets ever rarer snapshots.
    fn checkpoint(&self, ledger: &mut Ledger) {
        match ledger.output.ask(TraceWriter::wanted_checkpoint).flatten() {
            Some(Checkpoint::Tail) => {
                lanes::each(self).for_each(|mut lane| ledger.take_counts(&mut lane));
                ledger.send_provisional();
            }
            None if !ledger.is_snapshot_due(false) => {}
            _ => self.snapshot(ledger, false),
        }
    }

    fn with_ledger(&self, work: impl FnOnce(&mut Ledger)) {
        self.ledger.lock().as_mut().map(work);
    }

    /// Returns whether the JVM collected.
    fn inspect(&self, jni: Jni<'_>, ledger: &mut Ledger, inspection: Inspection) -> bool {
        let gate = self.options.totals_only.then(|| gate::close(self));
        let before = COLLECTIONS.load(Relaxed);
        let has_collected = collections::force(jni);
        // A session that is ending gets no more events.
        COLLECTIONS.fetch_max(before + u32::from(has_collected), Relaxed);
        self.sweep(jni, ledger);
        self.snapshot(ledger, has_collected);
        if !has_collected {
            ledger.send_events(vec![Note { text: "live figures include garbage not yet collected".into() }]);
            return false;
        }
        let walk = |jni: Jni<'_>| {
            match (gate, inspection) {
                (Some(gate), _) => census::send(jni, ledger, gate, self.has_missed_objects.load(Relaxed))?,
                (_, Inspection::Census) => {}
                (_, Inspection::Dump) => dump::send(jni, ledger, None, 0)?,
                (_, Inspection::NamedDump(name, base_ns)) => dump::send(jni, ledger, Some(name), base_ns)?,
            }
            paths::send(jni, ledger)
        };
        if let Err(error) = jni.with_frame(16, walk).flatten() {
            ledger.send_events(vec![Note { text: format!("the heap could not be walked: {error}") }]);
        }
        true
    }

    fn last_inspection(&self) -> Inspection {
        if self.options.dump { Inspection::Dump } else { Inspection::Census }
    }

    /// Sends the last figures, unless that has been done.
    fn finish(&self, jni: Jni<'_>) {
        let mut open = self.ledger.lock();
        let Some(ledger) = open.as_mut() else { return };
        self.is_counting.store(false, Relaxed);
        self.has_ended.store(true, Relaxed);
        // During a pause too, the probes must come to the gate.
        cells::set_counting(true);
        self.inspect(jni, ledger, self.last_inspection());
        self.set_counting(false);
        ledger.followed.drain(..).for_each(|followed| followed.object.delete(jni));
        *open = None;
    }

    fn begin(&self, jni: Jni<'_>) -> jvm::Result<()> {
        let layouts = Layouts::measure(jni)?;
        self.layouts.get_or_init(|| layouts);
        let earlier = jni.with_frame(16, |jni| {
            // A carrier may be mounting a virtual thread, and to ask for its stack then would hang it.
            let is_carrier = |thread| {
                let class = jni.with_frame(2, |jni| jni.class_name(jni.class_of(thread)?)).flatten();
                class.is_ok_and(|class| class == "jdk.internal.misc.CarrierThread")
            };
            let threads =
                jni.all_threads()?.into_iter().filter(|&thread| !is_carrier(thread) && jni.has_frames(thread));
            threads.map(|thread| jni.thread_id(thread)).collect::<jvm::Result<_>>()
        })??;
        self.earlier_threads.get_or_init(|| earlier);
        crate::kernel::look_for_program(jni);
        self.has_missed_objects.store(crate::kernel::program_has_started(), Relaxed);
        self.swept.store(COLLECTIONS.load(Relaxed), Relaxed);
        jvm::watch_vm_allocations(true)
    }
}

pub struct HeapProfiler(Arc<Recording>);

impl HeapProfiler {
    pub fn new(options: HeapOptions, output: Output) -> HeapProfiler {
        // Without it, Eclipse takes a trace with objects for a thread profile.
        let key = format!("{CLIENT_KEY_PREFIX}ATTR_HEAP_COLLECT_INSTANCE");
        output.send(|trace| trace.event(TraceOption { key, value: "false".to_owned() }));
        HeapProfiler(Arc::new(Recording {
            ledger: Mutex::new(Some(Ledger::new(options.clone(), output))),
            options,
            entries: AtomicUsize::new(0),
            included: Included::default(),
            layouts: OnceLock::new(),
            earlier_threads: OnceLock::new(),
            natives: Mutex::default(),
            uncompiled: AtomicU32::new(0),
            is_counting: AtomicBool::new(false),
            has_ended: AtomicBool::new(false),
            has_missed_objects: AtomicBool::new(false),
            swept: AtomicU32::new(0),
        }))
    }
}

impl Probing for HeapProfiler {
    fn probe(&self, class: &mut ClassFile<'_>, patch: &mut Patch<'_>, method: MethodId) -> jpi_instrument::Result<()> {
        self.0.included.add(method);
        add_contexts(class, patch, probes::HEAP_CLASS, |line| lines::id(method, line))
    }

    fn hooks_class(&self, name: &str, _: bool, _: Option<&[u8]>) -> bool {
        // JFR rewrites these itself, and warns on the program's output when it meets its own changes again.
        let is_jfr_event =
            ["jdk.internal.event.", "jdk.jfr.events."].iter().any(|it| name.starts_with(it)) && name.ends_with("Event");
        !probes::is_ours(name) && !is_jfr_event
    }

    fn hook(&self, class: &mut ClassFile<'_>, patch: &mut Patch<'_>) -> jpi_instrument::Result<()> {
        let unsafe_class = if jvm::java_release() == 8 { "sun/misc/Unsafe" } else { "jdk/internal/misc/Unsafe" };
        add_counting(class, patch, probes::HEAP_CLASS, unsafe_class)
    }
}

impl Profiler<Direct> for HeapProfiler {
    /// With the first, the kernel puts collections in the trace.
    fn interests(&self) -> &[Interest] {
        &[Interest::GcStart, Interest::GcFinish]
    }

    fn on_event(&self, event: VmEvent<'_>) {
        COLLECTIONS.fetch_add(matches!(event, VmEvent::GcFinish { .. }).into(), Relaxed);
    }

    fn start(&self, jni: Jni<'_>) {
        if let Err(error) = self.0.begin(jni) {
            let text = format!("the heap is not profiled: {error}");
            say(&text);
            self.0
                .ledger
                .lock()
                .take()
                .into_iter()
                .for_each(|mut it| it.send_events(vec![Note { text: text.clone() }]));
            return;
        }
        *CURRENT.write() = Some(self.0.clone());
        FOLLOWS_ALL.store(!self.0.options.totals_only, Relaxed);
        self.0.set_counting(true);
    }

    fn snapshot(&self, jni: Jni<'_>) {
        self.0.with_ledger(|ledger| {
            let has_swept = self.0.sweep(jni, ledger);
            self.0.snapshot(ledger, has_swept);
        });
    }

    fn flush(&self) {
        self.0.with_ledger(|ledger| {
            lanes::each(&self.0).for_each(|mut lane| ledger.adopt(&mut lane));
            ledger.flush();
            if self.0.is_counting() {
                self.0.checkpoint(ledger);
            }
        });
    }

    fn set_paused(&self, jni: Jni<'_>, paused: bool) {
        self.0.has_missed_objects.store(true, Relaxed);
        self.0.with_ledger(|_| self.0.set_counting(!paused));
        self.snapshot(jni);
    }

    fn stop(&self, jni: Jni<'_>) {
        self.0.finish(jni);
        *CURRENT.write() = None;
        // Nothing depends on it: the events are ignored when there is no recording.
        let _ = jvm::watch_vm_allocations(false);
    }
}

/// Collects garbage and looks at the whole heap. Returns whether the JVM collected, if the heap is being profiled.
pub fn inspect(jni: Jni<'_>, inspection: Inspection) -> Option<bool> {
    let recording = current().filter(|recording| recording.is_counting())?;
    let _muted = muting::mute(jni);
    recording.ledger.lock().as_mut().map(|ledger| recording.inspect(jni, ledger, inspection))
}

pub fn inspect_as_at_the_end(jni: Jni<'_>) {
    current().map(|recording| inspect(jni, recording.last_inspection()));
}

/// A program that asks for collections may allocate too little between them to lead to sweeps.
pub fn on_explicit_collection(jni: Jni<'_>) {
    let Some(recording) = current().filter(|recording| recording.is_counting()) else { return };
    recording.with_ledger(|ledger| {
        recording.sweep(jni, ledger);
        recording.snapshot(ledger, true);
    });
}

pub fn on_program_end(jni: Jni<'_>) {
    let _muted = muting::mute(jni);
    crate::kernel::look_for_program(jni);
    current().inspect(|recording| recording.finish(jni));
}
