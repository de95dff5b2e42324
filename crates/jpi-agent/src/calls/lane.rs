//! A tree with the threads that count in it: one thread, or those of a crowd in turn or together.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;
use slab::Slab;

use super::Cell;
use super::edge_cache::{Edge, EdgeCache};
use super::flow::FlowBuffer;
use super::profiler::Recording;
use super::snapshot::Held;
use super::stack::{Frame, Stack};
use super::tree::{FOLD, NodeId, ROOT, Step, Tree};
use super::turns::Turns;
use crate::kernel::clock;
use crate::kernel::symbols::{self, MethodId};
use crate::kernel::threads::Thread;

#[derive(Default)]
pub struct Lane {
    /// Whom its totals are reported under. `None` while it is unused.
    pub thread: Option<Arc<Thread>>,
    pub stacks: Slab<Stack>,
    pub turns: Turns,
    pub tree: Tree,
    pub cache: EdgeCache,
    pub recording: Option<Arc<Recording>>,
    pub is_paused: bool,
    pub flow: FlowBuffer,
    pub held: FxHashMap<NodeId, Held>,
    /// The time of each method's outermost timed calls.
    pub method_totals: FxHashMap<MethodId, i64>,
}

pub enum Entered {
    /// `column` is for the probes, if the method has just proved hot.
    Done { token: i32, row: u32, column: Option<u16> },
    /// Nothing was done: the current context is this constructor's, which may have thrown unseen.
    ConfirmCaller(MethodId),
}

impl Lane {
    fn stack(cell: &Cell) -> usize {
        cell.stack.load(Relaxed) as usize
    }

    /// `None` for a number that is no row of this lane's.
    #[inline]
    pub fn context(&self, row: u32) -> Option<NodeId> {
        self.cache.context(row).filter(|&context| (context as usize) < self.tree.nodes.len())
    }

    /// The context of a thread whose field holds `row`. Until a session's first call, the field may hold a seed.
    #[inline]
    pub fn context_of_row(&mut self, cell: &Cell, row: u32) -> NodeId {
        let may_be_seed = std::mem::take(&mut self.stacks[Self::stack(cell)].may_hold_seed);
        self.context(row).unwrap_or_else(|| {
            self.recording.iter().for_each(|recording| _ = recording.lost_a_row.fetch_or(!may_be_seed, Relaxed));
            self.stacks[Self::stack(cell)].frames.last().map_or(ROOT, |top| top.step.context)
        })
    }

    fn is_adaptive(&self) -> bool {
        self.recording.as_ref().is_some_and(|recording| recording.is_adaptive())
    }

    /// Hot methods may use only part of the budget. The rest is for long calls, which shape the top of a tree.
    pub fn budget(&self, timed: bool) -> u32 {
        let all = self.recording.as_ref().map_or(0, |recording| recording.options.max_contexts);
        if timed { all } else { all - all / 4 }
    }

    #[inline]
    pub fn enter(
        &mut self,
        cell: &Cell,
        caller: NodeId,
        method: MethodId,
        timed: bool,
        is_caller_confirmed: bool,
    ) -> Entered {
        if timed {
            self.stacks[Self::stack(cell)].advance(&mut self.tree, clock::now_ns());
        }
        let budget = self.budget(timed);
        let step = match self.tree.known_step(caller, method, budget) {
            Some(step) => step,
            None => {
                let calling = self.tree.node(caller).method;
                if !is_caller_confirmed && caller != ROOT && symbols::method(calling).identity.may_exit_unseen {
                    return Entered::ConfirmCaller(calling);
                }
                let step = self.tree.new_step(caller, method, budget);
                if timed {
                    self.stacks[Self::stack(cell)].skip_to(clock::now_ns());
                }
                step
            }
        };
        if timed { self.enter_timed(cell, caller, method, step) } else { self.enter_untimed(caller, method, step) }
    }

    #[inline]
    fn enter_timed(&mut self, cell: &Cell, caller: NodeId, method: MethodId, step: Step) -> Entered {
        let symbol = symbols::method(method);
        // A constructor that always throws unseen has no exits to be judged by, and its frames would pile up.
        let column = if symbol.identity.may_exit_unseen && self.is_adaptive() { symbol.heat.record(0) } else { None };
        self.tree.timing_mut(step.counted).calls += 1;

        let stack = &mut self.stacks[Self::stack(cell)];
        let anchor = match [step.context, caller].into_iter().find(|&node| !self.tree.node(node).is_folded) {
            Some(context) => context,
            None => stack.frames.last().map_or(ROOT, |top| top.anchor),
        };
        let mut is_in_flow = false;
        match self.recording.as_deref() {
            Some(recording) if recording.options.exec_details => {
                is_in_flow = !self.is_paused;
                if is_in_flow {
                    self.flow.entry(stack, method);
                }
            }
            _ => *stack.open.entry(method).or_default() += 1,
        }
        let start_ns = stack.elapsed_ns;
        stack.frames.push(Frame {
            method,
            step,
            caller,
            anchor,
            start_ns,
            own_cpu_ns: 0,
            is_in_flow,
            is_partial: false,
        });
        let depth = stack.frames.len() as u32 - 1;
        if self.flow.is_full() {
            self.send_flow();
        }
        Entered::Done { token: !depth.cast_signed(), row: self.cache.row(step.context), column }
    }

    fn enter_untimed(&mut self, caller: NodeId, method: MethodId, step: Step) -> Entered {
        self.tree.node_mut(step.counted).untimed_calls += 1;
        let symbol = symbols::method(method);
        let is_trivial = symbol.identity.is_trivial;
        let (has_turn, column) = (self.take_turn(), symbol.heat.column());
        // A trivial method comes here while cold too, and again if the probes missed the news of its column.
        // While the cache is closed every call does, and noting each would make the cores fight over the method's heat.
        let news = if is_trivial && (has_turn || column.is_none()) { symbol.heat.record(0) } else { None };
        if let Some(column) = column.filter(|_| has_turn) {
            self.cache_edge(caller, column, step);
        }
        let row = self.cache.row(if is_trivial { caller } else { step.context });
        Entered::Done { token: self.cache.row(caller).cast_signed(), row, column: news }
    }

    fn cache_edge(&mut self, caller: NodeId, column: u16, step: Step) {
        let node = self.tree.node(caller);
        let column_in = (caller != ROOT).then(|| symbols::method(node.method).heat.column()).flatten();
        self.cache.insert(&Edge { caller, column, step, way_in: (node.parent, column_in) });
    }

    /// Ends the timed call at `depth`. Returns its caller's row, and its method and column if it has just proved hot.
    #[inline]
    pub fn exit(&mut self, cell: &Cell, depth: u32) -> Option<(u32, Option<(MethodId, u16)>)> {
        let (index, depth) = (Self::stack(cell), depth as usize);
        self.stacks[index].frames.get(depth)?;
        self.abandon_frames(index, depth + 1);
        let (frame, duration_ns) = self.close_top(index)?;
        let is_judged = !frame.is_partial && self.is_adaptive();
        let column = if is_judged { symbols::method(frame.method).heat.record(duration_ns) } else { None };
        Some((self.cache.row(frame.caller), column.map(|column| (frame.method, column))))
    }

    /// Brings the stack's time up to now, and closes the frames from `depth` up, whose exits were not seen.
    #[inline]
    pub fn abandon_frames(&mut self, stack: usize, depth: usize) {
        self.stacks[stack].advance(&mut self.tree, clock::now_ns());
        while self.stacks[stack].frames.len() > depth {
            self.stacks[stack].frames.last_mut().into_iter().for_each(|top| top.is_partial = true);
            self.close_top(stack);
        }
    }

    #[inline]
    fn close_top(&mut self, stack: usize) -> Option<(Frame, i64)> {
        let stack = &mut self.stacks[stack];
        let frame = stack.frames.pop()?;
        let duration_ns = stack.elapsed_ns - frame.start_ns;
        if frame.is_in_flow {
            self.flow.exit(stack, frame.own_cpu_ns);
        } else if let Some(open) = stack.open.get_mut(&frame.method).filter(|open| **open > 0) {
            *open -= 1;
            if *open == 0 {
                *self.method_totals.entry(frame.method).or_default() += duration_ns;
            }
            if !frame.is_partial {
                // In a trace a minimum of 0 means that no call was timed.
                let (timing, length) = (self.tree.timing_mut(frame.step.counted), duration_ns.max(1));
                timing.min_ns = if timing.min_ns == 0 { length } else { timing.min_ns.min(length) };
                timing.max_ns = timing.max_ns.max(length);
            }
        }
        Some((frame, duration_ns))
    }

    /// Returns the context of the timed call at `depth`.
    pub fn resume_timed(&mut self, cell: &Cell, depth: u32) -> Option<NodeId> {
        let (stack, depth) = (Self::stack(cell), depth as usize);
        let context = self.stacks[stack].frames.get(depth)?.step.context;
        self.abandon_frames(stack, depth + 1);
        Some(context)
    }

    /// Returns the context of a call of `method` from `caller_row`.
    pub fn resume_hot(&mut self, cell: &Cell, caller_row: u32, method: MethodId) -> Option<NodeId> {
        let caller = self.context(caller_row)?;
        let own = self.tree.child(caller, method).filter(|_| !self.tree.node(caller).is_folded);
        let context = own.or_else(|| self.tree.child(FOLD, method))?;
        // Timed frames below this call are constructors that threw unseen.
        let frames = &self.stacks[Self::stack(cell)].frames;
        let inner = frames.iter().rev().take_while(|frame| own.is_some() && frame.caller >= context).count();
        if inner > 0 && frames[frames.len() - inner].caller == context {
            self.abandon_frames(Self::stack(cell), frames.len() - inner);
        }
        Some(context)
    }

    /// Leaves the context of a constructor that has thrown. Returns its caller's, if that is known.
    pub fn abandon_constructor(&mut self, cell: &Cell, context: NodeId) -> Option<NodeId> {
        let frames = &self.stacks[Self::stack(cell)].frames;
        let Some(caller) = frames.last().filter(|top| top.step.context == context).map(|top| top.caller) else {
            return Some(self.tree.node(context)).filter(|node| !node.is_folded).map(|node| node.parent);
        };
        self.abandon_frames(Self::stack(cell), frames.len() - 1);
        Some(caller)
    }

    pub fn send_flow(&mut self) {
        if let Some(recording) = &self.recording {
            self.flow.send(recording);
        }
    }
}
