//! The fragments that run inside the method that they target.

use std::collections::BTreeMap;

use super::arguments::{Applied, ClassData, Found, Kept, OBJECT, OBJECTS, Site, Subject, null};
use super::units::catch_block;
use super::{Kind, units};
use crate::calls::cannot_throw;
use crate::{Body, ClassFile, MemberRef, Patch, Result, Snippet, access};

fn subject(class: &ClassFile<'_>, body: &Body) -> Result<Subject> {
    let member = &class.methods[body.method];
    let (name, descriptor) = (class.pool.utf8(member.name)?, class.pool.utf8(member.descriptor)?);
    Subject::new(MemberRef { class: class.name()?, name, descriptor })
}

pub fn add_static_initializers(
    class: &mut ClassFile<'_>,
    patch: &mut Patch<'_>,
    data: &ClassData,
    probes: &[Applied<'_>],
) -> Result<()> {
    let (subject, kept) = (subject(class, patch.body)?, Kept::default());
    let site = Site::new(data, &subject, &kept, patch.body.method);
    patch.on_entry(&site.call(&mut class.pool, &Vec::from_iter(probes), Kind::StaticInitializer)?);
    Ok(())
}

pub fn add_probes(
    class: &mut ClassFile<'_>,
    patch: &mut Patch<'_>,
    data: &ClassData,
    probes: &[&Applied<'_>],
) -> Result<()> {
    let body = patch.body;
    let subject = subject(class, body)?;
    let kept = keep(class, patch, &subject, probes)?;
    let pool = &mut class.pool;
    let site = Site::new(data, &subject, &kept, body.method);
    patch.on_entry(&site.call(pool, probes, Kind::Entry)?);
    patch.on_return(&Site { found: Found::Result, ..site }.call(pool, probes, Kind::Exit)?);
    if !body.instructions.iter().all(cannot_throw) {
        // What a constructor leaves behind when it throws is no object to hand out.
        let this = kept.this.filter(|_| !body.is_constructor);
        let kept = Kept { this, arguments: kept.arguments, invocations: kept.invocations.clone() };
        patch.on_throw(&Site { found: Found::ExceptionOnStack, kept: &kept, ..site }.call(pool, probes, Kind::Exit)?);
    }
    if !probes.iter().any(|it| it.probe.has(Kind::Catch) || it.probe.has(Kind::ExecutableUnit)) {
        return Ok(());
    }
    let catch_blocks: BTreeMap<_, _> =
        body.handlers.iter().filter_map(|handler| Some((catch_block(body, handler.target)?, handler))).collect();
    for (unit_number, start) in units::starts(body).into_iter().enumerate() {
        let site = Site { unit_number, ..site };
        if let Some(handler) = catch_blocks.get(&start) {
            let stored = Found::ExceptionIn(body.instructions[handler.target].operand);
            let found = if start == handler.target { Found::ExceptionOnStack } else { stored };
            let site = Site { found, is_finally: handler.catches == 0, ..site };
            before(patch, start, &site.call(pool, probes, Kind::Catch)?);
        }
        before(patch, start, &site.call(pool, probes, Kind::ExecutableUnit)?);
    }
    Ok(())
}

/// A method with nothing to add must stay unpatched.
fn before(patch: &mut Patch<'_>, instruction: usize, code: &Snippet) {
    if !code.code.is_empty() {
        patch.before(instruction, code);
    }
}

/// Copies what fragments will ask for, since the method may assign to its own locals.
fn keep(class: &mut ClassFile<'_>, patch: &mut Patch<'_>, subject: &Subject, probes: &[&Applied<'_>]) -> Result<Kept> {
    let body = patch.body;
    let has_this = class.methods[body.method].access & access::STATIC == 0;
    let kept = Kept::add_locals(patch, probes)?;
    if let Some(local) = kept.this {
        let copy = Snippet::default().load(OBJECT, 0).store(OBJECT, local);
        patch.on_entry(&if has_this && !body.is_constructor { copy.clone() } else { null().store(OBJECT, local) });
        for (index, state) in body.states.iter().enumerate() {
            if state.is_some_and(|state| state.initializes_this && state.local_0_is_uninitialized_this()) {
                patch.after(index, &copy);
            }
        }
    }
    if let Some(local) = kept.arguments {
        patch.on_entry(&subject.collect_arguments(&mut class.pool, has_this.into())?.store(OBJECTS, local));
    }
    patch.on_entry(&kept.begin_invocation(&mut class.pool, probes)?);
    Ok(kept)
}
