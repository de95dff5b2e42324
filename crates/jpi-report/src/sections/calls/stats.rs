//! The figures of each method, from the contexts it ran in.

use std::cmp::Reverse;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Calls, Context};
use crate::symbols::{FOLDED, MethodIndex, ThreadIndex};
use crate::table::Mark;
use crate::tree::Visit;
use crate::units::{self, add};
use crate::{Sort, View};

#[derive(Default)]
pub struct CallStats {
    /// Over the threads shown, in the view's order.
    pub methods: Vec<MethodStats>,
    pub calls: i64,
    pub self_ns: i64,
    threads: FxHashMap<ThreadIndex, ThreadStats>,
    /// Each shown thread's node and then its contexts, the longest sibling first.
    pub order: Vec<Visit>,
    /// By node: the time in and below it, folded calls included.
    pub total_ns: Vec<i64>,
    /// By node: whether any of that time is estimated.
    pub total_is_estimated: Vec<bool>,
}

#[derive(Default)]
pub struct ThreadStats {
    pub calls: i64,
    pub self_ns: i64,
    pub estimated: bool,
    /// Empty unless the view is per thread.
    pub methods: Vec<MethodStats>,
}

#[derive(Clone, Default)]
pub struct MethodStats {
    pub method: MethodIndex,
    /// The sum of its contexts.
    pub own: Context,
    /// Recursive calls count once.
    pub total_ns: i64,
    pub total_is_estimated: bool,
    pub total_is_lower_bound: bool,
    pub folded_calls: i64,
    /// Most time first.
    pub callers: Vec<Edge>,
}

/// The calls from one method to another.
#[derive(Clone, Copy, Default)]
pub struct Edge {
    /// `None` for a thread's outermost calls.
    pub caller: Option<MethodIndex>,
    pub calls: i64,
    /// The callee's total time in these calls.
    pub total_ns: i64,
    pub mark: Mark,
}

impl ThreadStats {
    pub fn mark(&self) -> Mark {
        Mark::estimated_if(self.estimated)
    }
}

impl MethodStats {
    pub fn self_mark(&self, view: &View) -> Mark {
        if view.symbols().is_untimed(self.method) { Mark::Untimed } else { Mark::estimated_if(self.own.estimated) }
    }

    pub fn total_mark(&self, view: &View) -> Mark {
        match self.self_mark(view) {
            Mark::Untimed => Mark::Untimed,
            _ if self.total_is_lower_bound => Mark::LowerBound,
            _ => Mark::estimated_if(self.total_is_estimated),
        }
    }
}

impl CallStats {
    pub(crate) fn of(view: &View) -> CallStats {
        let (calls, tree) = (&view.profile.calls, &view.profile.calls.tree);
        let total_ns = tree.totals(|context| context.self_ns.saturating_add(context.folded_ns));
        let unfolded_ns = tree.totals(|context| context.self_ns);
        let total_is_estimated =
            tree.totals(|context| context.estimated.into()).iter().map(|&count| count > 0).collect();
        let mut order = tree.preorder(|node| Reverse(total_ns[node as usize]));
        let mut shown = false;
        order.retain(|visit| {
            shown = if visit.depth == 0 { view.shows(tree.key(visit.node)) } else { shown };
            shown
        });
        let mut stats = CallStats { total_ns, total_is_estimated, ..CallStats::default() };
        let mut all = Tally::default();
        for visits in order.chunk_by(|_, next| next.depth > 0) {
            let (root, contexts) = (visits[0].node as usize, &visits[1..]);
            let thread = tree.key(visits[0].node);
            all.walk(calls, thread, contexts, &stats, &unfolded_ns);
            let mut own = Tally::default();
            if view.per_thread {
                own.walk(calls, thread, contexts, &stats, &unfolded_ns);
            }
            let figures = ThreadStats {
                calls: units::sum(contexts.iter().map(|visit| tree[visit.node].calls)),
                self_ns: unfolded_ns[root],
                estimated: stats.total_is_estimated[root],
                methods: sorted(own.finish(), view),
            };
            stats.threads.insert(thread, figures);
        }
        let mut methods = all.finish();
        if view.thread.is_none() {
            apply_process_totals(calls, &mut methods);
        }
        stats.methods = sorted(methods, view);
        stats.calls = units::sum(stats.methods.iter().map(|method| method.own.calls));
        stats.self_ns = units::sum(stats.methods.iter().map(|method| method.own.self_ns));
        CallStats { order, ..stats }
    }

    pub fn thread(&self, thread: ThreadIndex) -> &ThreadStats {
        static IDLE: ThreadStats = ThreadStats { calls: 0, self_ns: 0, estimated: false, methods: Vec::new() };
        self.threads.get(&thread).unwrap_or(&IDLE)
    }
}

type ByMethod<T> = IndexMap<MethodIndex, T, FxBuildHasher>;

/// Adds what the trace says of methods without saying on which thread.
fn apply_process_totals(calls: &Calls, methods: &mut ByMethod<MethodStats>) {
    for (method, &total_ns) in &calls.exact_totals {
        if let Some(stats) = methods.get_mut(method) {
            (stats.total_ns, stats.total_is_lower_bound, stats.total_is_estimated) = (total_ns, false, false);
        }
    }
    for (&method, flat) in calls.flat_counts.iter().filter(|(_, flat)| flat.count > 0) {
        let own = Context { calls: flat.count, min_ns: flat.min_ns, max_ns: flat.max_ns, ..Context::default() };
        methods.entry(method).or_insert(MethodStats { method, own, total_ns: flat.total_ns, ..MethodStats::default() });
    }
}

fn sorted(methods: ByMethod<MethodStats>, view: &View) -> Vec<MethodStats> {
    let mut methods: Vec<MethodStats> = methods.into_values().collect();
    methods.sort_by_key(|stats| {
        let figures = match view.sort {
            Sort::SelfTime => (stats.own.self_ns, stats.own.calls),
            Sort::TotalTime => (stats.total_ns, stats.own.self_ns),
            Sort::Calls => (stats.own.calls, stats.own.self_ns),
            Sort::Cpu => (stats.own.cpu_ns, stats.own.self_ns),
            Sort::Name => (0, 0),
        };
        let method = view.symbols().method(stats.method);
        (Reverse(figures), &method.class, &method.name, &method.signature)
    });
    methods
}

/// Sums over threads.
#[derive(Default)]
struct Tally {
    methods: ByMethod<MethodTally>,
    edges: IndexMap<(Option<MethodIndex>, MethodIndex), EdgeTally, FxBuildHasher>,
}

#[derive(Default)]
struct EdgeTally {
    edge: Edge,
    nesting: Nesting,
    /// As for a method.
    bounds: [i64; 2],
}

#[derive(Default)]
struct MethodTally {
    stats: MethodStats,
    nesting: Nesting,
    /// For the current thread: the total of its real contexts with their folded time, and its total without that
    /// time but with the folded tree. Both are lower bounds.
    bounds: [i64; 2],
    folded_here: bool,
}

/// How many of the open nodes belong to a method or an edge. Only the outermost adds to a total.
type Nesting = u32;

impl Tally {
    fn walk(&mut self, calls: &Calls, thread: ThreadIndex, contexts: &[Visit], stats: &CallStats, unfolded_ns: &[i64]) {
        let (mut open, mut touched, mut in_folded_tree) = (Vec::<(usize, usize)>::new(), Vec::new(), false);
        for &Visit { node, depth } in contexts {
            self.close(&mut open, depth as usize - 1);
            let (method, context, at) = (calls.tree.key(node), &calls.tree[node], node as usize);
            in_folded_tree = if depth == 1 { method == FOLDED } else { in_folded_tree };
            let caller =
                (depth > 1).then(|| calls.tree.key(calls.tree.parent(node))).filter(|&caller| caller != FOLDED);
            let was_folded = in_folded_tree && (context.calls != 0 || context.self_ns != 0);
            let (method_entry, edge_entry) = (self.methods.entry(method), self.edges.entry((caller, method)));
            open.push((method_entry.index(), edge_entry.index()));
            touched.push(method_entry.index() as u32);

            let tally = method_entry.or_default();
            tally.stats.own.add(context);
            tally.folded_here |= was_folded;
            add(&mut tally.stats.folded_calls, if in_folded_tree { context.calls } else { 0 });
            if tally.nesting == 0 {
                add(&mut tally.bounds[0], if in_folded_tree { 0 } else { stats.total_ns[at] });
                add(&mut tally.bounds[1], unfolded_ns[at]);
                tally.stats.total_is_estimated |= stats.total_is_estimated[at];
            }
            tally.nesting += 1;

            let EdgeTally { edge, nesting, bounds } = edge_entry.or_default();
            // A caller's node in the folded tree stands for no call of its own.
            if !in_folded_tree || was_folded {
                add(&mut edge.calls, context.calls);
                if in_folded_tree {
                    add(&mut bounds[1], context.self_ns);
                } else if *nesting == 0 {
                    add(&mut bounds[0], stats.total_ns[at]);
                    add(&mut bounds[1], unfolded_ns[at]);
                }
                let mark = if was_folded { Mark::LowerBound } else { Mark::estimated_if(stats.total_is_estimated[at]) };
                edge.mark = edge.mark.max(mark);
            }
            *nesting += 1;
        }
        self.close(&mut open, 0);
        for index in touched {
            let (&method, tally) = self.methods.get_index_mut(index as usize).expect("the index came from there");
            let [real_ns, unfolded_ns] = std::mem::take(&mut tally.bounds);
            let exact_rest_ns =
                if std::mem::take(&mut tally.folded_here) { calls.folded_total(thread, method) } else { Some(0) };
            let total_ns = real_ns.saturating_add(exact_rest_ns.unwrap_or(0));
            add(&mut tally.stats.total_ns, total_ns.max(unfolded_ns));
            tally.stats.total_is_lower_bound |= exact_rest_ns.is_none();
        }
    }

    fn close(&mut self, open: &mut Vec<(usize, usize)>, keep: usize) {
        for (method, edge) in open.drain(keep..) {
            self.methods[method].nesting -= 1;
            self.edges[edge].nesting -= 1;
        }
    }

    fn finish(self) -> ByMethod<MethodStats> {
        let stats = |(method, tally): (MethodIndex, MethodTally)| (method, MethodStats { method, ..tally.stats });
        let mut methods: ByMethod<MethodStats> = self.methods.into_iter().map(stats).collect();
        for ((caller, callee), EdgeTally { edge, bounds, .. }) in self.edges {
            let total_ns = bounds[0].max(bounds[1]);
            if edge.calls != 0 || total_ns != 0 {
                methods[&callee].callers.push(Edge { caller, total_ns, ..edge });
            }
        }
        methods.values_mut().for_each(|stats| stats.callers.sort_by_key(|edge| Reverse((edge.total_ns, edge.calls))));
        methods.swap_remove(&FOLDED);
        methods
    }
}
