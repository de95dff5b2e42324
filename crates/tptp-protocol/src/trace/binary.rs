//! The framing of TPTP's binary format: a descriptor, then messages of a u16 id, a u32 length and a body.

use encoding_rs::{Encoding, UTF_8};

use super::{DecodeError, Event, MAX_EVENT_BYTES, Opaque};

/// Version 1.0, 64-bit, little-endian, data at offset 12.
pub(super) const DESCRIPTOR: [u8; 12] = *b"0TBF\x01\x00\x01\x00\x0c\x00\x00\x00";
/// TPTP's `value` message, whose body the loader skips unread.
pub(super) const EXTENSION: u16 = 1020;
/// Any other id that the loader does not know ends an import.
pub(super) const IDS_ECLIPSE_SKIPS: [u16; 9] = [1018, 1019, EXTENSION, 1021, 1022, 1025, 1026, 1028, 1029];
const EXTENSION_MARK: &[u8] = b"jpi\0";
const HEADER_BYTES: usize = 6;
const END: u16 = 0;
const CHARSET: u16 = 1;
const FREQUENCY: u16 = 2;

/// A field that nobody uses: a byte, an int, a long or a string.
#[derive(Clone, Copy)]
pub(super) enum Unused {
    B,
    I,
    L,
    S,
}

impl Unused {
    pub(super) const fn written_bytes(self) -> usize {
        match self {
            Unused::B | Unused::S => 1,
            Unused::I => 4,
            Unused::L => 8,
        }
    }
}

pub(super) fn is_descriptor(bytes: &[u8]) -> bool {
    bytes.get(1..4) == Some(&DESCRIPTOR[1..4])
}

/// Returns where the message starts, for [`end_message`].
#[inline]
pub(super) fn begin_message(id: u16, record: &str, out: &mut Vec<u8>) -> usize {
    let (start, [low, high]) = (out.len(), id.to_le_bytes());
    out.extend_from_slice(&[low, high, 0, 0, 0, 0]);
    if id == EXTENSION && !record.is_empty() {
        out.extend_from_slice(EXTENSION_MARK);
        out.extend_from_slice(record.as_bytes());
        out.push(0);
    }
    start
}

#[inline]
pub(super) fn end_message(start: usize, out: &mut [u8]) {
    let length = (out.len() - start - HEADER_BYTES) as u32;
    out[start + 2..start + HEADER_BYTES].copy_from_slice(&length.to_le_bytes());
}

/// The unread rest of a message. Fields cut off its end read as 0 or empty.
pub(super) struct Body<'a> {
    bytes: &'a [u8],
    big_endian: bool,
    charset: &'static Encoding,
}

impl<'a> Body<'a> {
    pub(super) fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// The next number's bytes, little end first.
    #[inline(always)]
    pub(super) fn number<const N: usize>(&mut self) -> [u8; N] {
        let (&(mut number), rest) = self.bytes.split_first_chunk().unwrap_or((&[0; N], &[]));
        self.bytes = rest;
        if self.big_endian {
            number.reverse();
        }
        number
    }

    #[inline]
    fn c_string(&mut self) -> &'a [u8] {
        let length = self.bytes.iter().position(|&byte| byte == 0).unwrap_or(self.bytes.len());
        let (text, rest) = self.bytes.split_at(length);
        self.bytes = rest.get(1..).unwrap_or_default();
        text
    }

    pub(super) fn text(&mut self) -> String {
        self.charset.decode_without_bom_handling(self.c_string()).0.into_owned()
    }

    #[inline(always)]
    pub(super) fn skip(&mut self, unused: Unused) {
        match unused {
            Unused::S => _ = self.c_string(),
            number => self.bytes = self.bytes.get(number.written_bytes()..).unwrap_or_default(),
        }
    }
}

pub(super) struct BinaryReader {
    big_endian: bool,
    charset: &'static Encoding,
    /// The start of a message whose end has not come yet.
    pending: Vec<u8>,
    /// Where `pending` starts in the stream.
    offset: u64,
    ended: bool,
}

impl BinaryReader {
    pub(super) fn new() -> BinaryReader {
        BinaryReader { big_endian: false, charset: UTF_8, pending: Vec::new(), offset: 0, ended: false }
    }

    pub(super) fn is_between_events(&self) -> bool {
        self.pending.is_empty()
    }

    pub(super) fn feed(&mut self, chunk: &[u8], sink: &mut impl FnMut(&mut Event)) -> Result<(), DecodeError> {
        let (mut pending, mut rest) = (std::mem::take(&mut self.pending), chunk);
        // Only the message that spans two chunks is copied, and the little that follows it in the same piece.
        while !pending.is_empty() && !rest.is_empty() {
            let (before, piece) = (pending.len(), rest.len().min(pending.len().max(256)));
            pending.extend_from_slice(&rest[..piece]);
            match self.read_messages(&pending, sink)?.checked_sub(before) {
                Some(used) => {
                    rest = &rest[used..];
                    pending.clear();
                }
                None => rest = &rest[piece..],
            }
        }
        let used = self.read_messages(rest, sink)?;
        pending.extend_from_slice(&rest[used..]);
        self.pending = pending;
        Ok(())
    }

    /// Returns how many bytes the whole messages took.
    fn read_messages(&mut self, bytes: &[u8], sink: &mut impl FnMut(&mut Event)) -> Result<usize, DecodeError> {
        let mut rest = bytes;
        while let Some((header, after)) = rest.split_first_chunk::<HEADER_BYTES>().filter(|_| !self.ended) {
            // Any buffer of a live session may start with a descriptor.
            if is_descriptor(header) {
                let Some((descriptor, after)) = rest.split_at_checked(DESCRIPTOR.len()) else { break };
                (self.big_endian, rest) = (descriptor[7] == 1, after);
                continue;
            }
            let mut header = self.body(header);
            let (id, length) = (u16::from_le_bytes(header.number()), u32::from_le_bytes(header.number()) as usize);
            if length > MAX_EVENT_BYTES {
                return Err(DecodeError::TooLong { offset: self.offset + (bytes.len() - rest.len()) as u64 });
            }
            let Some((body, after)) = after.split_at_checked(length) else { break };
            rest = after;
            let mut fields = self.body(body);
            let mut record: &[u8] = &[];
            if id == EXTENSION && fields.c_string() == &EXTENSION_MARK[..3] {
                record = fields.c_string();
            }
            if !Event::read_binary(id, record, fields, sink) {
                self.read_other(id, body).iter_mut().for_each(&mut *sink);
            }
        }
        let used = if self.ended { bytes.len() } else { bytes.len() - rest.len() };
        self.offset += used as u64;
        Ok(used)
    }

    #[cold]
    fn read_other(&mut self, id: u16, body: &[u8]) -> Option<Event> {
        match id {
            END if body.is_empty() => self.ended = true,
            CHARSET => self.charset = Encoding::for_label(self.body(body).c_string()).unwrap_or(UTF_8),
            FREQUENCY => {}
            _ => return Some(Opaque { id: id.into(), body: body.to_vec() }.into()),
        }
        None
    }

    #[inline]
    fn body<'a>(&self, bytes: &'a [u8]) -> Body<'a> {
        Body { bytes, big_endian: self.big_endian, charset: self.charset }
    }
}
