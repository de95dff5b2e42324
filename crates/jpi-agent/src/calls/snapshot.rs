//! Sends what a lane has counted since the last snapshot, as a depth-first walk of its tree.

use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashSet;
use tptp_protocol::trace::{AgMethodEntry, AgMethodExit, Event};

use super::lane::Lane;
use super::profiler::Recording;
use super::self_time;
use super::tree::{FOLD, NodeId, ROOT, Tree};
use crate::kernel::clock;
use crate::kernel::symbols::MethodId;

const STEPS_PER_BATCH: usize = 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Occasion {
    /// More will follow.
    Interim,
    Last,
    /// What the last snapshot would be, as a checkpoint's tail. Nothing is reset.
    Provisional,
}

/// Eclipse drops time that comes with no call. So a running call is kept from it, with its time, until it has ended.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Held {
    calls: i64,
    self_ns: i64,
}

enum WalkStep {
    Down(AgMethodEntry),
    Up(MethodId),
}

/// Brings the lane's time up to now, and returns each node's untimed calls.
fn read(lane: &mut Lane) -> Vec<i64> {
    let now_ns = clock::now_ns();
    lane.stacks.iter_mut().for_each(|(_, stack)| stack.advance(&mut lane.tree, now_ns));
    let mut untimed_calls: Vec<i64> = lane.tree.nodes.iter().map(|node| node.untimed_calls).collect();
    lane.cache.counts().for_each(|(node, calls)| untimed_calls[node as usize] += calls);
    untimed_calls
}

/// Forgets all that was counted since the last snapshot.
pub fn discard(lane: &mut Lane) {
    let untimed_calls = read(lane);
    lane.tree.reset(&untimed_calls);
    lane.method_totals.clear();
}

pub fn send(lane: &mut Lane, occasion: Occasion) {
    let (Some(recording), Some(thread)) = (lane.recording.clone(), lane.thread.clone()) else { return };
    if recording.options.exec_details {
        return lane.send_flow();
    }
    if lane.is_paused {
        discard(lane);
    }
    let untimed_calls = read(lane);
    let running = if occasion == Occasion::Interim { running_contexts(lane) } else { FxHashSet::default() };
    let held_before = (occasion == Occasion::Provisional).then(|| lane.held.clone());
    if lane.stacks.is_empty() && !thread.is_virtual && occasion != Occasion::Provisional {
        self_time::pool_short_thread(&mut lane.tree, &untimed_calls);
    }
    let estimated = self_time::are_estimated(&lane.tree, &untimed_calls);
    let self_ns = self_time::of_each_node(&lane.tree, &untimed_calls, &estimated);
    let Lane { tree, held, .. } = lane;
    let calls = |id: NodeId| untimed_calls[id as usize] + tree.timing(id).calls;
    let has_news = |id| calls(id) != 0 || self_ns[id as usize] != 0 || tree.timing(id).folded_ns != 0;
    let children = Children::of(tree, |id| has_news(id) || held.contains_key(&id));

    // All virtual threads' lanes go under one thread, and their walks must not interleave.
    let _one_walk_at_a_time = recording.walking.lock();
    let mut steps = Vec::new();
    let send_steps = |steps: Vec<WalkStep>| {
        let thread = thread.clone();
        recording.output.send(move |trace| {
            let thread = trace.thread(&thread);
            for step in steps {
                let event: Event = match step {
                    WalkStep::Down(entry) => {
                        trace.method(entry.method.cast_unsigned(), thread);
                        AgMethodEntry { thread, ..entry }.into()
                    }
                    WalkStep::Up(method) => AgMethodExit { thread, method: method.cast_signed() }.into(),
                };
                if occasion == Occasion::Provisional { trace.tail_event(event) } else { trace.event(event) }
            }
        });
    };
    children.walk(tree, |id, is_down| {
        let (method, timing) = (tree.node(id).method, tree.timing(id));
        steps.push(if is_down {
            let new = Held { calls: calls(id), self_ns: self_ns[id as usize] };
            let (shown, kept) = new.split(held.remove(&id).unwrap_or_default(), running.contains(&id));
            held.extend((kept != Held::default()).then_some((id, kept)));
            recording.has_folded.fetch_or(id == FOLD, Relaxed);
            // A hot method's few timed calls were its first and slowest, and would mislead.
            let (min_ns, max_ns) =
                if recording.times_every_call(method) { (timing.min_ns, timing.max_ns) } else { (0, 0) };
            WalkStep::Down(AgMethodEntry {
                method: method.cast_signed(),
                count: shown.calls,
                base_ns: shown.self_ns,
                held_calls: new.calls - shown.calls,
                held_ns: new.self_ns - shown.self_ns,
                min_ns,
                max_ns,
                cpu_ns: timing.cpu_ns.max(0),
                folded_ns: timing.folded_ns,
                estimated: estimated[id as usize],
                ..Default::default()
            })
        } else {
            WalkStep::Up(method)
        });
        if steps.len() == STEPS_PER_BATCH {
            send_steps(std::mem::take(&mut steps));
        }
    });
    if !steps.is_empty() {
        send_steps(steps);
    }
    if let Some(unchanged) = held_before {
        return *held = unchanged;
    }
    tree.reset(&untimed_calls);
    add_method_totals(lane, &recording, occasion);
}

fn add_method_totals(lane: &mut Lane, recording: &Recording, occasion: Occasion) {
    let mut totals = recording.method_totals.lock();
    lane.method_totals.drain().for_each(|(method, total_ns)| *totals.entry(method).or_default() += total_ns);
    for (_, stack) in lane.stacks.iter().filter(|_| occasion == Occasion::Last) {
        let mut seen = FxHashSet::default();
        for outermost in stack.frames.iter().filter(|frame| seen.insert(frame.method)) {
            *totals.entry(outermost.method).or_default() += stack.elapsed_ns - outermost.start_ns;
        }
    }
}

fn running_contexts(lane: &Lane) -> FxHashSet<NodeId> {
    let mut running = FxHashSet::default();
    for (_, stack) in &lane.stacks {
        for mut context in [stack.last_seen, stack.frames.last().map_or(ROOT, |top| top.anchor)] {
            while context != ROOT && running.insert(context) {
                context = lane.tree.node(context).parent;
            }
        }
    }
    running
}

impl Held {
    /// Divides new figures and those kept earlier into what Eclipse is shown now, and what is kept.
    fn split(self, earlier: Held, is_running: bool) -> (Held, Held) {
        let all = Held { calls: self.calls + earlier.calls, self_ns: self.self_ns + earlier.self_ns };
        match all.calls {
            1 if is_running => (Held::default(), all),
            2.. if is_running => (Held { calls: all.calls - 1, ..all }, Held { calls: 1, self_ns: 0 }),
            _ => (all, Held::default()),
        }
    }
}

/// The part of a tree that leads to wanted nodes, linked downwards. `ROOT` stands for none.
struct Children {
    first: Vec<NodeId>,
    next: Vec<NodeId>,
}

impl Children {
    fn of(tree: &Tree, is_wanted: impl Fn(NodeId) -> bool) -> Children {
        let (mut first, mut next) = (vec![ROOT; tree.nodes.len()], vec![ROOT; tree.nodes.len()]);
        for id in (1..tree.nodes.len() as NodeId).rev() {
            if first[id as usize] != ROOT || is_wanted(id) {
                next[id as usize] = std::mem::replace(&mut first[tree.node(id).parent as usize], id);
            }
        }
        Children { first, next }
    }

    /// Calls `visit(node, true)` on the way down and `visit(node, false)` on the way up.
    fn walk(&self, tree: &Tree, mut visit: impl FnMut(NodeId, bool)) {
        let (mut node, mut is_down) = (self.first[ROOT as usize], true);
        while node != ROOT {
            visit(node, is_down);
            (node, is_down) = match (is_down, self.first[node as usize], self.next[node as usize]) {
                (true, ROOT, _) => (node, false),
                (true, child, _) => (child, true),
                (false, _, ROOT) => (tree.node(node).parent, false),
                (false, _, sibling) => (sibling, true),
            };
        }
    }
}
