//! Allocations and live objects, from one event for each object.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::Serialize;
use serde_json::json;
use tptp_protocol::trace::{Event, ObjAlloc};

use super::{Finding, Section};
use crate::View;
use crate::json::Json;
use crate::stacks::{Measure, Stacks, Weights};
use crate::symbols::{ClassIndex, MethodIndex, Symbols, ThreadIndex};
use crate::table::{Cell, Column, Table};
use crate::units::{self, Unit, add, counted, percent, share};

const MEASURES: [Measure; 2] = [
    Measure { name: "bytes", pprof_type: "alloc_space", unit: Unit::Bytes },
    Measure { name: "objects", pprof_type: "alloc_objects", unit: Unit::Count },
];
/// A site may be leaking if its live bytes rose over this many collections and never fell.
const RISES_OF_A_LEAK: i64 = 3;
/// The element types of `isArray` codes 4 to 11.
const ARRAY_KINDS: [&str; 8] = ["boolean", "char", "float", "double", "byte", "short", "int", "long"];

#[derive(Default)]
pub struct Heap {
    /// Each thread's share of a site is kept apart.
    shares: IndexMap<(Site, ThreadIndex), Totals, FxBuildHasher>,
    /// For each live object, its index in `shares` and its size.
    live: FxHashMap<i64, (u32, i64)>,
    growth: FxHashMap<Site, Growth>,
    /// Frees follow their collection, so live bytes are compared when the next allocation or collection comes.
    collected: bool,
    /// A thread profile announces objects only to name its monitors.
    for_threads: bool,
    for_heap: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Site {
    class: ClassIndex,
    method: Option<MethodIndex>,
    line: i64,
}

#[derive(Clone, Copy, Default, Serialize)]
struct Totals {
    objects: i64,
    bytes: i64,
    live_objects: i64,
    live_bytes: i64,
}

#[derive(Default)]
struct Growth {
    live_bytes: i64,
    rises: i64,
    fell: bool,
}

impl Totals {
    fn add(&mut self, other: &Totals) {
        add(&mut self.objects, other.objects);
        add(&mut self.bytes, other.bytes);
        add(&mut self.live_objects, other.live_objects);
        add(&mut self.live_bytes, other.live_bytes);
    }

    fn cells(&self) -> Vec<Cell> {
        [self.bytes, self.objects, self.live_bytes, self.live_objects].map(Cell::from).into()
    }
}

impl Site {
    fn place(&self, symbols: &Symbols) -> String {
        self.method.map_or("(unknown site)".into(), |method| format!("{}:{}", symbols.label(method), self.line))
    }
}

impl Heap {
    pub(crate) fn apply(&mut self, event: &Event, symbols: &mut Symbols) {
        match event {
            Event::ObjAlloc(object) if object.object != 0 => {
                self.compare_live_bytes();
                self.allocate(object, symbols);
            }
            Event::ObjFree(free) => {
                if let Some((share, size)) = self.live.remove(&free.object) {
                    self.shares[share as usize].add(&Totals {
                        live_objects: -1,
                        live_bytes: -size,
                        ..Totals::default()
                    });
                }
            }
            Event::GcStart(_) | Event::TraceEnd(_) => self.compare_live_bytes(),
            Event::GcFinish(_) => self.collected = true,
            Event::TraceOption(option) => {
                self.for_threads |= option.key.ends_with("ATTR_EXEC_CONTENTION_ANALYSIS");
                self.for_heap |= option.key.ends_with("ATTR_HEAP_COLLECT_INSTANCE");
            }
            _ => {}
        }
    }

    fn allocate(&mut self, object: &ObjAlloc, symbols: &mut Symbols) {
        let mut class = symbols.class_index(object.class);
        if object.array_kind != 0 && !symbols.class(class).ends_with("[]") {
            let primitive = ARRAY_KINDS.get(usize::from(object.array_kind).wrapping_sub(4)).copied();
            class = symbols.class_named(format!("{}[]", primitive.unwrap_or(symbols.class(class))));
        }
        let method = (object.method != 0).then(|| symbols.method_index(object.method));
        let site = Site { class, method, line: method.map_or(0, |_| object.line) };
        let (share, size) = (self.shares.entry((site, symbols.thread_index(object.thread))), object.size.max(0));
        self.live.insert(object.object, (share.index() as u32, size));
        share.or_default().add(&Totals { objects: 1, bytes: size, live_objects: 1, live_bytes: size });
    }

    fn compare_live_bytes(&mut self) {
        if !std::mem::take(&mut self.collected) {
            return;
        }
        for (site, totals) in self.sum_by(|site, _| Some(site)) {
            let growth = self.growth.entry(site).or_default();
            growth.rises += i64::from(totals.live_bytes > growth.live_bytes);
            growth.fell |= totals.live_bytes < growth.live_bytes;
            growth.live_bytes = totals.live_bytes;
        }
    }

    /// The class of a live object.
    pub fn class_of(&self, object: i64) -> Option<ClassIndex> {
        Some(self.shares.get_index(self.live.get(&object)?.0 as usize)?.0.0.class)
    }

    /// Most bytes first.
    fn sum_by<K: Eq + std::hash::Hash>(&self, key: impl Fn(Site, ThreadIndex) -> Option<K>) -> Vec<(K, Totals)> {
        let mut sums: IndexMap<K, Totals, FxBuildHasher> = IndexMap::default();
        for (&(site, thread), totals) in self.shares.iter().filter(|_| self.for_heap || !self.for_threads) {
            if let Some(key) = key(site, thread) {
                sums.entry(key).or_default().add(totals);
            }
        }
        sums.sorted_by(|_, a, _, b| b.bytes.cmp(&a.bytes)).collect()
    }

    fn classes(&self, view: &View) -> Vec<(ClassIndex, Totals)> {
        self.sum_by(|site, thread| view.shows(thread).then_some(site.class))
    }

    fn sites(&self, view: &View) -> Vec<(Site, Totals)> {
        self.sum_by(|site, thread| view.shows(thread).then_some(site))
    }

    /// Each with the number of collections over which it grew. Most live bytes first.
    fn leaks(&self, view: &View) -> Vec<(Site, Totals, i64)> {
        let grown = |(site, totals)| {
            let growth = self.growth.get(&site).filter(|growth| growth.rises >= RISES_OF_A_LEAK && !growth.fell)?;
            Some((site, totals, growth.rises))
        };
        let mut leaks: Vec<(Site, Totals, i64)> = self.sites(view).into_iter().filter_map(grown).collect();
        leaks.sort_by_key(|leak| -leak.1.live_bytes);
        leaks
    }
}

impl Section for Heap {
    fn json(&self, view: &View, json: &mut Json) {
        let symbols = view.symbols();
        let with_totals = |totals: Totals, mut object: serde_json::Value| {
            let serde_json::Value::Object(figures) = json!(totals) else { unreachable!("a struct is an object") };
            figures.into_iter().for_each(|(key, value)| object[key] = value);
            object
        };
        let site = |site: Site, totals| {
            let method = site.method.map(|method| symbols.method(method));
            with_totals(totals, json!({"class": symbols.class(site.class), "method": method, "line": site.line}))
        };
        let classes = self.classes(view).into_iter();
        json.put_list(
            "allocations",
            classes.map(|(class, totals)| with_totals(totals, json!({"class": symbols.class(class)}))),
        );
        let sites = self.sites(view).into_iter().filter(|(site, _)| site.method.is_some());
        json.put_list("allocation_sites", sites.map(|(at, totals)| site(at, totals)));
        json.put_list("leaks", self.leaks(view).into_iter().map(|(at, totals, _)| site(at, totals)));
    }

    fn tables(&self, view: &View) -> Vec<Table> {
        let symbols = view.symbols();
        let [bytes, objects] = [Column::bytes("bytes"), Column::count("objects")];
        let [live_bytes, live] = [Column::bytes("live bytes"), Column::count("live objects")];
        let [class, place] = [Column::text("class"), Column::text("site")];
        let names = |site: Site| vec![Cell::from(symbols.class(site.class)), site.place(symbols).into()];

        let columns = [bytes.compared_as("bytes"), objects.compared_as("objects"), live_bytes, live, class];
        let rows = self
            .classes(view)
            .into_iter()
            .map(|(class, totals)| [totals.cells(), vec![symbols.class(class).into()]].concat());
        let classes = Table::new("allocations", "Allocations by class", columns).with_rows(rows);

        let known = self.sites(view).into_iter().filter(|(site, _)| site.method.is_some());
        let sites = Table::new("sites", "Allocations by site", [bytes, objects, live_bytes, live, class, place])
            .with_rows(known.map(|(site, totals)| [totals.cells(), names(site)].concat()));

        let rows = self.leaks(view).into_iter().map(|(site, totals, rises)| {
            [vec![totals.live_bytes.into(), totals.live_objects.into(), rises.into()], names(site)].concat()
        });
        let title = "Possible leaks: live bytes rose from collection to collection, and never fell";
        vec![
            classes,
            sites,
            Table::new("leaks", title, [live_bytes, live, Column::count("rises"), class, place]).with_rows(rows),
        ]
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
        let leak = self.leaks(view).first().map(|&(site, totals, rises)| {
            let (live, place) = (units::bytes(totals.live_bytes), site.place(symbols));
            let text = format!("may be leaking: {live} from {place} is live, and grew over {rises} collections");
            Finding { weight: Finding::ALARM, subject: symbols.class(site.class).into(), text, table: "leaks" }
        });
        largest.into_iter().chain(leak).collect()
    }

    fn stacks(&self, view: &View) -> Vec<Stacks> {
        let (symbols, mut stacks) = (view.symbols(), Stacks::new("memory", &MEASURES, view.per_thread));
        for ((site, thread), totals) in self.sum_by(|site, thread| view.shows(thread).then_some((site, thread))) {
            let root = stacks.thread_root(&symbols.thread(thread).name);
            let frames =
                site.method.map(|method| symbols.label(method)).into_iter().chain([symbols.class(site.class).into()]);
            let node = stacks.descend(root, frames);
            stacks.tree[node].add(&Weights::of(&[totals.bytes, totals.objects]));
        }
        vec![stacks]
    }
}
