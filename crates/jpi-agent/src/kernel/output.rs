//! Carries work from the program's threads to the one thread that encodes and writes the trace.
//!
//! The queue is short and senders wait, so a slow sink slows the program but costs no memory and no events.

use std::io::{self, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::time::Duration;

use tptp_protocol::trace::Format;

use super::TraceWriter;

const QUEUE_LEN: usize = 16;
/// How long encoded events may wait for more before they go to the sink.
const LINGER: Duration = Duration::from_millis(20);

/// Where a trace goes. After an error it gets no more events, and the program goes on.
pub trait Sink: Send {
    fn format(&self) -> Format;
    /// Takes whole events.
    fn write(&mut self, events: &[u8]) -> io::Result<()>;
    /// How running totals should reach this sink, in case the process is killed. `None` if they need not.
    fn checkpoint(&self) -> Option<Checkpoint> {
        None
    }
    /// Takes whole events of a [`Checkpoint::Tail`].
    fn write_tail(&mut self, _events: &[u8]) -> io::Result<()> {
        Ok(())
    }
    /// Ends a checkpoint.
    fn publish(&mut self) -> io::Result<()> {
        Ok(())
    }
    /// Takes the bytes that end the trace, which may be none.
    fn finish(&mut self, end: &[u8]) -> io::Result<()>;
    /// All that it has taken, so that a live query which comes late misses nothing.
    fn so_far(&mut self) -> io::Result<Box<dyn Read + '_>> {
        Err(io::Error::other("no copy of it is kept"))
    }
    /// Whether events are to be folded from the start, so that queries never need [`Self::so_far`].
    fn is_watched(&self) -> bool {
        false
    }
    /// Whether the one who asked for the session no longer waits for it to start.
    fn is_called_off(&self) -> bool {
        false
    }
    /// Shows the user a message about this trace.
    fn tell(&mut self, text: &str) {
        crate::say(text);
    }
    /// Saves the trace so far under a name with `label` in it. Returns the path, if that is on this side.
    fn save_copy(&mut self, _label: &str) -> io::Result<Option<PathBuf>> {
        Err(io::Error::other("the trace does not go to a file"))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Checkpoint {
    /// As events that stand at the end of the trace until the next checkpoint replaces them.
    Tail,
    /// As an ordinary snapshot.
    Snapshot,
}

/// A job must not wait for a lock that a sender may hold.
type Job = Box<dyn FnOnce(&mut TraceWriter) + Send>;

#[derive(Clone)]
pub struct Output {
    jobs: SyncSender<Job>,
}

impl Output {
    pub(super) fn open(sink: Box<dyn Sink>) -> io::Result<Output> {
        let (jobs, queue) = mpsc::sync_channel(QUEUE_LEN);
        std::thread::Builder::new().name("jpi-writer".into()).spawn(move || write(&queue, TraceWriter::new(sink)))?;
        Ok(Output { jobs })
    }

    /// Runs `job` on the writing thread, after those sent before it. Once the trace has ended, it is dropped.
    pub fn send(&self, job: impl FnOnce(&mut TraceWriter) + Send + 'static) {
        let _ = self.jobs.send(Box::new(job));
    }

    /// As [`Self::send`], and waits for the job's answer.
    pub fn ask<T: Send + 'static>(&self, job: impl FnOnce(&mut TraceWriter) -> T + Send + 'static) -> Option<T> {
        let (answer, wait) = mpsc::channel();
        self.send(move |trace| drop(answer.send(job(trace))));
        wait.recv().ok()
    }

    /// As [`Self::send`], and waits until the sink has everything up to `job`'s events.
    pub fn send_and_wait(&self, job: impl FnOnce(&mut TraceWriter) + Send + 'static) {
        self.ask(move |trace| {
            job(trace);
            trace.flush();
        });
    }
}

fn write(queue: &Receiver<Job>, mut trace: TraceWriter) {
    while !trace.has_ended() {
        let job = match queue.recv_timeout(LINGER) {
            Err(RecvTimeoutError::Timeout) => {
                trace.flush();
                queue.recv().ok()
            }
            received => received.ok(),
        };
        let Some(job) = job else { return };
        if catch_unwind(AssertUnwindSafe(|| job(&mut trace))).is_err() {
            super::note_internal_error();
        }
    }
}
