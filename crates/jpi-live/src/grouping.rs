//! Sums each profiler's stacks by type, method, stack or thread. It knows profilers only by their stacks, so a new one
//! can be queried as soon as it has a flame graph.

use jpi_report::View;
use jpi_report::sections::calls::MethodStats;
use jpi_report::stacks::{MAX_MEASURES, Measure, Stacks, Weights};
use jpi_report::symbols::MethodIndex;
use jpi_report::tree::{NodeId, ROOT};
use jpi_report::units::Unit;
use rustc_hash::FxHashSet;

use crate::By;

/// The kinds of stacks whose innermost frame is no method, but what was allocated, or what was waited for.
const ENDING_IN_A_TYPE: [&str; 3] = ["memory", "mutex", "block"];
pub const CALLS: &str = "wall";
const NO_METHOD: &str = "(no profiled method)";

/// A method's time with its callees', which no sum of stacks gives. It takes the last of a node's values.
const TOTAL: Measure = Measure { name: "total", pprof_type: "total", unit: Unit::Nanoseconds };
const TOTAL_SLOT: usize = MAX_MEASURES - 1;

/// The names of all statistics, measured or not.
pub fn all_statistics() -> Vec<String> {
    let measures = jpi_report::sections::MEASURES.into_iter().flatten().chain([&TOTAL]);
    measures.map(|measure| measure.name.to_owned()).collect()
}

/// The measures that [`add`] fills in, each after its place among a node's values.
pub fn measures(stacks: &Stacks, by: By) -> Vec<(usize, Measure)> {
    let mut measures: Vec<_> = stacks.measures.iter().copied().enumerate().collect();
    if has_totals(stacks, by) {
        measures.insert(1, (TOTAL_SLOT, TOTAL));
    }
    measures
}

fn has_totals(stacks: &Stacks, by: By) -> bool {
    stacks.kind == CALLS && by == By::Method && stacks.measures.len() <= TOTAL_SLOT
}

/// Adds `view`'s `stacks` to their groups. The view must keep threads apart for [`By::Thread`].
pub fn add(groups: &mut Stacks, view: &View, stacks: &Stacks, by: By) {
    let (tree, ends_in_a_type) = (&stacks.tree, ENDING_IN_A_TYPE.contains(&stacks.kind));
    // By node, the group of its thread; by frame, the name of its group.
    let (mut threads, mut names) = (vec![ROOT], vec![None; stacks.frames.len()]);
    for node in tree.nodes() {
        let parent = tree.parent(node);
        let is_thread = |node: NodeId| stacks.per_thread && tree.parent(node) == ROOT;
        threads.push(if is_thread(node) { groups.thread_root(stacks.name(node)) } else { threads[parent as usize] });
        if tree[node].values == [0; MAX_MEASURES] {
            continue;
        }
        let thread = threads[node as usize];
        let named = if by == By::Method && ends_in_a_type { parent } else { node };
        let group = if by == By::Thread {
            thread
        } else if named == ROOT || is_thread(named) {
            groups.descend(thread, [NO_METHOD])
        } else {
            let name = *names[tree.key(named) as usize].get_or_insert_with(|| {
                let frame = stacks.name(named);
                groups.frame(if by == By::Type && !ends_in_a_type { class_of(frame) } else { frame })
            });
            groups.tree.child(thread, name)
        };
        groups.tree[group].add(&tree[node]);
    }
    if has_totals(stacks, by) {
        add_totals(view, groups);
    }
}

/// The names of the groups that the methods which are only counted belong to.
pub fn untimed(view: &View, by: By) -> FxHashSet<String> {
    let symbols = view.symbols();
    let methods = (0..symbols.method_count() as MethodIndex).filter(|&method| symbols.is_untimed(method));
    let labels = methods.map(|method| symbols.label(method));
    labels.map(|label| if by == By::Type { class_of(&label).to_owned() } else { label }).collect()
}

/// `a.B` for `a.B.f(int)`.
fn class_of(method: &str) -> &str {
    let name = method.split('(').next().unwrap_or(method);
    name.rsplit_once('.').map_or(name, |(class, _)| class)
}

fn add_totals(view: &View, groups: &mut Stacks) {
    let (symbols, stats) = (view.symbols(), view.call_stats());
    let mut add = |thread: &str, methods: &[MethodStats]| {
        for method in methods {
            let estimated = method.total_is_estimated || method.total_is_lower_bound;
            let mut weights = Weights { estimated, ..Weights::default() };
            weights.values[TOTAL_SLOT] = method.total_ns;
            let root = groups.thread_root(thread);
            let node = groups.descend(root, [symbols.label(method.method)]);
            groups.tree[node].add(&weights);
        }
    };
    if view.per_thread {
        (0..).zip(&symbols.threads).for_each(|(index, thread)| add(&thread.name, &stats.thread(index).methods));
    } else {
        add("", &stats.methods);
    }
}
