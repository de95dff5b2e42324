//! A calling-context tree of bounded size. Nodes never move, since running frames refer to them.
//!
//! A call that would need a context past the budget is folded: it counts under `FOLD`, its caller's method and its own,
//! and everything that it calls is folded too. So counts per method and per caller stay exact.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use crate::kernel::symbols::{self, MethodId};

/// A parent's id is less than its children's.
pub type NodeId = u32;

pub const ROOT: NodeId = 0;
pub const FOLD: NodeId = 1;
const NONE: u32 = u32::MAX;

/// The contexts of all trees, which share one budget.
static CONTEXTS: AtomicU32 = AtomicU32::new(0);

/// Figures are since the last snapshot.
pub struct Node {
    pub parent: NodeId,
    pub method: MethodId,
    timing: u32,
    pub is_folded: bool,
    /// Untimed calls, apart from those that the edge cache holds. Negative where a snapshot has taken some of those.
    pub untimed_calls: i64,
    /// Time that the ticker found here, while an outer call was the innermost timed one.
    pub sampled_ns: i64,
}

/// What only some nodes need.
#[derive(Default, Clone, Copy)]
pub struct Timing {
    pub calls: i64,
    /// Time while this was the innermost timed call.
    pub own_ns: i64,
    /// How much of that the ticker found further in.
    pub lent_ns: i64,
    pub cpu_ns: i64,
    pub folded_ns: i64,
    pub min_ns: i64,
    pub max_ns: i64,
}

/// Where a call is counted, and the context that it then runs in. They differ only for a folded call.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Step {
    pub counted: NodeId,
    pub context: NodeId,
}

pub struct Tree {
    pub nodes: Vec<Node>,
    timings: Vec<Timing>,
    index: HashTable<NodeId>,
    contexts: u32,
    /// Untimed calls since the last snapshot that found the edge cache closed.
    pub calls_out_of_turn: i64,
}

impl Default for Tree {
    fn default() -> Tree {
        let nodes = vec![Node::new(ROOT, 0, false), Node::new(ROOT, symbols::FOLDED, true)];
        Tree { nodes, timings: Vec::new(), index: HashTable::new(), contexts: 0, calls_out_of_turn: 0 }
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        CONTEXTS.fetch_sub(self.contexts, Relaxed);
    }
}

impl Node {
    fn new(parent: NodeId, method: MethodId, is_folded: bool) -> Node {
        Node { parent, method, timing: NONE, is_folded, untimed_calls: 0, sampled_ns: 0 }
    }
}

fn hash(parent: NodeId, method: MethodId) -> u64 {
    FxBuildHasher.hash_one(u64::from(parent) << 32 | u64::from(method))
}

impl Tree {
    #[inline]
    pub fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id as usize]
    }

    #[inline]
    pub fn node_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[id as usize]
    }

    #[inline]
    pub fn child(&self, parent: NodeId, method: MethodId) -> Option<NodeId> {
        let is_it = |&id: &NodeId| self.node(id).parent == parent && self.node(id).method == method;
        self.index.find(hash(parent, method), is_it).copied()
    }

    /// The step that such a call took before, unless there is now room to give it a context of its own.
    #[inline]
    pub fn known_step(&self, caller: NodeId, method: MethodId, budget: u32) -> Option<Step> {
        if !self.node(caller).is_folded {
            if let Some(child) = self.child(caller, method) {
                return Some(Step { counted: child, context: child });
            }
            if self.has_room(caller, budget) {
                return None;
            }
        }
        let counted = self.child(self.child(FOLD, self.node(caller).method)?, method)?;
        Some(Step { counted, context: self.child(FOLD, method)? })
    }

    /// For a call with no [`Self::known_step`]. `budget` is how many contexts all trees may have together.
    pub fn new_step(&mut self, caller: NodeId, method: MethodId, budget: u32) -> Step {
        if !self.node(caller).is_folded && self.has_room(caller, budget) {
            CONTEXTS.fetch_add(1, Relaxed);
            self.contexts += 1;
            let child = self.child_or_new(caller, method);
            return Step { counted: child, context: child };
        }
        let folded_caller = self.child_or_new(FOLD, self.node(caller).method);
        Step { counted: self.child_or_new(folded_caller, method), context: self.child_or_new(FOLD, method) }
    }

    /// A thread's outermost calls have no caller to be folded under, and a late thread still gets a small tree.
    /// No tree takes over a quarter: that leaves room for other threads, and a context costs up to 300 bytes.
    fn has_room(&self, caller: NodeId, budget: u32) -> bool {
        caller == ROOT || self.contexts < budget / 4 && CONTEXTS.load(Relaxed) < budget || self.contexts < budget / 1000
    }

    fn child_or_new(&mut self, parent: NodeId, method: MethodId) -> NodeId {
        self.child(parent, method).unwrap_or_else(|| {
            let id = self.nodes.len() as NodeId;
            self.nodes.push(Node::new(parent, method, self.node(parent).is_folded));
            let rehash = |&id: &NodeId| hash(self.nodes[id as usize].parent, self.nodes[id as usize].method);
            self.index.insert_unique(hash(parent, method), id, rehash);
            id
        })
    }

    pub fn has_folded(&self) -> bool {
        self.nodes.len() > (FOLD + 1 + self.contexts) as usize
    }

    pub fn timing(&self, id: NodeId) -> Timing {
        self.timings.get(self.node(id).timing as usize).copied().unwrap_or_default()
    }

    #[inline]
    pub fn timing_mut(&mut self, id: NodeId) -> &mut Timing {
        let node = &mut self.nodes[id as usize];
        if node.timing == NONE {
            node.timing = self.timings.len() as u32;
            self.timings.push(Timing::default());
        }
        &mut self.timings[node.timing as usize]
    }

    /// Sets every figure to zero. `untimed_calls` are each node's as just read, those in the edge cache included.
    pub fn reset(&mut self, untimed_calls: &[i64]) {
        self.timings.clear();
        self.calls_out_of_turn = 0;
        for (node, calls) in self.nodes.iter_mut().zip(untimed_calls) {
            (node.timing, node.sampled_ns) = (NONE, 0);
            node.untimed_calls -= calls;
        }
    }
}
