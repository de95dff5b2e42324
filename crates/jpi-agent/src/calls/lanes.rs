//! Gives each thread a lane when it first runs a probe, and takes it back when the thread ends.
//!
//! A thread of a crowd takes over the lane of one that has ended, with its warm cache. When too many virtual threads are
//! alive for that, they share lanes and take turns (`turns.rs`), in a few hundred bytes each.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};

use parking_lot::{Mutex, MutexGuard, RwLock};

use super::idle::Idle;
use super::lane::Lane;
use super::profiler::Recording;
use super::snapshot::{self, Occasion};
use super::stack::Stack;
use super::table::FIRST_ROW;
use super::{CELLS, Cell};
use crate::jvm::{Jni, Object, ThreadField};
use crate::kernel::clock;
use crate::kernel::threads::Thread;

/// With more, two running threads share a lane less often, but more trees share the contexts and the processor's cache.
static VIRTUAL_LANES: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from).saturating_mul(32).min(1024));
/// In nodes: some megabytes.
const LARGE_TREE: usize = 20_000;

/// Aligned so that two threads' locks never share a cache line.
#[derive(Default)]
#[repr(align(128))]
struct Slot(Mutex<Lane>);

static LANES: LazyLock<boxcar::Vec<Slot>> = LazyLock::new(boxcar::Vec::new);

#[derive(Default)]
struct Pool {
    unused: Vec<usize>,
    idle: Idle,
    idle_virtual: Vec<usize>,
    of_virtual: Vec<usize>,
    /// What a lane that comes into use is to do.
    recording: Option<Arc<Recording>>,
    is_paused: bool,
}

/// Whoever sends a snapshot shares this, and a checkpoint holds it alone, or it would miss those calls or count them
/// twice. Taken first of all.
pub static SNAPSHOTS: RwLock<()> = RwLock::new(());

/// Taken before any lane's lock, never after.
static POOL: LazyLock<Mutex<Pool>> = LazyLock::new(Mutex::default);

#[inline]
pub fn lock(cell: &Cell) -> MutexGuard<'static, Lane> {
    LANES[cell.lane.load(Relaxed) as usize].0.lock()
}

/// The field that holds the row of a cell's thread. Using it may wait for the JVM, so no lane is locked then.
pub fn field(cell: &Cell) -> Arc<ThreadField> {
    lock(cell).stacks[cell.stack.load(Relaxed) as usize].field.clone()
}

fn all() -> impl Iterator<Item = &'static Mutex<Lane>> {
    LANES.iter().map(|(_, slot)| &slot.0)
}

/// Names a thread's stack while its lane is unlocked, as it must be when the field is used.
pub struct StackHandle {
    lane: &'static Mutex<Lane>,
    pub index: usize,
    pub field: Arc<ThreadField>,
}

impl StackHandle {
    /// `None` if the thread has ended.
    pub fn lock(&self) -> Option<MutexGuard<'static, Lane>> {
        let is_there = |lane: &Lane| lane.stacks.get(self.index).is_some_and(|it| Arc::ptr_eq(&it.field, &self.field));
        Some(self.lane.lock()).filter(|lane| is_there(lane))
    }
}

pub fn stacks(is_wanted: impl Fn(&Lane, &Stack) -> bool) -> Vec<StackHandle> {
    let mut handles = Vec::new();
    for lane in all() {
        let locked = lane.lock();
        let wanted = locked.stacks.iter().filter(|(_, stack)| is_wanted(&locked, stack));
        handles.extend(wanted.map(|(index, stack)| StackHandle { lane, index, field: stack.field.clone() }));
    }
    handles
}

/// Locks each lane in turn.
pub fn each() -> impl Iterator<Item = MutexGuard<'static, Lane>> {
    all().map(Mutex::lock).filter(|lane| lane.thread.is_some())
}

/// Sets what lanes do from now on. `change` sees each lane that is in use first.
pub fn set_recording(recording: Option<&Arc<Recording>>, is_paused: bool, mut change: impl FnMut(&mut Lane)) {
    let mut pool = POOL.lock();
    (pool.recording, pool.is_paused) = (recording.cloned(), is_paused);
    for mut lane in each() {
        change(&mut lane);
        (lane.recording, lane.is_paused) = (recording.cloned(), is_paused);
    }
}

impl Pool {
    fn open(&mut self, thread: Arc<Thread>) -> usize {
        let index = self.unused.pop().unwrap_or_else(|| LANES.push(Slot::default()));
        let mut lane = LANES[index].0.lock();
        lane.thread = Some(thread);
        (lane.recording, lane.is_paused) = (self.recording.clone(), self.is_paused);
        index
    }

    fn lane_for(&mut self, thread: &Arc<Thread>) -> usize {
        let owner = thread.in_totals();
        if !thread.is_virtual {
            return self.idle.take(owner.id).unwrap_or_else(|| self.open(owner.clone()));
        }
        if let Some(idle) = self.idle_virtual.pop() {
            return idle;
        }
        if self.of_virtual.len() == *VIRTUAL_LANES {
            return self.of_virtual[thread.java_id as usize % *VIRTUAL_LANES];
        }
        let lane = self.open(owner.clone());
        self.of_virtual.push(lane);
        lane
    }
}

/// Sets up the calling thread, and returns its cell.
#[cold]
pub fn admit(jni: Jni<'_>, thread: Object<'_>, thread_id: i64) -> Option<&'static Cell> {
    let (thread, field) = (Thread::current(jni, thread, thread_id)?, ThreadField::of(jni, thread)?);
    let Some(cell) = CELLS.claim(thread_id) else {
        POOL.lock().recording.iter().for_each(|recording| recording.had_too_many_threads.store(true, Relaxed));
        return None;
    };
    cell.lane.store(POOL.lock().lane_for(&thread) as u32, Relaxed);
    let mut lane = lock(cell);
    let mut stack = Stack::new(thread, field);
    stack.restart(clock::now_ns(), lane.recording.as_ref().is_some_and(|recording| recording.options.cpu_time));
    let stack = lane.stacks.insert(stack);
    lane.set_mounted(stack, true);
    cell.stack.store(stack as u32, Relaxed);
    Some(cell)
}

/// Called by a virtual thread's carrier.
pub fn set_mounted(thread_id: i64, is_mounted: bool) {
    CELLS.find(thread_id).inspect(|cell| lock(cell).set_mounted(cell.stack.load(Relaxed) as usize, is_mounted));
}

/// Sends what the calling thread has left to send, and frees its state. None of its probed frames is running.
pub fn on_thread_end(thread: &Thread) {
    let Some(cell) = CELLS.find(thread.java_id) else { return };
    let (lane_index, stack) = (cell.lane.load(Relaxed) as usize, cell.stack.load(Relaxed) as usize);
    // The JDK's code runs on, and its probes must not count in rows that another thread gets.
    field(cell).set(FIRST_ROW);
    let _no_checkpoint = (!thread.is_virtual).then(|| SNAPSHOTS.read());
    let mut lane = lock(cell);
    lane.abandon_frames(stack, 0);
    lane.set_mounted(stack, false);
    let _freed_once_unlocked = lane.stacks.remove(stack);
    lane.send_flow();
    CELLS.release(cell);
    let (is_empty, nodes, has_folded) = (lane.stacks.is_empty(), lane.tree.nodes.len(), lane.tree.has_folded());
    let budget = lane.budget(true) as usize;
    drop(lane);
    match &thread.crowd {
        _ if !is_empty => {}
        _ if thread.is_virtual => POOL.lock().idle_virtual.push(lane_index),
        // A tree that has folded would fold the next thread's calls too.
        Some(crowd) if !has_folded => {
            let unwanted = POOL.lock().idle.offer(crowd.id, lane_index, nodes, budget);
            unwanted.into_iter().for_each(close);
        }
        _ => close(lane_index),
    }
}

fn close(index: usize) {
    let mut lane = LANES[index].0.lock();
    snapshot::send(&mut lane, Occasion::Last);
    let was_large = std::mem::take(&mut *lane).tree.nodes.len() > LARGE_TREE;
    drop(lane);
    if was_large {
        crate::os::return_freed_memory();
    }
    POOL.lock().unused.push(index);
}
