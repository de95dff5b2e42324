//! A run of bytecode with no branches, to be spliced into a method.

use crate::bytes::Put;
use crate::descriptor::{self, Signature};
use crate::opcode::*;
use crate::{ConstantPool, MemberRef, Result};

#[derive(Debug, Clone, Default)]
pub struct Snippet {
    pub(crate) code: Vec<u8>,
    /// The stack's growth so far, and the most that it has grown.
    pub(crate) depth: i32,
    pub(crate) peak: u16,
}

impl Snippet {
    /// Appends one encoded instruction that grows the stack by `growth` slots.
    pub fn instruction(mut self, bytes: &[u8], growth: i32) -> Self {
        self.code.extend_from_slice(bytes);
        self.depth += growth;
        self.peak = self.peak.max(u16::try_from(self.depth).unwrap_or(0));
        self
    }

    pub(crate) fn with_u16(self, opcode: u8, operand: u16, growth: i32) -> Self {
        let [high, low] = operand.to_be_bytes();
        self.instruction(&[opcode, high, low], growth)
    }

    pub fn int(self, pool: &mut ConstantPool<'_>, value: i32) -> Result<Self> {
        Ok(match i16::try_from(value) {
            Ok(short) => self.with_u16(SIPUSH, short.cast_unsigned(), 1),
            Err(_) => self.with_u16(LDC_W, pool.add_integer(value)?, 1),
        })
    }

    /// Pushes a local whose type has this field descriptor.
    pub fn load(self, descriptor: &[u8], local: u16) -> Self {
        self.local_instruction((ILOAD, ILOAD_0), descriptor, local, 1)
    }

    pub fn store(self, descriptor: &[u8], local: u16) -> Self {
        self.local_instruction((ISTORE, ISTORE_0), descriptor, local, -1)
    }

    fn local_instruction(self, (general, short): (u8, u8), descriptor: &[u8], local: u16, sign: i32) -> Self {
        let kind = type_offset(descriptor);
        let mut bytes = Vec::new();
        match u8::try_from(local) {
            Ok(local @ 0..4) => bytes.push(short + 4 * kind + local),
            Ok(local) => bytes.extend([general + kind, local]),
            Err(_) => {
                bytes.extend([WIDE, general + kind]);
                bytes.put_u16(local);
            }
        }
        self.instruction(&bytes, sign * i32::from(descriptor::slots(descriptor)))
    }

    pub fn invoke_static(self, pool: &mut ConstantPool<'_>, class: &str, name: &str, descriptor: &str) -> Result<Self> {
        let [class, name, descriptor] = [class, name, descriptor].map(simd_cesu8::mutf8::encode);
        let method = MemberRef { class: &class, name: &name, descriptor: &descriptor };
        let (parameters, result) = Signature::slots(method.descriptor)?;
        Ok(self.with_u16(INVOKESTATIC, pool.add_method(method)?, i32::from(result) - i32::from(parameters)))
    }

    pub fn append(&mut self, next: &Snippet) {
        self.code.extend_from_slice(&next.code);
        self.peak = self.peak.max(u16::try_from(self.depth + i32::from(next.peak)).unwrap_or(0));
        self.depth += next.depth;
    }
}

/// How far a type's load, store or return opcode is from that of `int`.
pub(crate) fn type_offset(descriptor: &[u8]) -> u8 {
    match descriptor {
        b"J" => 1,
        b"F" => 2,
        b"D" => 3,
        [b'L' | b'[', ..] => 4,
        b"V" => 5,
        _ => 0,
    }
}
