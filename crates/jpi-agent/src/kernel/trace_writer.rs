//! Encodes one trace. It defines each thread, class and method just before its first use, so a trace names only
//! what ran, and one that starts late is complete.

use std::io;
use std::path::PathBuf;

use jpi_live::{Ledger, ReaderId};
use rustc_hash::{FxHashMap, FxHashSet};
use tptp_protocol::filter::Rule;
use tptp_protocol::trace::*;

use super::symbols::{self, ClassId, MethodId};
use super::threads::Thread;
use super::{Checkpoint, Sink, clock};
use crate::{jvm, os, say};

const BUFFER_BYTES: usize = 256 << 10;

pub struct TraceWriter {
    /// `None` once it has failed or the trace has ended.
    sink: Option<Box<dyn Sink>>,
    encoder: Encoder,
    buffer: Vec<u8>,
    /// The encoder and the buffer of a checkpoint's tail, while one is being written.
    tail: Option<(Encoder, Vec<u8>)>,
    /// By profiler: what its next snapshot would add. Each tail ends with these.
    provisional: FxHashMap<&'static str, Vec<Event>>,
    bytes_written: u64,
    has_ended: bool,
    start_ns: i64,
    /// Whether trivial methods are only counted in this trace.
    pub leaves_trivial_untimed: bool,
    /// Each class's objects and bytes at this trace's last census of the heap.
    pub census: FxHashMap<ClassId, (i64, i64)>,
    /// Whether events may name a thread by its object.
    pub gives_threads_objects: bool,
    /// The live ones, each with the name that the trace has for it.
    threads: FxHashMap<i32, String>,
    classes: FxHashSet<ClassId>,
    /// By method id: its class, or 0 until it is defined.
    method_classes: Vec<ClassId>,
    /// Then it needs no checkpoints, and a file only grows, so that it can be followed.
    pub(super) has_regular_snapshots: bool,
    /// The only threads whose calls go into the trace, if the program has chosen any.
    pub calling_threads: Option<[i32; 2]>,
    /// The events so far, folded, once somebody has asked for them.
    ledger: Option<Box<Ledger>>,
    told: FxHashSet<String>,
}

impl TraceWriter {
    pub(super) fn new(sink: Box<dyn Sink>) -> TraceWriter {
        TraceWriter {
            encoder: Encoder::new(sink.format()),
            has_regular_snapshots: false,
            calling_threads: None,
            ledger: sink.is_watched().then(Box::default),
            told: FxHashSet::default(),
            sink: Some(sink),
            buffer: Vec::new(),
            tail: None,
            provisional: FxHashMap::default(),
            bytes_written: 0,
            has_ended: false,
            start_ns: 0,
            leaves_trivial_untimed: false,
            census: FxHashMap::default(),
            gives_threads_objects: false,
            threads: FxHashMap::default(),
            classes: FxHashSet::default(),
            method_classes: Vec::new(),
        }
    }

    #[inline]
    pub fn event(&mut self, event: impl Into<Event>) {
        let event = event.into();
        if self.calling_threads.is_some_and(|chosen| calling_thread(&event).is_some_and(|it| !chosen.contains(&it))) {
            return;
        }
        if let Some(ledger) = &mut self.ledger {
            ledger.profile.apply(&event);
        }
        self.encoder.event(&event, &mut self.buffer);
        if self.buffer.len() >= BUFFER_BYTES {
            self.flush();
        }
    }

    pub fn wanted_checkpoint(&mut self) -> Option<Checkpoint> {
        self.sink.as_ref().filter(|_| !self.has_regular_snapshots)?.checkpoint()
    }

    /// Replaces a profiler's share of the tails to come. It must take that back before it sends the figures for good.
    pub fn set_provisional(&mut self, profiler: &'static str, events: Vec<Event>) {
        self.provisional.insert(profiler, events);
    }

    /// A whole checkpoint, for a trace with no call totals.
    pub(super) fn checkpoint(&mut self) {
        if self.provisional.values().any(|events| !events.is_empty()) {
            self.begin_checkpoint();
        }
        self.end_checkpoint();
    }

    /// Begins a checkpoint, if the sink wants one.
    pub fn begin_checkpoint(&mut self) -> Option<Checkpoint> {
        let kind = self.wanted_checkpoint()?;
        self.tail = (kind == Checkpoint::Tail).then(|| (self.encoder.clone(), Vec::new()));
        Some(kind)
    }

    /// Writes an event that the next checkpoint, or the end of the trace, takes back.
    pub fn tail_event(&mut self, event: impl Into<Event>) {
        let Some((encoder, buffer)) = &mut self.tail else { return };
        encoder.event(&event.into(), buffer);
        if buffer.len() >= BUFFER_BYTES {
            let events = std::mem::take(buffer);
            self.use_sink(|sink| sink.write_tail(&events));
        }
    }

    pub fn end_checkpoint(&mut self) {
        let provisional = std::mem::take(&mut self.provisional);
        provisional.values().flatten().for_each(|event| self.tail_event(event.clone()));
        self.provisional = provisional;
        let saved = Saved { time_ns: clock::now_ns() };
        if self.tail.is_some() {
            self.tail_event(saved);
        } else if self.wanted_checkpoint() == Some(Checkpoint::Snapshot) {
            self.event(saved);
        }
        self.flush();
        if let Some((_, events)) = self.tail.take() {
            self.use_sink(|sink| sink.write_tail(&events));
        }
        self.use_sink(|sink| sink.publish());
    }

    /// The tail's encoder must hear of definitions too, to cap its counts for Eclipse.
    fn define(&mut self, definition: impl Into<Event>) {
        let definition = definition.into();
        self.tail.iter_mut().for_each(|(encoder, _)| encoder.event(&definition, &mut Vec::new()));
        self.event(definition);
    }

    /// The first call reads back what was written before it.
    pub fn ledger(&mut self) -> io::Result<&mut Ledger> {
        if self.ledger.is_none() {
            self.flush();
            let sink = self.sink.as_mut().ok_or_else(|| io::Error::other("it could not be written"))?;
            let mut ledger = Box::<Ledger>::default();
            read(sink.so_far()?, |event| ledger.profile.apply(&event)).map_err(io::Error::other)?;
            self.ledger = Some(ledger);
        }
        Ok(self.ledger.get_or_insert_default())
    }

    pub fn forget_reader(&mut self, reader: ReaderId) {
        self.ledger.iter_mut().for_each(|ledger| ledger.forget(reader));
    }

    /// Shows a message to whoever asked for this trace, unless they have seen it.
    pub fn tell(&mut self, text: String) {
        match &mut self.sink {
            _ if self.told.contains(&text) => {}
            Some(sink) => sink.tell(&text),
            None => say(&text),
        }
        self.told.insert(text);
    }

    /// See [`Sink::save_copy`]. The user is told how it went.
    pub fn save_copy(&mut self, label: &str) -> Option<PathBuf> {
        self.flush();
        let saved = self.sink.as_mut()?.save_copy(label);
        let path = saved.map_err(|error| self.tell(format!("cannot save a snapshot: {error}"))).ok()??;
        self.tell(format!("saved a snapshot as {}", path.display()));
        Some(path)
    }

    pub(super) fn is_called_off(&self) -> bool {
        self.sink.as_ref().is_some_and(|sink| sink.is_called_off())
    }

    /// Gives the sink a turn, even if there are no events for it.
    pub fn wake_sink(&mut self) {
        self.flush();
        self.use_sink(|sink| sink.write(&[]));
    }

    pub fn has_failed(&self) -> bool {
        self.sink.is_none()
    }

    pub fn bytes_written(&self) -> u64 {
        self.bytes_written
    }

    /// Defines the thread if need be, and returns its id.
    pub fn thread(&mut self, thread: &Thread) -> i32 {
        if !self.threads.contains_key(&thread.id) {
            let jvm::ThreadNames { group, parent_group, .. } = thread.names.lock().clone();
            let (name, time_ns) = (thread.shown_name(), thread.first_seen_ns.max(self.start_ns));
            let object =
                if self.gives_threads_objects && !thread.is_crowd() { Thread::object_id(thread.java_id) } else { 0 };
            self.threads.insert(thread.id, name.clone());
            self.event(ThreadStart { thread: thread.id, time_ns, name, group, parent_group, object });
        }
        thread.id
    }

    pub(super) fn update_name(&mut self, thread: &Thread) {
        let name = thread.shown_name();
        if let Some(written) = self.threads.get_mut(&thread.id).filter(|written| **written != name) {
            written.clone_from(&name);
            self.event(ThreadName { thread: thread.id, name });
        }
    }

    pub(super) fn thread_ended(&mut self, thread: &Thread, time_ns: i64) {
        self.update_name(thread);
        if self.threads.remove(&thread.id).is_some() {
            self.event(ThreadEnd { thread: thread.id, time_ns });
        }
    }

    /// Defines the class if need be. `thread` must be defined: Eclipse makes one up for a class that names none.
    pub fn class(&mut self, id: ClassId, thread: i32) {
        if self.classes.insert(id) {
            let class = symbols::class(id);
            let (name, source) = (class.name.to_string(), class.source.to_string());
            self.define(ClassDef {
                thread,
                time_ns: self.start_ns,
                class: id.into(),
                name,
                source,
                ..Default::default()
            });
        }
    }

    /// Defines the method and its class if need be, and returns the class.
    #[inline]
    pub fn method(&mut self, id: MethodId, thread: i32) -> ClassId {
        match self.method_classes.get(id as usize) {
            Some(&class) if class != 0 => class,
            _ => self.define_method(id, thread),
        }
    }

    pub fn knows_method(&self, id: MethodId) -> bool {
        self.method_classes.get(id as usize).is_some_and(|&class| class != 0)
    }

    #[cold]
    fn define_method(&mut self, id: MethodId, thread: i32) -> ClassId {
        let symbols::Method { identity, lines, .. } = symbols::method(id);
        super::program::saw_call(&symbols::class(identity.class).name);
        self.class(identity.class, thread);
        self.define(MethodDef {
            method: id.cast_signed(),
            class: identity.class.into(),
            name: identity.name.to_string(),
            signature: identity.signature.to_string(),
            is_static: identity.is_static,
            is_synchronized: identity.is_synchronized,
            start_line: lines.0.into(),
            end_line: lines.1.into(),
            untimed: identity.is_trivial && self.leaves_trivial_untimed,
            ..Default::default()
        });
        self.method_classes.resize(self.method_classes.len().max(id as usize + 1), 0);
        self.method_classes[id as usize] = identity.class;
        identity.class
    }

    /// An id for a part of this trace's header, unlike that of any other trace.
    fn id(&self, part: &str) -> String {
        format!("{part}-{}-{}", std::process::id(), self.start_ns)
    }

    /// Writes the header. `command` is the main class or jar with its arguments, which are left out: they may be secret.
    pub(super) fn begin(&mut self, time_ns: i64, command: &str, rules: &[Rule], options: Vec<TraceOption>) {
        self.start_ns = time_ns;
        self.encoder.begin(&mut self.buffer);
        let (node_id, process_id, agent_id) = (self.id("node"), self.id("process"), self.id("agent"));
        let (hostname, ip_address) = (os::host_name(), "127.0.0.1".to_owned());
        self.event(Node { id: node_id.clone(), hostname, ip_address, ..Default::default() });
        let (name, pid) = (command.split(' ').next().unwrap_or_default().to_owned(), std::process::id().into());
        self.event(ProcessCreate { id: process_id.clone(), name, pid, node_id, time_ns, ..Default::default() });
        self.event(AgentCreate {
            id: agent_id.clone(),
            process_id,
            name: ADDING_AGENT_NAME.to_owned(),
            agent_type: "Profiler".to_owned(),
            time_ns,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            ..Default::default()
        });
        self.event(TraceStart { id: self.id("trace"), agent_id, time_ns, ..Default::default() });
        for rule in rules {
            let ((pattern, generic_pattern), (method_pattern, method_generic_pattern)) =
                (starless(&rule.class), starless(&rule.method));
            let (mode, method_mode) = (rule.mode().to_owned(), rule.mode().to_owned());
            self.event(Filter { pattern, generic_pattern, mode, method_pattern, method_generic_pattern, method_mode });
        }
        options.into_iter().for_each(|option| self.event(option));
        self.event(RuntimeInitDone { thread: 0, time_ns });
    }

    pub(super) fn end(&mut self) {
        let time_ns = clock::now_ns();
        self.event(RuntimeShutdown { thread: 0, time_ns });
        self.event(TraceEnd { trace_id: self.id("trace"), time_ns });
        self.event(AgentDestroy { agent_id: self.id("agent"), time_ns });
        self.flush();
        if let Some(Err(error)) = self.sink.take().map(|mut sink| sink.finish(self.encoder.end_bytes())) {
            say(error);
        }
        self.has_ended = true;
    }

    pub(super) fn has_ended(&self) -> bool {
        self.has_ended
    }

    pub(super) fn flush(&mut self) {
        let mut events = std::mem::take(&mut self.buffer);
        if !events.is_empty() && self.sink.is_some() {
            self.bytes_written += events.len() as u64;
            self.use_sink(|sink| sink.write(&events));
        }
        events.clear();
        self.buffer = events;
    }

    fn use_sink(&mut self, work: impl FnOnce(&mut (dyn Sink + 'static)) -> std::io::Result<()>) {
        if let Some(Err(error)) = self.sink.as_deref_mut().map(work) {
            say(format_args!("{error}; the trace stops here, and the program goes on"));
            self.sink = None;
        }
    }
}

fn calling_thread(event: &Event) -> Option<i32> {
    match event {
        Event::MethodEntry(MethodEntry { thread, .. })
        | Event::MethodExit(MethodExit { thread, .. })
        | Event::AgMethodEntry(AgMethodEntry { thread, .. })
        | Event::AgMethodExit(AgMethodExit { thread, .. }) => Some(*thread),
        _ => None,
    }
}

/// A pattern as a `filter` event gives it: without its star, and with a word for where that was.
fn starless(pattern: &str) -> (String, String) {
    let (text, place) = match (pattern.strip_suffix('*'), pattern.strip_prefix('*')) {
        (Some(text), _) => (text, "SUFFIX"),
        (None, Some(text)) => (text, "PREFIX"),
        (None, None) => (pattern, "NONE"),
    };
    (text.to_owned(), place.to_owned())
}
