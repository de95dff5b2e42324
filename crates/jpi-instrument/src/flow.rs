//! Follows a method's control flow for the two facts that probes need and stack maps do not always give:
//! how deep the stack is, and where a constructor's `this` is still uninitialized.

use crate::opcode::*;
use crate::{Body, ClassFile, Error, Instruction, Result};

/// What holds just before an instruction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct State {
    /// In slots.
    pub stack_depth: u16,
    /// True in a constructor until `super(...)` or `this(...)` has returned.
    pub this_uninitialized: bool,
    /// The instruction is that call of `super(...)` or `this(...)`.
    pub initializes_this: bool,
    /// Bit `n` is set if stack slot `n`, or local `n`, holds the uninitialized `this`.
    this_on_stack: u64,
    this_in_locals: u64,
}

impl State {
    pub(crate) fn local_0_is_uninitialized_this(&self) -> bool {
        self.this_in_locals & 1 == 1
    }
}

/// `value` moved up by `slot` bits. Losing a copy of `this` would hide the call that initializes it.
fn at_slot(value: u64, slot: u16) -> Result<u64> {
    match value {
        0 => Ok(0),
        _ if u32::from(slot) <= value.leading_zeros() => Ok(value << slot),
        _ => Err(Error::TooMany("where a constructor keeps `this`")),
    }
}

fn from_slot(bits: u64, slot: u16) -> u64 {
    bits.checked_shr(slot.into()).unwrap_or(0)
}

pub(crate) fn analyse(class: &ClassFile<'_>, body: &Body) -> Result<Vec<Option<State>>> {
    let this_uninitialized = body.is_constructor && class.super_class != 0;
    let start = State {
        stack_depth: 0,
        this_uninitialized,
        initializes_this: false,
        this_on_stack: 0,
        this_in_locals: this_uninitialized.into(),
    };
    let mut states: Vec<Option<State>> = vec![None; body.instructions.len()];
    let mut pending = vec![(0, start)];
    while let Some((index, mut state)) = pending.pop() {
        let known = states.get_mut(index).ok_or(Error::Malformed("code runs off its end"))?;
        if let Some(known) = known {
            // Where paths join, a slot holds `this` only if it does on all of them.
            let joined = (known.this_on_stack & state.this_on_stack, known.this_in_locals & state.this_in_locals);
            if joined == (known.this_on_stack, known.this_in_locals) {
                continue;
            }
            state = State { this_on_stack: joined.0, this_in_locals: joined.1, ..*known };
        }
        let instruction = &body.instructions[index];
        let after = step(class, body, instruction, state)?;
        state.initializes_this = state.this_uninitialized && !after.this_uninitialized;
        *known = Some(state);

        // A handler's state differs from one covered instruction to the next only while `this` is uninitialized.
        for handler in body.handlers.iter().filter(|handler| handler.covers.contains(&index)) {
            if state.this_uninitialized || states[handler.target].is_none() {
                pending.push((handler.target, State { stack_depth: 1, this_on_stack: 0, ..state }));
            }
        }
        pending.extend(instruction.targets.iter().map(|&target| (target, after)));
        match instruction.opcode {
            // A subroutine that never returns may follow the last `jsr`.
            JSR | JSR_W if index + 1 == states.len() => {}
            JSR | JSR_W => pending.push((index + 1, state)),
            _ if instruction.falls_through() => pending.push((index + 1, after)),
            _ => {}
        }
    }
    Ok(states)
}

fn step(class: &ClassFile<'_>, body: &Body, instruction: &Instruction, before: State) -> Result<State> {
    let (pops, pushes) = instruction.stack_effect(&body.code, &class.pool)?;
    let kept = before.stack_depth.checked_sub(pops).ok_or(Error::Malformed("code pops an empty stack"))?;
    let stack_depth = kept.checked_add(pushes).filter(|&depth| depth <= body.max_stack);
    let stack_depth = stack_depth.ok_or(Error::Malformed("code passes its max_stack"))?;
    let mut after = State { stack_depth, ..before };
    if !before.this_uninitialized {
        return Ok(after);
    }
    let popped = from_slot(before.this_on_stack, kept);
    let mut pushed = 0;
    match instruction.opcode {
        ALOAD => pushed = from_slot(before.this_in_locals, instruction.operand) & 1,
        ISTORE..=ASTORE => {
            let overwritten = ((1u64 << pops) - 1).checked_shl(instruction.operand.into()).unwrap_or(0);
            after.this_in_locals = before.this_in_locals & !overwritten | at_slot(popped, instruction.operand)?;
        }
        DUP..=DUP2_X2 => pushed = popped << (pushes - pops) | popped >> (2 * pops - pushes),
        SWAP => pushed = (popped & 1) << 1 | popped >> 1,
        INVOKESPECIAL if popped & 1 == 1 => {
            return Ok(State { this_uninitialized: false, this_on_stack: 0, this_in_locals: 0, ..after });
        }
        _ => {}
    }
    after.this_on_stack = before.this_on_stack ^ at_slot(popped, kept)? | at_slot(pushed, kept)?;
    Ok(after)
}
