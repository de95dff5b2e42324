//! Chrome's trace events, which Perfetto reads. Each timeline is a process, and each of its lanes a thread.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::json;

use super::ExportError;
use crate::View;
use crate::timeline::SpanKind;

/// How many single calls a profile should keep for this format. The viewers hold a whole trace in a browser's memory.
pub const TIMELINE_CALLS: usize = 2_000_000;

/// Times are microseconds.
#[derive(Serialize)]
struct CompleteEvent<'a> {
    ph: char,
    name: &'a str,
    cat: SpanKind,
    pid: u32,
    tid: u32,
    ts: f64,
    dur: f64,
}

pub fn write(view: &View, out: &mut dyn Write) -> Result<(), ExportError> {
    let timelines = view.timelines();
    if timelines.is_empty() {
        return Err(ExportError::NoTimeline);
    }
    let mut separator = "{\"displayTimeUnit\": \"ns\", \"traceEvents\": [\n";
    let mut next = |out: &mut dyn Write| out.write_all(std::mem::replace(&mut separator, ",\n").as_bytes());
    let mut tid = 0;
    for (timeline, pid) in timelines.iter().zip(1..) {
        next(out)?;
        write!(
            out,
            "{}",
            json!({"ph": "M", "name": "process_name", "pid": pid, "tid": 0, "args": {"name": timeline.title}})
        )?;
        for lane in &timeline.lanes {
            tid += 1;
            next(out)?;
            write!(
                out,
                "{}",
                json!({"ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": {"name": lane.name}})
            )?;
            for span in &lane.spans {
                let (name, ts, dur) =
                    (&timeline.labels[span.label as usize], span.start_ns as f64 / 1e3, span.duration_ns as f64 / 1e3);
                next(out)?;
                let event = CompleteEvent { ph: 'X', name, cat: span.kind, pid, tid, ts, dur };
                serde_json::to_writer(&mut *out, &event).map_err(io::Error::from)?;
            }
        }
    }
    Ok(writeln!(out, "\n]}}")?)
}
