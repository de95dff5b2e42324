//! Encodes one trace. It defines each thread, class and method just before its first use, so a trace names only
//! what ran, and one that starts late is complete.

use rustc_hash::FxHashSet;
use tptp_protocol::filter::Rule;
use tptp_protocol::trace::*;

use super::symbols::{self, ClassId, MethodId};
use super::threads::Thread;
use super::{Sink, clock};
use crate::{jvm, os, say};

const BUFFER_BYTES: usize = 256 << 10;

pub struct TraceWriter {
    /// `None` once it has failed or the trace has ended.
    sink: Option<Box<dyn Sink>>,
    encoder: Encoder,
    buffer: Vec<u8>,
    bytes_written: u64,
    has_ended: bool,
    start_ns: i64,
    /// Whether trivial methods are only counted in this trace.
    pub leaves_trivial_untimed: bool,
    threads: FxHashSet<i32>,
    classes: FxHashSet<ClassId>,
    /// By method id: its class, or 0 until it is defined.
    method_classes: Vec<ClassId>,
}

impl TraceWriter {
    pub(super) fn new(sink: Box<dyn Sink>) -> TraceWriter {
        TraceWriter {
            encoder: Encoder::new(sink.format()),
            sink: Some(sink),
            buffer: Vec::new(),
            bytes_written: 0,
            has_ended: false,
            start_ns: 0,
            leaves_trivial_untimed: false,
            threads: FxHashSet::default(),
            classes: FxHashSet::default(),
            method_classes: Vec::new(),
        }
    }

    #[inline]
    pub fn event(&mut self, event: impl Into<Event>) {
        self.encoder.event(&event.into(), &mut self.buffer);
        if self.buffer.len() >= BUFFER_BYTES {
            self.flush();
        }
    }

    pub fn bytes_written(&self) -> u64 {
        self.bytes_written
    }

    /// Defines the thread if need be, and returns its id.
    pub fn thread(&mut self, thread: &Thread) -> i32 {
        if self.threads.insert(thread.id) {
            let jvm::ThreadNames { name, group, parent_group } = thread.names.lock().clone();
            // Eclipse drops a thread with no name.
            let name = if name.is_empty() { format!("#{}", thread.java_id) } else { name };
            let time_ns = thread.first_seen_ns.max(self.start_ns);
            self.event(ThreadStart { thread: thread.id, time_ns, name, group, parent_group, ..Default::default() });
        }
        thread.id
    }

    pub(super) fn thread_ended(&mut self, thread: &Thread, time_ns: i64) {
        if self.threads.remove(&thread.id) {
            self.event(ThreadEnd { thread: thread.id, time_ns });
        }
    }

    /// Defines the class if need be. `thread` must be defined: Eclipse makes one up for a class that names none.
    pub fn class(&mut self, id: ClassId, thread: i32) {
        if self.classes.insert(id) {
            let class = symbols::class(id);
            let (name, source) = (class.name.to_string(), class.source.to_string());
            self.event(ClassDef {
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
        super::note_program_start();
        let symbols::Method { identity, lines, .. } = symbols::method(id);
        self.class(identity.class, thread);
        self.event(MethodDef {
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
        if let Some(sink) = self.sink.as_mut().filter(|_| !self.buffer.is_empty()) {
            self.bytes_written += self.buffer.len() as u64;
            if let Err(error) = sink.write(&self.buffer) {
                say(format_args!("{error}; the trace stops here, and the program goes on"));
                self.sink = None;
            }
        }
        self.buffer.clear();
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
