use std::collections::BTreeMap;
use std::hash::Hash;

use indexmap::IndexMap;
use serde_json::json;

use tptp_protocol::trace::StallKind;

use super::{Cause, Link, Threads, Totals};
use crate::View;
use crate::json::Json;
use crate::sections::{Finding, Section, calls};
use crate::stacks::Stacks;
use crate::symbols::{ClassIndex, ThreadIndex};
use crate::table::{Cell, Column, Table};
use crate::timeline::{Lane, Span, SpanKind, Timeline};
use crate::units::{counted, duration, share};

/// A program can have a million virtual threads. The time axis shows the first ones, and any that stalled.
const MAX_IDLE_LANES: usize = 1000;

#[derive(Clone, Copy, Default)]
struct Stalls {
    blocked: Totals,
    waiting: Totals,
    sleeping: Totals,
    parked: Totals,
    joining: Totals,
    notifies: Totals,
}

pub(super) fn monitor_class<'a>(view: &View<'a>, class: Option<ClassIndex>) -> &'a str {
    class.map_or("(unknown class)", |class| view.symbols().class(class))
}

pub(super) fn monitor_name(view: &View, class: Option<ClassIndex>, monitor: i64) -> String {
    let class = monitor_class(view, class);
    if monitor == 0 { class.to_owned() } else { format!("{class}#{monitor}") }
}

fn shown_threads(view: &View) -> impl Iterator<Item = ThreadIndex> {
    (0..view.symbols().threads.len() as ThreadIndex).filter(|&thread| view.shows(thread))
}

/// From the start of the trace.
fn lifetime(view: &View, thread: ThreadIndex) -> (i64, i64) {
    let (profile, thread) = (view.profile, view.symbols().thread(thread));
    let start_ns = thread.start_ns.map_or(0, |ns| profile.since_start(ns)).max(0);
    (start_ns, profile.since_start(thread.end_ns.unwrap_or(profile.end_ns())).max(start_ns))
}

impl Threads {
    /// Most blocked first.
    fn sum_by<K: Eq + Hash>(&self, view: &View, key: impl Fn(&Cause) -> Option<K>) -> IndexMap<K, Stalls> {
        let mut sums: IndexMap<K, Stalls> = IndexMap::new();
        for (cause, totals) in self.shown_totals(view) {
            let Some(stalls) = key(cause).map(|key| sums.entry(key).or_default()) else { continue };
            match cause.kind {
                StallKind::Monitor | StallKind::Lock => stalls.blocked.add(totals),
                StallKind::Wait => stalls.waiting.add(totals),
                StallKind::Park => stalls.parked.add(totals),
                StallKind::Join => stalls.joining.add(totals),
                StallKind::Sleep => stalls.sleeping.add(totals),
                StallKind::Notify => stalls.notifies.add(totals),
                StallKind::Start | StallKind::Interrupt => {}
            }
        }
        sums.sort_by(|_, a, _, b| (b.blocked.ns, b.waiting.ns).cmp(&(a.blocked.ns, a.waiting.ns)));
        sums
    }

    fn monitors(&self, view: &View) -> IndexMap<Option<ClassIndex>, Stalls> {
        self.sum_by(view, |cause| {
            let is_monitor = cause.kind.is_blocking() || matches!(cause.kind, StallKind::Wait | StallKind::Notify);
            is_monitor.then_some(cause.class)
        })
    }

    /// For each deadlock, each thread's name, the monitor it wants, that monitor's holder, and where it stands.
    fn deadlock_links(&self, view: &View) -> Vec<Vec<[String; 4]>> {
        let name = |thread| view.symbols().thread(thread).name.clone();
        let link = |&Link { thread, class, monitor, holder, stack }: &Link| {
            [name(thread), monitor_name(view, class, monitor), name(holder), view.profile.frames.site(stack)]
        };
        self.deadlocks().iter().map(|cycle| cycle.iter().map(link).collect()).collect()
    }

    fn thread_table(&self, view: &View) -> Table {
        let stalls = self.sum_by(view, |cause| Some(cause.thread));
        let mut threads: Vec<_> = shown_threads(view)
            .map(|thread| (thread, view.call_stats().thread(thread), stalls.get(&thread).copied().unwrap_or_default()))
            .collect();
        threads
            .sort_by_key(|(_, calls, stalls)| std::cmp::Reverse((calls.self_ns, stalls.blocked.ns, stalls.waiting.ns)));
        let rows =
            threads.into_iter().map(|(thread, calls, Stalls { blocked, waiting, sleeping, parked, joining, .. })| {
                let (start_ns, end_ns) = lifetime(view, thread);
                let in_methods =
                    if calls.self_ns == 0 { Cell::Empty } else { Cell::Number(calls.self_ns, calls.mark()) };
                let figures =
                    [calls.calls, blocked.ns, waiting.ns, parked.ns, joining.ns, sleeping.ns].map(Cell::nonzero);
                [
                    &[in_methods],
                    &figures[..],
                    &[(end_ns - start_ns).into(), view.symbols().thread(thread).name.as_str().into()],
                ]
                .concat()
            });
        let stalled = ["blocked", "waiting", "parked", "joining", "sleeping", "alive"].map(Column::time);
        let columns =
            [&[Column::time("in methods"), Column::count("calls")], &stalled[..], &[Column::text("thread")]].concat();
        Table::new("threads", "Threads", columns).with_rows(rows).without_empty_columns()
    }
}

impl Section for Threads {
    fn has_run(&self) -> bool {
        self.has_totals()
    }

    fn json(&self, view: &View, json: &mut Json) {
        let stalls = self.sum_by(view, |cause| Some(cause.thread));
        let thread = |index: ThreadIndex| {
            let (thread, calls) = (view.symbols().thread(index), view.call_stats().thread(index));
            let Stalls { blocked, waiting, sleeping, parked, joining, .. } =
                stalls.get(&index).copied().unwrap_or_default();
            let (start_ns, end_ns) = lifetime(view, index);
            let mut object = json!({
                "id": thread.id, "name": thread.name, "group": thread.group,
                "start_ns": start_ns, "end_ns": thread.end_ns.map(|_| end_ns),
                "calls": calls.calls, "total_ns": calls.self_ns, "estimated": calls.estimated,
                "contended": blocked.count, "blocked_ns": blocked.ns, "waited_ns": waiting.ns, "slept_ns": sleeping.ns,
                "parked_ns": parked.ns, "joined_ns": joining.ns,
            });
            if view.per_thread {
                object["methods"] =
                    calls.methods.iter().map(|method| json!(calls::method_json(view, method))).collect();
            }
            object
        };
        json.put_list("threads", shown_threads(view).map(thread));
        let monitor = |(class, Stalls { blocked, waiting, notifies, .. })| {
            json!({
                "class": monitor_class(view, class), "contended": blocked.count, "blocked_ns": blocked.ns,
                "max_blocked_ns": blocked.max_ns, "waits": waiting.count, "waited_ns": waiting.ns,
                "notifies": notifies.count,
            })
        };
        json.put_list("monitors", self.monitors(view).into_iter().map(monitor));
        json.put_list("stalls", self.stall_list(view));
        let link = |[thread, wants, holder, at]: &[String; 4]| json!({"thread": thread, "wants": wants, "held_by": holder, "at": at});
        json.put_list(
            "deadlocks",
            self.deadlock_links(view).iter().map(|cycle| cycle.iter().map(link).collect::<Vec<_>>()),
        );
    }

    fn tables(&self, view: &View) -> Vec<Table> {
        let links = self.deadlock_links(view).into_iter().flatten().map(|link| link.map(Cell::from));
        let deadlocks = Table::new("deadlocks", "Deadlocks", ["thread", "wants", "held by", "at"].map(Column::text));
        let columns = [
            Column::time("blocked").compared_as("blocked"),
            Column::count("contended"),
            Column::time("longest"),
            Column::time("waited"),
            Column::count("waits"),
            Column::text("monitor"),
        ];
        let rows = self.monitors(view).into_iter().map(|(class, Stalls { blocked, waiting, .. })| {
            let figures = [blocked.ns, blocked.count, blocked.max_ns, waiting.ns, waiting.count].map(Cell::from);
            [&figures[..], &[monitor_class(view, class).into()]].concat()
        });
        let [blocking, pinning, waiting] = self.site_tables(view);
        vec![
            deadlocks.with_rows(links),
            Table::new("monitors", "Monitors", columns).with_rows(rows),
            blocking,
            pinning,
            self.thread_table(view),
            waiting,
        ]
    }

    fn findings(&self, view: &View) -> Vec<Finding> {
        let deadlocks = self.deadlock_links(view).into_iter().map(|cycle| {
            let links: Vec<String> =
                cycle.iter().map(|[_, wants, holder, _]| format!("wants {wants}, held by {holder}")).collect();
            let text = format!("is deadlocked: it {}", links.join(", which "));
            Finding { weight: Finding::ALARM, subject: cycle[0][0].clone(), text, table: "deadlocks" }
        });
        let worst = self.monitors(view).into_iter().next().filter(|(_, stalls)| stalls.blocked.count > 0);
        let contention = worst.map(|(class, Stalls { blocked, .. })| Finding {
            weight: share(blocked.ns, view.profile.duration_ns()).min(1.0),
            subject: monitor_class(view, class).into(),
            text: format!("blocked threads {}, for {} in all", counted(blocked.count, "time"), duration(blocked.ns)),
            table: "monitors",
        });
        deadlocks.chain(contention).chain(self.pinning_finding(view)).collect()
    }

    fn stacks(&self, view: &View) -> Vec<Stacks> {
        self.stall_stacks(view)
    }

    fn timelines(&self, view: &View) -> Vec<Timeline> {
        if self.totals.is_empty() {
            return Vec::new();
        }
        let mut timeline = Timeline::new("threads", "Threads", self.ended.omission("stall"));
        if let Some(shortest) = self.shortest_event_ns.filter(|&ns| ns > 0).map(duration) {
            let text = format!(
                "The time axis leaves out virtual threads, and stalls under {shortest}. All totals include them."
            );
            timeline.omission.get_or_insert(text);
        }
        let deadlocked = Vec::from_iter(self.deadlocks().concat().iter().map(|link| link.thread));
        let ended =
            self.ended.kept().iter().map(|(ns, (thread, stall, start_ns))| (*thread, stall, *start_ns, *ns, false));
        let open = self.open.iter().map(|(thread, (stall, start_ns))| {
            let ns = Totals::of_one(*start_ns, view.profile.end_ns()).ns;
            (*thread, stall, *start_ns, ns, deadlocked.contains(thread))
        });
        let mut lanes: BTreeMap<_, _> =
            shown_threads(view).take(MAX_IDLE_LANES).map(|thread| (thread, vec![])).collect();
        for (thread, stall, start_ns, duration_ns, is_deadlocked) in ended.chain(open).filter(|span| view.shows(span.0))
        {
            let cause = self.cause(stall);
            let kind = match cause.kind {
                _ if is_deadlocked => SpanKind::Deadlocked,
                StallKind::Monitor => SpanKind::Blocked,
                StallKind::Sleep => SpanKind::Sleeping,
                _ => SpanKind::Waiting,
            };
            let monitor = monitor_name(view, cause.class, stall.monitor());
            let held =
                cause.owner.map(|owner| format!(", held by {}", view.symbols().thread(owner).name)).unwrap_or_default();
            let label = timeline.label(match kind {
                SpanKind::Deadlocked => format!("deadlocked on {monitor}{held}"),
                SpanKind::Blocked => format!("blocked on {monitor}{held}"),
                SpanKind::Waiting => format!("waiting on {monitor}"),
                _ => "sleeping".into(),
            });
            let start_ns = view.profile.since_start(start_ns);
            lanes.entry(thread).or_default().push(Span { start_ns, duration_ns, row: 0, label, kind });
        }
        if let hidden @ 1.. = shown_threads(view).count() - lanes.len() {
            let text = format!("The time axis leaves out {} with no stall to show.", counted(hidden as i64, "thread"));
            timeline.omission = Some(timeline.omission.map_or(text.clone(), |short| format!("{short} {text}")));
        }
        let label = timeline.label("running".into());
        for (thread, mut spans) in lanes {
            let (start_ns, end_ns) = lifetime(view, thread);
            spans.insert(0, Span { start_ns, duration_ns: end_ns - start_ns, row: 0, label, kind: SpanKind::Running });
            timeline.lanes.push(Lane { name: view.symbols().thread(thread).name.clone(), spans });
        }
        vec![timeline]
    }
}
