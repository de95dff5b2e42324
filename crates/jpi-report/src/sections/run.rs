//! What was profiled, for how long, and what the trace lacks.

use indexmap::{IndexMap, IndexSet};
use serde_json::json;
use tptp_protocol::trace::{Encoder, Event, Format, Skipped, TraceOption};

use super::Section;
use crate::View;
use crate::json::Json;
use crate::table::{Cell, Column, Table};
use crate::units::{counted, duration};

const SKIPPED_NAMED_IN_WARNING: usize = 3;
/// How the agent starts its note on filters that let next to nothing through.
pub const COVERAGE_NOTE: &str = "classes seen outside the JDK";
/// The option that a copy of a running trace has in place of an end record.
pub(crate) const SNAPSHOT_KEY: &str = "jpi.snapshot";

/// What follows the last event in a copy of a running trace.
pub fn snapshot_end(format: Format) -> Vec<u8> {
    let (mut encoder, mut bytes) = (Encoder::new(format), Vec::new());
    encoder.event(&TraceOption { key: SNAPSHOT_KEY.to_owned(), value: "true".to_owned() }.into(), &mut bytes);
    encoder.end(&mut bytes);
    bytes
}

#[derive(Default)]
pub struct Run {
    pub program: String,
    pub pid: i64,
    pub host: String,
    pub start_ns: Option<i64>,
    pub last_ns: i64,
    /// Why the trace is incomplete, if it is. Whoever reads the bytes sets it.
    pub cut: Option<String>,
    pub notes: IndexSet<String>,
    pub skipped: Vec<Skipped>,
}

impl Run {
    pub(crate) fn apply(&mut self, event: &Event) {
        match event {
            Event::Node(node) => self.host.clone_from(&node.hostname),
            Event::ProcessCreate(process) => (self.program, self.pid) = (process.name.clone(), process.pid),
            Event::Note(note) => _ = self.notes.insert(note.text.clone()),
            Event::TraceOption(option) if option.key == SNAPSHOT_KEY => {
                self.notes.insert("This is a snapshot, taken while the program ran.".to_owned());
            }
            Event::Skipped(skipped) => self.skipped.push(skipped.clone()),
            _ => {}
        }
        if let Some(time_ns) = event.time_ns().filter(|_| !matches!(event, Event::Node(_) | Event::ProcessCreate(_))) {
            if time_ns != 0 || matches!(event, Event::AgentCreate(_)) {
                self.start_ns.get_or_insert(time_ns);
            }
            self.last_ns = self.last_ns.max(time_ns);
        }
    }

    pub fn title(&self) -> &str {
        if self.program.is_empty() { "Java program" } else { &self.program }
    }

    /// Such as `demo.Main (pid 7 on box): ran 1.20 s, 2 threads, 5 calls`.
    pub fn headline(&self, view: &View) -> String {
        let host = if self.host.is_empty() { String::new() } else { format!(" on {}", self.host) };
        let process = if self.pid == 0 { String::new() } else { format!(" (pid {}{host})", self.pid) };
        let threads = match &view.thread {
            Some(name) => format!("thread {name}"),
            None => counted(view.symbols().threads.len() as i64, "thread"),
        };
        let mut line = format!("{}{process}: {}, {threads}", self.title(), duration(view.profile.duration_ns()));
        if view.call_stats().calls > 0 {
            line += &format!(", {}", counted(view.call_stats().calls, "call"));
        }
        line
    }

    fn skipped_by_reason(&self) -> IndexMap<&str, IndexSet<String>> {
        let mut groups: IndexMap<&str, IndexSet<String>> = IndexMap::new();
        for Skipped { class, method, signature, reason } in &self.skipped {
            let name = if method.is_empty() { class.clone() } else { format!("{class}.{method}{signature}") };
            groups.entry(reason).or_default().insert(name);
        }
        groups
    }
}

impl Section for Run {
    fn json(&self, view: &View, json: &mut Json) {
        let (start_ns, duration_ns) = (view.profile.start_ns(), view.profile.duration_ns());
        json.put("process", json!({"name": self.program, "pid": self.pid, "host": self.host}));
        json.put("start_ns", start_ns);
        json.put("duration_ns", duration_ns);
        json.put("cut", self.cut.is_some());
        json.put("notes", &self.notes);
        let skipped =
            |s: &Skipped| json!({"class": s.class, "method": s.method, "signature": s.signature, "reason": s.reason});
        json.put_list("skipped", self.skipped.iter().map(skipped));
    }

    fn tables(&self, _: &View) -> Vec<Table> {
        let groups = self.skipped_by_reason();
        // The warnings name them all unless there are many.
        if groups.values().all(|names| names.len() <= SKIPPED_NAMED_IN_WARNING) {
            return Vec::new();
        }
        let rows = groups
            .into_iter()
            .flat_map(|(reason, names)| names.into_iter().map(move |name| [Cell::from(reason), name.into()]));
        vec![
            Table::new("skipped", "Not profiled", [Column::text("reason"), Column::text("method or class")])
                .with_rows(rows),
        ]
    }

    fn warnings(&self, _: &View) -> Vec<String> {
        let cut =
            self.cut.iter().map(|why| format!("The trace is cut short ({why}). The figures cover what it holds."));
        let skipped = self.skipped_by_reason().into_iter().map(|(reason, names)| {
            let named: Vec<&str> = names.iter().take(SKIPPED_NAMED_IN_WARNING).map(String::as_str).collect();
            let more = if names.len() > named.len() {
                format!(" and {} more", names.len() - named.len())
            } else {
                String::new()
            };
            format!("Not profiled ({reason}): {}{more}", named.join(", "))
        });
        cut.chain(self.notes.iter().cloned()).chain(skipped).collect()
    }
}
