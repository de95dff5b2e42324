//! Reads a trace file: XML or binary, plain or packed, or a session that the workbench saved.

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};

use flate2::bufread::{DeflateDecoder, MultiGzDecoder};
use tptp_protocol::trace::{DecodeError, Decoder, Ending, Event};

use crate::sections::run::SNAPSHOT_KEY;
use crate::{Profile, saved_session};

const BUFFER_BYTES: usize = 128 << 10;
/// Enough to see the root element.
const HEAD_BYTES: u64 = 1024;
/// Each takes memory. No JVM's stacks hold as many, but a trace that has lost its exits does.
const MAX_OPEN_CALLS: i64 = if cfg!(test) { 10_000 } else { 20_000_000 };

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error(transparent)]
    Decode(#[from] DecodeError),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("cannot unpack it: {0}")]
    Zip(#[from] zip::result::ZipError),
    #[error("it holds no trace events")]
    Empty,
    #[error("this part of a saved session holds no data; open the .trcaxmi file beside it")]
    NotTheAgentFile,
    #[error("{0}")]
    PastLimit(String),
}

/// How the reading went.
#[derive(Debug, Default)]
pub struct Reading {
    /// Why the trace is incomplete, if it is.
    pub cut: Option<String>,
    /// The file goes on after a fault, so more than its last event is missing.
    pub damaged: bool,
    /// XML attributes that no event has a field for, or whose values were malformed.
    pub ignored_attributes: Vec<String>,
}

impl Profile {
    /// Folds in a whole trace file, or as much as it holds.
    pub fn load(&mut self, file: impl Read + Seek) -> Result<(), LoadError> {
        self.run.cut = read_events(file, |event| self.apply(event))?.cut;
        Ok(())
    }
}

/// Gives `sink` the events in `file`. A fault after the first event only ends the reading. Only a zip is sought in.
pub fn read_events(file: impl Read + Seek, mut sink: impl FnMut(&Event)) -> Result<Reading, LoadError> {
    let mut file = BufReader::with_capacity(BUFFER_BYTES, file);
    match file.fill_buf()? {
        [0x1f, 0x8b, ..] => read_unpacked(&mut MultiGzDecoder::new(file), &mut sink),
        [b'P', b'K', 3, 4, ..] => match zip::ZipArchive::new(&mut file) {
            Ok(mut archive) => {
                let first_file = (0..archive.len()).find(|&at| archive.by_index(at).is_ok_and(|entry| entry.is_file()));
                read_unpacked(&mut archive.by_index(first_file.unwrap_or(0))?, &mut sink)
            }
            Err(_) => read_unpacked(&mut first_entry_of_cut_zip(file)?, &mut sink),
        },
        _ => read_unpacked(&mut file, &mut sink),
    }
}

/// A zip that was cut has lost its directory, and Java writes an entry's size after its data. But deflated data
/// marks its own end, and follows a 30-byte header, a name and an extra field.
fn first_entry_of_cut_zip(mut file: impl BufRead + Seek) -> io::Result<impl Read> {
    let mut header = [0; 30];
    file.rewind()?;
    file.read_exact(&mut header)?;
    let length = |at: usize| i64::from(u16::from_le_bytes([header[at], header[at + 1]]));
    file.seek(SeekFrom::Current(length(26) + length(28)))?;
    Ok(DeflateDecoder::new(file))
}

fn read_unpacked(input: &mut dyn Read, sink: &mut impl FnMut(&Event)) -> Result<Reading, LoadError> {
    let mut head = Vec::new();
    // A failure here comes again at the next read, after the bytes before it have been used.
    _ = input.take(HEAD_BYTES).read_to_end(&mut head);
    let mut input = BufReader::with_capacity(BUFFER_BYTES, head.as_slice().chain(input));
    if saved_session::is_one(&head) {
        return saved_session::read(input, sink);
    }
    let (mut decoder, mut has_events, mut ended) = (Decoder::new(), false, false);
    let mut open_calls = 0;
    let fault = loop {
        let counting_sink = |event: &mut Event| {
            match event {
                Event::MethodEntry(_) | Event::AgMethodEntry(_) => (has_events, open_calls) = (true, open_calls + 1),
                Event::MethodExit(_) | Event::AgMethodExit(_) => (has_events, open_calls) = (true, open_calls - 1),
                Event::Fragment(_) | Event::Opaque(_) => {}
                Event::TraceStart(_) => (has_events, ended, open_calls) = (true, false, 0),
                Event::TraceEnd(_) | Event::AgentDestroy(_) => ended = true,
                Event::TraceOption(option) if option.key == SNAPSHOT_KEY => ended = true,
                _ => has_events = true,
            }
            sink(event);
        };
        match decoder.feed_from(&mut input, counting_sink) {
            Ok(_) if open_calls > MAX_OPEN_CALLS => {
                return Err(LoadError::PastLimit(format!("over {MAX_OPEN_CALLS} calls begin and do not end")));
            }
            Ok(true) => {}
            Ok(false) => break None,
            Err(error) => break Some(error),
        }
    };
    let mut reading = Reading { ignored_attributes: decoder.ignored_attributes(), ..Reading::default() };
    reading.cut = match fault {
        Some(error) if !has_events || matches!(error, DecodeError::NewerVersion(_)) => return Err(error.into()),
        None if !has_events => return Err(LoadError::Empty),
        Some(DecodeError::Io(error)) if error.kind() == io::ErrorKind::UnexpectedEof => {
            Some("the packed file ends early".into())
        }
        Some(error) => {
            reading.damaged = true;
            Some(error.to_string())
        }
        None if decoder.ending() == Ending::Cut => Some("the file ends early".into()),
        None if !ended => Some("it has no end record: the program still runs, was killed, or ran out of disk".into()),
        None => None,
    };
    Ok(reading)
}

#[cfg(test)]
mod tests {
    #[test]
    fn calls_that_never_end_are_refused_past_the_limit() {
        let read = |events: &str| super::read_events(std::io::Cursor::new(events.repeat(10_001)), |_| {});
        assert!(read("<methodEntry/><methodExit/>").is_ok());
        assert_eq!(read("<methodEntry/>").unwrap_err().to_string(), "over 10000 calls begin and do not end");
    }
}
