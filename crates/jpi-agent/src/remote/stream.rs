//! A trace on its way to a client, and a copy in case it does not arrive.
//!
//! A client that is killed takes what it was sent with it, and snapshots hold only what is new. So only a copy from
//! the start keeps what was collected.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ac_collector::link::Sender;
use parking_lot::Mutex;
use tptp_protocol::trace::{Encoder, Format, Note};

use crate::kernel::Sink;
use crate::say;

/// The folder for temporary files is often in memory.
const COPY_LIMIT_MIB: u64 = 128;
const GAP_WARNING: &str = "monitoring was paused on a multiplexed connection, where Eclipse's client drops the data that \
    it has not yet read, so its counts may be too low";

/// The way to one client.
pub struct Listener {
    sender: Sender,
    /// The client is gone, or drops what it gets: Eclipse's does so with multiplexed data once it stops monitoring.
    pub is_deaf: AtomicBool,
    has_failed: AtomicBool,
    may_have_gap: AtomicBool,
    /// Whether the trace has yet to tell of the latest gap.
    owes_note: AtomicBool,
    /// The header waits here while the probes go in, so that a client's first data means that calls are counted.
    held: Mutex<Option<Vec<u8>>>,
}

impl Listener {
    pub fn new(sender: Sender) -> Arc<Listener> {
        let (is_deaf, has_failed, may_have_gap, owes_note) = Default::default();
        Arc::new(Listener { sender, is_deaf, has_failed, may_have_gap, owes_note, held: Some(Vec::new()).into() })
    }

    /// For a client that listens again after dropping data. It acknowledges nothing, and its loaders count twice what
    /// comes twice, so what it dropped can be neither known nor sent again.
    pub fn mark_gap(&self) {
        self.owes_note.store(true, Relaxed);
        if !self.may_have_gap.swap(true, Relaxed) {
            self.complain(&format!("{GAP_WARNING}. The agent saves its own copy when the trace ends"));
        }
    }

    /// A client that drops data still takes errors, and its user may never see the program's stderr.
    pub fn complain(&self, problem: &str) {
        let _ = self.sender.error(problem);
    }

    /// Only the client has the gap, so only it gets the note.
    pub fn send_events(&self, format: Format, events: &[u8]) {
        if self.owes_note.swap(false, Relaxed) {
            self.send(&note(format, GAP_WARNING));
        }
        self.send(events);
    }

    pub fn release_held(&self) {
        let mut held = self.held.lock();
        held.take().inspect(|bytes| self.send_now(bytes));
    }

    fn send(&self, bytes: &[u8]) {
        match &mut *self.held.lock() {
            Some(held) => held.extend_from_slice(bytes),
            None => self.send_now(bytes),
        }
    }

    fn send_now(&self, bytes: &[u8]) {
        if self.sender.data(bytes).is_err() {
            self.has_failed.store(true, Relaxed);
        }
    }
}

pub struct Stream {
    format: Format,
    listener: Arc<Listener>,
    /// It has no name, so a JVM that is killed leaves nothing behind.
    copy: io::Result<File>,
    copied: u64,
    is_copy_cut: bool,
}

impl Stream {
    pub fn new(format: Format, listener: Arc<Listener>) -> Stream {
        Stream { format, listener, copy: tempfile::tempfile(), copied: 0, is_copy_cut: false }
    }

    fn keep(&mut self, end: &[u8]) -> io::Result<PathBuf> {
        let copy = self.copy.as_mut().map_err(|error| io::Error::from(error.kind()))?;
        let (prefix, suffix) = (format!("jpi-{}-", std::process::id()), format!(".{}", self.format.extension()));
        let mut file = tempfile::Builder::new().prefix(&prefix).suffix(&suffix).tempfile()?;
        copy.rewind()?;
        io::copy(&mut copy.take(self.copied), &mut file)?;
        if self.is_copy_cut {
            file.write_all(&note(self.format, "this copy holds only the first part of what was sent to the client"))?;
        }
        file.write_all(end)?;
        Ok(file.keep()?.1)
    }
}

fn note(format: Format, text: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    Encoder::new(format).event(&Note { text: text.to_owned() }.into(), &mut bytes);
    bytes
}

impl Sink for Stream {
    fn format(&self) -> Format {
        self.format
    }

    /// Never fails: once the client has, the link's thread ends the session, and the rest goes to the copy.
    fn write(&mut self, events: &[u8]) -> io::Result<()> {
        self.listener.send_events(self.format, events);
        let len = self.copied + events.len() as u64;
        self.is_copy_cut = self.is_copy_cut
            || len > COPY_LIMIT_MIB << 20
            || !self.copy.as_mut().is_ok_and(|copy| copy.write_all(events).is_ok());
        if !self.is_copy_cut {
            self.copied = len;
        }
        Ok(())
    }

    fn so_far(&mut self) -> io::Result<Box<dyn Read + '_>> {
        let copy = self.copy.as_mut().ok().filter(|_| !self.is_copy_cut);
        let copy = copy.ok_or_else(|| io::Error::other(format!("only its first {COPY_LIMIT_MIB} MiB are kept")))?;
        copy.rewind()?;
        Ok(Box::new(copy))
    }

    fn finish(&mut self, end: &[u8]) -> io::Result<()> {
        self.listener.send(end);
        let loss = if self.listener.has_failed.load(Relaxed) || self.listener.is_deaf.load(Relaxed) {
            "the client missed the end of the trace"
        } else if self.listener.may_have_gap.load(Relaxed) {
            "the client may have missed part of the trace at a pause"
        } else {
            return Ok(());
        };
        let message = match self.keep(end) {
            Ok(path) if self.is_copy_cut => {
                format!("{loss}; its first {} MiB are in {}", self.copied >> 20, path.display())
            }
            Ok(path) => format!("{loss}; all of it is in {}", path.display()),
            Err(error) => format!("{loss}, and no copy could be kept: {error}"),
        };
        say(&message);
        self.listener.complain(&message);
        Ok(())
    }
}
