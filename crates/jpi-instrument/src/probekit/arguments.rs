//! The code that pushes a fragment's data items and calls it.

use super::{Item, Kind, Probe, units};
use crate::descriptor::{self, Signature};
use crate::opcode::*;
use crate::{ClassFile, ConstantPool, MemberRef, Patch, Result, Snippet};

pub const OBJECT: &[u8] = b"Ljava/lang/Object;";
pub const OBJECTS: &[u8] = b"[Ljava/lang/Object;";

/// A probe that goes into the class at hand.
pub struct Applied<'p> {
    pub probe: &'p Probe,
    pub number: usize,
    /// For each of the class's original methods, whether it may get the probe.
    pub methods: Vec<bool>,
    /// The constant that names its field.
    pub static_field: Option<u16>,
}

/// The items that describe the class as it was.
pub struct ClassData {
    source_file: Option<Vec<u8>>,
    method_names: Vec<u8>,
    line_tables: String,
}

impl ClassData {
    pub fn of(class: &ClassFile<'_>, applied: &[Applied<'_>]) -> Result<ClassData> {
        let is_wanted = |item| applied.iter().any(|it| it.probe.wants(item));
        let mut names = Vec::new();
        for method in class.methods.iter().filter(|_| is_wanted(Item::MethodNames)) {
            names.push([class.pool.utf8(method.name)?, class.pool.utf8(method.descriptor)?].concat());
        }
        let line_tables = if is_wanted(Item::MethodLineTables) { units::line_tables(class)? } else { String::new() };
        let source_file = class.source_file().map(<[u8]>::to_vec);
        Ok(ClassData { source_file, method_names: names.join(&b'+'), line_tables })
    }
}

/// The method that fragments are told of: the one that they are in, or the one being called.
pub struct Subject {
    class: Vec<u8>,
    pub name: Vec<u8>,
    descriptor: Vec<u8>,
    pub parameters: Vec<Vec<u8>>,
    pub result: Vec<u8>,
}

impl Subject {
    pub fn new(method: MemberRef<'_>) -> Result<Subject> {
        let mut parameters = Vec::new();
        let result = Signature::walk(method.descriptor, |parameter| parameters.push(parameter.to_vec()))?.to_vec();
        let [class, name, descriptor] = [method.class, method.name, method.descriptor].map(<[u8]>::to_vec);
        Ok(Subject { class, name, descriptor, parameters, result })
    }

    /// Each parameter's descriptor and local, if they lie from local `first` on.
    pub fn parameters_from(&self, first: u16) -> Vec<(&[u8], u16)> {
        let mut next = first;
        let place = |parameter| {
            let local = next;
            next = next.saturating_add(descriptor::slots(parameter));
            (parameter, local)
        };
        self.parameters.iter().map(Vec::as_slice).map(place).collect()
    }

    /// Pushes an array of the arguments, which lie from local `first` on.
    pub fn collect_arguments(&self, pool: &mut ConstantPool<'_>, first: u16) -> Result<Snippet> {
        let mut code = new_array(pool, self.parameters.len())?;
        for (position, (parameter, local)) in (0..).zip(self.parameters_from(first)) {
            let value = code.instruction(&[DUP], 1).int(pool, position)?.load(parameter, local);
            code = boxed(value, pool, parameter)?.instruction(&[AASTORE], -3);
        }
        Ok(code)
    }
}

/// What a fragment may learn from the code around it.
#[derive(Clone, Copy)]
pub enum Found {
    Nothing,
    /// The subject's result is on the stack, unless it has none.
    Result,
    ExceptionOnStack,
    ExceptionIn(u16),
}

/// The added locals that keep data from one fragment to the next. An absent one stands for null.
#[derive(Default)]
pub struct Kept {
    pub this: Option<u16>,
    pub arguments: Option<u16>,
    /// Each probe's number, and the local of its invocation object.
    pub invocations: Vec<(usize, u16)>,
}

impl Kept {
    /// Adds the locals that these probes need. The prologue must then set them.
    pub fn add_locals(patch: &mut Patch<'_>, probes: &[&Applied<'_>]) -> Result<Kept> {
        let mut kept = Kept::default();
        if probes.iter().any(|it| it.probe.wants(Item::ThisObject)) {
            kept.this = Some(patch.add_local(OBJECT)?);
        }
        if probes.iter().any(|it| it.probe.wants(Item::Args)) {
            kept.arguments = Some(patch.add_local(OBJECTS)?);
        }
        for applied in probes.iter().filter(|it| it.probe.wants(Item::InvocationObject)) {
            kept.invocations.push((applied.number, patch.add_local(OBJECTS)?));
        }
        Ok(kept)
    }

    fn invocation_of(&self, applied: &Applied<'_>) -> Option<u16> {
        self.invocations.iter().find(|&&(number, _)| number == applied.number).map(|&(_, local)| local)
    }

    /// Gives each of these probes a new invocation object, if it has one.
    pub fn begin_invocation(&self, pool: &mut ConstantPool<'_>, probes: &[&Applied<'_>]) -> Result<Snippet> {
        let mut code = Snippet::default();
        for local in probes.iter().filter_map(|applied| self.invocation_of(applied)) {
            code.append(&new_array(pool, 1)?.store(OBJECTS, local));
        }
        Ok(code)
    }
}

/// One place where fragments run.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub class: &'a ClassData,
    pub subject: &'a Subject,
    pub kept: &'a Kept,
    pub found: Found,
    pub method_number: usize,
    pub unit_number: usize,
    pub is_finally: bool,
}

impl<'a> Site<'a> {
    pub fn new(class: &'a ClassData, subject: &'a Subject, kept: &'a Kept, method_number: usize) -> Self {
        Site { class, subject, kept, found: Found::Nothing, method_number, unit_number: 0, is_finally: false }
    }

    /// Calls these probes' fragments of one kind, and leaves the stack as it was.
    pub fn call(self, pool: &mut ConstantPool<'_>, probes: &[&Applied<'_>], kind: Kind) -> Result<Snippet> {
        let mut code = Snippet::default();
        for applied in probes {
            for fragment in applied.probe.fragments.iter().filter(|fragment| fragment.kind == kind) {
                for &item in &fragment.items {
                    code.append(&self.push(pool, applied, item, fragment.items[0] == item)?);
                }
                code =
                    code.invoke_static(pool, &fragment.class, &fragment.method, &applied.probe.descriptor(fragment))?;
            }
        }
        Ok(code)
    }

    fn push(self, pool: &mut ConstantPool<'_>, applied: &Applied<'_>, item: Item, is_first: bool) -> Result<Snippet> {
        let code = Snippet::default();
        let local = |local: Option<u16>| local.map_or_else(null, |local| Snippet::default().load(OBJECT, local));
        let result = &self.subject.result[..];
        let text = match (item, self.found) {
            (Item::ReturnedObject, Found::Result) if result != b"V" => {
                let slots = descriptor::slots(result);
                return boxed(code.instruction(&[if slots == 2 { DUP2 } else { DUP }], slots.into()), pool, result);
            }
            (Item::ExceptionObject, Found::ExceptionOnStack) if is_first => {
                return as_throwable(code.instruction(&[DUP], 1), pool);
            }
            // The exception is under the null that stands for the result.
            (Item::ExceptionObject, Found::ExceptionOnStack) => {
                return as_throwable(code.instruction(&[SWAP, DUP_X1], 1), pool);
            }
            (Item::ExceptionObject, Found::ExceptionIn(local)) => return as_throwable(code.load(OBJECT, local), pool),
            (Item::ReturnedObject | Item::ExceptionObject, _) => None,
            (Item::ClassName, _) => Some(&self.subject.class[..]),
            (Item::MethodName, _) => Some(&self.subject.name[..]),
            (Item::MethodSig, _) => Some(&self.subject.descriptor[..]),
            (Item::ClassSourceFile, _) => self.class.source_file.as_deref(),
            (Item::MethodNames, _) => Some(&self.class.method_names[..]),
            (Item::MethodLineTables, _) => Some(self.class.line_tables.as_bytes()),
            (Item::ThisObject, _) => return Ok(local(self.kept.this)),
            (Item::Args, _) => return Ok(local(self.kept.arguments)),
            (Item::InvocationObject, _) => return Ok(local(self.kept.invocation_of(applied))),
            (Item::StaticField, _) => {
                return Ok(applied.static_field.map_or_else(null, |field| code.with_u16(GETSTATIC, field, 1)));
            }
            (Item::IsFinally, _) => return code.int(pool, self.is_finally.into()),
            (Item::MethodNumber, _) => return code.int(pool, self.method_number as i32),
            (Item::ExecutableUnitNumber, _) => return code.int(pool, self.unit_number as i32),
        };
        text.map_or_else(|| Ok(null()), |text| Ok(code.with_u16(LDC_W, pool.add_string(text)?, 1)))
    }
}

pub fn null() -> Snippet {
    Snippet::default().instruction(&[ACONST_NULL], 1)
}

fn new_array(pool: &mut ConstantPool<'_>, len: usize) -> Result<Snippet> {
    Ok(Snippet::default().int(pool, len as i32)?.with_u16(ANEWARRAY, pool.add_class(b"java/lang/Object")?, 0))
}

/// A handler's frame may say only that it caught an `Object`.
fn as_throwable(code: Snippet, pool: &mut ConstantPool<'_>) -> Result<Snippet> {
    Ok(code.with_u16(CHECKCAST, pool.add_class(b"java/lang/Throwable")?, 0))
}

fn boxed(code: Snippet, pool: &mut ConstantPool<'_>, descriptor: &[u8]) -> Result<Snippet> {
    let class = match descriptor {
        b"Z" => "java/lang/Boolean",
        b"B" => "java/lang/Byte",
        b"C" => "java/lang/Character",
        b"S" => "java/lang/Short",
        b"I" => "java/lang/Integer",
        b"J" => "java/lang/Long",
        b"F" => "java/lang/Float",
        b"D" => "java/lang/Double",
        _ => return Ok(code),
    };
    code.invoke_static(pool, class, "valueOf", &format!("({})L{class};", char::from(descriptor[0])))
}
