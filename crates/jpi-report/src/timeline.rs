//! Spans on a time axis. The HTML timelines and Chrome trace events are made from them.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use serde::Serialize;

#[derive(Serialize)]
pub struct Timeline {
    pub id: &'static str,
    pub title: &'static str,
    /// What was left out, if anything.
    pub omission: Option<String>,
    pub labels: IndexSet<String, FxBuildHasher>,
    pub lanes: Vec<Lane>,
}

#[derive(Serialize)]
pub struct Lane {
    pub name: String,
    pub spans: Vec<Span>,
}

#[derive(Clone, Copy)]
pub struct Span {
    /// From the start of the trace.
    pub start_ns: i64,
    pub duration_ns: i64,
    /// The row within the lane. In one row, later spans are drawn over earlier ones.
    pub row: u32,
    /// An index into the timeline's labels.
    pub label: u32,
    pub kind: SpanKind,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum SpanKind {
    Call,
    Running,
    Blocked,
    Waiting,
    Sleeping,
    Deadlocked,
    Pause,
}

impl Serialize for Span {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.start_ns, self.duration_ns, self.row, self.label, self.kind).serialize(serializer)
    }
}

impl Timeline {
    pub fn new(id: &'static str, title: &'static str, omission: Option<String>) -> Timeline {
        Timeline { id, title, omission, labels: IndexSet::default(), lanes: Vec::new() }
    }

    pub fn label(&mut self, text: String) -> u32 {
        self.labels.insert_full(text).0 as u32
    }
}

/// Keeps the longest of any number of things, in bounded memory.
pub struct Longest<T> {
    limit: usize,
    shortest_ns: i64,
    offered: i64,
    kept: Vec<(i64, T)>,
}

impl<T> Longest<T> {
    pub fn new(limit: usize) -> Longest<T> {
        Longest { limit, shortest_ns: if limit == 0 { i64::MAX } else { i64::MIN }, offered: 0, kept: Vec::new() }
    }

    #[inline]
    pub fn offer(&mut self, duration_ns: i64, thing: T) {
        self.offered += 1;
        if duration_ns > self.shortest_ns {
            self.kept.push((duration_ns, thing));
            if self.kept.len() > self.limit {
                self.drop_shortest_quarter();
            }
        }
    }

    #[cold]
    fn drop_shortest_quarter(&mut self) {
        self.shortest_ns = self.kept.select_nth_unstable_by_key(self.limit / 4, |kept| kept.0).1.0;
        self.kept.retain(|kept| kept.0 > self.shortest_ns);
    }

    /// Each with its duration.
    pub fn kept(&self) -> &[(i64, T)] {
        &self.kept
    }

    /// Says how many were dropped, if any were.
    pub fn omission(&self, noun: &str) -> Option<String> {
        let dropped = self.offered - self.kept.len() as i64;
        (dropped > 0).then(|| {
            let (dropped, limit) = (crate::units::counted(dropped, noun), crate::units::duration(self.shortest_ns));
            format!("The time axis leaves out {dropped} of {limit} or less. All totals include them.")
        })
    }
}

impl<T> Default for Longest<T> {
    fn default() -> Self {
        Longest::new(50_000)
    }
}
