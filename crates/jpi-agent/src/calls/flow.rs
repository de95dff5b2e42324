//! `execdetails=true`: every entry and exit, as small records that the writing thread turns into events.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tptp_protocol::trace::{MethodEntry, MethodExit};

use super::profiler::Recording;
use super::stack::Stack;
use crate::kernel::TraceWriter;
use crate::kernel::symbols::MethodId;
use crate::kernel::threads::Thread;
use crate::say;

const RECORDS_PER_BATCH: usize = 4096;
const HINT_AFTER_BYTES: u64 = 256 << 20;

enum Record {
    Entry { thread: i32, time_ns: i64, method: MethodId, depth: u32, ticket: u32 },
    Exit { thread: i32, time_ns: i64, cpu_ns: i64 },
}

#[derive(Default)]
pub struct FlowBuffer {
    records: Vec<Record>,
    new_threads: Vec<Arc<Thread>>,
}

impl FlowBuffer {
    #[inline]
    pub fn entry(&mut self, stack: &mut Stack, method: MethodId) {
        if stack.tickets == 0 {
            self.new_threads.push(stack.thread.clone());
        }
        stack.flow_depth += 1;
        stack.tickets = stack.tickets % i32::MAX as u32 + 1;
        let (thread, time_ns) = (stack.thread.id, stack.last_event_ns);
        self.records.push(Record::Entry { thread, time_ns, method, depth: stack.flow_depth, ticket: stack.tickets });
    }

    #[inline]
    pub fn exit(&mut self, stack: &mut Stack, cpu_ns: i64) {
        stack.flow_depth -= 1;
        self.records.push(Record::Exit { thread: stack.thread.id, time_ns: stack.last_event_ns, cpu_ns });
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.records.len() >= RECORDS_PER_BATCH
    }

    /// Waits while the writer is behind.
    pub fn send(&mut self, recording: &Arc<Recording>) {
        if self.records.is_empty() {
            return;
        }
        // A quiet thread keeps no buffer; a busy one has room for a batch and the exits that may follow it.
        let capacity = if self.is_full() { RECORDS_PER_BATCH + 64 } else { 0 };
        let batch =
            std::mem::replace(self, FlowBuffer { records: Vec::with_capacity(capacity), new_threads: Vec::new() });
        let shared = recording.clone();
        recording.output.send(move |trace| {
            batch.write(trace);
            if trace.bytes_written() > HINT_AFTER_BYTES && !shared.has_hinted.swap(true, Relaxed) {
                say("the trace has passed 256 MiB: execdetails=true records every call. Filters make it smaller.");
            }
        });
    }

    fn write(self, trace: &mut TraceWriter) {
        for thread in &self.new_threads {
            trace.thread(thread);
        }
        for record in self.records {
            match record {
                Record::Entry { thread, time_ns, method, depth, ticket } => {
                    let class = trace.method(method, thread).into();
                    let (method, depth, ticket) = (method.cast_signed(), depth.into(), ticket.into());
                    trace.event(MethodEntry { thread, time_ns, method, class, depth, ticket, ..Default::default() });
                }
                Record::Exit { thread, time_ns, cpu_ns } => {
                    trace.event(MethodExit { thread, time_ns, cpu_ns, ..Default::default() });
                }
            }
        }
    }
}
