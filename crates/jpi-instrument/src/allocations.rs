//! The probes of the heap profiler, as calls to static methods of one run-time class.
//!
//! [`add_counting`] is for every class, the JDK's too. An instance is counted in `Object`'s constructor, which is the
//! one place that lambdas, reflection, JNI and the JVM's own exceptions all pass. The rest are counted where they are
//! made, or where a method that the JIT may replace returns them.
//!
//! [`add_contexts`] is for included methods, and says whom to charge:
//!
//! ```text
//! long cell = cell(), outer = context(cell);
//! try { ... at(cell, outer, LINE); call or allocate ... } finally { setContext(cell, outer); }
//! ```

use crate::assemble::LONGEST_COMPILED;
use crate::opcode::*;
use crate::{Body, ClassFile, ConstantPool, Instruction, MemberRef, Patch, Result, Snippet};

const OBJECT: &[u8] = b"java/lang/Object";
const TAKES_OBJECT: &str = "(Ljava/lang/Object;)V";
/// The most that one change of context takes, and what is left for a method's other probes.
const CHANGE_BYTES: usize = 11;
const SPARE_BYTES: usize = 400;
const BOXES: [&[u8]; 7] = [b"Integer", b"Long", b"Short", b"Character", b"Byte", b"Float", b"Double"];

/// Whether the JIT may replace this method with code that allocates the result and skips the body's probes.
fn is_allocating_intrinsic(method: MemberRef<'_>) -> bool {
    match (method.class, method.name) {
        (b"java/util/Arrays", b"copyOf" | b"copyOfRange") => method.descriptor.ends_with(b"Class;)[Ljava/lang/Object;"),
        (b"java/lang/StringUTF16", b"toBytes") => method.descriptor == b"([CII)[B",
        (b"jdk/internal/misc/Unsafe", b"allocateUninitializedArray0") => true,
        _ => is_multiplication(method),
    }
}

/// It allocates only if its last argument is null. JDK 8 has the first name.
fn is_multiplication(method: MemberRef<'_>) -> bool {
    method.class == b"java/math/BigInteger" && matches!(method.name, b"multiplyToLen" | b"implMultiplyToLen")
}

fn is_boxing(method: MemberRef<'_>) -> bool {
    let is_box = method.class.strip_prefix(b"java/lang/").is_some_and(|name| BOXES.contains(&name));
    is_box && method.name == b"valueOf" && method.descriptor.get(2) == Some(&b')')
}

/// The probe that counts the result of a native method, called from `caller`.
fn counter_of_native(
    call: &Instruction,
    method: MemberRef<'_>,
    caller: &[u8],
    unsafe_class: &str,
) -> Option<&'static str> {
    match (method.class, method.name, method.descriptor) {
        ([b'[', ..], b"clone", _) | (b"java/lang/reflect/Array", b"newArray", _) => Some("anyArray"),
        (OBJECT, b"clone", b"()Ljava/lang/Object;") if call.opcode == INVOKESPECIAL => Some("instance"),
        (OBJECT, b"clone", b"()Ljava/lang/Object;") => Some("cloned"),
        (b"java/lang/reflect/Array", b"multiNewArray", _) => Some("arrays"),
        // Method handles go on to run a constructor.
        (class, b"allocateInstance", _) if class == unsafe_class.as_bytes() => {
            (caller != b"java/lang/invoke/DirectMethodHandle").then_some("instance")
        }
        _ => None,
    }
}

struct Probes<'p, 'c> {
    pool: &'p mut ConstantPool<'c>,
    runtime: &'p str,
}

impl Probes<'_, '_> {
    fn call(&mut self, arguments: Snippet, name: &str, descriptor: &str) -> Result<Snippet> {
        arguments.invoke_static(self.pool, self.runtime, name, descriptor)
    }

    /// Passes the top of the stack to a probe, and leaves it there.
    fn on_top(&mut self, name: &str) -> Result<Snippet> {
        self.call(op(DUP, 1), name, TAKES_OBJECT)
    }

    /// Has the method leave the context as it found it. Returns code that pushes the cell, and then that context.
    fn keep_context(&mut self, patch: &mut Patch<'_>) -> Result<Snippet> {
        let (cell, outer) = (patch.add_local(b"J")?, patch.add_local(b"J")?);
        let find_cell = self.call(Snippet::default(), "cell", "()J")?.instruction(&[DUP2], 2).store(b"J", cell);
        patch.on_entry(&self.call(find_cell, "context", "(J)J")?.store(b"J", outer));
        let push_outer = Snippet::default().load(b"J", cell).load(b"J", outer);
        let restore = self.call(push_outer.clone(), "setContext", "(JJ)V")?;
        patch.on_return(&restore);
        patch.on_throw(&restore);
        Ok(push_outer)
    }

    fn count_at_call(&mut self, patch: &mut Patch<'_>, index: usize, caller: &[u8], unsafe_class: &str) -> Result<()> {
        let call = &patch.body.instructions[index];
        let method = self.pool.member(call.operand)?;
        if let Some(counter) = counter_of_native(call, method, caller, unsafe_class) {
            patch.after(index, &self.on_top(counter)?);
        } else if is_allocating_intrinsic(method) {
            let given = op(if is_multiplication(method) { DUP } else { ACONST_NULL }, 1);
            patch.before(index, &self.call(given, "setCounted", TAKES_OBJECT)?);
            patch.after(index, &self.on_top("unlessCounted")?);
        } else if is_boxing(method) {
            // C2 drops the call, with its probes, if the box is only ever unboxed.
            patch.after(index, &self.on_top("keep")?);
        } else if matches!(method.class, b"java/lang/StringBuilder" | b"java/lang/StringBuffer") {
            // C2 would replace the whole chain of calls.
            if method.name == b"toString" {
                patch.before(index, &self.on_top("keep")?);
            }
        } else if (method.class, method.name) == (b"java/lang/Runtime", b"gc") {
            patch.after(index, &self.call(Snippet::default(), "collected", "()V")?);
        }
        Ok(())
    }
}

fn op(opcode: u8, growth: i32) -> Snippet {
    Snippet::default().instruction(&[opcode], growth)
}

/// Adds the probes that count what a method allocates. `runtime` is the class that they call, in internal form, and
/// `unsafe_class` is the `Unsafe` whose methods are native.
pub fn add_counting(class: &mut ClassFile<'_>, patch: &mut Patch<'_>, runtime: &str, unsafe_class: &str) -> Result<()> {
    let (body, class_name) = (patch.body, class.name()?.to_vec());
    let member = &class.methods[body.method];
    let [name, descriptor] = [class.pool.utf8(member.name)?.to_vec(), class.pool.utf8(member.descriptor)?.to_vec()];
    let mut probes = Probes { pool: &mut class.pool, runtime };
    for (index, instruction) in body.instructions.iter().enumerate().filter(|&(index, _)| body.states[index].is_some())
    {
        match instruction.opcode {
            NEWARRAY | ANEWARRAY => {
                let array_and_length = op(DUP, 1).instruction(&[DUP], 1).instruction(&[ARRAYLENGTH], 0);
                patch.after(index, &probes.call(array_and_length, "array", "(Ljava/lang/Object;I)V")?);
            }
            MULTIANEWARRAY => patch.after(index, &probes.on_top("arrays")?),
            INVOKEVIRTUAL..=INVOKESTATIC => probes.count_at_call(patch, index, &class_name, unsafe_class)?,
            _ => {}
        }
    }
    let this = MemberRef { class: &class_name, name: &name, descriptor: &descriptor };
    match (this.class, this.name) {
        (OBJECT, b"<init>") => patch.on_entry(&probes.call(op(ALOAD_0, 1), "instance", TAKES_OBJECT)?),
        (b"java/lang/Throwable", b"fillInStackTrace") => count_backtrace(&mut probes, patch)?,
        (b"java/lang/Shutdown", b"halt") => patch.on_entry(&probes.call(Snippet::default(), "ending", "()V")?),
        (b"java/lang/Shutdown", b"shutdown") => patch.on_return(&probes.call(Snippet::default(), "ending", "()V")?),
        // To ask for the stack of a thread that is unmounting would hang it, and only a context leads to that.
        (b"java/lang/VirtualThread", b"yieldContinuation") => {
            let no_context = probes.keep_context(patch)?.instruction(&[POP2], -2).instruction(&[LCONST_0], 2);
            patch.on_entry(&probes.call(no_context, "setContext", "(JJ)V")?);
        }
        _ if is_allocating_intrinsic(this) => patch.on_return(&probes.on_top("setCounted")?),
        _ => {}
    }
    Ok(())
}

/// The native `fillInStackTrace` leaves a tree of arrays in the throwable.
fn count_backtrace(probes: &mut Probes<'_, '_>, patch: &mut Patch<'_>) -> Result<()> {
    let is_native_call = |call: &Instruction| {
        matches!(call.opcode, INVOKEVIRTUAL | INVOKESPECIAL)
            && probes.pool.member(call.operand).is_ok_and(|method| method.name == b"fillInStackTrace")
    };
    if let Some(index) = patch.body.instructions.iter().position(is_native_call) {
        let field = MemberRef { class: b"java/lang/Throwable", name: b"backtrace", descriptor: b"Ljava/lang/Object;" };
        let [high, low] = probes.pool.add_field(field)?.to_be_bytes();
        let backtrace = op(DUP, 1).instruction(&[GETFIELD, high, low], 0);
        patch.after(index, &probes.call(backtrace, "arrays", TAKES_OBJECT)?);
    }
    Ok(())
}

/// Where the context must change.
#[derive(Debug, PartialEq, Eq)]
enum Change {
    /// To this line of the method.
    At(u16),
    /// Back to the creator of the object under construction.
    Delegate(u16),
}

fn line_of(body: &Body, instruction: &Instruction) -> u16 {
    let started = body.lines.partition_point(|&(at, _)| u32::from(at) <= instruction.at);
    body.lines[..started].last().map_or(0, |&(_, line)| line)
}

/// A callee leaves the context as it found it, so a run of calls on one line needs one change.
fn changes(pool: &ConstantPool<'_>, body: &Body) -> Result<Vec<(usize, Change)>> {
    let mut is_join = vec![false; body.instructions.len()];
    let jumps = body.instructions.iter().flat_map(|instruction| instruction.targets.iter().copied());
    jumps.chain(body.handlers.iter().map(|handler| handler.target)).for_each(|target| is_join[target] = true);
    let (mut changes, mut current, mut lines_of_new) = (Vec::new(), None, Vec::new());
    for (index, instruction) in body.instructions.iter().enumerate() {
        if is_join[index] || matches!(instruction.opcode, JSR | JSR_W) {
            current = None;
        }
        let Some(state) = body.states[index] else { continue };
        let own_line = line_of(body, instruction);
        let line = match instruction.opcode {
            INVOKESPECIAL if state.initializes_this => {
                if !changes.is_empty() || pool.member(instruction.operand)?.class != OBJECT {
                    changes.push((index, Change::Delegate(own_line)));
                }
                current = None;
                continue;
            }
            // An object belongs to the line of its `new`, wherever its arguments end.
            INVOKESPECIAL if pool.member(instruction.operand)?.name == b"<init>" => {
                lines_of_new.pop().unwrap_or(own_line)
            }
            NEW => {
                lines_of_new.push(own_line);
                own_line
            }
            INVOKEVIRTUAL..=ANEWARRAY | MULTIANEWARRAY => own_line,
            // For the exceptions that the JVM itself makes.
            _ if body.handlers.iter().any(|it| it.catches != 0 && it.covers.start == index) => own_line,
            _ => continue,
        };
        if current.replace(line) != Some(line) {
            changes.push((index, Change::At(line)));
        }
    }
    Ok(changes)
}

/// Adds the probes that charge allocations to the method's lines. `line_id` names a line; 0 is an unknown one.
pub fn add_contexts(
    class: &mut ClassFile<'_>,
    patch: &mut Patch<'_>,
    runtime: &str,
    mut line_id: impl FnMut(u16) -> i32,
) -> Result<()> {
    let mut changes = changes(&class.pool, patch.body)?;
    if changes.is_empty() {
        return Ok(());
    }
    let mut probes = Probes { pool: &mut class.pool, runtime };
    let push_outer = probes.keep_context(patch)?;
    let len = patch.body.code.len();
    let limit = if len <= LONGEST_COMPILED { LONGEST_COMPILED } else { u16::MAX.into() };
    if len + changes.len() * CHANGE_BYTES + SPARE_BYTES > limit {
        // With no room for its lines, the method is charged as a whole.
        let arguments = push_outer.clone().int(probes.pool, line_id(0))?;
        let whole = probes.call(arguments, "at", "(JJI)V")?;
        patch.on_entry(&whole);
        changes.retain(|(_, change)| matches!(change, Change::Delegate(_)));
        changes.iter().for_each(|&(index, _)| patch.after(index, &whole));
    }
    for (index, change) in changes {
        let (probe, line) = match change {
            Change::At(line) => ("at", line),
            Change::Delegate(line) => ("delegate", line),
        };
        let arguments = push_outer.clone().int(probes.pool, line_id(line))?;
        patch.before(index, &probes.call(arguments, probe, "(JJI)V")?);
    }
    Ok(())
}
