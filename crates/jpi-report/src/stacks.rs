//! Weighted stacks. Flame graphs, pprof, collapsed stacks and speedscope files are all made from them.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use crate::tree::{NodeId, ROOT, Tree};
use crate::units::{Unit, add};

pub const MAX_MEASURES: usize = 4;
pub const MAX_SPELLED_DEPTH: usize = 2048;

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct Measure {
    /// What `--measure` calls it.
    pub name: &'static str,
    /// Its sample type in pprof.
    #[serde(skip)]
    pub pprof_type: &'static str,
    pub unit: Unit,
}

impl Measure {
    /// Counted one by one, even where a node's other figures are estimated.
    pub fn is_always_exact(&self) -> bool {
        matches!(self.name, "calls" | "samples" | "bytes" | "objects")
    }
}

/// A node's own figures, without those below it.
#[derive(Clone, Copy, Default)]
pub struct Weights {
    /// One for each measure.
    pub values: [i64; MAX_MEASURES],
    /// The part of the first measure that was spent below this node, but is listed under `[folded]`.
    pub folded: i64,
    pub estimated: bool,
}

#[derive(Clone)]
pub struct Stacks {
    /// The profile's name in Pyroscope, such as `wall` or `memory`.
    pub kind: &'static str,
    /// The first is the main one.
    pub measures: Vec<Measure>,
    /// The outermost frames are threads.
    pub per_thread: bool,
    pub frames: IndexSet<String, FxBuildHasher>,
    /// Its keys are indexes into `frames`.
    pub tree: Tree<Weights>,
}

impl Weights {
    pub fn of(values: &[i64]) -> Weights {
        let mut weights = Weights::default();
        weights.values[..values.len()].copy_from_slice(values);
        weights
    }

    pub fn add(&mut self, other: &Weights) {
        self.values.iter_mut().zip(other.values).for_each(|(sum, value)| add(sum, value));
        add(&mut self.folded, other.folded);
        self.estimated |= other.estimated;
    }
}

impl Stacks {
    pub fn new(kind: &'static str, measures: &[Measure], per_thread: bool) -> Stacks {
        assert!(measures.len() <= MAX_MEASURES);
        Stacks { kind, measures: measures.to_vec(), per_thread, frames: IndexSet::default(), tree: Tree::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.tree.nodes().is_empty()
    }

    /// The names of the measures that hold an estimate.
    pub fn estimated_measures(&self) -> impl Iterator<Item = &'static str> {
        let any = self.tree.nodes().any(|node| self.tree[node].estimated);
        self.measures.iter().filter(move |measure| any && !measure.is_always_exact()).map(|measure| measure.name)
    }

    pub fn frame(&mut self, name: &str) -> u32 {
        self.frames.get_index_of(name).unwrap_or_else(|| self.frames.insert_full(name.to_owned()).0) as u32
    }

    pub fn name(&self, node: NodeId) -> &str {
        &self.frames[self.tree.key(node) as usize]
    }

    /// The node that a thread's stacks start from.
    pub fn thread_root(&mut self, thread: &str) -> NodeId {
        if self.per_thread { self.descend(ROOT, [thread]) } else { ROOT }
    }

    /// Finds or adds the node that `frames`, outermost first, lead to.
    pub fn descend(&mut self, from: NodeId, frames: impl IntoIterator<Item: AsRef<str>>) -> NodeId {
        frames.into_iter().fold(from, |node, name| {
            let frame = self.frame(name.as_ref());
            self.tree.child(node, frame)
        })
    }

    /// For formats that spell out every stack, and so grow with the square of the depth: a stack deeper than
    /// [`MAX_SPELLED_DEPTH`] keeps its outer frames and its innermost one, with `[deeper frames]` between them.
    pub fn shortened(&self) -> Stacks {
        let mut short =
            Stacks { tree: Tree::default(), measures: self.measures.clone(), frames: self.frames.clone(), ..*self };
        // For each node: its depth, and where its children go.
        let mut places = vec![(0, ROOT)];
        for node in self.tree.nodes() {
            let (depth, mut parent) = places[self.tree.parent(node) as usize];
            if depth == MAX_SPELLED_DEPTH {
                parent = short.descend(parent, ["[deeper frames]"]);
            }
            let twin = short.tree.child(parent, self.tree.key(node));
            short.tree[twin].add(&self.tree[node]);
            places.push((depth + 1, if depth < MAX_SPELLED_DEPTH { twin } else { parent }));
        }
        short
    }

    /// Adds each node of `other` to the node of the same path, with the weights that `convert` makes of its own.
    pub fn merge(&mut self, other: &Stacks, convert: impl Fn(&Weights) -> Weights) {
        self.merge_renamed(other, str::to_owned, convert);
    }

    pub fn merge_renamed(&mut self, other: &Stacks, rename: fn(&str) -> String, convert: impl Fn(&Weights) -> Weights) {
        let frames: Vec<u32> = other.frames.iter().map(|name| self.frame(&rename(name))).collect();
        let mut ours = vec![ROOT];
        for node in other.tree.nodes() {
            let twin = self.tree.child(ours[other.tree.parent(node) as usize], frames[other.tree.key(node) as usize]);
            self.tree[twin].add(&convert(&other.tree[node]));
            ours.push(twin);
        }
    }
}
