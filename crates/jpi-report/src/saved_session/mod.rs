//! Turns the model that the workbench saves (`.trcaxmi`) back into events.
//!
//! The file is XMI. References are positions, such as `//@process/@threads.7`, and may point forward, so the model is
//! read whole; it once fitted in the workbench's memory. Zero values are left out, and times count from the agent's.

mod xmi;

use std::io::BufRead;

use rustc_hash::FxHashMap;
use tptp_protocol::trace::*;

use self::xmi::{Item, MAX_MODEL_BYTES, parse};
use crate::symbols::PRIMITIVES;
use crate::{LoadError, Reading};

/// The id of the loader's stand-in for `java.lang.Class`, whose instances it makes up.
const CLASS_CLASS_ID: i64 = -1_073_741_823;

pub(crate) fn is_one(head: &[u8]) -> bool {
    String::from_utf8_lossy(head).contains("eclipse.org/hyades/models/hierarchy.xmi")
}

pub(crate) fn read(input: impl BufRead, sink: &mut dyn FnMut(&Event)) -> Result<Reading, LoadError> {
    let (document, cut) = parse(input, MAX_MODEL_BYTES).map_err(LoadError::PastLimit)?;
    let agent = document.all("TRCAgent").first().ok_or(LoadError::NotTheAgentFile)?;
    let process = agent.all("process").first().ok_or(LoadError::Empty)?;
    let start_ns = agent.ns("startTime");
    let mut replay = Replay { process, start_ns, sink, classes: FxHashMap::default(), methods: FxHashMap::default() };
    let (id, name) = (|| "saved".to_owned(), process.text("name").to_owned());
    replay.emit(Node { id: id(), ..Node::default() });
    replay.emit(ProcessCreate {
        id: id(),
        node_id: id(),
        name,
        pid: process.number("pid"),
        time_ns: start_ns,
        ..Default::default()
    });
    let (name, agent_type) = (ADDING_AGENT_NAME.into(), "Profiler".into());
    replay.emit(AgentCreate { id: id(), process_id: id(), name, agent_type, time_ns: start_ns, ..Default::default() });
    replay.emit(TraceStart { id: id(), agent_id: id(), time_ns: start_ns, ..Default::default() });
    let stalled = |thread: &Item| thread.all("threadEvents").iter().any(|event| event.kind().contains("Waiting"));
    if process.all("threads").iter().any(stalled) {
        let key = "org.eclipse.tptp.platform.jvmti.client.ATTR_EXEC_CONTENTION_ANALYSIS".into();
        replay.emit(TraceOption { key, value: "true".into() });
    }
    replay.definitions();
    replay.objects();
    replay.calls();
    replay.thread_events();
    if cut.is_none() {
        let time_ns = replay.time(process, "lastEventTime").max(replay.time(process, "stopTime"));
        replay.emit(TraceEnd { trace_id: id(), time_ns });
    }
    Ok(Reading { cut, ..Reading::default() })
}

struct Replay<'a> {
    process: &'a Item,
    start_ns: i64,
    sink: &'a mut dyn FnMut(&Event),
    /// Ids by reference. A method has its class's too.
    classes: FxHashMap<String, i64>,
    methods: FxHashMap<String, (i32, i64)>,
}

impl<'a> Replay<'a> {
    fn emit(&mut self, event: impl Into<Event>) {
        (self.sink)(&event.into());
    }

    fn time(&self, item: &Item, name: &str) -> i64 {
        self.start_ns.saturating_add(item.ns(name))
    }

    /// The item that a reference such as `//@process/@objects.3` names.
    fn follow(&self, reference: &str) -> Option<&'a Item> {
        reference.strip_prefix("//@process/@")?.split("/@").try_fold(self.process, |item, step| {
            let (feature, index) = step.split_once('.')?;
            item.all(feature).get(index.parse::<usize>().ok()?)
        })
    }

    /// Each class with its reference and its package's name.
    fn each_class(&self) -> impl Iterator<Item = (String, &'a str, &'a Item)> + use<'a> {
        self.process.all("packages").iter().enumerate().flat_map(|(at, package)| {
            let classes = package.all("classes").iter().enumerate();
            classes.map(move |(index, class)| {
                (format!("//@process/@packages.{at}/@classes.{index}"), package.text("name"), class)
            })
        })
    }

    fn definitions(&mut self) {
        for (item, thread) in self.process.all("threads").iter().zip(1..) {
            let (name, group) = (item.text("name").into(), item.text("groupName").into());
            let times = item.all("threadEvents").iter().map(|event| self.time(event, "time"));
            let time_ns = times.fold(self.time(item, "startTime"), i64::min);
            self.emit(ThreadStart { thread, name, group, time_ns, ..Default::default() });
        }
        for ((reference, package, item), class) in self.each_class().zip(1..) {
            let name =
                if package.is_empty() { item.text("name").into() } else { format!("{package}.{}", item.text("name")) };
            let name = if name.ends_with("[]") { descriptor(&name).replace('/', ".") } else { name };
            let source = self.follow(item.text("sourceInfo")).map_or("", |info| info.text("location")).into();
            self.emit(ClassDef {
                thread: 1,
                time_ns: self.time(item, "loadTime"),
                class,
                name,
                source,
                ..Default::default()
            });
            for (index, def) in item.all("methods").iter().enumerate() {
                let method = self.methods.len() as i32 + 1;
                self.methods.insert(format!("{reference}/@methods.{index}"), (method, class));
                let name = match def.text("name") {
                    _ if def.text("origName") == "-clinit-" => "<clinit>",
                    "-clinit-" => "<clinit>",
                    name if name == item.text("name") => "<init>",
                    name => name,
                };
                let signature = method_descriptor(def.text("signature"));
                self.emit(MethodDef {
                    method,
                    class,
                    name: name.into(),
                    signature,
                    start_line: def.number("lineNo"),
                    ..Default::default()
                });
            }
            self.classes.insert(reference, class);
        }
    }

    /// The model may keep only some objects, or only totals. The rest of a class's totals is spread evenly over
    /// stand-ins, so that every class and site adds up as it did in the workbench.
    fn objects(&mut self) {
        let mut kept: FxHashMap<&str, indexmap::IndexMap<i64, &Item>> = FxHashMap::default();
        for object in self.process.all("objects") {
            kept.entry(object.text("isA")).or_default().insert(object.number("id"), object);
        }
        let mut spare_ids = 1i64 << 40..;
        for ((reference, _, item), class) in
            self.each_class().zip(1..).filter(|((.., item), _)| item.number("id") != CLASS_CLASS_ID)
        {
            let mut ids = kept.remove(reference.as_str()).unwrap_or_default().into_iter().filter(|&(id, _)| id > 0);
            let sites: Vec<_> = (item.all("allocationSites").iter())
                .map(|site| (self.methods.get(site.text("method")).map_or(0, |ids| ids.0), site))
                .collect();
            let mut sites = sites.into_iter().flat_map(|(method, site)| {
                (0..site.number("objectsCreated")).map(move |_| (method, site.number("lineNumber")))
            });
            let figure = |name| item.number(name).clamp(0, i32::MAX.into());
            let (freed, freed_bytes) = (figure("collectedInstances"), figure("collectedSize"));
            let live = (figure("totalInstances") - freed, figure("totalSize") - freed_bytes, false);
            for (count, bytes, is_freed) in [live, (freed, freed_bytes, true)] {
                for index in 0..count {
                    let known = ids.next().map(|(id, object)| (id, object.position("thread")));
                    let (object, thread) = known.or_else(|| Some((spare_ids.next()?, 0))).unwrap_or_default();
                    let (size, time_ns) = (bytes / count + i64::from(index < bytes % count), self.start_ns);
                    let (method, line) = sites.next().unwrap_or_default();
                    self.emit(ObjAlloc { thread, time_ns, object, class, size, method, line, ..Default::default() });
                    if is_freed {
                        self.emit(ObjFree { time_ns, object, ..Default::default() });
                    }
                }
            }
        }
        if spare_ids.start > 1 << 40 || self.each_class().any(|(.., class)| !class.all("allocationSites").is_empty()) {
            let text = "A saved session keeps totals by class and counts by site, so a site's bytes and live objects are estimates.";
            self.emit(Note { text: text.into() });
        }
        for item in self.process.all("gcEvents") {
            let time_ns = self.time(item, "time");
            let (total_bytes, used_bytes) = (item.number("totalObjectSpace"), item.number("usedObjectSpace"));
            match item.text("type") {
                "start" => self.emit(GcStart { thread: 1, time_ns }),
                _ => self.emit(GcFinish { thread: 1, time_ns, total_bytes, used_bytes, ..Default::default() }),
            }
        }
    }

    fn calls(&mut self) {
        let invocations = self.process.all("invocations");
        if invocations.is_empty() {
            return self.flat_totals();
        }
        let mut callees = vec![Vec::new(); invocations.len() + 1];
        for (index, item) in invocations.iter().enumerate().rev() {
            let position = index + 1;
            let caller = usize::try_from(item.position("invokedBy")).ok().filter(|&caller| caller < position);
            callees[caller.unwrap_or(0)].push((position, 1i64));
        }
        // A depth of 0 marks the way out of a call.
        let mut todo = std::mem::take(&mut callees[0]);
        while let Some((position, depth)) = todo.pop() {
            let item = &invocations[position - 1];
            let (thread, (method, class)) =
                (item.position("thread"), self.methods.get(item.text("method")).copied().unwrap_or_default());
            match (item.kind() == "TRCAggregatedMethodInvocation", depth) {
                (true, 0) => self.emit(AgMethodExit { thread, method }),
                (true, _) => {
                    let (base_ns, min_ns, max_ns) = (item.ns("baseTime"), item.ns("minTime"), item.ns("maxTime"));
                    self.emit(AgMethodEntry {
                        thread,
                        method,
                        count: item.number("count"),
                        base_ns,
                        min_ns,
                        max_ns,
                        ..Default::default()
                    });
                }
                (false, 0) => {
                    // A call that never ended lasted as long as the trace.
                    let ended = item.ns("exitTime") != 0;
                    let time_ns =
                        if ended { self.time(item, "exitTime") } else { self.time(self.process, "lastEventTime") };
                    let (cpu_ns, overhead_ns) = (item.ns("cpuTime"), item.ns("overhead"));
                    self.emit(MethodExit { thread, time_ns, cpu_ns, overhead_ns, ..Default::default() });
                }
                (false, _) => {
                    let (time_ns, ticket) = (self.time(item, "entryTime"), item.number("ticket"));
                    self.emit(MethodEntry { thread, time_ns, method, class, depth, ticket, ..Default::default() });
                }
            }
            if depth > 0 {
                todo.push((position, 0));
                todo.extend(callees[position].iter().map(|&(callee, _)| (callee, depth + 1)));
            }
        }
    }

    /// In its statistics modes the workbench keeps totals only, with no callers or threads.
    fn flat_totals(&mut self) {
        let called = self
            .each_class()
            .flat_map(|(.., class)| class.all("methods"))
            .zip(1..)
            .filter(|(item, _)| item.number("calls") > 0);
        let thread = self.process.all("threads").len() as i32 + 1;
        for (rank, (item, method)) in called.enumerate() {
            if rank == 0 {
                self.emit(Note { text: "The session was saved with totals only, so it has no callers.".into() });
                self.emit(ThreadStart {
                    thread,
                    time_ns: self.start_ns,
                    name: "(all threads)".into(),
                    ..Default::default()
                });
            }
            self.emit(AgMethodEntry {
                thread,
                method,
                count: item.number("calls"),
                base_ns: item.ns("baseTime"),
                cpu_ns: item.ns("totalCpuTime"),
                ..Default::default()
            });
            self.emit(AgMethodExit { thread, method });
            self.emit(MethodTotal { method, total_ns: item.ns("cumulativeTime") });
        }
    }

    fn thread_events(&mut self) {
        let mut events: Vec<Event> = Vec::new();
        for (owner, thread) in self.process.all("threads").iter().zip(1..) {
            let mut resume: Option<Box<dyn Fn(i64) -> Event>> = None;
            for item in owner.all("threadEvents") {
                let time_ns = self.time(item, "time");
                let object = |name| self.follow(item.text(name)).map_or(0, |object| object.number("id"));
                match item.kind() {
                    "TRCThreadWaitingForLockEvent" | "TRCThreadDeadLockEvent" => {
                        let (object, owner) = (object("lockedObject"), item.position("lockingThread"));
                        events.push(MonContendedEnter { thread, time_ns, object, owner, stack: stack(item) }.into());
                        resume = Some(Box::new(move |time_ns| {
                            MonContendedEntered { thread, time_ns, object, stack: vec![] }.into()
                        }));
                    }
                    "TRCThreadWaitingForObjectEvent" | "TRCThreadWaitingForJoinEvent" => {
                        let (object, timeout_ms) = (object("objectWaitingFor"), item.number("timeout"));
                        events.push(
                            MonWait { thread, time_ns, object, timeout_ms, stack: stack(item), ..Default::default() }
                                .into(),
                        );
                        resume = Some(Box::new(move |time_ns| {
                            MonWaited { thread, time_ns, object, ..Default::default() }.into()
                        }));
                    }
                    "TRCThreadSleepingEvent" => {
                        events.push(ThreadSleepStart { thread, time_ns }.into());
                        resume = Some(Box::new(move |time_ns| ThreadSleepEnd { thread, time_ns }.into()));
                    }
                    // A thread that was waiting when profiling began gets its start after its wait.
                    "TRCThreadRunningEvent" if item.text("time") == owner.text("startTime") => {}
                    "TRCThreadRunningEvent" => events.extend(resume.take().map(|event| event(time_ns))),
                    _ => {}
                }
            }
            if owner.ns("stopTime") != 0 {
                events.push(ThreadEnd { thread, time_ns: self.time(owner, "stopTime") }.into());
            }
        }
        events.sort_by_key(Event::time_ns);
        events.into_iter().for_each(|event| self.emit(event));
    }
}

fn stack(event: &Item) -> Vec<Frame> {
    let values = |name: &str| -> Vec<String> {
        let annotations = event.all("annotations").iter().filter(|annotation| annotation.text("name") == name);
        annotations.flat_map(|annotation| annotation.all("values")).map(|value| value.text.clone()).collect()
    };
    Frame::stack(values("callStackDumpMethods"), &values("callStackDumpLineNumbers"))
}

/// `(I[La/B;)J` for `(int, a.B[]) long`.
fn method_descriptor(shown: &str) -> String {
    let (parameters, result) = shown.trim_start_matches('(').split_once(')').unwrap_or_default();
    let parameters: String =
        parameters.split(',').map(str::trim).filter(|name| !name.is_empty()).map(descriptor).collect();
    format!("({parameters}){}", descriptor(if result.trim().is_empty() { "void" } else { result.trim() }))
}

fn descriptor(shown: &str) -> String {
    let element = shown.trim_end_matches("[]");
    let primitive = PRIMITIVES.iter().find(|(_, name)| *name == element).map(|(code, _)| code.to_string());
    "[".repeat((shown.len() - element.len()) / 2)
        + &primitive.unwrap_or_else(|| format!("L{};", element.replace('.', "/")))
}
