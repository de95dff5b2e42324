//! One thread's timed frames, and the sharing out of its time.
//!
//! Between two readings of the clock, all time goes to the innermost timed frame. When the ticker finds the thread
//! further in, in a hot method, it moves one tick from that frame to where the thread is. So a timed call's total is
//! exact, and only its division is sampled.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::probe_cost::{WITH_CPU_CLOCK, WITH_ONE_CLOCK};
use super::tree::{NodeId, ROOT, Step, Tree};
use crate::jvm::ThreadField;
use crate::kernel::symbols::{self, MethodId};
use crate::kernel::threads::Thread;
use crate::os::CpuClock;

pub struct Frame {
    pub method: MethodId,
    pub step: Step,
    pub caller: NodeId,
    /// The innermost context that is not folded.
    pub anchor: NodeId,
    /// [`Stack::elapsed_ns`] at entry.
    pub start_ns: i64,
    pub own_cpu_ns: i64,
    /// Its entry is in this trace, as an event.
    pub is_in_flow: bool,
    /// The call began before recording did, or ended unseen, so its length is not a call's.
    pub is_partial: bool,
}

pub struct CpuTime {
    clock: CpuClock,
    at_last_event: i64,
    at_last_tick: i64,
}

pub struct Stack {
    pub thread: Arc<Thread>,
    /// Holds the thread's row.
    pub field: Arc<ThreadField>,
    pub may_hold_seed: bool,
    /// Only [`super::lane::Lane::set_mounted`] changes it.
    pub is_mounted: bool,
    /// Where the ticker last found the thread.
    pub last_seen: NodeId,
    pub frames: Vec<Frame>,
    /// How many frames each method has.
    pub open: FxHashMap<MethodId, u32>,
    /// The thread's time so far, without the probes'.
    pub elapsed_ns: i64,
    pub last_event_ns: i64,
    /// A virtual thread has none.
    cpu_clock: Option<CpuClock>,
    cpu: Option<CpuTime>,
    pub flow_depth: u32,
    /// The entries in this trace so far.
    pub tickets: u32,
}

impl Stack {
    /// The calling thread's.
    pub fn new(thread: Arc<Thread>, field: ThreadField) -> Stack {
        Stack {
            cpu_clock: CpuClock::of_current_thread().filter(|_| !thread.is_virtual),
            thread,
            field: Arc::new(field),
            may_hold_seed: true,
            is_mounted: false,
            last_seen: ROOT,
            frames: Vec::new(),
            open: FxHashMap::default(),
            elapsed_ns: 0,
            last_event_ns: 0,
            cpu: None,
            flow_depth: 0,
            tickets: 0,
        }
    }

    /// Measures from now on, as if the open frames had just been entered.
    pub fn restart(&mut self, now_ns: i64, with_cpu_time: bool) {
        (self.last_event_ns, self.may_hold_seed, self.last_seen) = (now_ns, true, ROOT);
        self.cpu = self
            .cpu_clock
            .filter(|_| with_cpu_time)
            .and_then(|clock| clock.read_ns().map(|now| CpuTime { clock, at_last_event: now, at_last_tick: now }));
        for frame in &mut self.frames {
            (frame.start_ns, frame.is_partial) = (self.elapsed_ns, true);
        }
    }

    /// Gives the time since the last event to the innermost frame.
    #[inline]
    pub fn advance(&mut self, tree: &mut Tree, now_ns: i64) {
        let gap = (now_ns - std::mem::replace(&mut self.last_event_ns, now_ns)).max(0);
        let probe_ns = if self.cpu.is_some() { &WITH_CPU_CLOCK } else { &WITH_ONE_CLOCK }.observe(gap);
        let wall_ns = (gap - probe_ns).max(0);
        let cpu_ns = self.cpu.as_mut().map_or(0, |cpu| (since(cpu.clock, &mut cpu.at_last_event) - probe_ns).max(0));
        self.elapsed_ns += wall_ns;
        let Some(top) = self.frames.last_mut() else { return };
        top.own_cpu_ns += cpu_ns;
        let timing = tree.timing_mut(top.step.context);
        timing.own_ns += wall_ns;
        timing.cpu_ns += cpu_ns;
        if top.anchor != top.step.context {
            tree.timing_mut(top.anchor).folded_ns += wall_ns;
        }
    }

    /// Leaves out the time since the last event, which the profiler spent.
    pub fn skip_to(&mut self, now_ns: i64) {
        self.last_event_ns = now_ns;
    }

    /// Gives a tick of `wall_ns` to `context`, where the thread is. A young thread gets a whole one too: few are found.
    pub fn tick(&mut self, tree: &mut Tree, context: NodeId, wall_ns: i64) {
        let cpu_ns = self.cpu.as_mut().map_or(0, |cpu| since(cpu.clock, &mut cpu.at_last_tick));
        self.last_seen = context;
        let top = self.frames.last();
        // The thread may have moved on since it was seen. If it was in a timed call, the clock has that time already.
        let is_hot = context != ROOT && symbols::method(tree.node(context).method).heat.column().is_some();
        if !is_hot || top.is_some_and(|top| top.step.context == context) {
            return;
        }
        tree.node_mut(context).sampled_ns += wall_ns;
        if cpu_ns != 0 {
            tree.timing_mut(context).cpu_ns += cpu_ns;
        }
        let Some(top) = top else { return };
        let crosses_into_folded = tree.node(context).is_folded && top.anchor == top.step.context;
        let lender = tree.timing_mut(top.step.context);
        lender.lent_ns += wall_ns;
        lender.cpu_ns -= cpu_ns;
        if crosses_into_folded {
            lender.folded_ns += wall_ns;
        }
    }
}

/// How far the clock has gone since `last`, which becomes now.
fn since(clock: CpuClock, last: &mut i64) -> i64 {
    clock.read_ns().map_or(0, |now| now - std::mem::replace(last, now))
}
