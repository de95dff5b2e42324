//! The probes of the call-graph profiler, as calls to static methods of one run-time class:
//!
//! ```text
//! int token = enter(ID);                   8 bytes
//! try {
//!     ... catch (E e) { try { resume(token, ID); } catch (any) {} ... }
//!     exit(token); return;                 5 bytes, and 2 for each further return
//! } catch (any) { exit(token); throw; }    6 bytes
//! ```
//!
//! A trivial method gets `count(ID)` alone. One that loops or computes calls `anchor` after it enters, and one that
//! computes a number passes it to `pin` before it exits.

use std::collections::BTreeSet;

use crate::descriptor::Signature;
use crate::opcode::*;
use crate::{Body, ClassFile, Instruction, Patch, Result, Snippet};

/// The most instructions, other than moves of locals and constants, that a trivial method may have.
const MOST_TRIVIAL_WORK: usize = 12;
/// Arithmetic is different: each step may wait for the last, so a few of them take measurable time.
const MOST_TRIVIAL_ARITHMETIC: usize = 5;

/// With less, there is too little time at stake to be worth five bytes and a store.
const LEAST_PINNED_ARITHMETIC: usize = 4;

/// Which probes a method gets.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Probes {
    /// Only counted. The method must be [`is_trivial`].
    Count,
    /// Timed by the clock until it proves hot and short.
    Adaptive,
    /// Always timed by the clock.
    Exact,
}

/// Adds the probes of method `id` to `patch`. `runtime` is the class that they call, in internal form.
pub fn add_probes(
    class: &mut ClassFile<'_>,
    patch: &mut Patch<'_>,
    runtime: &str,
    id: i32,
    probes: Probes,
) -> Result<()> {
    let body = patch.body;
    let may_throw = !body.instructions.iter().all(cannot_throw);
    let pool = &mut class.pool;
    let push_id = Snippet::default().int(pool, id)?;
    let enter = match probes {
        Probes::Count => {
            patch.on_entry(&push_id.invoke_static(pool, runtime, "count", "(I)V")?);
            return Ok(());
        }
        Probes::Adaptive => "enter",
        Probes::Exact => "enterTimed",
    };
    let token = patch.add_local(b"I")?;
    patch.on_entry(&push_id.invoke_static(pool, runtime, enter, "(I)I")?.store(b"I", token));
    let computes = spends_time_on_arithmetic(body);
    if probes == Probes::Adaptive && (computes || has_loop(body)) {
        patch.on_entry(&Snippet::default().invoke_static(pool, runtime, "anchor", "()V")?);
    }
    let push_token = Snippet::default().load(b"I", token);
    let exit = push_token.clone().invoke_static(pool, runtime, "exit", "(I)V")?;
    // The JIT moves arithmetic down to where its result is used, which is past the exit probe, into the caller's time.
    if computes {
        let result = Signature::walk(pool.utf8(class.methods[body.method].descriptor)?, |_| ())?;
        let copy = match result {
            b"I" => Some((&[DUP, I2L][..], "(J)V")),
            b"J" => Some((&[DUP2][..], "(J)V")),
            b"F" => Some((&[DUP, F2D][..], "(D)V")),
            b"D" => Some((&[DUP2][..], "(D)V")),
            _ => None,
        };
        if let Some((code, descriptor)) = copy.filter(|_| probes == Probes::Adaptive) {
            patch.on_return(&Snippet::default().instruction(code, 2).invoke_static(pool, runtime, "pin", descriptor)?);
        }
    }
    patch.on_return(&exit);
    if may_throw {
        patch.on_throw(&exit);
    }
    // A constructor whose `super(...)` threw has had no exit, so whoever catches puts the stack right.
    let handlers: BTreeSet<usize> = body.handlers.iter().map(|handler| handler.target).collect();
    for target in handlers.into_iter().filter(|&target| !only_unlocks(body, target)) {
        patch.on_catch(target, &push_token.clone().int(pool, id)?.invoke_static(pool, runtime, "resume", "(II)V")?)?;
    }
    Ok(())
}

fn has_loop(body: &Body) -> bool {
    body.instructions.iter().enumerate().any(|(index, it)| it.targets.iter().any(|&to| to <= index))
}

fn arithmetic_steps(body: &Body) -> usize {
    body.instructions.iter().filter(|it| matches!(it.opcode, IADD..=LXOR)).count()
}

fn spends_time_on_arithmetic(body: &Body) -> bool {
    let arithmetic = arithmetic_steps(body);
    // A few steps among many loads are mostly the computing of indexes.
    let is_most = 2 * arithmetic >= body.instructions.iter().filter(|it| !is_move(it)).count();
    arithmetic >= LEAST_PINNED_ARITHMETIC * if is_most || has_loop(body) { 1 } else { 2 }
}

/// Whether a handler is that of a `synchronized` block, which calls nothing.
pub(crate) fn only_unlocks(body: &Body, target: usize) -> bool {
    body.instructions[target..].iter().take(3).any(|instruction| instruction.opcode == MONITOREXIT)
}

fn is_move(instruction: &Instruction) -> bool {
    matches!(instruction.opcode, NOP..=SIPUSH | LDC2_W..=ALOAD | ISTORE..=ASTORE | POP..=SWAP | GOTO | IRETURN..=RETURN)
}

fn is_quick_arithmetic(instruction: &Instruction) -> bool {
    matches!(instruction.opcode, IADD..IDIV | INEG..=IF_ACMPNE | IFNULL | IFNONNULL)
}

pub(crate) fn cannot_throw(instruction: &Instruction) -> bool {
    is_move(instruction) || is_quick_arithmetic(instruction)
}

/// Whether a method is arithmetic on its locals and nothing else.
pub fn only_computes(body: &Body) -> bool {
    body.instructions.iter().all(|it| cannot_throw(it) || matches!(it.opcode, IDIV..=DREM | LDC | LDC_W))
}

/// Whether a method is like a getter: it can run no other Java code, and takes less time than probes could measure.
pub fn is_trivial(class: &ClassFile<'_>, body: &Body) -> bool {
    let pool = &class.pool;
    // Resolving another class's field could run a class loader or an initializer; an inherited static one could too.
    let is_own_field = |instruction: &Instruction| {
        pool.member(instruction.operand).is_ok_and(|field| {
            let declared = || class.fields.iter().any(|own| pool.utf8(own.name) == Ok(field.name));
            class.name() == Ok(field.class) && (instruction.opcode >= GETFIELD || declared())
        })
    };
    let is_quick = |instruction: &Instruction| match instruction.opcode {
        GETSTATIC..=PUTFIELD => is_own_field(instruction),
        LDC | LDC_W => pool.is_literal(instruction.operand),
        INVOKESPECIAL => is_object_constructor(class, instruction),
        IALOAD..=SALOAD | IASTORE..=SASTORE | ARRAYLENGTH => true,
        _ => is_quick_arithmetic(instruction),
    };
    let mut work = body.instructions.iter().filter(|instruction| !is_move(instruction));
    let is_synchronized = class.methods[body.method].access & crate::access::SYNCHRONIZED != 0;
    work.clone().count() <= MOST_TRIVIAL_WORK
        && arithmetic_steps(body) <= MOST_TRIVIAL_ARITHMETIC
        && work.all(is_quick)
        && !has_loop(body)
        && body.handlers.is_empty()
        && !is_synchronized
}

fn is_object_constructor(class: &ClassFile<'_>, call: &Instruction) -> bool {
    class.pool.member(call.operand).is_ok_and(|method| method.class == b"java/lang/Object" && method.name == b"<init>")
}

/// Whether an exception can leave the method unseen by its probes: see [`Patch::on_throw`].
pub fn may_exit_unseen(class: &ClassFile<'_>, body: &Body) -> bool {
    let mut steps = body.instructions.iter().zip(&body.states);
    body.is_constructor
        && steps.any(|(call, state)| state.is_some_and(|it| it.initializes_this) && !is_object_constructor(class, call))
}
