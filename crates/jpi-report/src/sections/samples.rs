//! Sampled CPU and wall-clock time.

use std::cmp::Reverse;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxBuildHasher;
use serde::Serialize;
use serde_json::json;
use tptp_protocol::trace::Event;

use super::{Finding, Section};
use crate::View;
use crate::frames::{Frames, label};
use crate::json::Json;
use crate::stacks::{Measure, Stacks, Weights};
use crate::symbols::{Method, Symbols, ThreadIndex};
use crate::table::{Cell, Column, Mark, Table};
use crate::tree::NodeId;
use crate::units::{Unit, add, counted, percent, share, sum};

pub(super) const CPU: [Measure; 2] = [
    Measure { name: "cpu-sampled", pprof_type: "cpu_sampled", unit: Unit::Nanoseconds },
    Measure { name: "samples", pprof_type: "samples", unit: Unit::Count },
];
pub(super) const WALL: [Measure; 1] =
    [Measure { name: "wall-sampled", pprof_type: "wall_sampled", unit: Unit::Nanoseconds }];

#[derive(Default)]
pub struct Samples {
    by_stack: IndexMap<(ThreadIndex, NodeId), Time, FxBuildHasher>,
    is_biased: bool,
}

#[derive(Clone, Copy, Default, Serialize)]
struct Time {
    cpu_samples: i64,
    cpu_ns: i64,
    wall_ns: i64,
}

impl Time {
    fn add(&mut self, other: Time) {
        add(&mut self.cpu_samples, other.cpu_samples);
        add(&mut self.cpu_ns, other.cpu_ns);
        add(&mut self.wall_ns, other.wall_ns);
    }
}

fn estimate(ns: i64) -> Cell {
    if ns == 0 { Cell::Empty } else { Cell::Number(ns, Mark::Estimated) }
}

impl Samples {
    pub(crate) fn apply(&mut self, event: &Event, symbols: &mut Symbols, frames: &Frames) {
        if let Event::Samples(new) = event {
            let time =
                Time { cpu_samples: new.cpu_samples.max(0), cpu_ns: new.cpu_ns.max(0), wall_ns: new.wall_ns.max(0) };
            self.by_stack.entry((symbols.thread_index(new.thread), frames.stack(new.stack))).or_default().add(time);
            self.is_biased |= new.is_biased;
        }
    }

    fn shown<'a>(&'a self, view: &'a View) -> impl Iterator<Item = (ThreadIndex, NodeId, Time)> {
        self.by_stack.iter().map(|(&(thread, stack), &time)| (thread, stack, time)).filter(|it| view.shows(it.0))
    }

    /// Each method's own time and its total, in which recursion counts once. The busiest is first.
    fn methods<'a>(&self, view: &View<'a>) -> IndexMap<&'a Method, [Time; 2], FxBuildHasher> {
        let mut methods: IndexMap<&Method, [Time; 2], FxBuildHasher> = IndexMap::default();
        for (_, stack, time) in self.shown(view) {
            let distinct: IndexSet<_, FxBuildHasher> =
                view.profile.frames.of(stack).map(|(method, _)| method).collect();
            for (depth, method) in distinct.into_iter().enumerate() {
                methods.entry(method).or_default()[usize::from(depth > 0)..].iter_mut().for_each(|sum| sum.add(time));
            }
        }
        methods.sort_by_key(|_, [own, total]| Reverse((own.cpu_ns, own.wall_ns, total.cpu_ns, total.wall_ns)));
        methods
    }

    fn threads<'a>(&self, view: &View<'a>) -> Vec<(&'a str, Time)> {
        let mut threads: IndexMap<ThreadIndex, Time> = IndexMap::new();
        self.shown(view).for_each(|(thread, _, time)| threads.entry(thread).or_default().add(time));
        threads.sort_by_key(|_, time| Reverse((time.cpu_ns, time.wall_ns)));
        threads.into_iter().map(|(thread, time)| (view.symbols().thread(thread).name.as_str(), time)).collect()
    }
}

impl Section for Samples {
    fn json(&self, view: &View, json: &mut Json) {
        let method = |(method, [own, total]): (&Method, [Time; 2])| json!({"class": method.class, "name": method.name, "signature": method.signature, "self": own, "total": total});
        let thread = |(name, time): (&str, Time)| json!({"name": name, "total": time});
        let methods = Vec::from_iter(self.methods(view).into_iter().map(method));
        let threads = Vec::from_iter(self.threads(view).into_iter().map(thread));
        json.put("samples", json!({"safepoint_biased": self.is_biased, "methods": methods, "threads": threads}));
    }

    fn tables(&self, view: &View) -> Vec<Table> {
        let samples = counted(sum(self.shown(view).map(|it| it.2.cpu_samples)), "CPU sample");
        let columns = [
            Column::time("self CPU").compared_as("cpu-sampled"),
            Column::time("total CPU"),
            Column::time("self wall"),
            Column::time("total wall"),
            Column::text("method"),
        ];
        let methods = self.methods(view).into_iter().map(|(method, [own, total])| {
            [&[own.cpu_ns, total.cpu_ns, own.wall_ns, total.wall_ns].map(estimate)[..], &[label(method).into()]]
                .concat()
        });
        let threads = self
            .threads(view)
            .into_iter()
            .map(|(name, time)| [estimate(time.cpu_ns), estimate(time.wall_ns), name.into()]);
        let thread_columns = [Column::time("CPU"), Column::time("wall"), Column::text("thread")];
        vec![
            Table::new("samples", format!("Sampled methods: {samples}"), columns).with_rows(methods),
            Table::new("sampled-threads", "Sampled threads", thread_columns).with_rows(threads),
        ]
    }

    fn warnings(&self, _: &View) -> Vec<String> {
        let text = "Samples were taken at safepoints, so time may be charged to a method near the one that used it.";
        Vec::from_iter(self.is_biased.then(|| text.to_owned()))
    }

    fn findings(&self, view: &View) -> Vec<Finding> {
        let all_ns = sum(self.shown(view).map(|it| it.2.cpu_ns));
        let busiest =
            self.methods(view).into_iter().find(|(method, [own, _])| own.cpu_ns > 0 && !method.class.is_empty());
        Vec::from_iter(busiest.map(|(method, [own, _])| Finding {
            weight: share(own.cpu_ns, all_ns),
            subject: label(method),
            text: format!("has {} of the CPU samples", Unit::Percent.format(percent(own.cpu_ns, all_ns))),
            table: "samples",
        }))
    }

    fn stacks(&self, view: &View) -> Vec<Stacks> {
        let mut both =
            [Stacks::new("process_cpu", &CPU, view.per_thread), Stacks::new("wall_sampled", &WALL, view.per_thread)];
        for (thread, stack, time) in self.shown(view) {
            let values: [&[i64]; 2] = [&[time.cpu_ns, time.cpu_samples], &[time.wall_ns]];
            for (stacks, values) in both.iter_mut().zip(values).filter(|(_, values)| values[0] > 0 && stack != 0) {
                let node = view.profile.frames.descend(stacks, &view.symbols().thread(thread).name, stack);
                stacks.tree[node].add(&Weights { estimated: true, ..Weights::of(values) });
            }
        }
        both.into()
    }
}
