//! A method's `Code` attribute (JVMS 4.7.3), with offsets turned into instruction indexes.

use std::ops::Range;

use crate::bytes::Reader;
use crate::class::Attribute;
use crate::{ClassFile, Error, Instruction, Result, State, flow};

/// One row of the exception table.
#[derive(Debug, Clone)]
pub struct Handler {
    pub covers: Range<usize>,
    pub target: usize,
    /// The class that it catches, or 0 for any.
    pub catches: u16,
}

pub struct Body {
    /// The index among the class's methods.
    pub method: usize,
    pub is_constructor: bool,
    pub max_stack: u16,
    pub max_locals: u16,
    pub code: Vec<u8>,
    pub instructions: Vec<Instruction>,
    pub handlers: Vec<Handler>,
    /// What holds before each instruction; `None` where it cannot be reached.
    pub states: Vec<Option<State>>,
    /// Each line number, after the offset where it starts, in the order of the offsets.
    pub lines: Vec<(u16, u16)>,
    pub(crate) attributes: Vec<Attribute<'static>>,
}

impl Body {
    pub(crate) fn parse(class: &ClassFile<'_>, method: usize, attribute: &[u8]) -> Result<Body> {
        let reader = &mut Reader::new(attribute, 0);
        let (max_stack, max_locals) = (reader.u16()?, reader.u16()?);
        let len = u16::try_from(reader.i32()?).ok().filter(|&len| len > 0);
        let code = reader.take(len.ok_or(Error::Malformed("a method's length is out of range"))?.into())?;
        let mut body = Body {
            method,
            is_constructor: class.pool.utf8(class.methods[method].name)? == b"<init>",
            max_stack,
            max_locals,
            code: code.to_vec(),
            instructions: decode(code)?,
            handlers: Vec::new(),
            states: Vec::new(),
            lines: Vec::new(),
            attributes: Vec::new(),
        };
        body.handlers = reader.list(|reader| {
            let covers = body.index_or_end(reader.u16()?.into())?..body.index_or_end(reader.u16()?.into())?;
            Ok(Handler { covers, target: body.index_of(reader.u16()?.into())?, catches: reader.u16()? })
        })?;
        for attribute in Attribute::parse_all(reader)? {
            if attribute.is(&class.pool, "LineNumberTable") {
                body.lines.extend(Reader::new(&attribute.content, 0).list(|row| Ok((row.u16()?, row.u16()?)))?);
            }
            body.attributes.push(Attribute { name: attribute.name, content: attribute.content.into_owned().into() });
        }
        body.lines.sort_by_key(|&(at, _)| at);
        body.states = flow::analyse(class, &body)?;
        Ok(body)
    }

    pub(crate) fn index_of(&self, offset: usize) -> Result<usize> {
        index_of(&self.instructions, offset)
    }

    /// As [`Self::index_of`], for the end of a range, which may be the end of the code.
    pub(crate) fn index_or_end(&self, offset: usize) -> Result<usize> {
        if offset == self.code.len() { Ok(self.instructions.len()) } else { self.index_of(offset) }
    }
}

fn index_of(instructions: &[Instruction], offset: usize) -> Result<usize> {
    let found = instructions.binary_search_by_key(&offset, |instruction| instruction.at as usize);
    found.map_err(|_| Error::Malformed("an offset is not that of an instruction"))
}

fn decode(code: &[u8]) -> Result<Vec<Instruction>> {
    let mut instructions = Vec::with_capacity(code.len() / 2 + 1);
    let mut at = 0;
    while at < code.len() {
        let instruction = Instruction::decode(code, at)?;
        at += instruction.len as usize;
        instructions.push(instruction);
    }
    for index in 0..instructions.len() {
        for slot in 0..instructions[index].targets.len() {
            instructions[index].targets[slot] = index_of(&instructions, instructions[index].targets[slot])?;
        }
    }
    Ok(instructions)
}
