//! Builds the new `Code` attribute: the laid-out code, and the tables that point into it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use crate::bytes::{Put, Reader};
use crate::class::Attribute;
use crate::descriptor::{self, Signature};
use crate::frames::{self, Frame, Type};
use crate::layout::{Layout, Place};
use crate::opcode::{ATHROW, IRETURN};
use crate::snippet::type_offset;
use crate::{Body, ClassFile, Error, Patch, Result, Snippet, State, rethrow};

/// HotSpot's `HugeMethodLimit`: it leaves a longer method to the interpreter.
pub(crate) const LONGEST_COMPILED: usize = 8000;
const FIRST_VERSION_WITH_FRAMES: u16 = 50;

pub struct HandlerRow {
    pub covers: Range<usize>,
    pub target: usize,
    pub catches: u16,
}

pub fn code_attribute(class: &mut ClassFile<'_>, patch: &Patch<'_>) -> Result<Vec<u8>> {
    let body = patch.body;
    let result = Signature::walk(class.pool.utf8(class.methods[body.method].descriptor)?, |_| ())?.to_vec();
    let added: Vec<Type> = patch.locals.iter().map(|local| Type::of(local, &mut class.pool)).collect::<Result<_>>()?;
    let extend = |frame: Frame| frame.with_locals(body.max_locals, &added);
    let mut old_frames = original_frames(class, body)?;
    old_frames.values_mut().for_each(|frame| *frame = extend(std::mem::take(frame)));

    let shared_returns = returns_to_share(patch, descriptor::slots(&result));
    let layout = Layout::new(patch, &shared_returns, |jump, host| {
        let target = body.instructions[jump].targets[0];
        // The verifier refuses an uninitialized object on a backward jump.
        let stays_forward = jump < host && host <= target;
        let Some(frame) = old_frames.get(&target) else { return true };
        old_frames.contains_key(&host) && (stays_forward || !frame.has_uninitialized_object())
    })?;
    let Layout { mut code, places, relays, landings, .. } = layout;

    let mut new_frames = Vec::new();
    if !shared_returns.is_empty() {
        let stack = if result == b"V" { Vec::new() } else { vec![Type::of(&result, &mut class.pool)?] };
        new_frames.push((code.len(), extend(Frame { locals: Vec::new(), stack })));
        code.extend_from_slice(&patch.on_return.code);
        code.push(IRETURN + type_offset(&result));
    }
    // These rows come first, so that they see an exception before the method's own handlers do.
    let mut handlers = Vec::new();
    let stubs = rethrow::add_stubs(patch, &places, &mut code, &mut handlers);
    for stub in &stubs {
        let stack = vec![Type::of(b"Ljava/lang/Throwable;", &mut class.pool)?];
        let frame = match stub.handler {
            Some(handler) => old_frames.get(&handler).map(|frame| Frame { locals: frame.locals.clone(), stack }),
            None => Some(extend(Frame { locals: bare_locals(stub.this_uninitialized), stack })),
        };
        new_frames.extend(frame.map(|frame| (stub.code.start, frame)));
    }
    for landing in &landings {
        handlers.push(HandlerRow { covers: landing.probe.clone(), target: landing.guard, catches: 0 });
        let (Some(frame), Some((_, caught))) = (old_frames.get(&landing.handler), patch.caught) else { continue };
        let mut locals = frame.locals.clone();
        locals[frame.locals.len() - added.len() + caught] = frame.stack.first().copied().unwrap_or(Type::TOP);
        let stack = vec![Type::of(b"Ljava/lang/Throwable;", &mut class.pool)?];
        new_frames.push((places[landing.handler].catch, frame.clone()));
        new_frames.push((landing.guard, Frame { locals: locals.clone(), stack }));
        new_frames.push((landing.join, Frame { locals, stack: Vec::new() }));
    }
    for handler in &body.handlers {
        let (target, catches) = (places[handler.target].catch, handler.catches);
        let ranges = ranges(handler.covers.clone().map(|index| places[index].start..places[index].end));
        handlers.extend(ranges.into_iter().map(|covers| HandlerRow { covers, target, catches }));
    }
    for uninitialized in [true, false] {
        let mut covered = Vec::new();
        if !patch.on_throw.code.is_empty() {
            let stubs = stubs.iter().filter(|stub| stub.this_uninitialized == uninitialized);
            covered = guarded(body, &places, uninitialized);
            covered.extend(ranges(stubs.map(|stub| stub.code.clone())));
        }
        if !covered.is_empty() {
            let locals = bare_locals(uninitialized);
            let stack = vec![Type::of(b"Ljava/lang/Throwable;", &mut class.pool)?];
            new_frames.push((code.len(), extend(Frame { locals, stack })));
            handlers.extend(covered.into_iter().map(|covers| HandlerRow { covers, target: code.len(), catches: 0 }));
            code.extend_from_slice(&patch.on_throw.code);
            code.push(ATHROW);
        }
    }
    if code.len() > usize::from(u16::MAX) {
        return Err(Error::CodeTooLong);
    }
    if code.len() > LONGEST_COMPILED && body.code.len() <= LONGEST_COMPILED && !runs_once(class, body) {
        return Err(Error::TooLongToCompile);
    }

    let mut attributes = debug_tables(class, body, &places)?;
    if class.major_version >= FIRST_VERSION_WITH_FRAMES {
        // The initial frame is implicit, unless a relay now stands before the first instruction.
        let explicit = |&(&index, _): &(&usize, &Frame)| index > 0 || is_jumped_to(body, 0) || !relays.is_empty();
        let mut all: Vec<(usize, &Frame)> =
            old_frames.iter().filter(explicit).map(|(&index, frame)| (places[index].start, frame)).collect();
        for (&jump, &offset) in &relays {
            all.extend(old_frames.get(&body.instructions[jump].targets[0]).map(|frame| (offset, frame)));
        }
        all.extend(new_frames.iter().map(|(offset, frame)| (*offset, frame)));
        all.sort_by_key(|&(offset, _)| offset);
        if !all.is_empty() {
            let content = frames::write(&all, |new| places[new].opcode)?.into();
            attributes.push(Attribute { name: class.pool.add_utf8(b"StackMapTable")?, content });
        }
    }

    let mut out = Vec::with_capacity(code.len() * 2);
    out.put_count(max_stack(patch), "the stack")?;
    out.put_u16(patch.max_locals);
    out.put_i32(code.len() as i32);
    out.extend_from_slice(&code);
    out.put_count(handlers.len(), "exception handlers")?;
    for HandlerRow { covers, target, catches } in handlers {
        [covers.start as u16, covers.end as u16, target as u16, catches].into_iter().for_each(|word| out.put_u16(word));
    }
    Attribute::write_all(&attributes, &mut out)?;
    Ok(out)
}

/// The least that a frame can say of the method's own locals.
fn bare_locals(this_uninitialized: bool) -> Vec<Type> {
    if this_uninitialized { vec![Type::UNINITIALIZED_THIS] } else { Vec::new() }
}

fn runs_once(class: &ClassFile<'_>, body: &Body) -> bool {
    let has_loop = body.instructions.iter().enumerate().any(|(index, it)| it.targets.iter().any(|&to| to <= index));
    class.pool.utf8(class.methods[body.method].name) == Ok(b"<clinit>") && !has_loop
}

fn is_jumped_to(body: &Body, index: usize) -> bool {
    body.instructions.iter().any(|instruction| instruction.targets.contains(&index))
        || body.handlers.iter().any(|handler| handler.target == index)
}

/// The frames by instruction, the initial one included. None if the method has no stack map: it has no jumps, or it
/// is old, or the JVM dropped the map of a class that it does not verify.
fn original_frames(class: &mut ClassFile<'_>, body: &Body) -> Result<BTreeMap<usize, Frame>> {
    let table = body.attributes.iter().find(|attribute| attribute.is(&class.pool, "StackMapTable"));
    let Some(table) = table.filter(|_| class.major_version >= FIRST_VERSION_WITH_FRAMES) else {
        return Ok(BTreeMap::new());
    };
    let initial = Frame::initial(class, body)?;
    let explicit = frames::parse(&table.content, initial.clone(), body)?;
    Ok([(0, initial)].into_iter().chain(explicit).collect())
}

/// A jump is shorter than a probe, and every byte counts against the JIT's limits on inlining.
fn returns_to_share(patch: &Patch<'_>, result_slots: u16) -> BTreeSet<usize> {
    let body = patch.body;
    let holds_only_result = |index: usize| body.states[index].is_some_and(|state| state.stack_depth == result_slots);
    let returns: BTreeSet<usize> =
        (0..body.instructions.len()).filter(|&i| body.instructions[i].is_return() && holds_only_result(i)).collect();
    let copy = patch.on_return.code.len() + 1;
    if 3 * returns.len() + copy < copy * returns.len() { returns } else { BTreeSet::new() }
}

/// Joins ranges that touch, and drops empty ones.
fn ranges(pieces: impl Iterator<Item = Range<usize>>) -> Vec<Range<usize>> {
    let mut joined: Vec<Range<usize>> = Vec::new();
    for piece in pieces.filter(|piece| !piece.is_empty()) {
        match joined.last_mut() {
            Some(last) if last.end == piece.start => last.end = piece.end,
            _ => joined.push(piece),
        }
    }
    joined
}

/// The code that our handler covers: either where `this` is uninitialized, or everywhere else.
fn guarded(body: &Body, places: &[Place], uninitialized: bool) -> Vec<Range<usize>> {
    ranges(body.instructions.iter().enumerate().filter_map(|(index, instruction)| {
        let (state, place) = (body.states[index]?, places[index]);
        // A return's own probe is not covered, so that no exit is reported twice.
        let end = if instruction.is_return() { place.opcode } else { place.end };
        let this_stays = |state: State| state.local_0_is_uninitialized_this() || !state.this_uninitialized;
        let next = body.states.get(index + 1).copied().flatten().filter(|_| instruction.falls_through());
        match (state.initializes_this, uninitialized) {
            _ if !this_stays(state) || !next.is_none_or(this_stays) => None,
            (true, true) => Some(place.start..place.opcode),
            (true, false) => Some(place.opcode + instruction.len as usize..end),
            (false, _) => (state.this_uninitialized == uninitialized).then_some(place.start..end),
        }
    }))
}

fn max_stack(patch: &Patch<'_>) -> usize {
    let body = patch.body;
    let need = |depth: u16, snippet: &Snippet| usize::from(depth) + usize::from(snippet.peak);
    let depth_at = |index: usize| body.states.get(index).copied().flatten().map_or(body.max_stack, |it| it.stack_depth);
    // Code before a call may leave a value under its arguments, for the code after it.
    let left_by = |index: usize| patch.before.get(&index).map_or(0, |snippet| snippet.depth.max(0) as usize);
    let returns = (0..body.instructions.len()).filter(|&index| body.instructions[index].is_return());
    [body.max_stack.into(), need(0, &patch.prologue), need(1, &patch.on_throw)]
        .into_iter()
        .chain(patch.before.iter().map(|(&index, snippet)| need(depth_at(index), snippet)))
        .chain(patch.after.iter().map(|(&index, snippet)| need(depth_at(index + 1), snippet) + left_by(index)))
        .chain(patch.if_it_throws.values().map(|snippet| need(1, snippet)))
        .chain(patch.on_catch.values().map(|snippet| need(0, snippet)))
        .chain(returns.map(|index| need(depth_at(index), &patch.on_return)))
        .fold(0, usize::max)
}

/// The tables of lines and local variables, moved. Other attributes of `Code`, such as type annotations, are
/// dropped: their offsets would be stale, and the JVM ignores them.
fn debug_tables(class: &ClassFile<'_>, body: &Body, places: &[Place]) -> Result<Vec<Attribute<'static>>> {
    // The prologue belongs to the first line, and the parameters are in scope there.
    let moved = |offset: usize| {
        let index = body.instructions.partition_point(|instruction| (instruction.at as usize) < offset);
        if offset == 0 { 0 } else { places[index].start as u16 }
    };
    let mut tables = Vec::new();
    for attribute in &body.attributes {
        let has_length = match class.pool.utf8(attribute.name)? {
            b"LineNumberTable" => false,
            b"LocalVariableTable" | b"LocalVariableTypeTable" => true,
            _ => continue,
        };
        let reader = &mut Reader::new(&attribute.content, 0);
        let mut content = Vec::with_capacity(attribute.content.len());
        let rows = reader.u16()?;
        content.put_u16(rows);
        for _ in 0..rows {
            let start = usize::from(reader.u16()?);
            if has_length {
                content.put_u16(moved(start));
                content.put_u16(moved(start + usize::from(reader.u16()?)) - moved(start));
            } else {
                // A line may start inside an instruction, but not at the end of the code.
                content.put_u16(moved(start.min(body.instructions[body.instructions.len() - 1].at as usize)));
            }
            content.extend_from_slice(reader.take(if has_length { 6 } else { 2 })?);
        }
        tables.push(Attribute { name: attribute.name, content: content.into() });
    }
    Ok(tables)
}
