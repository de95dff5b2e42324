//! The stacks of calls, kept from one query to the next. Only a new context is looked up; the rest is one pass of sums.

use jpi_report::View;
use jpi_report::sections::calls::MEASURES;
use jpi_report::stacks::{Stacks, Weights};
use jpi_report::tree::{NodeId, ROOT};

use crate::grouping::CALLS;

pub struct CallStacks {
    stacks: Stacks,
    /// By node of the profile's tree: its node in `stacks`.
    twins: Vec<NodeId>,
    /// By method.
    frames: Vec<Option<u32>>,
    /// The nodes of threads in the profile's tree.
    threads: Vec<NodeId>,
}

impl Default for CallStacks {
    fn default() -> CallStacks {
        CallStacks {
            stacks: Stacks::new(CALLS, &[], false),
            twins: vec![ROOT],
            frames: Vec::new(),
            threads: Vec::new(),
        }
    }
}

impl CallStacks {
    /// Each view must be of the same profile, with the same `per_thread`. A path keeps its node.
    pub fn update(&mut self, view: &View) -> &Stacks {
        let (CallStacks { stacks, twins, frames, threads }, contexts, symbols) =
            (self, &view.profile.calls.tree, view.symbols());
        stacks.per_thread = view.per_thread;
        let name = |thread: NodeId| &symbols.thread(contexts.key(thread)).name;
        if view.per_thread && threads.iter().any(|&thread| name(thread) != stacks.name(twins[thread as usize])) {
            twins.truncate(1);
            threads.clear();
        }
        frames.resize(symbols.method_count(), None);
        for node in twins.len() as NodeId..contexts.nodes().end {
            let (parent, method) = (contexts.parent(node), contexts.key(node));
            twins.push(if parent == ROOT {
                threads.push(node);
                stacks.thread_root(name(node))
            } else {
                let frame = *frames[method as usize].get_or_insert_with(|| stacks.frame(&symbols.label(method)));
                stacks.tree.child(twins[parent as usize], frame)
            });
        }
        stacks.tree.nodes().for_each(|node| stacks.tree[node] = Weights::default());
        let mut has_cpu = false;
        for node in contexts.nodes() {
            has_cpu |= contexts[node].cpu_ns != 0;
            stacks.tree[twins[node as usize]].add(&contexts[node].weights());
        }
        stacks.measures = MEASURES[..2 + usize::from(has_cpu)].to_vec();
        stacks
    }
}
