//! The heap's tables, JSON, findings and stacks.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use serde_json::{Value, json};
use tptp_protocol::trace::{RootPath, STATIC_ROOT};

use super::{ARRAY_KINDS, Course, Heap, Share, Site, Totals};
use crate::View;
use crate::frames::is_jdk_class;
use crate::json::Json;
use crate::sections::{Finding, Section};
use crate::stacks::{Measure, Stacks, Weights};
use crate::symbols::{ClassIndex, FOLDED, Symbols, ThreadIndex, source_name};
use crate::table::{Cell, Column, Mark, Table};
use crate::units::{self, Unit, counted, percent, share};

pub(crate) const MEASURES: [Measure; 4] = [
    Measure { name: "bytes", pprof_type: "alloc_space", unit: Unit::Bytes },
    Measure { name: "objects", pprof_type: "alloc_objects", unit: Unit::Count },
    Measure { name: "live-bytes", pprof_type: "inuse_space", unit: Unit::Bytes },
    Measure { name: "live-objects", pprof_type: "inuse_objects", unit: Unit::Count },
];
const BYTES: Column = Column::bytes("bytes");
const OBJECTS: Column = Column::count("objects");
const LIVE_BYTES: Column = Column::bytes("live bytes");
const LIVE_OBJECTS: Column = Column::count("live objects");
const AGE: Column = Column::number("mean age", Unit::Hundredths);
const CLASS: Column = Column::text("class");
const SITE: Column = Column::text("site");

impl Totals {
    /// An estimate may overshoot.
    fn capped(self) -> Totals {
        Totals {
            live_objects: self.live_objects.min(self.objects),
            live_bytes: self.live_bytes.min(self.bytes),
            ..self
        }
    }

    fn mean_age(&self) -> f64 {
        self.age as f64 / self.objects.max(1) as f64
    }

    fn live_cells(&self) -> [Cell; 2] {
        [self.live_bytes, self.live_objects]
            .map(|figure| Cell::Number(figure, Mark::estimated_if(self.is_live_estimated)))
    }
}

impl Site {
    fn place(&self, symbols: &Symbols) -> String {
        self.method.map_or("(unknown site)".into(), |method| format!("{}:{}", symbols.label(method), self.line))
    }
}

/// Such as `static field a.B.ALL`, `java.util.ArrayList.elementData`, `java.lang.Object[]`.
fn steps(path: &RootPath) -> Vec<String> {
    let holder = |(class, field): (&String, &String)| match field.is_empty() {
        true => source_name(class),
        false => format!("{}.{field}", source_name(class)),
    };
    let mut steps: Vec<String> = path.classes.iter().zip(&path.fields).map(holder).collect();
    if path.omitted > 0 {
        steps.insert(steps.len() / 2, format!("({})", counted(path.omitted, "more step")));
    }
    match steps.first_mut().filter(|_| path.root == STATIC_ROOT) {
        Some(field) => field.insert_str(0, "static "),
        None => steps.insert(0, path.root.clone()),
    }
    steps
}

impl Heap {
    fn shown<'a>(&'a self, view: &'a View) -> impl Iterator<Item = (&'a Share, &'a Totals)> {
        self.shares.iter().filter(|(share, _)| (self.for_heap || !self.for_threads) && view.shows(share.thread))
    }

    /// Most bytes first.
    fn sum_by<K: Eq + std::hash::Hash>(&self, view: &View, key: impl Fn(&Share) -> K) -> Vec<(K, Totals)> {
        let mut sums: IndexMap<K, Totals, FxBuildHasher> = IndexMap::default();
        self.shown(view).for_each(|(share, totals)| sums.entry(key(share)).or_default().add(totals));
        sums.sorted_by(|_, a, _, b| b.bytes.cmp(&a.bytes)).map(|(key, totals)| (key, totals.capped())).collect()
    }

    /// Where a class's objects were sampled, the census has the better figure. For a class that the JDK also
    /// uses for itself, or if objects were made while none was counted, it is only a limit.
    fn classes(&self, view: &View) -> Vec<(ClassIndex, Totals)> {
        let mut classes = self.sum_by(view, |share| share.site.class);
        let is_usable = self.is_census_current && view.thread.is_none();
        for (class, totals) in classes.iter_mut().filter(|(_, totals)| is_usable && totals.is_live_estimated) {
            let (objects, bytes) = self.census.get(class).copied().unwrap_or_default();
            let element = view.symbols().class(*class).trim_end_matches("[]");
            if self.is_census_wider || is_jdk_class(element) || ARRAY_KINDS.contains(&element) {
                (totals.live_objects, totals.live_bytes) =
                    (totals.live_objects.min(objects), totals.live_bytes.min(bytes));
                continue;
            }
            (totals.live_objects, totals.live_bytes) = (objects, bytes);
            // More than were counted shows that others made some too.
            totals.is_live_estimated = totals.live_objects > totals.objects || totals.live_bytes > totals.bytes;
            *totals = totals.capped();
        }
        classes
    }

    fn known_sites(&self, view: &View) -> impl Iterator<Item = (Site, Totals)> {
        self.sum_by(view, |share| share.site).into_iter().filter(|(site, _)| site.method.is_some())
    }

    fn threads(&self, view: &View) -> Vec<(ThreadIndex, Totals)> {
        self.sum_by(view, |share| share.thread)
    }

    /// Each class with its objects and bytes. Most bytes first.
    fn whole_heap<'a>(&self, view: &View<'a>) -> Vec<(&'a str, i64, i64)> {
        let present = self.census.iter().filter(|(_, (objects, _))| *objects > 0);
        let mut classes: Vec<_> =
            present.map(|(&class, &(objects, bytes))| (view.symbols().class(class), objects, bytes)).collect();
        classes.sort_by_key(|&(class, _, bytes)| (std::cmp::Reverse(bytes), class));
        classes
    }

    /// Most live bytes first.
    fn leaks(&self, view: &View) -> Vec<(Site, Totals, &Course)> {
        let grown = |(site, totals)| Some((site, totals, self.sites.get(&site).filter(|it| it.growth.is_leak())?));
        let mut leaks: Vec<_> = self.sum_by(view, |share| share.site).into_iter().filter_map(grown).collect();
        leaks.sort_by_key(|leak| std::cmp::Reverse(leak.1.live_bytes));
        leaks
    }

    fn cells(&self, totals: &Totals, names: impl IntoIterator<Item = String>) -> Vec<Cell> {
        let age = Cell::Number((totals.mean_age() * 100.0).round() as i64, Mark::estimated_if(totals.is_age_estimated));
        let age = if self.has_totals { age } else { Cell::Empty };
        let figures = [totals.bytes.into(), totals.objects.into()].into_iter().chain(totals.live_cells());
        figures.chain([age]).chain(names.into_iter().map(Cell::from)).collect()
    }

    fn with_totals(&self, totals: Totals, mut object: Value) -> Value {
        let Totals { objects, bytes, live_objects, live_bytes, .. } = totals;
        let figures =
            [("objects", objects), ("bytes", bytes), ("live_objects", live_objects), ("live_bytes", live_bytes)];
        figures.into_iter().for_each(|(key, figure)| object[key] = figure.into());
        if self.has_totals {
            object["live_estimated"] = totals.is_live_estimated.into();
            object["mean_age"] = totals.mean_age().into();
            object["age_estimated"] = totals.is_age_estimated.into();
        }
        object
    }
}

impl Section for Heap {
    fn has_run(&self) -> bool {
        self.outside != (0, 0)
    }

    fn json(&self, view: &View, json: &mut Json) {
        let symbols = view.symbols();
        let class = |(class, totals)| self.with_totals(totals, json!({"class": symbols.class(class)}));
        let site = |(site, totals): (Site, Totals)| {
            let method = site.method.map(|method| symbols.method(method));
            self.with_totals(totals, json!({"class": symbols.class(site.class), "method": method, "line": site.line}))
        };
        let thread = |(thread, totals)| self.with_totals(totals, json!({"thread": symbols.thread(thread).name}));
        let leak = |(at, totals, course): (Site, Totals, &Course)| {
            let mut leak = site((at, totals));
            (leak["rises"], leak["path"]) = (course.growth.rises.into(), json!(course.path.as_ref().map(steps)));
            leak
        };
        let in_heap = |(class, objects, bytes)| json!({"class": class, "objects": objects, "bytes": bytes});
        json.put_list("allocations", self.classes(view).into_iter().map(class));
        json.put_list("allocation_sites", self.known_sites(view).map(site));
        json.put_list("allocation_threads", self.threads(view).into_iter().map(thread));
        json.put("allocations_outside", json!({"objects": self.outside.0, "bytes": self.outside.1}));
        json.put_list("heap", self.whole_heap(view).into_iter().map(in_heap));
        json.put_list("leaks", self.leaks(view).into_iter().map(leak));
    }

    fn tables(&self, view: &View) -> Vec<Table> {
        let symbols = view.symbols();
        let names = |site: Site| [symbols.class(site.class).to_owned(), site.place(symbols)];

        let title = match self.outside.1 {
            0 => "Allocations by class".to_owned(),
            bytes => format!("Allocations by class (without {} that no included method led to)", units::bytes(bytes)),
        };
        let columns =
            [BYTES.compared_as("bytes"), OBJECTS.compared_as("objects"), LIVE_BYTES, LIVE_OBJECTS, AGE, CLASS];
        let rows =
            self.classes(view).into_iter().map(|(class, totals)| self.cells(&totals, [symbols.class(class).into()]));
        let classes = Table::new("allocations", title, columns).with_rows(rows);

        let sites =
            Table::new("sites", "Allocations by site", [BYTES, OBJECTS, LIVE_BYTES, LIVE_OBJECTS, AGE, CLASS, SITE])
                .with_rows(self.known_sites(view).map(|(site, totals)| self.cells(&totals, names(site))));

        let columns = [BYTES, OBJECTS, LIVE_BYTES, LIVE_OBJECTS, AGE, Column::text("thread")];
        let rows = Some(self.threads(view)).filter(|threads| threads.len() > 1).into_iter().flatten();
        let threads = Table::new("allocation-threads", "Allocations by thread", columns)
            .with_rows(rows.map(|(thread, totals)| self.cells(&totals, [symbols.thread(thread).name.clone()])));

        let rows = self.leaks(view).into_iter().map(|(site, totals, course)| {
            let path = course.path.as_ref().map_or(Cell::Empty, |path| steps(path).join(" > ").into());
            [&totals.live_cells()[..], &[course.growth.rises.into()], &names(site).map(Cell::from), &[path]].concat()
        });
        let columns = [LIVE_BYTES, LIVE_OBJECTS, Column::count("rises"), CLASS, SITE, Column::text("held by")];
        let leaks =
            Table::new("leaks", "Possible leaks: live bytes kept rising from collection to collection", columns);

        let heap = Table::new("heap", "The whole heap, after a full collection", [BYTES, OBJECTS, CLASS]).with_rows(
            self.whole_heap(view)
                .into_iter()
                .map(|(class, objects, bytes)| [bytes.into(), objects.into(), class.into()]),
        );
        [classes, sites, threads, leaks.with_rows(rows), heap].map(Table::without_empty_columns).into()
    }

    fn warnings(&self, _: &View) -> Vec<String> {
        let text = "some allocations' callers are under [folded], being too many or too deep; their sites are exact";
        Vec::from_iter(self.contexts.find(crate::tree::ROOT, FOLDED).map(|_| text.to_owned()))
    }

    fn findings(&self, view: &View) -> Vec<Finding> {
        let (symbols, classes) = (view.symbols(), self.classes(view));
        let all_bytes = units::sum(classes.iter().map(|(_, totals)| totals.bytes));
        let largest = classes.first().map(|&(class, Totals { bytes, objects, .. })| {
            let (part, objects) = (Unit::Percent.format(percent(bytes, all_bytes)), counted(objects, "object"));
            let text = format!("is {part} of all allocation: {} in {objects}", units::bytes(bytes));
            Finding {
                weight: share(bytes, all_bytes),
                subject: symbols.class(class).into(),
                text,
                table: "allocations",
            }
        });
        let leak = self.leaks(view).first().map(|&(site, totals, course)| {
            let live =
                format!("{}{}", Mark::estimated_if(totals.is_live_estimated).sign(), units::bytes(totals.live_bytes));
            let (place, rises) = (site.place(symbols), course.growth.rises);
            let root = course.path.as_ref().map_or(String::new(), |path| format!("; it is held by {}", steps(path)[0]));
            let text = format!("may be leaking: {live} from {place} is live, and grew over {rises} collections{root}");
            Finding { weight: Finding::ALARM, subject: symbols.class(site.class).into(), text, table: "leaks" }
        });
        largest.into_iter().chain(leak).collect()
    }

    fn stacks(&self, view: &View) -> Vec<Stacks> {
        let (symbols, mut stacks) = (view.symbols(), Stacks::new("memory", &MEASURES, view.per_thread));
        // Each context's node under each root, so that a deep one is spelled out once.
        let mut nodes = rustc_hash::FxHashMap::default();
        for (&Share { site, context, thread }, totals) in self.shown(view) {
            let root = stacks.thread_root(&symbols.thread(thread).name);
            let new: Vec<_> =
                self.contexts.path_up(context).take_while(|it| !nodes.contains_key(&(root, *it))).collect();
            let known = new.last().map_or(context, |&outermost| self.contexts.parent(outermost));
            let mut node = nodes.get(&(root, known)).copied().unwrap_or(root);
            for &caller in new.iter().rev() {
                node = stacks.descend(node, [symbols.label(self.contexts.key(caller))]);
                nodes.insert((root, caller), node);
            }
            let method = site.method.map(|method| symbols.label(method));
            let node = stacks.descend(node, method.into_iter().chain([symbols.class(site.class).into()]));
            let Totals { bytes, objects, live_bytes, live_objects, .. } = totals.capped();
            let weights = Weights::of(&[bytes, objects, live_bytes, live_objects]);
            stacks.tree[node].add(&Weights { estimated: totals.is_live_estimated, ..weights });
        }
        vec![stacks]
    }
}
