//! A class's default `serialVersionUID` (Java Object Serialization Specification, 4.6). Whether there is a `<clinit>`
//! is part of it, so a class that gains one must state its old value, or it could not read its own saved objects.

use crate::bytes::{Put, Reader};
use crate::{ClassFile, Member, Result, access, text};

const FIELD: &[u8] = b"serialVersionUID";
const TRANSIENT: u16 = 0x0080;
/// The flags that take part.
const OF_CLASS: u16 = access::PUBLIC | access::FINAL | access::INTERFACE | access::ABSTRACT;
const OF_FIELD: u16 = 0x00df;
const OF_METHOD: u16 = 0x0d3f;

/// Call it on a class, not an interface, before adding its `<clinit>`.
pub fn pin_version(class: &mut ClassFile<'_>) -> Result<()> {
    let extends = |name: &[u8]| class.pool.class_name(class.super_class) == Ok(name);
    let is_never_serialized = extends(b"java/lang/Object") && class.interfaces.is_empty();
    let states_it = class.fields.iter().any(|field| class.pool.utf8(field.name) == Ok(FIELD));
    // A record's default is always 0.
    if is_never_serialized || states_it || extends(b"java/lang/Record") {
        return Ok(());
    }
    class.add_static_field(FIELD, b"J", Some(default_version(class)?))
}

fn default_version(class: &ClassFile<'_>) -> Result<i64> {
    let mut stream = Vec::new();
    put_text(&mut stream, &dotted(class.name()?));
    stream.put_i32((declared_access(class)? & OF_CLASS).into());
    let interfaces = class.interfaces.iter().map(|&interface| class.pool.class_name(interface).map(dotted));
    let mut interfaces: Vec<Vec<u8>> = interfaces.collect::<Result<_>>()?;
    interfaces.sort_by_cached_key(|name| java_order(name));
    interfaces.iter().for_each(|name| put_text(&mut stream, name));

    let describe = |it: &Member<'_>| Ok((class.pool.utf8(it.name)?, it.access, class.pool.utf8(it.descriptor)?));
    let mut fields: Vec<_> = class.fields.iter().map(describe).collect::<Result<_>>()?;
    fields.retain(|(_, flags, _)| flags & access::PRIVATE == 0 || flags & (access::STATIC | TRANSIENT) == 0);
    fields.sort_by_cached_key(|(name, ..)| java_order(name));
    let mut methods: Vec<_> = class.methods.iter().map(describe).collect::<Result<_>>()?;
    methods.retain(|(_, flags, _)| flags & access::PRIVATE == 0);
    methods.sort_by_cached_key(|&(name, _, descriptor)| (name != b"<init>", java_order(name), java_order(descriptor)));
    let fields = fields.into_iter().map(|(name, flags, descriptor)| (name, flags & OF_FIELD, descriptor.to_vec()));
    let methods = methods.into_iter().map(|(name, flags, descriptor)| (name, flags & OF_METHOD, dotted(descriptor)));
    for (name, flags, descriptor) in fields.chain(methods) {
        put_text(&mut stream, name);
        stream.put_i32(flags.into());
        put_text(&mut stream, &descriptor);
    }
    let digest = sha1_smol::Sha1::from(stream).digest().bytes();
    Ok(i64::from_le_bytes(std::array::from_fn(|index| digest[index])))
}

/// What `Class.getModifiers` gives: a nested class's true flags are in `InnerClasses` (JVMS 4.7.6).
fn declared_access(class: &ClassFile<'_>) -> Result<u16> {
    let Some(table) = class.attribute("InnerClasses") else { return Ok(class.access) };
    let rows = Reader::new(table, 0).list(|row| Ok((row.u16()?, row.take(4)?, row.u16()?)))?;
    let own = rows.iter().find(|(inner, ..)| class.pool.class_name(*inner) == class.name());
    Ok(own.map_or(class.access, |&(.., flags)| flags))
}

fn put_text(stream: &mut Vec<u8>, modified_utf8: &[u8]) {
    stream.put_u16(modified_utf8.len() as u16);
    stream.extend_from_slice(modified_utf8);
}

fn dotted(name: &[u8]) -> Vec<u8> {
    name.iter().map(|&byte| if byte == b'/' { b'.' } else { byte }).collect()
}

fn java_order(name: &[u8]) -> Vec<u16> {
    text(name).encode_utf16().collect()
}
