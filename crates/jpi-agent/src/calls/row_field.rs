//! A thread's row is kept in a field of its `Thread` object, where compiled code reads or writes it in one instruction.
//! Finding a place by the thread's id, and checking that it is the thread's, doubles the probes' cost.
//!
//! No field can be added to a loaded class, so one is borrowed: `threadLocalRandomSecondarySeed`, in every JDK from 8 on.
//! It is noise for `java.util.concurrent`'s skip lists and spins, seeded from the clock, and no API returns it. The code
//! that uses it is pointed to another place meanwhile.

use std::sync::Arc;

use jpi_instrument::opcode::{ACONST_NULL, ALOAD, GETSTATIC, POP, POP2};
use jpi_instrument::{ClassFile, Instruction, Patch, Result, Snippet};

use super::table::FIRST_ROW;
use super::{CELLS, lanes};
use crate::jvm::ThreadField;
use crate::kernel::probes;

pub const OVERWRITTEN: &str = "the program wrote Thread.threadLocalRandomSecondarySeed, where the probes keep the \
    current caller; each method's count is exact, but some calls may be under a caller's caller";

/// Libraries have copies of the JDK's classes, so any class that names the field is looked at.
pub fn may_use_seed(class: &str, bytes: Option<&[u8]>) -> bool {
    let in_jdk = || match class.strip_prefix("java.util.concurrent.") {
        Some("locks.LockSupport") => crate::jvm::java_release() < 17,
        rest => rest == Some("ThreadLocalRandom"),
    };
    bytes.map_or_else(in_jdk, |bytes| memchr::memmem::find(bytes, ThreadField::NAME.to_bytes()).is_some())
}

/// Turns each `UNSAFE.getInt(thread, SECONDARY)` into `UNSAFE.getInt(null, seedAddress())`, and each `putInt` likewise.
pub fn move_seed(class: &mut ClassFile<'_>, patch: &mut Patch<'_>) -> Result<()> {
    let body = patch.body;
    for (index, [unsafe_, thread, offset]) in body.instructions.array_windows().enumerate() {
        let field = |it: &Instruction| class.pool.member(it.operand).ok().filter(|_| it.opcode == GETSTATIC);
        if field(unsafe_).is_some_and(|field| field.descriptor.ends_with(b"/misc/Unsafe;"))
            && thread.opcode == ALOAD
            && field(offset).is_some_and(|field| field.name == b"SECONDARY" && field.descriptor == b"J")
        {
            let no_object = Snippet::default().instruction(&[POP2, POP, ACONST_NULL], -2);
            patch.after(index + 2, &no_object.invoke_static(&mut class.pool, probes::CLASS, "seedAddress", "()J")?);
        }
    }
    Ok(())
}

/// Sends all of the calling thread's probes to the slow path, until it is dropped.
pub struct Suspension {
    field: Arc<ThreadField>,
    row: u32,
}

impl Suspension {
    pub fn of_thread(thread: i64) -> Option<Suspension> {
        let field = lanes::field(CELLS.find(thread)?);
        let row = field.get()?;
        field.set(FIRST_ROW);
        Some(Suspension { field, row })
    }
}

impl Drop for Suspension {
    fn drop(&mut self) {
        self.field.set(self.row);
    }
}
