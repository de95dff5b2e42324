//! The constant pool (JVMS 4.4). Entries keep their indexes; new ones go at the end.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use crate::bytes::{Put, Reader};
use crate::{Error, Result};

const UTF8: u8 = 1;
const INTEGER: u8 = 3;
const FLOAT: u8 = 4;
const LONG: u8 = 5;
const DOUBLE: u8 = 6;
const CLASS: u8 = 7;
const STRING: u8 = 8;
const FIELD: u8 = 9;
const METHOD: u8 = 10;
const INTERFACE_METHOD: u8 = 11;
const NAME_AND_TYPE: u8 = 12;
const METHOD_HANDLE: u8 = 15;
const METHOD_TYPE: u8 = 16;
const DYNAMIC: u8 = 17;
const INVOKE_DYNAMIC: u8 = 18;
const MODULE: u8 = 19;
const PACKAGE: u8 = 20;

const WRONG_KIND: Error = Error::Malformed("a constant is missing or of the wrong kind");

/// A field or method that an instruction names. `class` is empty for `invokedynamic`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct MemberRef<'a> {
    pub class: &'a [u8],
    pub name: &'a [u8],
    pub descriptor: &'a [u8],
}

pub struct ConstantPool<'a> {
    /// Each entry's bytes, tag first. Index 0, and the one after a long or a double, is empty.
    entries: Vec<Cow<'a, [u8]>>,
    added: FxHashMap<Vec<u8>, u16>,
}

impl<'a> ConstantPool<'a> {
    pub(crate) fn parse(reader: &mut Reader<'a>) -> Result<Self> {
        let count = usize::from(reader.u16()?);
        let mut entries = Vec::with_capacity(count + 32);
        entries.push(Cow::default());
        while entries.len() < count {
            let start = reader.at;
            let tag = reader.u8()?;
            let len = match tag {
                UTF8 => usize::from(reader.u16()?),
                CLASS | STRING | METHOD_TYPE | MODULE | PACKAGE => 2,
                METHOD_HANDLE => 3,
                INTEGER | FLOAT | FIELD..=NAME_AND_TYPE | DYNAMIC | INVOKE_DYNAMIC => 4,
                LONG | DOUBLE => 8,
                _ => return Err(Error::Malformed("a constant has an unknown tag")),
            };
            reader.take(len)?;
            entries.push(reader.since(start).into());
            if matches!(tag, LONG | DOUBLE) {
                entries.push(Cow::default());
            }
        }
        Ok(ConstantPool { entries, added: FxHashMap::default() })
    }

    pub(crate) fn write(&self, out: &mut Vec<u8>) -> Result<()> {
        out.put_count(self.entries.len(), "constants")?;
        self.entries.iter().for_each(|entry| out.extend_from_slice(entry));
        Ok(())
    }

    fn entry(&self, index: u16) -> &[u8] {
        self.entries.get(usize::from(index)).map_or(&[], |entry| entry)
    }

    pub fn utf8(&self, index: u16) -> Result<&[u8]> {
        match self.entry(index) {
            [UTF8, _, _, text @ ..] => Ok(text),
            _ => Err(WRONG_KIND),
        }
    }

    pub fn class_name(&self, index: u16) -> Result<&[u8]> {
        match *self.entry(index) {
            [CLASS, a, b] => self.utf8(u16::from_be_bytes([a, b])),
            _ => Err(WRONG_KIND),
        }
    }

    pub fn member(&self, index: u16) -> Result<MemberRef<'_>> {
        let (class, name_and_type) = match *self.entry(index) {
            [FIELD..=INTERFACE_METHOD, a, b, c, d] => (self.class_name(u16::from_be_bytes([a, b]))?, [c, d]),
            [INVOKE_DYNAMIC, _, _, c, d] => (&[][..], [c, d]),
            _ => return Err(WRONG_KIND),
        };
        let [NAME_AND_TYPE, a, b, c, d] = *self.entry(u16::from_be_bytes(name_and_type)) else {
            return Err(WRONG_KIND);
        };
        let (name, descriptor) = (self.utf8(u16::from_be_bytes([a, b]))?, self.utf8(u16::from_be_bytes([c, d]))?);
        Ok(MemberRef { class, name, descriptor })
    }

    /// Every field and method that the class refers to.
    pub fn members(&self) -> impl Iterator<Item = MemberRef<'_>> {
        (0..self.entries.len()).filter_map(|index| self.member(index as u16).ok())
    }

    /// Whether loading this constant runs no Java code, as a class, handle or dynamic constant may.
    pub fn is_literal(&self, index: u16) -> bool {
        matches!(self.entry(index), [INTEGER..=DOUBLE | STRING, ..])
    }

    /// Replaces `from` in every name and descriptor.
    pub fn rename(&mut self, from: &str, to: &str) -> Result<()> {
        for entry in &mut self.entries {
            if let [UTF8, _, _, text @ ..] = &**entry
                && let Some(text) = str::from_utf8(text).ok().filter(|text| text.contains(from))
            {
                *entry = utf8_entry(text.replace(from, to).as_bytes())?.into();
            }
        }
        Ok(())
    }

    fn add(&mut self, entry: Vec<u8>) -> Result<u16> {
        if let Some(&index) = self.added.get(&entry) {
            return Ok(index);
        }
        let index = u16::try_from(self.entries.len() + 1).map_err(|_| Error::TooMany("constants"))? - 1;
        self.entries.push(entry.clone().into());
        self.added.insert(entry, index);
        Ok(index)
    }

    fn add_indexes(&mut self, tag: u8, indexes: &[u16]) -> Result<u16> {
        self.add([tag].into_iter().chain(indexes.iter().flat_map(|index| index.to_be_bytes())).collect())
    }

    pub fn add_utf8(&mut self, modified_utf8: &[u8]) -> Result<u16> {
        self.add(utf8_entry(modified_utf8)?)
    }

    pub fn add_class(&mut self, name: &[u8]) -> Result<u16> {
        let name = self.add_utf8(name)?;
        self.add_indexes(CLASS, &[name])
    }

    pub fn add_integer(&mut self, value: i32) -> Result<u16> {
        self.add([INTEGER].into_iter().chain(value.to_be_bytes()).collect())
    }

    pub fn add_long(&mut self, value: i64) -> Result<u16> {
        let index = self.add([LONG].into_iter().chain(value.to_be_bytes()).collect())?;
        if usize::from(index) + 1 == self.entries.len() {
            self.entries.push(Cow::default());
        }
        Ok(index)
    }

    pub fn add_string(&mut self, modified_utf8: &[u8]) -> Result<u16> {
        let text = self.add_utf8(modified_utf8)?;
        self.add_indexes(STRING, &[text])
    }

    pub fn add_method(&mut self, method: MemberRef<'_>) -> Result<u16> {
        self.add_member(METHOD, method)
    }

    pub fn add_field(&mut self, field: MemberRef<'_>) -> Result<u16> {
        self.add_member(FIELD, field)
    }

    fn add_member(&mut self, tag: u8, member: MemberRef<'_>) -> Result<u16> {
        let class = self.add_class(member.class)?;
        let parts = [self.add_utf8(member.name)?, self.add_utf8(member.descriptor)?];
        let name_and_type = self.add_indexes(NAME_AND_TYPE, &parts)?;
        self.add_indexes(tag, &[class, name_and_type])
    }
}

fn utf8_entry(text: &[u8]) -> Result<Vec<u8>> {
    let mut entry = vec![UTF8];
    entry.put_count(text.len(), "the length of a name")?;
    entry.extend_from_slice(text);
    Ok(entry)
}
