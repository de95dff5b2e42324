//! A tree in flat arrays. Call trees can be 100,000 deep, so nothing here recurses.

use std::ops::{Index, IndexMut};

use rustc_hash::FxHashMap;

pub type NodeId = u32;
pub const ROOT: NodeId = 0;

/// Siblings differ in their key. A node's id is above its parent's.
#[derive(Clone)]
pub struct Tree<T> {
    links: Vec<(NodeId, u32)>,
    values: Vec<T>,
    by_link: FxHashMap<(NodeId, u32), NodeId>,
}

#[derive(Clone, Copy)]
pub struct Visit {
    pub node: NodeId,
    /// 0 for a child of the root.
    pub depth: u32,
}

impl<T: Default> Default for Tree<T> {
    fn default() -> Self {
        Tree { links: vec![(ROOT, 0)], values: vec![T::default()], by_link: FxHashMap::default() }
    }
}

impl<T: Default> Tree<T> {
    #[inline]
    pub fn find(&self, parent: NodeId, key: u32) -> Option<NodeId> {
        self.by_link.get(&(parent, key)).copied()
    }

    /// Finds the child, or adds it.
    pub fn child(&mut self, parent: NodeId, key: u32) -> NodeId {
        *self.by_link.entry((parent, key)).or_insert_with(|| {
            self.links.push((parent, key));
            self.values.push(T::default());
            self.links.len() as NodeId - 1
        })
    }

    pub fn parent(&self, node: NodeId) -> NodeId {
        self.links[node as usize].0
    }

    pub fn key(&self, node: NodeId) -> u32 {
        self.links[node as usize].1
    }

    /// Every node but the root, parents before their children.
    pub fn nodes(&self) -> std::ops::Range<NodeId> {
        1..self.links.len() as NodeId
    }

    /// `node` and its ancestors, without the root.
    pub fn path_up(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(node), |&node| Some(self.parent(node))).take_while(|&node| node != ROOT)
    }

    /// For each node, the sum of `own` over it and all below it.
    pub fn totals(&self, own: impl Fn(&T) -> i64) -> Vec<i64> {
        let mut totals: Vec<i64> = self.values.iter().map(own).collect();
        for node in self.nodes().rev() {
            let parent = self.parent(node) as usize;
            totals[parent] = totals[parent].saturating_add(totals[node as usize]);
        }
        totals
    }

    /// Depth first without the root, and siblings by rising `rank`.
    pub fn preorder<R: Ord>(&self, rank: impl Fn(NodeId) -> R) -> Vec<Visit> {
        let mut by_parent: Vec<NodeId> = self.nodes().collect();
        by_parent.sort_unstable_by(|&a, &b| {
            self.parent(a).cmp(&self.parent(b)).then_with(|| (rank(a), a).cmp(&(rank(b), b)))
        });
        let mut first_child = vec![by_parent.len() as u32; self.links.len()];
        for (at, &node) in by_parent.iter().enumerate().rev() {
            first_child[self.parent(node) as usize] = at as u32;
        }
        let (mut order, mut open) = (Vec::with_capacity(by_parent.len()), vec![(ROOT, first_child[0])]);
        while let Some((parent, next)) = open.last_mut() {
            match by_parent.get(*next as usize).filter(|&&node| self.parent(node) == *parent) {
                Some(&node) => {
                    *next += 1;
                    order.push(Visit { node, depth: open.len() as u32 - 1 });
                    open.push((node, first_child[node as usize]));
                }
                None => _ = open.pop(),
            }
        }
        order
    }
}

impl<T> Index<NodeId> for Tree<T> {
    type Output = T;

    #[inline]
    fn index(&self, node: NodeId) -> &T {
        &self.values[node as usize]
    }
}

impl<T> IndexMut<NodeId> for Tree<T> {
    #[inline]
    fn index_mut(&mut self, node: NodeId) -> &mut T {
        &mut self.values[node as usize]
    }
}
