//! In application mode the program decides what is recorded, and it goes to a file. A client gets the same bytes, from
//! the first on, however late it comes.

use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use tptp_protocol::trace::{Encoder, Format};

use super::stream::Listener;
use crate::kernel::{self, Checkpoint, Sink, TraceWriter};
use crate::trace_file::TraceFile;

/// With one more write, a piece still fits in one buffer of the client's.
const PIECE_BYTES: u64 = 256 << 10;

static FOLLOWER: Mutex<Option<Follower>> = Mutex::new(None);

struct Follower {
    listener: Arc<Listener>,
    sent: u64,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum State {
    Monitoring,
    Paused,
    Leaving,
}

/// Returns once the client has what is due to it.
pub(super) fn follow(listener: &Arc<Listener>, state: State) {
    FOLLOWER.lock().get_or_insert_with(|| Follower { listener: listener.clone(), sent: 0, state }).state = state;
    kernel::with_trace(TraceWriter::wake_sink);
    FOLLOWER.lock().take_if(|_| state == State::Leaving);
}

pub struct Relay {
    file: TraceFile,
    len: u64,
    /// Places between events, about a piece apart.
    cuts: Vec<u64>,
}

impl Relay {
    pub fn new(file: TraceFile) -> Relay {
        Relay { file, len: 0, cuts: Vec::new() }
    }

    /// `newest` are the file's last bytes.
    fn catch_up(&mut self, follower: &mut Follower, newest: &[u8]) -> io::Result<()> {
        let (format, Follower { listener, sent, .. }) = (self.format(), follower);
        if *sent + newest.len() as u64 == self.len {
            listener.send_events(format, newest);
        } else {
            let (mut file, mut piece) = (self.file.so_far()?, Vec::new());
            io::copy(&mut file.by_ref().take(*sent), &mut io::sink())?;
            for &end in self.cuts[self.cuts.partition_point(|cut| cut <= sent)..].iter().chain([&self.len]) {
                piece.resize((end - std::mem::replace(sent, end)) as usize, 0);
                file.read_exact(&mut piece)?;
                listener.send_events(format, &piece);
            }
        }
        *sent = self.len;
        Ok(())
    }

    /// A client's trouble is not the file's.
    fn pass_on(&mut self, newest: &[u8], is_last: bool) {
        let mut slot = FOLLOWER.lock();
        let Some(follower) = slot.as_mut().filter(|it| is_last || it.state != State::Paused) else { return };
        let is_last = is_last || follower.state == State::Leaving;
        let outcome = match follower.listener.is_deaf.load(Relaxed) {
            true if is_last => Err(io::Error::other("it had stopped monitoring")),
            true => return,
            false => self.catch_up(follower, newest),
        };
        match &outcome {
            Ok(()) if is_last => follower.listener.send_events(self.format(), Encoder::new(self.format()).end_bytes()),
            Ok(()) => {}
            Err(error) => follower.listener.complain(&format!(
                "the client may lack part of the trace, since {error}; all of it goes to {}",
                self.file.path().display()
            )),
        }
        slot.take_if(|_| is_last || outcome.is_err());
    }
}

impl Sink for Relay {
    fn format(&self) -> Format {
        self.file.format()
    }

    fn write(&mut self, events: &[u8]) -> io::Result<()> {
        self.file.write(events)?;
        self.len += events.len() as u64;
        if self.len >= self.cuts.last().unwrap_or(&0) + PIECE_BYTES {
            self.cuts.push(self.len);
        }
        self.pass_on(events, false);
        Ok(())
    }

    fn finish(&mut self, end: &[u8]) -> io::Result<()> {
        let finished = self.file.finish(end);
        self.pass_on(&[], true);
        finished
    }

    fn checkpoint(&self) -> Option<Checkpoint> {
        self.file.checkpoint()
    }

    fn write_tail(&mut self, events: &[u8]) -> io::Result<()> {
        self.file.write_tail(events)
    }

    fn publish(&mut self) -> io::Result<()> {
        self.file.publish()
    }

    fn so_far(&mut self) -> io::Result<Box<dyn Read + '_>> {
        self.file.so_far()
    }

    fn save_copy(&mut self, label: &str) -> io::Result<Option<PathBuf>> {
        self.file.save_copy(label)
    }
}
