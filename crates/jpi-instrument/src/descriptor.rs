//! Field and method descriptors (JVMS 4.3).

use crate::{Error, Result};

/// How many stack or local slots a value of this field descriptor takes; `V` takes none.
pub fn slots(descriptor: &[u8]) -> u16 {
    match descriptor {
        b"V" => 0,
        b"J" | b"D" => 2,
        _ => 1,
    }
}

/// A method descriptor, split up.
pub struct Signature<'a> {
    rest: &'a [u8],
}

impl<'a> Signature<'a> {
    /// Calls `parameter` with each parameter's descriptor and returns the result's.
    pub fn walk(descriptor: &'a [u8], mut parameter: impl FnMut(&'a [u8])) -> Result<&'a [u8]> {
        const BAD: Error = Error::Malformed("a method descriptor is invalid");
        let mut signature = Signature { rest: descriptor.strip_prefix(b"(").ok_or(BAD)? };
        loop {
            if let Some(rest) = signature.rest.strip_prefix(b")") {
                return Signature { rest }.next_type().ok_or(BAD);
            }
            parameter(signature.next_type().ok_or(BAD)?);
        }
    }

    /// The slots that the parameters take, and those of the result.
    pub fn slots(descriptor: &'a [u8]) -> Result<(u16, u16)> {
        let mut parameters = 0u16;
        let result = Self::walk(descriptor, |parameter| parameters = parameters.saturating_add(slots(parameter)))?;
        Ok((parameters, slots(result)))
    }

    fn next_type(&mut self) -> Option<&'a [u8]> {
        let element = self.rest.iter().position(|&byte| byte != b'[')?;
        let last = match self.rest[element] {
            b'L' => self.rest.iter().position(|&byte| byte == b';')?,
            _ => element,
        };
        self.rest.split_off(..=last)
    }
}
