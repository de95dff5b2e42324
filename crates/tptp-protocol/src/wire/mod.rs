//! The Agent Controller's legacy protocol (port 10002): control messages and data messages, as bytes.
//!
//! Numbers are big-endian. Reading and writing sockets is left to the caller.

mod arguments;
mod command;
mod field;

pub use arguments::{UnclosedQuote, split_arguments};
pub use command::{AgentDetails, AgentId, Body, Command, Launch, Property};
use field::Field;

/// How every message starts.
pub const MAGIC: [u8; 4] = [0x82, 0x65, 0x67, 0x80];
/// The most that a control message may take. It leaves room for one multiplexed data message.
pub const MAX_MESSAGE_LEN: usize = MAX_PAYLOAD_LEN + 64 * 1024;
/// The most that one data message may carry.
pub const MAX_PAYLOAD_LEN: usize = 1024 * 1024;
pub const DATA_HEADER_LEN: usize = 10;
/// Starts a `BinaryCustom` that holds one data message.
pub const MULTIPLEXED_DATA: [u8; 4] = [0xfe, 0xed, 0xc0, 0xde];
/// A `BinaryCustom` of just these bytes ends multiplexed data.
pub const MULTIPLEXED_END: [u8; 4] = [0xde, 0xad, 0xc0, 0xde];

const VERSION: u32 = 0x100;
const ACKNOWLEDGEMENT: u32 = 0;
const CONTROL: u32 = 1;
const ACKNOWLEDGEMENT_LEN: usize = 16;
const LENGTH_AT: usize = 16;
const HEADER_LEN: usize = 20;

/// Why bytes are not a message.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum WireError {
    #[error("the bytes do not start with the legacy protocol's magic number")]
    Foreign,
    #[error("unknown message type {0}")]
    UnknownType(u32),
    #[error("unknown command {0:#x}")]
    UnknownTag(u32),
    #[error("a message of {len} bytes is over the limit of {limit}")]
    TooLong { len: usize, limit: usize },
    #[error("a message ends before its fields do")]
    Truncated,
}

/// One control message that holds `commands`.
pub fn encode(commands: &[Command]) -> Vec<u8> {
    let mut out = MAGIC.to_vec();
    // The ticket, the length (filled in below) and the empty key are zeros.
    for word in [VERSION, CONTROL, 0, 0, 0, commands.len() as u32] {
        word.put(&mut out);
    }
    commands.iter().for_each(|command| command.put(&mut out));
    let len = out.len() as u32;
    out[LENGTH_AT..HEADER_LEN].copy_from_slice(&len.to_be_bytes());
    out
}

/// The commands of the control message at the start of `bytes`, and its length; `None` until it is whole.
///
/// Bytes after the last command are ignored, because Eclipse's client pads its login.
pub fn decode(bytes: &[u8]) -> Result<Option<(Vec<Command>, usize)>, WireError> {
    check_magic(bytes)?;
    let word = |at: usize| bytes.get(at..).and_then(|rest| rest.first_chunk()).map(|word| u32::from_be_bytes(*word));
    match word(8) {
        None | Some(CONTROL) => {}
        Some(ACKNOWLEDGEMENT) => {
            return Ok((bytes.len() >= ACKNOWLEDGEMENT_LEN).then(|| (Vec::new(), ACKNOWLEDGEMENT_LEN)));
        }
        Some(other) => return Err(WireError::UnknownType(other)),
    }
    let Some(len) = word(LENGTH_AT).map(|len| len as usize) else { return Ok(None) };
    if len > MAX_MESSAGE_LEN {
        return Err(WireError::TooLong { len, limit: MAX_MESSAGE_LEN });
    }
    let Some(message) = bytes.get(..len) else { return Ok(None) };
    let mut fields = message.get(HEADER_LEN..).ok_or(WireError::Truncated)?;
    let _key = String::take(&mut fields)?;
    Ok(Some((Vec::take(&mut fields)?, len)))
}

/// A data message, borrowed from the bytes that hold it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Data<'a> {
    /// [`Data::BYTES`], or 1 for UTF-8 and 2 for UTF-16, which Eclipse's client cannot read.
    pub kind: u8,
    pub payload: &'a [u8],
}

impl<'a> Data<'a> {
    pub const BYTES: u8 = 0;

    /// The data message at the start of `bytes`; `None` until it is whole.
    pub fn decode(bytes: &'a [u8]) -> Result<Option<Data<'a>>, WireError> {
        check_magic(bytes)?;
        let Some((&[.., a, b, c, d, kind], rest)) = bytes.split_first_chunk::<DATA_HEADER_LEN>() else {
            return Ok(None);
        };
        let len = u32::from_be_bytes([a, b, c, d]) as usize;
        if len > MAX_PAYLOAD_LEN {
            return Err(WireError::TooLong { len, limit: MAX_PAYLOAD_LEN });
        }
        Ok(rest.get(..len).map(|payload| Data { kind, payload }))
    }

    /// The bytes that go before the payload.
    pub fn header(&self) -> [u8; DATA_HEADER_LEN] {
        let [m0, m1, m2, m3] = MAGIC;
        let [a, b, c, d] = (self.payload.len() as u32).to_be_bytes();
        [m0, m1, m2, m3, 0, a, b, c, d, self.kind]
    }

    pub fn encoded_len(&self) -> usize {
        DATA_HEADER_LEN + self.payload.len()
    }
}

fn check_magic(bytes: &[u8]) -> Result<(), WireError> {
    if bytes.iter().zip(MAGIC).all(|(&byte, magic)| byte == magic) { Ok(()) } else { Err(WireError::Foreign) }
}
