//! Where in the code threads stalled.

use indexmap::IndexMap;
use serde_json::{Value, json};
use tptp_protocol::trace::StallKind;

use super::views::{monitor_class, monitor_name};
use super::{Cause, Threads, Totals};
use crate::View;
use crate::sections::Finding;
use crate::stacks::{Measure, Stacks, Weights};
use crate::table::{Cell, Column, Table};
use crate::units::{Unit, counted, duration, share};

pub(crate) const BLOCKING: [Measure; 2] = [
    Measure { name: "blocked", pprof_type: "delay", unit: Unit::Nanoseconds },
    Measure { name: "contended", pprof_type: "contentions", unit: Unit::Count },
];
pub(crate) const WAITING: [Measure; 1] = [Measure { name: "waited", pprof_type: "waited", unit: Unit::Nanoseconds }];
/// Pinning that is shorter in all is not worth a finding.
const NOTABLE_PINNING_NS: i64 = 20_000_000;

fn is_waiting(cause: &Cause) -> bool {
    matches!(cause.kind, StallKind::Wait | StallKind::Park | StallKind::Join | StallKind::Sleep)
}

fn subject(view: &View, cause: &Cause) -> String {
    cause.class.map(|class| view.symbols().class(class).to_owned()).unwrap_or_default()
}

fn owner(view: &View, cause: &Cause) -> String {
    let mark = if cause.is_owner_inferred { " (inferred)" } else { "" };
    cause.owner.map_or("(not known)".into(), |owner| format!("{}{mark}", view.symbols().thread(owner).name))
}

impl Threads {
    /// The longest first, by the texts that `key` gives and by site.
    fn by_site(&self, view: &View, key: impl Fn(&Cause) -> Option<[String; 2]>) -> IndexMap<[String; 3], Totals> {
        let mut sums: IndexMap<[String; 3], Totals> = IndexMap::new();
        for (cause, totals) in self.shown_totals(view) {
            if let Some([first, second]) = key(cause) {
                sums.entry([first, second, view.profile.frames.site(cause.stack)]).or_default().add(totals);
            }
        }
        sums.sort_by(|a_key, a, b_key, b| (b.ns, a_key).cmp(&(a.ns, b_key)));
        sums
    }

    fn pinning(&self, view: &View) -> IndexMap<[String; 3], Totals> {
        self.by_site(view, |cause| cause.is_pinned.then(|| [cause.kind.name().into(), subject(view, cause)]))
    }

    pub(super) fn site_tables(&self, view: &View) -> [Table; 3] {
        let table = |id, title, time, [first, second]: [&'static str; 2], sums: IndexMap<[String; 3], Totals>| {
            let figures = [Column::time(time), Column::count("times"), Column::time("longest")];
            let rows = sums.into_iter().map(|(texts, Totals { count, ns, max_ns })| {
                let texts = texts.map(|text| if text.is_empty() { Cell::Empty } else { text.into() });
                [[ns, count, max_ns].map(Cell::from), texts].concat()
            });
            let columns = [figures, [first, second, "at"].map(Column::text)].concat();
            Table::new(id, title, columns).with_rows(rows).without_empty_columns()
        };
        let blocking = self.by_site(view, |cause| {
            cause.kind.is_blocking().then(|| [monitor_name(view, cause.class, cause.monitor), owner(view, cause)])
        });
        let waiting =
            self.by_site(view, |cause| is_waiting(cause).then(|| [cause.kind.name().into(), subject(view, cause)]));
        [
            table("blocking", "Where threads were blocked", "blocked", ["lock", "held by"], blocking),
            table("pinning", "Where virtual threads were pinned", "pinned", ["in", "on"], self.pinning(view)),
            table("waiting", "Where threads waited", "waited", ["in", "on"], waiting),
        ]
    }

    pub(super) fn pinning_finding(&self, view: &View) -> Option<Finding> {
        let ([.., site], Totals { count, ns, .. }) = self.pinning(view).into_iter().next()?;
        (ns >= NOTABLE_PINNING_NS).then(|| Finding {
            weight: share(ns, view.profile.duration_ns()).min(1.0),
            subject: site,
            text: format!("pinned virtual threads {}, for {} in all", counted(count, "time"), duration(ns)),
            table: "pinning",
        })
    }

    pub(super) fn stall_list(&self, view: &View) -> Vec<Value> {
        let name = |thread| &view.symbols().thread(thread).name;
        let mut all: Vec<_> = self.shown_totals(view).filter(|(_, totals)| totals.count > 0 || totals.ns > 0).collect();
        all.sort_by_key(|(_, totals)| -totals.ns);
        let entry = |(cause, Totals { count, ns, max_ns }): (&Cause, Totals)| {
            json!({
                "thread": name(cause.thread), "kind": cause.kind.name(),
                "class": cause.class.map(|class| view.symbols().class(class)),
                "monitor": (cause.monitor != 0).then_some(cause.monitor), "owner": cause.owner.map(name),
                "owner_inferred": cause.is_owner_inferred,
                "pinned": cause.is_pinned, "count": count, "ns": ns, "max_ns": max_ns,
                "stack": view.profile.frames.places(cause.stack),
            })
        };
        all.into_iter().map(entry).collect()
    }

    pub(super) fn stall_stacks(&self, view: &View) -> Vec<Stacks> {
        let mut blocking = Stacks::new("mutex", &BLOCKING, view.per_thread);
        let mut waiting = Stacks::new("block", &WAITING, view.per_thread);
        for (cause, totals) in self.shown_totals(view) {
            let (stacks, leaf) = match cause.kind.is_blocking() {
                true => (&mut blocking, monitor_class(view, cause.class).to_owned()),
                false if is_waiting(cause) && cause.stack != 0 => (&mut waiting, format!("[{}]", cause.kind.name())),
                false => continue,
            };
            let node = view.profile.frames.descend(stacks, &view.symbols().thread(cause.thread).name, cause.stack);
            let (node, measures) = (stacks.descend(node, [leaf]), stacks.measures.len());
            stacks.tree[node].add(&Weights::of(&[totals.ns, totals.count][..measures]));
        }
        vec![blocking, waiting]
    }
}
