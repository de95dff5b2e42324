//! A class file (JVMS 4.1), parsed only as deep as its attributes' bounds.

use std::borrow::Cow;

use crate::bytes::{Put, Reader};
use crate::{Body, ConstantPool, Error, Patch, Result, assemble};

/// Access flags (JVMS 4.1, 4.6).
pub mod access {
    pub const PUBLIC: u16 = 0x0001;
    pub const PRIVATE: u16 = 0x0002;
    pub const STATIC: u16 = 0x0008;
    pub const FINAL: u16 = 0x0010;
    pub const SYNCHRONIZED: u16 = 0x0020;
    pub const NATIVE: u16 = 0x0100;
    pub const INTERFACE: u16 = 0x0200;
    pub const ABSTRACT: u16 = 0x0400;
    pub const SYNTHETIC: u16 = 0x1000;
}

const MAGIC: &[u8] = b"\xca\xfe\xba\xbe";

#[derive(Clone)]
pub(crate) struct Attribute<'a> {
    pub name: u16,
    pub content: Cow<'a, [u8]>,
}

impl<'a> Attribute<'a> {
    pub fn parse_all(reader: &mut Reader<'a>) -> Result<Vec<Self>> {
        reader.list(|reader| {
            let (name, len) = (reader.u16()?, reader.i32()?.cast_unsigned());
            Ok(Attribute { name, content: reader.take(len as usize)?.into() })
        })
    }

    pub fn write_all(attributes: &[Self], out: &mut Vec<u8>) -> Result<()> {
        out.put_count(attributes.len(), "attributes")?;
        for attribute in attributes {
            out.put_u16(attribute.name);
            out.put_i32(attribute.content.len() as i32);
            out.extend_from_slice(&attribute.content);
        }
        Ok(())
    }

    pub fn is(&self, pool: &ConstantPool<'_>, name: &str) -> bool {
        pool.utf8(self.name) == Ok(name.as_bytes())
    }
}

/// A field or a method. `name` and `descriptor` are indexes into the constant pool.
pub struct Member<'a> {
    pub access: u16,
    pub name: u16,
    pub descriptor: u16,
    attributes: Vec<Attribute<'a>>,
}

impl<'a> Member<'a> {
    fn parse(reader: &mut Reader<'a>) -> Result<Self> {
        let (access, name, descriptor) = (reader.u16()?, reader.u16()?, reader.u16()?);
        Ok(Member { access, name, descriptor, attributes: Attribute::parse_all(reader)? })
    }
}

pub struct ClassFile<'a> {
    original: &'a [u8],
    pub major_version: u16,
    pub pool: ConstantPool<'a>,
    pub access: u16,
    /// Indexes into the constant pool; `super_class` is 0 for `Object`.
    pub this_class: u16,
    pub super_class: u16,
    pub interfaces: Vec<u16>,
    pub fields: Vec<Member<'a>>,
    pub methods: Vec<Member<'a>>,
    attributes: Vec<Attribute<'a>>,
}

impl<'a> ClassFile<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let reader = &mut Reader::new(bytes, 0);
        if reader.take(4)? != MAGIC {
            return Err(Error::Malformed("it does not start with CAFEBABE"));
        }
        let _minor_version = reader.u16()?;
        let class = ClassFile {
            original: bytes,
            major_version: reader.u16()?,
            pool: ConstantPool::parse(reader)?,
            access: reader.u16()?,
            this_class: reader.u16()?,
            super_class: reader.u16()?,
            interfaces: reader.list(Reader::u16)?,
            fields: reader.list(Member::parse)?,
            methods: reader.list(Member::parse)?,
            attributes: Attribute::parse_all(reader)?,
        };
        // The JVM rejects such a file, and we must not mend it.
        if reader.at != bytes.len() {
            return Err(Error::Malformed("bytes follow its end"));
        }
        Ok(class)
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut out = Vec::with_capacity(self.original.len() * 3 / 2);
        out.extend_from_slice(&self.original[..8]);
        self.pool.write(&mut out)?;
        let header = [self.access, self.this_class, self.super_class, self.interfaces.len() as u16];
        header.iter().chain(&self.interfaces).for_each(|&value| out.put_u16(value));
        for members in [&self.fields, &self.methods] {
            out.put_count(members.len(), "members")?;
            for member in members {
                [member.access, member.name, member.descriptor].into_iter().for_each(|value| out.put_u16(value));
                Attribute::write_all(&member.attributes, &mut out)?;
            }
        }
        Attribute::write_all(&self.attributes, &mut out)?;
        Ok(out)
    }

    /// The name in internal form, such as `java/lang/String`.
    pub fn name(&self) -> Result<&[u8]> {
        self.pool.class_name(self.this_class)
    }

    pub fn source_file(&self) -> Option<&[u8]> {
        self.pool.utf8(Reader::new(self.attribute("SourceFile")?, 0).u16().ok()?).ok()
    }

    /// The descriptors of a member's run-time annotations.
    pub fn annotations(&self, member: &Member<'_>) -> Result<Vec<&[u8]>> {
        match member.attributes.iter().find(|attribute| attribute.is(&self.pool, "RuntimeVisibleAnnotations")) {
            Some(found) => Reader::new(&found.content, 0).list(|reader| self.pool.utf8(annotation(reader, 0)?)),
            None => Ok(Vec::new()),
        }
    }

    /// The code of `methods[method]`; `None` if it is abstract or native.
    pub fn body(&self, method: usize) -> Result<Option<Body>> {
        let member = &self.methods[method];
        let code = member.attributes.iter().find(|attribute| attribute.is(&self.pool, "Code"));
        code.map(|code| Body::parse(self, method, &code.content)).transpose()
    }

    /// The content of one of the class's own attributes.
    pub(crate) fn attribute(&self, name: &str) -> Option<&[u8]> {
        self.attributes.iter().find(|attribute| attribute.is(&self.pool, name)).map(|found| &*found.content)
    }

    /// Adds a private static field, which starts with `value` if it is a `long`. The JVM lets a class gain members
    /// only as it is first loaded.
    pub(crate) fn add_static_field(&mut self, name: &[u8], descriptor: &[u8], value: Option<i64>) -> Result<()> {
        let mut attributes = Vec::new();
        if let Some(value) = value {
            let content = self.pool.add_long(value)?.to_be_bytes().to_vec().into();
            attributes.push(Attribute { name: self.pool.add_utf8(b"ConstantValue")?, content });
        }
        let access = access::PRIVATE | access::STATIC | access::FINAL | access::SYNTHETIC;
        let (name, descriptor) = (self.pool.add_utf8(name)?, self.pool.add_utf8(descriptor)?);
        self.fields.push(Member { access, name, descriptor, attributes });
        Ok(())
    }

    /// Adds a `<clinit>` that only returns.
    pub(crate) fn add_initializer(&mut self) -> Result<()> {
        // No stack and no locals; one byte of code; no handlers and no attributes.
        const CODE: &[u8] = &[0, 0, 0, 0, 0, 0, 0, 1, crate::opcode::RETURN, 0, 0, 0, 0];
        let attributes = vec![Attribute { name: self.pool.add_utf8(b"Code")?, content: CODE.into() }];
        let (name, descriptor) = (self.pool.add_utf8(b"<clinit>")?, self.pool.add_utf8(b"()V")?);
        self.methods.push(Member { access: access::STATIC, name, descriptor, attributes });
        Ok(())
    }

    /// Replaces a method's code. On an error the method is as it was.
    pub fn apply(&mut self, patch: &Patch<'_>) -> Result<()> {
        let code = assemble::code_attribute(self, patch)?;
        let attributes = &mut self.methods[patch.body.method].attributes;
        let slot = attributes.iter_mut().find(|attribute| attribute.is(&self.pool, "Code"));
        slot.ok_or(Error::Malformed("a method has no code"))?.content = code.into();
        Ok(())
    }
}

/// Reads past an annotation (JVMS 4.7.16) and returns the index of its type.
fn annotation(reader: &mut Reader<'_>, nesting: u8) -> Result<u16> {
    let kind = reader.u16()?;
    reader.list(|reader| reader.u16().and_then(|_name| element_value(reader, nesting)))?;
    Ok(kind)
}

fn element_value(reader: &mut Reader<'_>, nesting: u8) -> Result<()> {
    let nesting = nesting.checked_add(1).ok_or(Error::Malformed("annotations nest too deeply"))?;
    match reader.u8()? {
        b'@' => annotation(reader, nesting).map(drop),
        b'[' => reader.list(|reader| element_value(reader, nesting)).map(drop),
        b'e' => reader.take(4).map(drop),
        _ => reader.take(2).map(drop),
    }
}
