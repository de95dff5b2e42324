//! The fragments that run in the callers of the method that they target.

use super::arguments::{Applied, ClassData, Found, Kept, OBJECT, OBJECTS, Site, Subject, null};
use super::{Item, Kind, Targets};
use crate::descriptor::Signature;
use crate::opcode::{DUP, INVOKEINTERFACE, INVOKESTATIC, INVOKEVIRTUAL};
use crate::{ClassFile, Patch, Result, Snippet};

struct Call<'a, 'p> {
    instruction: usize,
    subject: Subject,
    probes: Vec<&'a Applied<'p>>,
}

pub fn add_probes(
    class: &mut ClassFile<'_>,
    patch: &mut Patch<'_>,
    data: &ClassData,
    probes: &[&Applied<'_>],
    targets: &impl Targets,
) -> Result<()> {
    let body = patch.body;
    let mut calls = Vec::new();
    let mut most_slots = 0;
    for (index, instruction) in body.instructions.iter().enumerate() {
        if matches!(instruction.opcode, INVOKEVIRTUAL..=INVOKEINTERFACE) && body.states[index].is_some() {
            let callee = class.pool.member(instruction.operand)?;
            let probes: Vec<_> = probes.iter().copied().filter(|it| targets.includes(it.number, callee)).collect();
            if !probes.is_empty() {
                most_slots = most_slots.max(Signature::slots(callee.descriptor)?.0);
                calls.push(Call { instruction: index, subject: Subject::new(callee)?, probes });
            }
        }
    }
    if calls.is_empty() {
        return Ok(());
    }
    // A call's arguments are all on the stack before it begins, so calls never overlap and can share these locals.
    let kept = Kept::add_locals(patch, probes)?;
    for local in kept.this.into_iter().chain(kept.arguments).chain(kept.invocations.iter().map(|&(_, local)| local)) {
        patch.on_entry(&null().store(OBJECT, local));
    }
    let scratch = patch.add_scratch(most_slots)?;
    calls.iter().try_for_each(|call| surround(class, patch, Site::new(data, &call.subject, &kept, 0), call, scratch))
}

fn surround(
    class: &mut ClassFile<'_>,
    patch: &mut Patch<'_>,
    site: Site<'_>,
    call: &Call<'_, '_>,
    scratch: u16,
) -> Result<()> {
    let (pool, probes) = (&mut class.pool, &call.probes[..]);
    let is_wanted = |item| probes.iter().any(|it| it.probe.wants(item));
    let this = site.kept.this.filter(|_| is_wanted(Item::ThisObject));
    let arguments = site.kept.arguments.filter(|_| is_wanted(Item::Args));
    let is_static = patch.body.instructions[call.instruction].opcode == INVOKESTATIC;
    let is_constructor = call.subject.name == b"<init>";
    let (mut before, mut after) = (Snippet::default(), Snippet::default());

    let mut spilled = call.subject.parameters_from(scratch);
    spilled.retain(|_| this.is_some() || arguments.is_some());
    before = spilled.iter().rev().fold(before, |code, &(parameter, local)| code.store(parameter, local));
    if let Some(local) = arguments {
        before.append(&call.subject.collect_arguments(pool, scratch)?.store(OBJECTS, local));
    }
    if let Some(local) = this {
        let receiver = if is_static || is_constructor { null() } else { Snippet::default().instruction(&[DUP], 1) };
        before.append(&receiver.store(OBJECT, local));
    }
    before.append(&site.kept.begin_invocation(pool, probes)?);
    before.append(&site.call(pool, probes, Kind::BeforeCall)?);
    if let Some(local) = this.filter(|_| is_constructor) {
        // The verifier lets nothing use the object until it is constructed, so a copy waits on the stack.
        before = before.instruction(&[DUP], 1);
        after = after.store(OBJECT, local);
    }
    before = spilled.iter().fold(before, |code, &(parameter, local)| code.load(parameter, local));
    after.append(&Site { found: Found::Result, ..site }.call(pool, probes, Kind::AfterCall)?);

    patch.before(call.instruction, &before);
    patch.after(call.instruction, &after);
    if probes.iter().any(|it| it.probe.has(Kind::AfterCall)) {
        let on_throw = Site { found: Found::ExceptionOnStack, ..site }.call(pool, probes, Kind::AfterCall)?;
        patch.if_it_throws(call.instruction, &on_throw);
    }
    Ok(())
}
