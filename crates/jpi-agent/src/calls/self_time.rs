//! Turns a tree's raw readings into each node's self time.

use std::sync::LazyLock;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::tree::{FOLD, NodeId, ROOT, Tree};
use crate::kernel::symbols::{self, MethodId};

const SHORT_THREAD_NS: i64 = 20_000_000;

/// By hot method: its sampled time and its calls.
static SHORT_THREADS: LazyLock<Mutex<FxHashMap<MethodId, (i64, i64)>>> = LazyLock::new(Mutex::default);

/// The probes of fewer are not worth correcting for.
const MANY_TRIVIAL_CALLS: i64 = 1000;

/// Each node's self time. Both slices are by node too.
pub fn of_each_node(tree: &Tree, untimed_calls: &[i64], estimated: &[bool]) -> Vec<i64> {
    let mut self_ns = blend(tree);
    shrink_folded_to_fit(tree, &mut self_ns);
    super::probe_cost::subtract(tree, untimed_calls, estimated, &mut self_ns);
    share_out_folded(tree, untimed_calls, &mut self_ns);
    self_ns
}

/// A thread that ends after a few ticks, or none, says little of where it was. So its hot calls take the time that such
/// calls have had on average, in all the short threads so far.
pub fn pool_short_thread(tree: &mut Tree, untimed_calls: &[i64]) {
    let ids = 1..tree.nodes.len() as NodeId;
    let measured_ns: i64 = ids.clone().map(|id| tree.timing(id).own_ns.max(tree.node(id).sampled_ns)).sum();
    if measured_ns > SHORT_THREAD_NS || tree.has_folded() {
        return;
    }
    let hot: Vec<NodeId> = ids.clone().filter(|&id| untimed_calls[id as usize] > 0).collect();
    let mut pool = SHORT_THREADS.lock();
    for &id in &hot {
        let (sampled_ns, calls) = pool.entry(tree.node(id).method).or_default();
        *sampled_ns += tree.node(id).sampled_ns;
        *calls += untimed_calls[id as usize];
    }
    for id in ids.filter(|&id| tree.timing(id).lent_ns != 0).collect::<Vec<_>>() {
        tree.timing_mut(id).lent_ns = 0;
    }
    for id in hot {
        let (sampled_ns, calls) = pool[&tree.node(id).method];
        let share_ns = (sampled_ns as f64 / calls as f64 * untimed_calls[id as usize] as f64) as i64;
        tree.node_mut(id).sampled_ns = share_ns;
        let mut ancestors = std::iter::successors(Some(tree.node(id).parent), |&id| Some(tree.node(id).parent));
        let lender = ancestors.find(|&id| id == ROOT || tree.timing(id).calls > 0).filter(|&id| id != ROOT);
        lender.into_iter().for_each(|lender| tree.timing_mut(lender).lent_ns += share_ns);
    }
}

/// Adds sampled time to timed. A tick can be longer than the timed call that it was taken from; the samples below that
/// call then shrink to fit, which keeps its total exact.
fn blend(tree: &Tree) -> Vec<i64> {
    let ids = 0..tree.nodes.len() as NodeId;
    // A context whose calls were all timed takes no ticks from above.
    let is_sampled = |id: NodeId| tree.node(id).sampled_ns != 0 || tree.timing(id).calls == 0;
    let mut sampled_below = vec![0; tree.nodes.len()];
    for id in ids.clone().skip(1).rev().filter(|&id| is_sampled(id)) {
        sampled_below[tree.node(id).parent as usize] += sampled_below[id as usize] + tree.node(id).sampled_ns;
    }
    let mut scale_below = vec![1.0; tree.nodes.len()];
    let self_ns = ids.map(|id| {
        let node = tree.node(id);
        let scale = if is_sampled(id) { scale_below[node.parent as usize] } else { 1.0 };
        let self_ns = tree.timing(id).own_ns - tree.timing(id).lent_ns + (node.sampled_ns as f64 * scale) as i64;
        let (overdrawn, below) = (-self_ns.min(0) as f64, sampled_below[id as usize].max(1) as f64);
        scale_below[id as usize] = (scale - overdrawn / below).max(0.0);
        self_ns.max(0)
    });
    self_ns.collect()
}

/// A tick that went to a folded call is not below the call that it was taken from. So all folded time shrinks together.
fn shrink_folded_to_fit(tree: &Tree, self_ns: &mut [i64]) {
    let measured: i64 = (0..)
        .zip(&tree.nodes)
        .map(|(id, node)| tree.timing(id).own_ns - tree.timing(id).lent_ns + node.sampled_ns)
        .sum();
    let excess = (self_ns.iter().sum::<i64>() - measured).max(0);
    let folded = || (0..tree.nodes.len()).filter(|&id| tree.nodes[id].is_folded);
    let scale = (1.0 - excess as f64 / folded().map(|id| self_ns[id]).sum::<i64>().max(1) as f64).max(0.0);
    folded().for_each(|id| self_ns[id] = (self_ns[id] as f64 * scale) as i64);
}

/// Folded time is measured by method, but Eclipse keeps only time that comes with calls. So each of a method's callers
/// gets a share, by its calls.
fn share_out_folded(tree: &Tree, untimed_calls: &[i64], self_ns: &mut [i64]) {
    let pairs = || {
        let nodes = (0..).zip(&tree.nodes).filter(|&(id, node)| node.is_folded && id != FOLD && node.parent != FOLD);
        nodes.filter_map(|(id, node)| {
            let calls = untimed_calls[id as usize] + tree.timing(id).calls;
            Some((id as usize, tree.child(FOLD, node.method)? as usize, calls)).filter(|_| calls > 0)
        })
    };
    let mut calls_left = FxHashMap::<usize, i64>::default();
    pairs().for_each(|(_, method, calls)| *calls_left.entry(method).or_default() += calls);
    for (pair, method, calls) in pairs() {
        let left = calls_left.entry(method).or_default();
        let share = (i128::from(self_ns[method]) * i128::from(calls) / i128::from(*left)) as i64;
        *left -= calls;
        self_ns[method] -= share;
        self_ns[pair] += share;
    }
}

/// By node: whether its self time rests on sampling, because it or a callee had calls that were not timed.
pub fn are_estimated(tree: &Tree, untimed_calls: &[i64]) -> Vec<bool> {
    let mut estimated = vec![false; tree.nodes.len()];
    for (id, node) in tree.nodes.iter().enumerate().skip(1) {
        if symbols::method(node.method).identity.is_trivial {
            estimated[node.parent as usize] |= untimed_calls[id] >= MANY_TRIVIAL_CALLS;
        } else {
            let is_sampled = untimed_calls[id] != 0 || node.sampled_ns != 0;
            estimated[id] |= is_sampled || node.is_folded || tree.timing(id as NodeId).folded_ns != 0;
            estimated[node.parent as usize] |= is_sampled;
        }
    }
    estimated
}
