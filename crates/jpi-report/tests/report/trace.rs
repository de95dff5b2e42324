//! Builds traces by name.

use jpi_report::Profile;
use tptp_protocol::trace::*;

pub const START_NS: i64 = 1_700_000_000_000_000_000;

#[derive(Clone)]
pub struct Trace {
    pub events: Vec<Event>,
    pub thread: i32,
    pub now_ns: i64,
    classes: Vec<String>,
    methods: Vec<String>,
    depth: [i64; 8],
}

impl Trace {
    pub fn new() -> Trace {
        let mut trace =
            Trace { events: vec![], thread: 1, now_ns: START_NS, classes: vec![], methods: vec![], depth: [0; 8] };
        let (id, time_ns) = (|| "1".to_owned(), START_NS);
        trace.add(Node { id: id(), ..Default::default() });
        trace.add(ProcessCreate {
            id: id(),
            node_id: id(),
            name: "shop.Main".into(),
            pid: 7,
            time_ns,
            ..Default::default()
        });
        let (name, agent_type) = (ADDING_AGENT_NAME.into(), "Profiler".into());
        trace.add(AgentCreate { id: id(), process_id: id(), name, agent_type, time_ns, ..Default::default() });
        trace.add(TraceStart { id: id(), agent_id: id(), time_ns, ..Default::default() });
        trace.start_thread(1, "main");
        trace
    }

    pub fn add(&mut self, event: impl Into<Event>) -> &mut Trace {
        self.events.push(event.into());
        self
    }

    pub fn start_thread(&mut self, thread: i32, name: &str) -> &mut Trace {
        self.thread = thread;
        self.add(ThreadStart { thread, name: name.into(), time_ns: self.now_ns, ..Default::default() })
    }

    pub fn class(&mut self, name: &str) -> i64 {
        if !self.classes.iter().any(|known| known == name) {
            self.classes.push(name.into());
            let class = self.classes.len() as i64;
            self.add(ClassDef { class, thread: 1, name: name.into(), time_ns: START_NS, ..Default::default() });
        }
        self.classes.iter().position(|known| known == name).unwrap() as i64 + 1
    }

    /// `name` is `class.method`. A method whose name starts with `get` is untimed.
    pub fn method(&mut self, name: &str) -> i32 {
        if !self.methods.iter().any(|known| known == name) {
            self.methods.push(name.into());
            let (class, name) = name.rsplit_once('.').unwrap();
            let (class, method, untimed) = (self.class(class), self.methods.len() as i32, name.starts_with("get"));
            self.add(MethodDef {
                class,
                method,
                name: name.into(),
                signature: "()V".into(),
                untimed,
                ..Default::default()
            });
        }
        self.methods.iter().position(|known| known == name).unwrap() as i32 + 1
    }

    pub fn pass(&mut self, ns: i64) -> &mut Trace {
        self.now_ns += ns;
        self
    }

    pub fn enter(&mut self, name: &str) -> &mut Trace {
        let (method, class, thread) = (self.method(name), self.class(name.rsplit_once('.').unwrap().0), self.thread);
        self.depth[thread as usize] += 1;
        let depth = self.depth[thread as usize];
        self.add(MethodEntry { thread, time_ns: self.now_ns, method, class, depth, ..Default::default() })
    }

    pub fn exit(&mut self) -> &mut Trace {
        self.depth[self.thread as usize] -= 1;
        self.add(MethodExit { thread: self.thread, time_ns: self.now_ns, ..Default::default() })
    }

    pub fn call(&mut self, name: &str, ns: i64) -> &mut Trace {
        self.enter(name).pass(ns).exit()
    }

    /// One aggregated node, below callers that have nothing new. `path` is split by spaces.
    pub fn node(&mut self, path: &str, figures: AgMethodEntry) -> &mut Trace {
        let (thread, methods) = (self.thread, path.split(' ').map(|name| self.method(name)).collect::<Vec<_>>());
        for (at, &method) in methods.iter().enumerate() {
            let figures = if at + 1 == methods.len() { figures.clone() } else { AgMethodEntry::default() };
            self.add(AgMethodEntry { thread, method, ..figures });
        }
        methods.into_iter().rev().for_each(|method| _ = self.add(AgMethodExit { thread, method }));
        self
    }

    pub fn allocate(&mut self, object: i64, class: &str, site: &str, size: i64) -> &mut Trace {
        let (class, method) = (self.class(class), self.method(site));
        self.add(ObjAlloc {
            thread: self.thread,
            time_ns: self.now_ns,
            object,
            class,
            method,
            size,
            line: 5,
            ..Default::default()
        })
    }

    /// As our agent reports a site with so many objects that it follows only some. Each has 10 bytes.
    pub fn sampled_site(&mut self, class: &str, objects: i64, live_objects: i64, age: i64) -> &mut Trace {
        let (class, method) = (self.class(class), self.method("shop.Main.main"));
        let (site, bytes, live_bytes) = (class as i32, objects * 10, live_objects * 10);
        self.add(AllocationSite { site, class, method, line: 5 });
        self.add(Allocations {
            thread: 1,
            site,
            context: 0,
            objects,
            bytes,
            live_objects,
            live_bytes,
            age,
            sampled: true,
        })
    }

    pub fn collect(&mut self, pause_ns: i64, freed: &[i64]) -> &mut Trace {
        self.add(GcStart { thread: 1, time_ns: self.now_ns }).pass(pause_ns);
        self.add(GcFinish { thread: 1, time_ns: self.now_ns, ..Default::default() });
        freed.iter().for_each(|&object| _ = self.add(ObjFree { time_ns: self.now_ns, object, ..Default::default() }));
        self
    }

    pub fn block(&mut self, thread: i32, object: i64, owner: i32) -> &mut Trace {
        let stack = vec![Frame { method: "shop.Stock.take".into(), line: 9 }];
        self.add(MonContendedEnter { thread, time_ns: self.now_ns, object, owner, stack })
    }

    pub fn unblock(&mut self, thread: i32, object: i64) -> &mut Trace {
        self.add(MonContendedEntered { thread, time_ns: self.now_ns, object, stack: vec![] })
    }

    pub fn bytes(&self, format: Format) -> Vec<u8> {
        let (mut encoder, mut bytes) = (Encoder::new(format), Vec::new());
        encoder.begin(&mut bytes);
        self.events.iter().for_each(|event| encoder.event(event, &mut bytes));
        encoder.event(&TraceEnd { trace_id: "1".into(), time_ns: self.now_ns }.into(), &mut bytes);
        encoder.end(&mut bytes);
        bytes
    }

    pub fn profile(&self) -> Profile {
        crate::load_bytes(&self.bytes(Format::Binary))
    }
}

pub fn figures(count: i64, base_ns: i64) -> AgMethodEntry {
    AgMethodEntry { count, base_ns, ..Default::default() }
}

pub const HOSTILE: &str = "</script><b>=x;\n\u{1b}[2J";

/// A run of 100 ms with something of everything: 71 ms in 18 calls, 1,816 bytes, a leak and a deadlock.
pub fn shop() -> Trace {
    const MS: i64 = 1_000_000;
    let mut trace = Trace::new();
    trace.allocate(1, "shop.Stock", "shop.Main.main", 16).allocate(2, "shop.Till", "shop.Main.main", 200);
    trace.enter("shop.Main.main").pass(MS);
    for round in 0..4 {
        trace.enter("shop.Cart.checkout").pass(2 * MS).call("db.Query.run", 10 * MS).call("shop.Cart.<init>", MS);
        trace.allocate(10 + round, "shop.Order", "shop.Cart.checkout", 100).allocate(
            20 + round,
            "[B",
            "db.Query.run",
            300,
        );
        trace.exit().call("db.Query.run", 2 * MS).collect(MS, &[20 + round]);
    }
    trace.exit().start_thread(2, HOSTILE).call(&format!("evil.{HOSTILE}.f"), 6 * MS);
    trace.block(2, 1, 1).pass(9 * MS).unblock(2, 1).block(2, 2, 1).block(1, 1, 2).pass(20 * MS);
    trace
}
