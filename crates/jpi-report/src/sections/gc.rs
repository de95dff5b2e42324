//! Garbage collections.

use indexmap::IndexMap;
use serde_json::json;
use tptp_protocol::trace::Event;

use super::{Finding, Section};
use crate::View;
use crate::json::Json;
use crate::table::{Cell, Column, Mark, Table};
use crate::timeline::{Lane, Longest, Span, SpanKind, Timeline};
use crate::units::{Unit, add, counted, duration, percent, share, sum};

/// Pauses above this share of the run stand out.
const NOTABLE_SHARE: f64 = 0.02;

#[derive(Default)]
pub struct Gc {
    pub collections: i64,
    pub pause_ns: i64,
    pub max_pause_ns: i64,
    started_ns: Option<i64>,
    pauses: Longest<Pause>,
    collectors: IndexMap<String, Collector>,
}

#[derive(Default, serde::Serialize)]
struct Collector {
    collections: i64,
    /// Those that `freed_bytes` covers.
    measured: i64,
    freed_bytes: i64,
}

struct Pause {
    start_ns: i64,
    /// After the collection; 0 if the trace does not say.
    used_bytes: i64,
    total_bytes: i64,
}

/// Such a collector's used bytes leave out the region that new objects are going to.
fn counts_by_region(collector: &str) -> bool {
    collector.starts_with("G1 ")
}

impl Gc {
    pub(crate) fn apply(&mut self, event: &Event) {
        match event {
            Event::GcStart(start) => self.started_ns = Some(start.time_ns),
            Event::GcFinish(finish) => {
                let start_ns = self.started_ns.take().unwrap_or(finish.time_ns);
                let pause_ns = finish.time_ns.saturating_sub(start_ns).max(0);
                self.collections += 1;
                add(&mut self.pause_ns, pause_ns);
                self.max_pause_ns = self.max_pause_ns.max(pause_ns);
                self.pauses.offer(
                    pause_ns,
                    Pause { start_ns, used_bytes: finish.used_bytes, total_bytes: finish.total_bytes },
                );
            }
            Event::Collections(new) => {
                let collector = self.collectors.entry(new.collector.clone()).or_default();
                add(&mut collector.collections, new.count);
                add(&mut collector.measured, new.measured);
                add(&mut collector.freed_bytes, new.used_before.saturating_sub(new.used_after).max(0));
            }
            _ => {}
        }
    }

    fn longest_first(&self) -> Vec<&(i64, Pause)> {
        let mut pauses: Vec<_> = self.pauses.kept().iter().collect();
        pauses.sort_by_key(|(pause_ns, pause)| (-pause_ns, pause.start_ns));
        pauses
    }
}

impl Section for Gc {
    fn json(&self, view: &View, json: &mut Json) {
        let pause = |(pause_ns, pause): &(i64, Pause)| {
            let start_ns = view.profile.since_start(pause.start_ns);
            json!({"start_ns": start_ns, "pause_ns": pause_ns, "used_bytes": pause.used_bytes, "total_bytes": pause.total_bytes})
        };
        let longest: Vec<_> = self.longest_first().into_iter().map(pause).collect();
        let Gc { collections, pause_ns, max_pause_ns, collectors, .. } = self;
        let freed_bytes = (!collectors.is_empty()).then(|| sum(collectors.values().map(|it| it.freed_bytes)));
        json.put(
            "gc",
            json!({
                "collections": collections, "pause_ns": pause_ns, "max_pause_ns": max_pause_ns, "longest": longest,
                "freed_bytes": freed_bytes, "collectors": collectors,
            }),
        );
    }

    fn tables(&self, view: &View) -> Vec<Table> {
        let title = format!("GC pauses: {} in {}", duration(self.pause_ns), counted(self.collections, "collection"));
        let columns = [Column::time("pause"), Column::time("at"), Column::bytes("used after"), Column::bytes("heap")];
        let rows = self.longest_first().into_iter().map(|(pause_ns, pause)| {
            let at = view.profile.since_start(pause.start_ns);
            [(*pause_ns).into(), at.into(), Cell::nonzero(pause.used_bytes), Cell::nonzero(pause.total_bytes)]
        });
        let collectors = self.collectors.iter().map(|(name, &Collector { collections, measured, freed_bytes })| {
            let mark = if counts_by_region(name) { Mark::Estimated } else { Mark::Exact };
            [Cell::Number(freed_bytes, mark), collections.into(), measured.into(), name.as_str().into()]
        });
        let collector_columns = [
            Column::bytes("freed"),
            Column::count("collections"),
            Column::count("measured"),
            Column::text("collector"),
        ];
        vec![
            Table::new("collectors", "Collectors", collector_columns).with_rows(collectors),
            Table::new("gc", title, columns).with_rows(rows).without_empty_columns(),
        ]
    }

    fn warnings(&self, _: &View) -> Vec<String> {
        let unmeasured = sum(self.collectors.values().map(|it| it.collections.saturating_sub(it.measured)));
        let text =
            || format!("The freed bytes leave out {} that could not be measured.", counted(unmeasured, "collection"));
        let by_region = self.collectors.keys().any(|name| counts_by_region(name));
        let short = || "G1 does not count the region that it is filling, so its freed bytes are low.".to_owned();
        (unmeasured > 0).then(text).into_iter().chain(by_region.then(short)).collect()
    }

    fn findings(&self, view: &View) -> Vec<Finding> {
        let run_ns = view.profile.duration_ns();
        let (weight, part) = (share(self.pause_ns, run_ns), Unit::Percent.format(percent(self.pause_ns, run_ns)));
        let text = format!("took {part} of the run; the longest pause was {}", duration(self.max_pause_ns));
        Vec::from_iter((weight >= NOTABLE_SHARE).then(|| Finding {
            weight,
            subject: "Garbage collection".into(),
            text,
            table: "gc",
        }))
    }

    fn timelines(&self, view: &View) -> Vec<Timeline> {
        let mut timeline = Timeline::new("gc", "GC", self.pauses.omission("pause"));
        let label = timeline.label("GC pause".into());
        let span = |&(duration_ns, ref pause): &(i64, Pause)| Span {
            start_ns: view.profile.since_start(pause.start_ns),
            duration_ns,
            row: 0,
            label,
            kind: SpanKind::Pause,
        };
        if self.collections > 0 {
            timeline.lanes.push(Lane { name: "GC".into(), spans: self.pauses.kept().iter().map(span).collect() });
        }
        vec![timeline]
    }
}
