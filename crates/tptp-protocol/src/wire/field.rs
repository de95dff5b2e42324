//! The types that commands are made of.

use super::WireError;

pub(super) trait Field: Sized {
    fn put(&self, out: &mut Vec<u8>);
    fn take(bytes: &mut &[u8]) -> Result<Self, WireError>;
}

impl Field for u32 {
    fn put(&self, out: &mut Vec<u8>) {
        out.extend(self.to_be_bytes());
    }

    fn take(bytes: &mut &[u8]) -> Result<Self, WireError> {
        let (word, rest) = bytes.split_first_chunk().ok_or(WireError::Truncated)?;
        *bytes = rest;
        Ok(u32::from_be_bytes(*word))
    }
}

/// A count, the bytes, and zeros up to a multiple of four.
fn put_padded(bytes: &[u8], out: &mut Vec<u8>) {
    (bytes.len() as u32).put(out);
    out.reserve(bytes.len() + 3);
    out.extend_from_slice(bytes);
    out.extend_from_slice(&[0; 3][..bytes.len().next_multiple_of(4) - bytes.len()]);
}

fn take_padded<'a>(bytes: &mut &'a [u8]) -> Result<&'a [u8], WireError> {
    let len = u32::take(bytes)? as usize;
    let padded = bytes.split_off(..len.next_multiple_of(4)).ok_or(WireError::Truncated)?;
    Ok(&padded[..len])
}

impl Field for Box<[u8]> {
    fn put(&self, out: &mut Vec<u8>) {
        put_padded(self, out);
    }

    fn take(bytes: &mut &[u8]) -> Result<Self, WireError> {
        take_padded(bytes).map(Box::from)
    }
}

impl Field for String {
    fn put(&self, out: &mut Vec<u8>) {
        put_padded(self.as_bytes(), out);
    }

    fn take(bytes: &mut &[u8]) -> Result<Self, WireError> {
        take_padded(bytes).map(|text| String::from_utf8_lossy(text).into_owned())
    }
}

impl<T: Field> Field for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u32).put(out);
        self.iter().for_each(|item| item.put(out));
    }

    /// Allocates as items arrive, never by the count, which the peer chooses.
    fn take(bytes: &mut &[u8]) -> Result<Self, WireError> {
        (0..u32::take(bytes)?).map(|_| T::take(bytes)).collect()
    }
}
