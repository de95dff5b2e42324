//! What a plug-in can ask of the agent, and the switches that decide what it hears.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use parking_lot::Mutex;
use plugin_bridge::ObjectDetails;
use plugin_bridge::abi::JPI_CALLS;
use plugin_bridge::loader::{Inspector, MethodDetails, Services};
use tptp_protocol::trace::{Event, Note, PluginRecord};

use super::{cells, classes};
use crate::jvm::{Here, Object};
use crate::kernel::{Output, clock, probes, symbols};
use crate::say;

/// The groups of events that are on, in the low half. The high half is the epoch, which rises whenever calls go off.
#[derive(Clone, Copy)]
pub struct Control(pub i64);

impl Control {
    pub fn has(self, events: u32) -> bool {
        self.0 as u32 & events != 0
    }

    pub fn epoch(self) -> i64 {
        self.0 >> 32
    }
}

#[derive(Default)]
pub struct Switches {
    /// Whether a session is running and not paused.
    pub is_recording: bool,
    has_failed: bool,
    turned_off: u32,
}

pub struct State {
    name: String,
    control: &'static AtomicI64,
    switches: Mutex<Switches>,
    epoch_end_ns: AtomicI64,
    pub output: Mutex<Option<Output>>,
}

impl State {
    pub fn new(name: &str, slot: usize) -> State {
        let (switches, epoch_end_ns, output) = Default::default();
        State { name: name.to_owned(), control: cells::control(slot), switches, epoch_end_ns, output }
    }

    #[inline]
    pub fn control(&self) -> Control {
        Control(self.control.load(SeqCst))
    }

    pub fn epoch_end_ns(&self) -> i64 {
        self.epoch_end_ns.load(Relaxed)
    }

    pub fn switch(&self, change: impl FnOnce(&mut Switches)) {
        let mut switches = self.switches.lock();
        let was_recording = switches.is_recording;
        change(&mut switches);
        let events = if switches.is_recording && !switches.has_failed { !switches.turned_off } else { 0 };
        let before = self.control();
        let ends_epoch = before.has(JPI_CALLS & !events) || was_recording && !switches.is_recording;
        if ends_epoch {
            self.epoch_end_ns.store(clock::now_ns(), Relaxed);
        }
        self.control.store((before.epoch() + i64::from(ends_epoch)) << 32 | i64::from(events), SeqCst);
    }

    pub fn is_recording(&self) -> bool {
        self.switches.lock().is_recording
    }

    fn send(&self, event: impl Into<Event>) {
        let (output, event) = (self.output.lock().clone(), event.into());
        output.inspect(|output| output.send(move |trace| trace.event(event)));
    }
}

impl Services for State {
    fn set_enabled(&self, events: u32, enabled: bool) {
        self.switch(|it| it.turned_off = if enabled { it.turned_off & !events } else { it.turned_off | events });
    }

    fn method(&self, id: u32) -> Option<MethodDetails> {
        let symbols::Method { identity, lines, .. } = symbols::find_method(id)?;
        let class = &symbols::class(identity.class).name;
        let names = [class, &*identity.name, &*identity.signature].map(str::to_owned);
        let lines = (lines.0.into(), lines.1.into());
        Some(MethodDetails { class_id: classes::id(class), names, lines, is_static: identity.is_static })
    }

    fn class(&self, id: u32) -> Option<(String, String)> {
        let name = classes::name(id)?;
        let source_file = symbols::find_class(&name).map(|class| symbols::class(class).source.to_string());
        Some((name, source_file.unwrap_or_default()))
    }

    fn record(&self, subject: &str, figure: &str, value: i64) {
        self.send(PluginRecord { plugin: self.name.clone(), subject: subject.into(), figure: figure.into(), value });
    }

    fn note(&self, text: &str) {
        self.send(Note { text: format!("{}: {text}", self.name) });
    }

    fn failed(&self, reason: &str) {
        self.switch(|switches| switches.has_failed = true);
        let text = format!("the plug-in {} is turned off, and its figures are incomplete: {reason}", self.name);
        say(&text);
        self.send(Note { text });
    }

    fn now_ns(&self) -> i64 {
        clock::now_ns()
    }
}

pub struct Scene<'a> {
    pub here: Here<'a>,
    pub monitor: Option<Object<'a>>,
}

impl Inspector for Scene<'_> {
    fn object(&self) -> Option<ObjectDetails> {
        let (jni, object) = (self.here.jni, self.monitor?);
        let name = jni.with_frame(2, |jni| jni.class_name(jni.class_of(object)?)).flatten().ok()?;
        let class = plugin_bridge::ClassId(classes::id(&name));
        Some(ObjectDetails { class, bytes: jni.size_of(object).ok()? })
    }

    fn stack(&self, most: usize) -> Vec<([String; 3], u32)> {
        const DEEPEST: usize = 1 << 16;
        let Here { jni, thread } = self.here;
        let frames = jni.frames_of(thread, most.min(DEEPEST)).into_iter().filter_map(|frame| {
            let method = jni.method_info(frame.method).ok().filter(|method| !probes::is_ours(&method.class))?;
            let line = method.line_at(frame.offset).cast_unsigned();
            Some(([method.class, method.name, method.signature], line))
        });
        frames.collect()
    }
}
