//! Reads a trace of either format as a stream, in constant memory.

use std::io::{self, Read};

use super::binary::{self, BinaryReader};
use super::xml::XmlReader;
use super::{Event, FORMAT_VERSION, Format, JpiFormat, MAX_EVENT_BYTES, eclipse_limits};

const CHUNK_BYTES: usize = 128 << 10;
const MAX_DECLARATION_BYTES: usize = 1024;

/// Why a trace cannot be read any further. The events before the fault have been delivered.
#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    #[error("this is not a trace: it is neither XML nor TPTP's binary format")]
    NotATrace,
    #[error("malformed XML near byte {offset}: {cause}")]
    Xml { offset: u64, cause: String },
    #[error("the event at byte {offset} is longer than {} MiB, so the trace is damaged", MAX_EVENT_BYTES >> 20)]
    TooLong { offset: u64 },
    #[error("the trace has format version {0}, and this jpi reads up to {FORMAT_VERSION}; use a newer jpi")]
    NewerVersion(i64),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// How the bytes end. A crash can also leave a `Whole` trace, which then lacks its `traceEnd` event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Whole,
    /// Inside an event, or before `</TRACE>`.
    Cut,
}

/// Takes a trace in chunks that are split anywhere, and tells the format from the first bytes.
#[derive(Default)]
pub struct Decoder {
    /// The first bytes, until they tell the format.
    head: Vec<u8>,
    reader: Option<FormatReader>,
    version: Option<i64>,
}

enum FormatReader {
    Xml(XmlReader),
    Binary(BinaryReader),
}

impl Decoder {
    pub fn new() -> Decoder {
        Decoder::default()
    }

    /// Gives `sink` every event that `chunk` completes. After an error the decoder is of no more use.
    pub fn feed(&mut self, chunk: &[u8], mut sink: impl FnMut(Event)) -> Result<(), DecodeError> {
        self.lend_events(chunk, |event| sink(take(event)))
    }

    fn lend_events(&mut self, chunk: &[u8], mut sink: impl FnMut(&mut Event)) -> Result<(), DecodeError> {
        let (head, mut chunk) = (std::mem::take(&mut self.head), chunk);
        let joined;
        if self.reader.is_none() {
            joined = [&head, chunk].concat();
            chunk = &joined;
            self.reader = FormatReader::for_head(chunk)?;
        }
        let version = &mut self.version;
        let mut restoring_sink = |event: &mut Event| {
            if let Event::JpiFormat(format) = event {
                *version = Some(format.version);
            } else if version.is_none_or(|version| version <= FORMAT_VERSION) {
                eclipse_limits::restore(event);
                sink(event);
            }
        };
        match &mut self.reader {
            Some(FormatReader::Xml(reader)) => reader.feed(chunk, &mut restoring_sink)?,
            Some(FormatReader::Binary(reader)) => reader.feed(chunk, &mut restoring_sink)?,
            None => self.head = chunk.to_vec(),
        }
        match self.version {
            Some(version) if version > FORMAT_VERSION => Err(DecodeError::NewerVersion(version)),
            _ => Ok(()),
        }
    }

    /// Feeds one chunk of `input`. Returns false at its end. It only lends the events, which is faster.
    pub fn feed_from(
        &mut self,
        input: &mut impl io::BufRead,
        sink: impl FnMut(&mut Event),
    ) -> Result<bool, DecodeError> {
        // An unfinished element is parsed again with each chunk, so a long one gets chunks that double it.
        if let Some(FormatReader::Xml(reader)) = &self.reader
            && let pending @ CHUNK_BYTES.. = reader.pending_bytes()
        {
            let mut chunk = Vec::new();
            let outcome = input.take(pending.min(MAX_EVENT_BYTES + 1 - pending) as u64).read_to_end(&mut chunk);
            self.lend_events(&chunk, sink)?;
            return Ok(outcome? > 0);
        }
        let chunk = match input.fill_buf() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => return Ok(true),
            chunk => chunk?,
        };
        let length = chunk.len().min(CHUNK_BYTES);
        self.lend_events(&chunk[..length], sink)?;
        input.consume(length);
        Ok(length > 0)
    }

    /// How the trace ends if nothing more comes.
    pub fn ending(&self) -> Ending {
        match &self.reader {
            Some(FormatReader::Xml(reader)) if reader.is_between_events() => Ending::Whole,
            Some(FormatReader::Binary(reader)) if reader.is_between_events() => Ending::Whole,
            _ => Ending::Cut,
        }
    }

    pub fn format(&self) -> Option<Format> {
        self.reader.as_ref().map(|reader| match reader {
            FormatReader::Xml(_) => Format::Xml,
            FormatReader::Binary(_) => Format::Binary,
        })
    }

    /// The version in the trace's `jpiFormat` record; `None` for another agent's trace.
    pub fn version(&self) -> Option<i64> {
        self.version
    }

    /// The first few XML attributes that were unknown or malformed, as `element/@attribute`.
    pub fn ignored_attributes(&self) -> Vec<String> {
        match &self.reader {
            Some(FormatReader::Xml(reader)) => reader.ignored.iter().cloned().collect(),
            _ => Vec::new(),
        }
    }
}

impl FormatReader {
    /// `None` while `head` is too short to tell.
    fn for_head(head: &[u8]) -> Result<Option<FormatReader>, DecodeError> {
        if binary::is_descriptor(head) {
            return Ok(Some(FormatReader::Binary(BinaryReader::new())));
        }
        let head = &head[..head.len().min(MAX_DECLARATION_BYTES)];
        let text = encoding_rs::UTF_8.decode(head).0;
        match text.trim_start().chars().next() {
            Some('<') if text.contains('>') => {}
            Some('<') | None if head.len() == MAX_DECLARATION_BYTES => {}
            Some('<') | None => return Ok(None),
            // The last character may be incomplete.
            Some(_) if head.len() < 4 || text.trim_start() == "\u{fffd}" => return Ok(None),
            Some(_) => return Err(DecodeError::NotATrace),
        }
        Ok(Some(FormatReader::Xml(XmlReader::new(head))))
    }
}

fn take(event: &mut Event) -> Event {
    std::mem::replace(event, JpiFormat::default().into())
}

/// Gives `sink` every event of the trace in `input`.
pub fn read(input: impl Read, mut sink: impl FnMut(Event)) -> Result<Ending, DecodeError> {
    let (mut decoder, mut input) = (Decoder::new(), io::BufReader::with_capacity(CHUNK_BYTES, input));
    while decoder.feed_from(&mut input, |event| sink(take(event)))? {}
    Ok(decoder.ending())
}
