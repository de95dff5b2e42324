//! Turns a tree's raw readings into each node's self time.

use super::tree::{FOLD, NodeId, Tree};
use crate::kernel::symbols;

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
        let self_ns = tree.timing(id).own_ns + (node.sampled_ns as f64 * scale) as i64;
        let (overdrawn, below) = (-self_ns.min(0) as f64, sampled_below[id as usize].max(1) as f64);
        scale_below[id as usize] = (scale - overdrawn / below).max(0.0);
        self_ns.max(0)
    });
    self_ns.collect()
}

/// A tick that went to a folded call is not below the call that it was taken from. So all folded time shrinks together.
fn shrink_folded_to_fit(tree: &Tree, self_ns: &mut [i64]) {
    let measured: i64 = (0..).zip(&tree.nodes).map(|(id, node)| tree.timing(id).own_ns + node.sampled_ns).sum();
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
    let mut calls_left = rustc_hash::FxHashMap::<usize, i64>::default();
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
