use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::{Call, Calls, Edge, MethodStats};
use crate::View;
use crate::json::Json;
use crate::sections::{Finding, Section};
use crate::stacks::{Measure, Stacks};
use crate::symbols::{FOLDED, Method, MethodIndex, ThreadIndex};
use crate::table::{Cell, Column, Mark, Table};
use crate::timeline::{Lane, Span, SpanKind, Timeline};
use crate::tree::Visit;
use crate::units::{Unit, counted, duration, percent, share};

/// Those of [`Context::weights`](super::Context::weights). The last is left out where it was not measured.
pub const MEASURES: [Measure; 3] = [
    Measure { name: "time", pprof_type: "wall", unit: Unit::Nanoseconds },
    Measure { name: "calls", pprof_type: "calls", unit: Unit::Count },
    Measure { name: "cpu", pprof_type: "cpu", unit: Unit::Nanoseconds },
];
/// Below this depth the text tree gives a number in place of more indentation.
const MAX_INDENT: usize = 40;
/// Besides the hottest method, those above this share of all time stand out.
const NOTABLE_SHARE: f64 = 0.05;
/// The method called most stands out from this many calls.
const NOTABLE_CALLS: i64 = 100_000;

#[derive(Serialize)]
struct MethodJson<'a> {
    #[serde(flatten)]
    method: &'a Method,
    calls: i64,
    self_ns: i64,
    total_ns: i64,
    min_ns: Option<i64>,
    max_ns: Option<i64>,
    cpu_ns: i64,
    estimated: bool,
    total_is_lower_bound: bool,
    untimed: bool,
    folded_calls: i64,
    callers: Vec<CallerJson<'a>>,
}

#[derive(Serialize)]
struct CallerJson<'a> {
    #[serde(flatten)]
    method: &'a Method,
    calls: i64,
    total_ns: i64,
}

#[derive(Serialize)]
struct NodeJson {
    thread: i32,
    parent: Option<usize>,
    method: Option<usize>,
    calls: i64,
    self_ns: i64,
    total_ns: i64,
    cpu_ns: i64,
    folded_ns: i64,
    estimated: bool,
}

pub(crate) fn method_json<'a>(view: &View<'a>, stats: &MethodStats) -> impl Serialize + use<'a> {
    let (symbols, own) = (view.symbols(), &stats.own);
    let caller = |edge: &Edge| {
        Some(CallerJson { method: symbols.method(edge.caller?), calls: edge.calls, total_ns: edge.total_ns })
    };
    MethodJson {
        method: symbols.method(stats.method),
        calls: own.calls,
        self_ns: own.self_ns,
        total_ns: stats.total_ns,
        min_ns: (own.max_ns > 0).then_some(own.min_ns),
        max_ns: (own.max_ns > 0).then_some(own.max_ns),
        cpu_ns: own.cpu_ns,
        estimated: own.estimated || stats.total_is_estimated,
        total_is_lower_bound: stats.total_is_lower_bound,
        untimed: symbols.is_untimed(stats.method),
        folded_calls: stats.folded_calls,
        callers: stats.callers.iter().filter_map(caller).collect(),
    }
}

fn method_table(view: &View, title: String, methods: &[MethodStats], all_ns: i64) -> Table {
    let columns = [
        Column::time("self").compared_as("time"),
        Column::number("self %", Unit::Percent),
        Column::time("total"),
        Column::count("calls").compared_as("calls"),
        Column::time("cpu").compared_as("cpu"),
        Column::time("min"),
        Column::time("max"),
        Column::text("method"),
    ];
    let row = |stats: &MethodStats| {
        [
            Cell::Number(stats.own.self_ns, stats.self_mark(view)),
            percent(stats.own.self_ns, all_ns).into(),
            Cell::Number(stats.total_ns, stats.total_mark(view)),
            stats.own.calls.into(),
            if stats.own.cpu_ns == 0 { Cell::Empty } else { Cell::Number(stats.own.cpu_ns, stats.self_mark(view)) },
            Cell::nonzero(stats.own.min_ns),
            Cell::nonzero(stats.own.max_ns),
            view.symbols().label(stats.method).into(),
        ]
    };
    Table::new("methods", title, columns).with_rows(methods.iter().map(row)).without_empty_columns()
}

/// The method table without the shortest and longest call.
pub(crate) fn brief_table(view: &View, methods: &[MethodStats]) -> Table {
    let untimed = |stats: &MethodStats| MethodStats {
        own: super::Context { min_ns: 0, max_ns: 0, ..stats.own },
        ..stats.clone()
    };
    method_table(view, String::new(), &methods.iter().map(untimed).collect::<Vec<_>>(), view.call_stats().self_ns)
}

/// For each method whose label contains `text`: its figures, its callers and its callees.
pub(crate) fn neighbour_tables(view: &View, text: &str) -> Vec<Table> {
    let (stats, symbols) = (view.call_stats(), view.symbols());
    let row = |edge: &Edge, other: Option<MethodIndex>| {
        let label = other.map_or("(no profiled caller)".into(), |method| symbols.label(method));
        [Cell::Number(edge.total_ns, edge.mark), edge.calls.into(), label.into()]
    };
    let mut callees: BTreeMap<MethodIndex, Vec<(&Edge, MethodIndex)>> = BTreeMap::new();
    for callee in &stats.methods {
        for (caller, edge) in callee.callers.iter().filter_map(|edge| Some((edge.caller?, edge))) {
            callees.entry(caller).or_default().push((edge, callee.method));
        }
    }
    let mut tables = Vec::new();
    for method in stats.methods.iter().filter(|stats| symbols.label(stats.method).contains(text)) {
        let mut callees = callees.remove(&method.method).unwrap_or_default();
        callees.sort_by_key(|(edge, _)| Reverse((edge.total_ns, edge.calls)));
        let table = |title, column| {
            Table::new("calls", title, [Column::time("total"), Column::count("calls"), Column::text(column)])
        };
        tables.push(method_table(view, symbols.label(method.method), std::slice::from_ref(method), stats.self_ns));
        tables.push(
            table("  is called by", "caller").with_rows(method.callers.iter().map(|edge| row(edge, edge.caller))),
        );
        tables.push(
            table("  calls", "callee").with_rows(callees.into_iter().map(|(edge, callee)| row(edge, Some(callee)))),
        );
    }
    tables.retain(|table| !table.rows.is_empty());
    tables
}

/// The call tree, indented, without the contexts that took less than `min_percent` of all time.
pub(crate) fn tree_table(view: &View, min_percent: f64) -> Table {
    let Stacks { tree, frames, .. } = call_stacks(view);
    let total_ns = tree.totals(|weights| weights.values[0].saturating_add(weights.folded));
    let (estimated, all_ns) = (tree.totals(|weights| weights.estimated.into()), view.call_stats().self_ns);
    let is_shown = |visit: &Visit| share(total_ns[visit.node as usize], all_ns) * 100.0 >= min_percent || all_ns == 0;
    let order = tree.preorder(|node| Reverse(total_ns[node as usize]));
    let row = |&Visit { node, depth }: &Visit| {
        let (own, depth) = (&tree[node], depth as usize);
        // A thread's total would count folded time twice: in place, and under `[folded]`.
        let total_ns = if view.per_thread && depth == 0 { None } else { Some(total_ns[node as usize]) };
        let number = if depth > MAX_INDENT { format!("[{depth}] ") } else { String::new() };
        [
            total_ns.map_or(Cell::Empty, |ns| Cell::Number(ns, Mark::estimated_if(estimated[node as usize] > 0))),
            total_ns.map_or(Cell::Empty, |ns| percent(ns, all_ns).into()),
            total_ns.map_or(Cell::Empty, |_| Cell::Number(own.values[0], Mark::estimated_if(own.estimated))),
            Cell::nonzero(own.values[1]),
            format!("{}{number}{}", "  ".repeat(depth.min(MAX_INDENT)), frames[tree.key(node) as usize]).into(),
        ]
    };
    let title = match order.iter().filter(|visit| !is_shown(visit)).count() {
        0 => "Call tree".into(),
        hidden => {
            format!("Call tree, without {} under {min_percent}% (see --min-percent)", counted(hidden as i64, "context"))
        }
    };
    let columns = [
        Column::time("total"),
        Column::number("total %", Unit::Percent),
        Column::time("self"),
        Column::count("calls"),
        Column::text("method"),
    ];
    Table::new("tree", title, columns).with_rows(order.iter().filter(|visit| is_shown(visit)).map(row))
}

fn call_stacks(view: &View) -> Stacks {
    let (tree, symbols, stats) = (&view.profile.calls.tree, view.symbols(), view.call_stats());
    let has_cpu = stats.methods.iter().any(|method| method.own.cpu_ns != 0);
    let mut stacks = Stacks::new("wall", &MEASURES[..2 + usize::from(has_cpu)], view.per_thread);
    let (mut frames, mut path) = (vec![None; symbols.method_count()], Vec::new());
    for &Visit { node, depth } in &stats.order {
        path.truncate(depth as usize);
        let (key, context) = (tree.key(node), &tree[node]);
        let Some(&parent) = path.last() else {
            path.push(stacks.thread_root(&symbols.thread(key).name));
            continue;
        };
        let frame = *frames[key as usize].get_or_insert_with(|| stacks.frame(&symbols.label(key)));
        let merged = stacks.tree.child(parent, frame);
        stacks.tree[merged].add(&context.weights());
        path.push(merged);
    }
    stacks
}

impl Section for Calls {
    fn json(&self, view: &View, json: &mut Json) {
        let stats = view.call_stats();
        json.put_list("methods", stats.methods.iter().map(|method| method_json(view, method)));
        json.put("folded_calls", self.folded_calls(view));
        let mut positions = vec![None; view.symbols().method_count()];
        stats.methods.iter().enumerate().for_each(|(at, stats)| positions[stats.method as usize] = Some(at));
        let (mut thread, mut path, mut written) = (0, Vec::new(), 0..);
        let node = |&Visit { node, depth }: &Visit| {
            let (key, context) = (self.tree.key(node), &self.tree[node]);
            if depth == 0 {
                thread = view.symbols().thread(key).id;
                return None;
            }
            path.truncate(depth as usize - 1);
            let parent = path.last().copied();
            path.extend(written.next());
            Some(NodeJson {
                thread,
                parent,
                method: positions[key as usize].filter(|_| key != FOLDED),
                calls: context.calls,
                self_ns: context.self_ns,
                total_ns: stats.total_ns[node as usize],
                cpu_ns: context.cpu_ns,
                folded_ns: context.folded_ns,
                estimated: stats.total_is_estimated[node as usize],
            })
        };
        json.put_list("tree", stats.order.iter().filter_map(node));
    }

    fn tables(&self, view: &View) -> Vec<Table> {
        let stats = view.call_stats();
        if !view.per_thread {
            return vec![method_table(view, "Methods".into(), &stats.methods, stats.self_ns)];
        }
        let threads = stats.order.iter().filter(|visit| visit.depth == 0).map(|visit| self.tree.key(visit.node));
        let table = |thread| {
            let (title, own) =
                (format!("Methods of thread {}", view.symbols().thread(thread).name), stats.thread(thread));
            method_table(view, title, &own.methods, own.self_ns)
        };
        threads.map(table).collect()
    }

    fn warnings(&self, view: &View) -> Vec<String> {
        let folded_calls = self.folded_calls(view);
        let folded = format!(
            "The call tree grew too large, so {} were folded: they keep their caller but not their whole stack. \
             Counts and self times are unaffected; in a stack, the callers above them lack their time.",
            counted(folded_calls, "call")
        );
        Vec::from_iter((folded_calls > 0).then_some(folded))
    }

    fn findings(&self, view: &View) -> Vec<Finding> {
        let stats = view.call_stats();
        let mut methods: Vec<&MethodStats> = stats.methods.iter().filter(|method| method.own.self_ns > 0).collect();
        methods.sort_by_key(|method| Reverse(method.own.self_ns));
        let finding = |method: &&MethodStats| {
            let (own, sign) = (&method.own, method.self_mark(view).sign());
            let part = Unit::Percent.format(percent(own.self_ns, stats.self_ns));
            Finding {
                weight: share(own.self_ns, stats.self_ns),
                subject: view.symbols().label(method.method),
                text: format!(
                    "takes {sign}{part} of the time itself: {sign}{} in {}",
                    duration(own.self_ns),
                    counted(own.calls, "call")
                ),
                table: "methods",
            }
        };
        let findings = methods.iter().take(3).map(finding).enumerate();
        let hottest =
            findings.filter(|(rank, finding)| *rank == 0 || finding.weight >= NOTABLE_SHARE).map(|found| found.1);
        let busiest = stats
            .methods
            .iter()
            .max_by_key(|method| method.own.calls)
            .filter(|method| method.own.calls >= NOTABLE_CALLS);
        let busiest = busiest.map(|method| Finding {
            weight: 0.0,
            subject: view.symbols().label(method.method),
            text: format!("is called most: {}", counted(method.own.calls, "time")),
            table: "methods",
        });
        hottest.chain(busiest).collect()
    }

    fn stacks(&self, view: &View) -> Vec<Stacks> {
        vec![call_stacks(view)]
    }

    fn timelines(&self, view: &View) -> Vec<Timeline> {
        let mut timeline = Timeline::new("calls", "Calls", self.longest.omission("call"));
        let open = self.stacks.iter().zip(0..).flat_map(|(stack, thread)| {
            stack.frames.iter().zip(0..).map(move |(frame, depth)| {
                let call = Call { thread, method: self.tree.key(frame.node), depth, entry_ns: frame.entry_ns };
                (stack.charged_ns - frame.entry_ns, call)
            })
        });
        let mut lanes: BTreeMap<ThreadIndex, Vec<Span>> = BTreeMap::new();
        let mut labels = vec![None; view.symbols().method_count()];
        for (duration_ns, call) in
            self.longest.kept().iter().copied().chain(open).filter(|(_, call)| view.shows(call.thread))
        {
            let label =
                *labels[call.method as usize].get_or_insert_with(|| timeline.label(view.symbols().label(call.method)));
            let start_ns = view.profile.since_start(call.entry_ns);
            lanes.entry(call.thread).or_default().push(Span {
                start_ns,
                duration_ns,
                row: call.depth,
                label,
                kind: SpanKind::Call,
            });
        }
        for (thread, mut spans) in lanes {
            spans.sort_unstable_by_key(|span| (span.start_ns, span.row));
            timeline.lanes.push(Lane { name: view.symbols().thread(thread).name.clone(), spans });
        }
        vec![timeline]
    }
}
