//! The probes of a plug-in, as calls to static methods of one run-time class. Each passes a word: the method's own,
//! plus one of the kinds below.

use std::collections::BTreeSet;

use crate::calls::{cannot_throw, only_unlocks};
use crate::opcode::*;
use crate::probekit::Subject;
use crate::{ClassFile, ConstantPool, Instruction, Patch, Result, Snippet, text};

pub const ENTRY: i32 = 0;
pub const EXIT: i32 = 1;
pub const THROW: i32 = 2;
pub const ALLOCATION: i32 = 3;
/// The method has caught an exception, which may have left a constructor unseen: see [`Patch::on_throw`].
pub const CATCH: i32 = 4;

/// `runtime` is the class that the probes call, in internal form.
pub fn add_calls(
    class: &mut ClassFile<'_>,
    patch: &mut Patch<'_>,
    runtime: &str,
    word: i32,
    timed: bool,
) -> Result<()> {
    let (body, pool) = (patch.body, &mut class.pool);
    let name = if timed { "timedStep" } else { "step" };
    let mut probe = |kind| Snippet::default().int(pool, word | kind)?.invoke_static(pool, runtime, name, "(I)V");
    patch.on_entry(&probe(ENTRY)?);
    patch.on_return(&probe(EXIT)?);
    if !body.instructions.iter().all(cannot_throw) {
        patch.on_throw(&probe(THROW)?);
    }
    let handlers: BTreeSet<usize> = body.handlers.iter().map(|handler| handler.target).collect();
    let mut handlers = handlers.into_iter().filter(|&target| !only_unlocks(body, target));
    handlers.try_for_each(|target| patch.on_catch(target, &probe(CATCH)?))
}

/// Reports each object once it is constructed, and each array. `class_id` gets a name as `Class.getName` gives it.
pub fn add_allocations(
    class: &mut ClassFile<'_>,
    patch: &mut Patch<'_>,
    runtime: &str,
    word: i32,
    class_id: impl Fn(&str) -> i32,
) -> Result<()> {
    let (body, pool) = (patch.body, &mut class.pool);
    for (index, instruction) in body.instructions.iter().enumerate() {
        let is_new = body.states[index].is_some_and(|state| !state.initializes_this);
        let Some(name) = allocated_class(pool, instruction)?.filter(|_| is_new) else { continue };
        let mut object = Snippet::default();
        if instruction.opcode == INVOKESPECIAL {
            // Not every compiler keeps a copy of the new object on the stack, so we put one under the arguments.
            let constructor = Subject::new(pool.member(instruction.operand)?)?;
            let slots = constructor.parameters.iter().map(|it| crate::descriptor::slots(it)).sum();
            let spilled = constructor.parameters_from(patch.add_scratch(slots)?);
            let stored = spilled.iter().rev().fold(Snippet::default(), |code, &(kind, local)| code.store(kind, local));
            let copied = stored.instruction(&[DUP], 1);
            patch.before(index, &spilled.iter().fold(copied, |code, &(kind, local)| code.load(kind, local)));
        } else {
            object = object.instruction(&[DUP], 1);
        }
        let probe = if instruction.opcode == MULTIANEWARRAY { "allocatedNested" } else { "allocated" };
        let arguments = object.int(pool, word | ALLOCATION)?.int(pool, class_id(&name))?;
        patch.after(index, &arguments.invoke_static(pool, runtime, probe, "(Ljava/lang/Object;II)V")?);
    }
    Ok(())
}

fn allocated_class(pool: &ConstantPool<'_>, instruction: &Instruction) -> Result<Option<String>> {
    let dotted = |name: &[u8]| text(name).replace('/', ".");
    Ok(match instruction.opcode {
        INVOKESPECIAL => {
            Some(pool.member(instruction.operand)?).filter(|it| it.name == b"<init>").map(|it| dotted(it.class))
        }
        // The types are numbered from 4 (JVMS 6.5).
        NEWARRAY => "....ZCFDBSIJ".chars().nth(instruction.operand.into()).map(|element| format!("[{element}")),
        ANEWARRAY => Some(match pool.class_name(instruction.operand)? {
            array @ [b'[', ..] => format!("[{}", dotted(array)),
            class => format!("[L{};", dotted(class)),
        }),
        MULTIANEWARRAY => Some(dotted(pool.class_name(instruction.operand)?)),
        _ => None,
    })
}
