//! One thread's buffer of steps for one plug-in.
//!
//! The thread's probes append without a lock. Whoever holds the lane may deliver what they have published, but only the
//! thread itself empties or replaces the buffer, since a probe may be halfway through a step.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use jpi_instrument::steps;
use plugin_bridge::abi::{JPI_ALLOCATIONS, JPI_CALLS, JPI_STEP_EXIT, JpiStep};
use plugin_bridge::loader::ThreadSlot;

use super::Loaded;
use super::cells::{self, Cell, Head};
use super::nesting::Nesting;
use crate::kernel::threads::Thread;

type Written = [AtomicI64; 2];

const FIRST_BUFFER: usize = 16;
const LARGEST_BUFFER: usize = 2048;
/// There can be a great many of them.
const LARGEST_VIRTUAL_BUFFER: usize = 256;

thread_local! {
    static SPARE_BATCH: std::cell::Cell<Vec<JpiStep>> = const { std::cell::Cell::new(Vec::new()) };
}

pub struct Lane {
    pub thread: ThreadSlot,
    /// Whether the plug-in's criteria include the thread.
    pub is_wanted: bool,
    cell: Option<&'static Cell>,
    buffer: Box<[Written]>,
    largest_buffer: usize,
    /// How many steps are in the buffer, if it has no cell to say so.
    len: usize,
    delivered: usize,
    nesting: Nesting,
    /// The stretch of recording that the steps belong to. `None` once that is over: later ones came too late for it.
    epoch: Option<i64>,
}

impl Lane {
    /// Call it on `thread`.
    pub fn new(plugin: &Loaded, thread: &Thread) -> Lane {
        let names = thread.names.lock().clone();
        let (name, group) = (names.name, names.group);
        let (is_wanted, cell) = (plugin.wants_thread(&name), cells::claim(plugin.slot, thread.java_id));
        if let Some(cell) = cell {
            cell.ignored.store(if is_wanted { 0 } else { thread.java_id }, Relaxed);
        }
        Lane {
            thread: ThreadSlot::new(thread.java_id, &name, &group, thread.is_virtual),
            is_wanted,
            cell,
            buffer: Box::default(),
            largest_buffer: if thread.is_virtual { LARGEST_VIRTUAL_BUFFER } else { LARGEST_BUFFER },
            len: 0,
            delivered: 0,
            nesting: Nesting::default(),
            epoch: None,
        }
    }

    fn address(&self, step: usize) -> i64 {
        self.buffer[step..].as_ptr() as i64
    }

    fn published(&self) -> usize {
        let of_cell = |cell: &Cell| (cell.next.load(Acquire) - self.address(0)) as usize / size_of::<Written>();
        self.cell.filter(|_| !self.buffer.is_empty()).map_or(self.len, of_cell)
    }

    /// The probes' slow path. Call it on the lane's thread.
    pub fn append(&mut self, plugin: &Loaded, [head, mut value]: [i64; 2]) {
        let kind = Head::from(head).kind;
        if self.published() == self.buffer.len() {
            self.empty(plugin);
            // The delivery was no part of the call that begins.
            if kind == steps::ENTRY && value != 0 {
                value = crate::os::monotonic_ns();
            }
        }
        // Read now, since the plug-in may change it while it has a batch.
        let control = plugin.state.control();
        if self.epoch != Some(control.epoch()) {
            self.empty(plugin);
            self.epoch = Some(control.epoch());
        }
        let mut len = self.published();
        if control.has(if kind == steps::ALLOCATION { JPI_ALLOCATIONS } else { JPI_CALLS }) {
            self.buffer[len].iter().zip([head, value]).for_each(|(half, value)| half.store(value, Relaxed));
            len += 1;
        }
        self.connect(control.0, len);
    }

    fn empty(&mut self, plugin: &Loaded) {
        self.deliver(plugin, false);
        if self.published() == self.buffer.len() && self.buffer.len() < self.largest_buffer {
            let grown = (self.buffer.len() * 4).clamp(FIRST_BUFFER, self.largest_buffer);
            self.buffer = std::iter::repeat_with(Written::default).take(grown).collect();
        }
        self.delivered = 0;
        self.connect(0, 0);
    }

    fn connect(&mut self, control: i64, len: usize) {
        self.len = len;
        self.cell.inspect(|cell| cell.connect(control, self.address(len), self.address(self.buffer.len())));
    }

    /// Hands over what is new. If its stretch of recording is over, or `is_last`, the open calls end.
    pub fn deliver(&mut self, plugin: &Loaded, is_last: bool) {
        let Some(epoch) = self.epoch else { return };
        let is_over = is_last || epoch != plugin.state.control().epoch();
        let (mut batch, published) = (SPARE_BATCH.take(), self.published());
        for [head, value] in &self.buffer[self.delivered..published] {
            self.nesting.add(head.load(Relaxed).into(), value.load(Relaxed), plugin.clock_offset, &mut batch);
        }
        self.delivered = published;
        if is_over {
            let last_ns = batch.iter().rev().find(|step| step.class_id == 0).map_or(0, |step| step.value);
            let end_ns = if is_last { crate::kernel::clock::now_ns() } else { plugin.state.epoch_end_ns() };
            let end_ns = if plugin.clock_offset == 0 { 0 } else { end_ns.max(last_ns) };
            self.nesting.close(0, JPI_STEP_EXIT, end_ns, &mut batch);
            self.epoch = None;
        }
        plugin.library.batch(&mut self.thread, &batch);
        batch.clear();
        SPARE_BATCH.set(batch);
    }

    /// Call it on the lane's thread, as that ends.
    pub fn end(&mut self, plugin: &Loaded) {
        self.deliver(plugin, true);
        self.cell.take().inspect(|cell| cell.release());
        plugin.library.drop_state(&mut self.thread);
    }
}
