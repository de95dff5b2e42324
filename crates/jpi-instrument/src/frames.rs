//! Stack map frames (JVMS 4.7.4), expanded so that they can be moved and given more locals.

use crate::bytes::{Put, Reader};
use crate::descriptor::Signature;
use crate::{Body, ClassFile, ConstantPool, Error, Result, access};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Type {
    /// One of the tags that stand alone.
    Simple(u8),
    Object(u16),
    /// Made by the `new` instruction of this index.
    Uninitialized(usize),
}

impl Type {
    pub const TOP: Type = Type::Simple(0);
    const INTEGER: Type = Type::Simple(1);
    const FLOAT: Type = Type::Simple(2);
    const DOUBLE: Type = Type::Simple(3);
    const LONG: Type = Type::Simple(4);
    pub const UNINITIALIZED_THIS: Type = Type::Simple(6);

    /// The type of a value with this field descriptor. With none, the slot is unusable.
    pub fn of(descriptor: &[u8], pool: &mut ConstantPool<'_>) -> Result<Type> {
        Ok(match descriptor {
            b"" => Type::TOP,
            b"F" => Type::FLOAT,
            b"D" => Type::DOUBLE,
            b"J" => Type::LONG,
            [b'L', name @ .., b';'] => Type::Object(pool.add_class(name)?),
            [b'[', ..] => Type::Object(pool.add_class(descriptor)?),
            _ => Type::INTEGER,
        })
    }

    fn slots(self) -> usize {
        if self == Type::LONG || self == Type::DOUBLE { 2 } else { 1 }
    }

    fn parse(reader: &mut Reader<'_>, body: &Body) -> Result<Type> {
        match reader.u8()? {
            tag @ 0..=6 => Ok(Type::Simple(tag)),
            7 => reader.u16().map(Type::Object),
            8 => body.index_of(reader.u16()?.into()).map(Type::Uninitialized),
            _ => Err(Error::Malformed("a stack map has an unknown type")),
        }
    }

    fn write(self, out: &mut Vec<u8>, offset_of: impl Fn(usize) -> usize) {
        let (tag, operand) = match self {
            Type::Simple(tag) => return out.push(tag),
            Type::Object(class) => (7, class),
            Type::Uninitialized(new) => (8, offset_of(new) as u16),
        };
        out.push(tag);
        out.put_u16(operand);
    }
}

#[derive(Debug, Clone, Default)]
pub struct Frame {
    pub locals: Vec<Type>,
    pub stack: Vec<Type>,
}

impl Frame {
    /// The frame that a method starts with.
    pub fn initial(class: &mut ClassFile<'_>, body: &Body) -> Result<Frame> {
        let method = &class.methods[body.method];
        let mut locals = Vec::new();
        if method.access & access::STATIC == 0 {
            let uninitialized = body.states[0].is_some_and(|state| state.this_uninitialized);
            locals.push(if uninitialized { Type::UNINITIALIZED_THIS } else { Type::Object(class.this_class) });
        }
        let descriptor = class.pool.utf8(method.descriptor)?.to_vec();
        let mut parameters = Vec::new();
        Signature::walk(&descriptor, |parameter| parameters.push(parameter))?;
        for parameter in parameters {
            locals.push(Type::of(parameter, &mut class.pool)?);
        }
        Ok(Frame { locals, stack: Vec::new() })
    }

    /// Puts `added` at local `first` and up.
    pub fn with_locals(mut self, first: u16, added: &[Type]) -> Frame {
        if !added.is_empty() {
            let used: usize = self.locals.iter().map(|local| local.slots()).sum();
            self.locals.extend(std::iter::repeat_n(Type::TOP, usize::from(first).saturating_sub(used)));
            self.locals.extend_from_slice(added);
        }
        self
    }

    pub fn has_uninitialized_object(&self) -> bool {
        self.locals.iter().chain(&self.stack).any(|value| matches!(value, Type::Uninitialized(_)))
    }
}

/// Each frame of a `StackMapTable`, after the index of its instruction.
pub fn parse(table: &[u8], initial: Frame, body: &Body) -> Result<Vec<(usize, Frame)>> {
    let mut locals = initial.locals;
    let mut next_offset = 0;
    Reader::new(table, 0).list(|reader| {
        let kind = reader.u8()?;
        let delta = match kind {
            0..=127 => u16::from(kind % 64),
            128..=246 => return Err(Error::Malformed("a stack map frame is of an unknown kind")),
            _ => reader.u16()?,
        };
        let mut stack = Vec::new();
        match kind {
            64..=127 | 247 => stack.push(Type::parse(reader, body)?),
            248..=250 => locals.truncate(locals.len().saturating_sub(usize::from(251 - kind))),
            252..=254 => {
                for _ in 251..kind {
                    locals.push(Type::parse(reader, body)?);
                }
            }
            255 => {
                locals = reader.list(|reader| Type::parse(reader, body))?;
                stack = reader.list(|reader| Type::parse(reader, body))?;
            }
            _ => {}
        }
        let offset = next_offset + usize::from(delta);
        next_offset = offset + 1;
        Ok((body.index_of(offset)?, Frame { locals: locals.clone(), stack }))
    })
}

/// A `StackMapTable` of frames at rising offsets. `offset_of` places the `new` instructions that they name.
pub fn write(frames: &[(usize, &Frame)], offset_of: impl Fn(usize) -> usize + Copy) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    out.put_count(frames.len(), "stack map frames")?;
    let mut previous: Option<(usize, &Frame)> = None;
    for &(offset, frame) in frames {
        let delta = previous.map_or(offset, |(previous, _)| offset - previous - 1) as u16;
        if frame.stack.len() <= 1 && previous.is_some_and(|(_, previous)| previous.locals == frame.locals) {
            out.push(if frame.stack.is_empty() { 251 } else { 247 });
            out.put_u16(delta);
        } else {
            out.push(255);
            out.put_u16(delta);
            out.put_count(frame.locals.len(), "locals")?;
            frame.locals.iter().for_each(|local| local.write(&mut out, offset_of));
            out.put_count(frame.stack.len(), "the stack")?;
        }
        frame.stack.iter().for_each(|value| value.write(&mut out, offset_of));
        previous = Some((offset, frame));
    }
    Ok(out)
}
