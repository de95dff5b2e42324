//! Probekit's probes: calls of users' static methods, with the data that each asks for.

mod arguments;
mod call_site;
mod method;
mod model;
mod units;

pub(crate) use arguments::Subject;
pub use model::{Fragment, Item, Kind, Probe};

use self::arguments::{Applied, ClassData};
use crate::opcode::{DUP, INVOKESPECIAL, NEW, PUTSTATIC};
use crate::{ClassFile, MemberRef, Patch, Result, Snippet, access, serial, text};

const INITIALIZER: &[u8] = b"<clinit>";

/// Says where probes go.
pub trait Targets {
    /// Whether `probes[probe]` targets a method. Its class may be one that is only called.
    fn includes(&self, probe: usize, method: MemberRef<'_>) -> bool;
    /// Whether `probes[probe]` targets all that implement this method of an interface.
    fn includes_implementations(&self, probe: usize, method: MemberRef<'_>) -> bool;
    /// Whether the method of this name, in the class at hand, may be changed at all.
    fn may_change(&self, method: &[u8]) -> bool;
}

#[derive(Default)]
pub struct Outcome {
    pub is_changed: bool,
    /// The name and descriptor of each method that could not take its probes, and why.
    pub skipped: Vec<(String, String)>,
}

/// Adds to `class` the probes that target it or what it calls. After an error the class is of no use.
pub fn add_probes(class: &mut ClassFile<'_>, probes: &[Probe], targets: &impl Targets) -> Result<Outcome> {
    let mut outcome = Outcome::default();
    let mut applied = Vec::new();
    for (number, probe) in probes.iter().enumerate() {
        let methods = targeted_methods(class, number, probe, targets)?;
        if !methods.contains(&true) || is_already_in(class, probe) {
            continue;
        }
        if probe.static_field.is_some() && class.access & access::INTERFACE != 0 {
            if class.methods.iter().any(|method| method.access & access::ABSTRACT == 0) {
                outcome.skipped.push(("*".to_owned(), "an interface cannot hold a probe's static field".to_owned()));
            }
            continue;
        }
        applied.push(Applied { probe, number, methods, static_field: None });
    }
    if applied.is_empty() {
        return Ok(outcome);
    }
    let data = ClassData::of(class, &applied)?;
    let initializer = add_members(class, &mut applied)?;
    for index in 0..class.methods.len() {
        let is_initializer = initializer == Some(index);
        match splice(class, &data, &applied, index, is_initializer, targets) {
            Ok(is_changed) => outcome.is_changed |= is_changed,
            // The other methods' probes depend on it.
            Err(error) if is_initializer => return Err(error),
            Err(error) => outcome.skipped.push((name_and_descriptor(class, index)?, error.to_string())),
        }
    }
    Ok(outcome)
}

/// For each method, whether the probe may go into it.
fn targeted_methods(class: &ClassFile<'_>, number: usize, probe: &Probe, targets: &impl Targets) -> Result<Vec<bool>> {
    let interfaces: Vec<&[u8]> = class.interfaces.iter().map(|&it| class.pool.class_name(it)).collect::<Result<_>>()?;
    let is_targeted = |member: &crate::Member<'_>| {
        let (name, descriptor) = (class.pool.utf8(member.name)?, class.pool.utf8(member.descriptor)?);
        let method = MemberRef { class: class.name()?, name, descriptor };
        let implements = |&class: &&[u8]| targets.includes_implementations(number, MemberRef { class, ..method });
        Ok(targets.may_change(name)
            && (probe.is_at_call_site() || targets.includes(number, method) || interfaces.iter().any(implements)))
    };
    class.methods.iter().map(is_targeted).collect()
}

/// A class that was rewritten ahead of time must not run its probes twice.
fn is_already_in(class: &ClassFile<'_>, probe: &Probe) -> bool {
    class
        .pool
        .members()
        .any(|member| probe.fragments.iter().any(|it| it.method == text(member.name) && it.class == text(member.class)))
}

/// Adds the static fields, and returns the index of `<clinit>` if the probes have work to do there.
fn add_members(class: &mut ClassFile<'_>, applied: &mut [Applied<'_>]) -> Result<Option<usize>> {
    let has_work = |it: &Applied<'_>| it.probe.static_field.is_some() || it.probe.has(Kind::StaticInitializer);
    if class.access & access::INTERFACE != 0 || !applied.iter().any(has_work) {
        return Ok(None);
    }
    let existing = class.methods.iter().position(|method| class.pool.utf8(method.name) == Ok(INITIALIZER));
    if existing.is_none() {
        serial::pin_version(class)?;
        class.add_initializer()?;
    }
    let owner = class.name()?.to_vec();
    for applied in applied {
        let Some(field_class) = &applied.probe.static_field else { continue };
        let name = format!("probekit$staticField_{}", class.fields.len()).into_bytes();
        let descriptor = simd_cesu8::mutf8::encode(&format!("L{field_class};")).into_owned();
        class.add_static_field(&name, &descriptor, None)?;
        let field = MemberRef { class: &owner, name: &name, descriptor: &descriptor };
        applied.static_field = Some(class.pool.add_field(field)?);
    }
    Ok(existing.or(Some(class.methods.len() - 1)))
}

fn splice(
    class: &mut ClassFile<'_>,
    data: &ClassData,
    applied: &[Applied<'_>],
    index: usize,
    is_initializer: bool,
    targets: &impl Targets,
) -> Result<bool> {
    let here = applied.iter().filter(|it| it.methods.get(index) == Some(&true));
    let (at_calls, in_method): (Vec<_>, Vec<_>) = here.partition(|it| it.probe.is_at_call_site());
    if at_calls.is_empty() && in_method.is_empty() && !is_initializer {
        return Ok(false);
    }
    let Some(body) = class.body(index)? else { return Ok(false) };
    let mut patch = Patch::new(&body);
    if is_initializer {
        for applied in applied {
            patch.on_entry(&create_static_field(class, applied)?);
        }
        method::add_static_initializers(class, &mut patch, data, applied)?;
    }
    method::add_probes(class, &mut patch, data, &in_method)?;
    call_site::add_probes(class, &mut patch, data, &at_calls, targets)?;
    if patch.is_empty() { Ok(false) } else { class.apply(&patch).map(|()| true) }
}

fn create_static_field(class: &mut ClassFile<'_>, applied: &Applied<'_>) -> Result<Snippet> {
    let (Some(name), Some(field)) = (&applied.probe.static_field, applied.static_field) else {
        return Ok(Snippet::default());
    };
    let name = simd_cesu8::mutf8::encode(name);
    let constructor = class.pool.add_method(MemberRef { class: &name, name: b"<init>", descriptor: b"()V" })?;
    let created = Snippet::default().with_u16(NEW, class.pool.add_class(&name)?, 1).instruction(&[DUP], 1);
    Ok(created.with_u16(INVOKESPECIAL, constructor, -1).with_u16(PUTSTATIC, field, -1))
}

fn name_and_descriptor(class: &ClassFile<'_>, method: usize) -> Result<String> {
    let member = &class.methods[method];
    Ok(format!("{}{}", text(class.pool.utf8(member.name)?), text(class.pool.utf8(member.descriptor)?)))
}
