//! Allocations and live objects: from our agent's totals, or else from one event for each object.

pub(super) mod views;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use tptp_protocol::trace::{Allocations, Event, Growth, ObjAlloc, RootPath};

use crate::symbols::{ClassIndex, MethodIndex, Symbols, ThreadIndex};
use crate::tree::{NodeId, ROOT, Tree};
use crate::units::add;

/// The element types of `isArray` codes 4 to 11.
const ARRAY_KINDS: [&str; 8] = ["boolean", "char", "float", "double", "byte", "short", "int", "long"];

#[derive(Default)]
pub struct Heap {
    shares: IndexMap<Share, Totals, FxBuildHasher>,
    /// The callers of sites. Its keys are methods.
    contexts: Tree<()>,
    sites: FxHashMap<Site, Course>,
    /// By the ids of the trace.
    site_ids: FxHashMap<i32, Site>,
    context_ids: FxHashMap<i32, NodeId>,
    live: FxHashMap<i64, LiveObject>,
    /// Each class's objects and bytes in the whole heap.
    census: FxHashMap<ClassIndex, (i64, i64)>,
    /// Nothing has been allocated since the census.
    is_census_current: bool,
    is_census_wider: bool,
    /// The objects and bytes that no included method was on the stack for.
    outside: (i64, i64),
    /// Frees follow their collection, so live bytes are compared when the next allocation or collection comes.
    collected: bool,
    /// The trace has totals, which its events for single objects only repeat.
    has_totals: bool,
    /// A thread profile announces objects only to name its monitors.
    for_threads: bool,
    for_heap: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Site {
    pub class: ClassIndex,
    pub method: Option<MethodIndex>,
    pub line: i64,
}

/// One thread's share of a site, in one context.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Share {
    site: Site,
    context: NodeId,
    thread: ThreadIndex,
}

#[derive(Clone, Copy, Default)]
struct Totals {
    objects: i64,
    bytes: i64,
    live_objects: i64,
    live_bytes: i64,
    /// Collections survived, summed over all objects.
    age: i64,
    is_live_estimated: bool,
    is_age_estimated: bool,
}

#[derive(Default)]
struct Course {
    live_bytes: i64,
    growth: Growth,
    path: Option<RootPath>,
}

struct LiveObject {
    class: ClassIndex,
    /// Its index in `shares`, unless it is counted in totals.
    share: Option<u32>,
    size: i64,
}

impl Totals {
    fn add(&mut self, other: &Totals) {
        add(&mut self.objects, other.objects);
        add(&mut self.bytes, other.bytes);
        add(&mut self.live_objects, other.live_objects);
        add(&mut self.live_bytes, other.live_bytes);
        add(&mut self.age, other.age);
        self.is_live_estimated |= other.is_live_estimated;
        self.is_age_estimated |= other.is_age_estimated;
    }
}

impl Heap {
    pub(crate) fn apply(&mut self, event: &Event, symbols: &mut Symbols) {
        match event {
            Event::ObjAlloc(object) if object.object != 0 => {
                self.compare_after_collection();
                self.allocate(object, symbols);
            }
            Event::ObjFree(free) => {
                if let Some(LiveObject { share: Some(share), size, .. }) = self.live.remove(&free.object) {
                    self.add_to(share as usize, &Totals { live_objects: -1, live_bytes: -size, ..Totals::default() });
                }
            }
            Event::GcStart(_) | Event::TraceEnd(_) => self.compare_after_collection(),
            Event::GcFinish(_) => self.collected = !self.has_totals,
            Event::TraceOption(option) => {
                self.for_threads |= option.key.ends_with("ATTR_EXEC_CONTENTION_ANALYSIS");
                self.for_heap |= option.key.ends_with("ATTR_HEAP_COLLECT_INSTANCE");
            }
            Event::AllocationSite(def) => {
                self.rely_on_totals();
                let (class, method) = (symbols.class_index(def.class), Some(symbols.method_index(def.method)));
                self.site_ids.insert(def.site, Site { class, method, line: def.line });
            }
            Event::AllocationContext(def) => {
                let node = self.contexts.child(self.context(def.parent), symbols.method_index(def.method));
                self.context_ids.insert(def.context, node);
            }
            Event::Allocations(news) => self.add_totals(news, symbols),
            Event::HeapSnapshot(snapshot) => {
                self.rely_on_totals();
                add(&mut self.outside.0, snapshot.outside_objects);
                add(&mut self.outside.1, snapshot.outside_bytes);
                self.collected = snapshot.after_collection;
                self.compare_after_collection();
            }
            Event::ClassCensus(change) => {
                let (objects, bytes) = self.census.entry(symbols.class_index(change.class)).or_default();
                add(objects, change.objects);
                add(bytes, change.bytes);
            }
            Event::HeapCensus(census) => (self.is_census_current, self.is_census_wider) = (true, census.is_wider),
            Event::RootPath(path) => {
                if let Some(&site) = self.site_ids.get(&path.site) {
                    self.sites.entry(site).or_default().path = Some(path.clone());
                }
            }
            _ => {}
        }
    }

    /// What came before were a thread profile's monitors.
    fn rely_on_totals(&mut self) {
        if !std::mem::replace(&mut self.has_totals, true) {
            (self.shares, self.sites, self.for_heap) = (IndexMap::default(), FxHashMap::default(), true);
            self.live.values_mut().for_each(|object| object.share = None);
        }
    }

    fn context(&self, id: i32) -> NodeId {
        self.context_ids.get(&id).copied().unwrap_or(ROOT)
    }

    fn share_index(&mut self, share: Share) -> usize {
        let entry = self.shares.entry(share);
        let index = entry.index();
        entry.or_default();
        index
    }

    fn add_to(&mut self, share: usize, change: &Totals) {
        let (share, totals) = self.shares.get_index_mut(share).expect("the index came from here");
        totals.add(change);
        add(&mut self.sites.entry(share.site).or_default().live_bytes, change.live_bytes);
    }

    fn add_totals(&mut self, news: &Allocations, symbols: &mut Symbols) {
        let Some(&site) = self.site_ids.get(&news.site) else { return };
        let (context, thread) = (self.context(news.context), symbols.thread_index(news.thread));
        let Allocations { objects, bytes, live_objects, live_bytes, age, sampled, .. } = *news;
        let (is_live_estimated, is_age_estimated) = (sampled, sampled);
        let share = self.share_index(Share { site, context, thread });
        self.add_to(
            share,
            &Totals { objects, bytes, live_objects, live_bytes, age, is_live_estimated, is_age_estimated },
        );
        self.is_census_current = false;
    }

    fn allocate(&mut self, object: &ObjAlloc, symbols: &mut Symbols) {
        let mut class = symbols.class_index(object.class);
        if object.array_kind != 0 && !symbols.class(class).ends_with("[]") {
            let primitive = ARRAY_KINDS.get(usize::from(object.array_kind).wrapping_sub(4)).copied();
            class = symbols.class_named(format!("{}[]", primitive.unwrap_or(symbols.class(class))));
        }
        let size = object.size.max(0);
        let share = (!self.has_totals).then(|| {
            let method = (object.method != 0).then(|| symbols.method_index(object.method));
            let site = Site { class, method, line: method.map_or(0, |_| object.line) };
            let share = self.share_index(Share { site, context: ROOT, thread: symbols.thread_index(object.thread) });
            self.add_to(
                share,
                &Totals { objects: 1, bytes: size, live_objects: 1, live_bytes: size, ..Totals::default() },
            );
            share as u32
        });
        self.live.insert(object.object, LiveObject { class, share, size });
    }

    fn compare_after_collection(&mut self) {
        if std::mem::take(&mut self.collected) {
            self.sites.values_mut().for_each(|course| course.growth.observe(course.live_bytes));
        }
    }

    /// The class of a live object.
    pub fn class_of(&self, object: i64) -> Option<ClassIndex> {
        self.live.get(&object).map(|object| object.class)
    }
}
