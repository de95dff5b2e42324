//! Method calls: per-call and aggregated events folded into one calling-context tree for each thread.

mod stats;
mod views;

use rustc_hash::FxHashMap;
use tptp_protocol::trace::{ADDING_AGENT_NAME, AgMethodEntry, Event, MethodCount, MethodEntry, MethodExit};

pub use stats::{CallStats, Edge, MethodStats, ThreadStats};
pub use views::MEASURES;
pub(crate) use views::{brief_table, method_json, neighbour_tables, tree_table};

use crate::View;
use crate::stacks::Weights;
use crate::symbols::{FOLDED, MethodIndex, Symbols, ThreadIndex};
use crate::timeline::Longest;
use crate::tree::{NodeId, ROOT, Tree};
use crate::units::add;

/// A per-call trace can hold any number of contexts. Past this many, calls are folded as the agent folds them.
const MAX_CONTEXTS: usize = 800_000;

/// The figures of one method, called by one path on one thread.
#[derive(Clone, Copy, Debug, Default)]
pub struct Context {
    pub calls: i64,
    pub self_ns: i64,
    /// The shortest timed call, callees included; 0 if none was timed.
    pub min_ns: i64,
    pub max_ns: i64,
    pub cpu_ns: i64,
    /// Time below this context that the thread's folded tree accounts for.
    pub folded_ns: i64,
    pub estimated: bool,
}

impl Context {
    pub fn add(&mut self, other: &Context) {
        add(&mut self.calls, other.calls);
        add(&mut self.self_ns, other.self_ns);
        add(&mut self.cpu_ns, other.cpu_ns);
        add(&mut self.folded_ns, other.folded_ns);
        self.widen(other.min_ns, other.max_ns);
        self.estimated |= other.estimated;
    }

    #[inline]
    pub fn weights(&self) -> Weights {
        Weights {
            values: [self.self_ns, self.calls, self.cpu_ns, 0],
            folded: self.folded_ns,
            estimated: self.estimated,
        }
    }

    #[inline]
    fn widen(&mut self, min_ns: i64, max_ns: i64) {
        if min_ns > 0 && (self.min_ns == 0 || min_ns < self.min_ns) {
            self.min_ns = min_ns;
        }
        self.max_ns = self.max_ns.max(max_ns);
    }
}

pub struct Calls {
    /// The root's children are keyed by thread, and all below them by method.
    pub tree: Tree<Context>,
    max_contexts: usize,
    replacing: bool,
    stacks: Vec<CallStack>,
    /// The agent's exact totals, for methods with folded calls.
    exact_totals: FxHashMap<MethodIndex, i64>,
    /// The time of the calls that were folded here, where the method was not on the stack already.
    folded_totals: FxHashMap<(ThreadIndex, MethodIndex), i64>,
    flat_counts: FxHashMap<MethodIndex, MethodCount>,
    longest: Longest<Call>,
    first_ns: Option<i64>,
    last_ns: i64,
}

#[derive(Default)]
struct CallStack {
    /// The thread's node; `ROOT` until it has one.
    root: NodeId,
    frames: Vec<OpenCall>,
    /// Self time has been charged up to here.
    charged_ns: i64,
    /// The open nodes of an aggregated snapshot.
    snapshot: Vec<NodeId>,
    /// Once calls were folded, how often each method is on the stack.
    active: Option<Box<FxHashMap<MethodIndex, u32>>>,
}

#[derive(Clone, Copy)]
struct OpenCall {
    node: NodeId,
    /// `node`, or for a folded call the last context above it.
    context: NodeId,
    entry_ns: i64,
    callee_overhead_ns: i64,
}

#[derive(Clone, Copy)]
struct Call {
    thread: ThreadIndex,
    method: MethodIndex,
    depth: u32,
    entry_ns: i64,
}

impl Default for Calls {
    fn default() -> Calls {
        Calls::with_timeline(0)
    }
}

impl Calls {
    pub(crate) fn with_timeline(calls: usize) -> Calls {
        Calls {
            tree: Tree::default(),
            max_contexts: MAX_CONTEXTS,
            replacing: false,
            stacks: Vec::new(),
            exact_totals: FxHashMap::default(),
            folded_totals: FxHashMap::default(),
            flat_counts: FxHashMap::default(),
            longest: Longest::new(calls),
            first_ns: None,
            last_ns: 0,
        }
    }

    /// Sets how many contexts per-call events may add before further calls are folded.
    pub fn limit_contexts(&mut self, max_contexts: usize) {
        self.max_contexts = max_contexts;
    }

    pub(crate) fn has_exact_total(&self, method: MethodIndex) -> bool {
        self.exact_totals.contains_key(&method)
    }

    /// Of the threads shown.
    fn folded_calls(&self, view: &View) -> i64 {
        let (tree, mut calls) = (&self.tree, 0);
        let mut is_folded = vec![false; tree.nodes().end as usize];
        for node in tree.nodes().filter(|&node| tree.parent(node) != ROOT) {
            let parent = tree.parent(node);
            is_folded[node as usize] = is_folded[parent as usize]
                || tree.key(node) == FOLDED && tree.parent(parent) == ROOT && view.shows(tree.key(parent));
            add(&mut calls, if is_folded[parent as usize] { tree[node].calls } else { 0 });
        }
        calls
    }

    pub(crate) fn first_ns(&self) -> Option<i64> {
        self.first_ns
    }

    pub(crate) fn last_ns(&self) -> i64 {
        self.last_ns
    }

    pub(crate) fn apply(&mut self, event: &Event, symbols: &mut Symbols) {
        match event {
            Event::AgentCreate(agent) => self.replacing = agent.name != ADDING_AGENT_NAME,
            Event::TraceStart(_) => {
                self.stacks
                    .iter_mut()
                    .for_each(|stack| *stack = CallStack { root: stack.root, ..CallStack::default() });
            }
            Event::AgMethodEntry(entry) => self.enter_aggregated(entry, symbols),
            Event::AgMethodExit(exit) => {
                let thread = self.thread(exit.thread, symbols);
                self.stacks[thread as usize].snapshot.pop();
            }
            Event::MethodTotal(total) => {
                add(self.exact_totals.entry(symbols.method_index(total.method)).or_default(), total.total_ns);
            }
            Event::MethodCount(count) => _ = self.flat_counts.insert(symbols.method_index(count.method), count.clone()),
            _ => {}
        }
    }

    #[inline]
    fn thread(&mut self, id: i32, symbols: &mut Symbols) -> ThreadIndex {
        let thread = symbols.thread_index(id);
        if self.stacks.get(thread as usize).is_none_or(|stack| stack.root == ROOT) {
            self.stacks.resize_with(self.stacks.len().max(thread as usize + 1), CallStack::default);
            self.stacks[thread as usize].root = self.tree.child(ROOT, thread);
        }
        thread
    }

    fn enter_aggregated(&mut self, entry: &AgMethodEntry, symbols: &mut Symbols) {
        let thread = self.thread(entry.thread, symbols);
        let stack = &mut self.stacks[thread as usize];
        let node =
            self.tree.child(stack.snapshot.last().copied().unwrap_or(stack.root), symbols.method_index(entry.method));
        stack.snapshot.push(node);
        let context = &mut self.tree[node];
        if self.replacing {
            *context = Context { min_ns: context.min_ns, max_ns: context.max_ns, ..Context::default() };
        }
        context.add(&Context {
            calls: entry.count.saturating_add(entry.held_calls),
            self_ns: entry.base_ns.saturating_add(entry.held_ns),
            min_ns: entry.min_ns,
            max_ns: entry.max_ns,
            cpu_ns: entry.cpu_ns.saturating_add(entry.tptp_cpu_ns),
            folded_ns: entry.folded_ns,
            estimated: entry.estimated,
        });
    }

    /// Time is charged at every event, so that a call which never ends still has what it used.
    #[inline]
    fn charge(&mut self, thread: ThreadIndex, time_ns: i64) {
        let stack = &mut self.stacks[thread as usize];
        let now_ns = time_ns.max(stack.charged_ns);
        if let Some(top) = stack.frames.last() {
            let elapsed_ns = now_ns - stack.charged_ns;
            add(&mut self.tree[top.node].self_ns, elapsed_ns);
            if top.context != top.node {
                add(&mut self.tree[top.context].folded_ns, elapsed_ns);
            }
        }
        stack.charged_ns = now_ns;
        self.last_ns = self.last_ns.max(now_ns);
    }

    #[inline]
    pub(crate) fn enter(&mut self, entry: &MethodEntry, symbols: &mut Symbols) {
        let (thread, method) = (self.thread(entry.thread, symbols), symbols.method_index(entry.method));
        self.charge(thread, entry.time_ns);
        let stack = &self.stacks[thread as usize];
        let (parent, context) = stack.frames.last().map_or((stack.root, stack.root), |top| (top.node, top.context));
        let (node, context) = match self.tree.find(parent, method).filter(|_| parent == context) {
            Some(node) => (node, node),
            None => self.add_or_fold(thread, parent, context, method),
        };
        self.tree[node].calls = self.tree[node].calls.saturating_add(1);
        let stack = &mut self.stacks[thread as usize];
        stack.frames.push(OpenCall { node, context, entry_ns: stack.charged_ns, callee_overhead_ns: 0 });
        if let Some(active) = &mut stack.active {
            *active.entry(method).or_default() += 1;
        }
    }

    /// Returns the node and the context of an [`OpenCall`].
    #[inline(never)]
    fn add_or_fold(
        &mut self,
        thread: ThreadIndex,
        parent: NodeId,
        context: NodeId,
        method: MethodIndex,
    ) -> (NodeId, NodeId) {
        let stack = &mut self.stacks[thread as usize];
        self.first_ns.get_or_insert(stack.charged_ns);
        if parent == stack.root || (parent == context && self.tree.nodes().len() < self.max_contexts) {
            let node = self.tree.child(parent, method);
            return (node, node);
        }
        if stack.active.is_none() {
            let active = stack.active.insert(Box::default());
            stack.frames.iter().for_each(|frame| *active.entry(self.tree.key(frame.node)).or_default() += 1);
        }
        let path = [FOLDED, self.tree.key(parent), method];
        (path.into_iter().fold(stack.root, |node, key| self.tree.child(node, key)), context)
    }

    /// As in Eclipse, an exit ends the top frame whatever its ids.
    #[inline]
    pub(crate) fn exit(&mut self, exit: &MethodExit, symbols: &mut Symbols) {
        let thread = self.thread(exit.thread, symbols);
        self.charge(thread, exit.time_ns);
        let stack = &mut self.stacks[thread as usize];
        let Some(OpenCall { node, context, entry_ns, callee_overhead_ns }) = stack.frames.pop() else { return };
        let (method, duration_ns) = (self.tree.key(node), stack.charged_ns - entry_ns);
        let figures = &mut self.tree[node];
        // As Eclipse reads it, a call's overhead includes that of its callees.
        let overhead_ns = exit.overhead_ns.clamp(0, duration_ns);
        add(&mut figures.self_ns, callee_overhead_ns - overhead_ns);
        if let Some(caller) = stack.frames.last_mut() {
            add(&mut caller.callee_overhead_ns, overhead_ns);
        }
        add(&mut figures.cpu_ns, exit.cpu_ns);
        figures.widen(duration_ns - overhead_ns, duration_ns - overhead_ns);
        if let Some(count) = stack.active.as_mut().and_then(|active| active.get_mut(&method)) {
            *count -= 1;
            if node != context {
                let outermost_ns = if *count == 0 { duration_ns } else { 0 };
                add(self.folded_totals.entry((thread, method)).or_default(), outermost_ns);
            }
        }
        self.longest.offer(duration_ns, Call { thread, method, depth: stack.frames.len() as u32, entry_ns });
    }

    /// The time of a method's folded calls outside its other calls, if they were folded here and have all ended.
    fn folded_total(&self, thread: ThreadIndex, method: MethodIndex) -> Option<i64> {
        let total_ns = self.folded_totals.get(&(thread, method)).copied()?;
        let active = self.stacks[thread as usize].active.as_ref().and_then(|active| active.get(&method));
        active.is_none_or(|&count| count == 0).then_some(total_ns)
    }
}
