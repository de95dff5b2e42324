//! One bytecode instruction: its length, where it jumps, and what it does to the stack.

use crate::bytes::Reader;
use crate::descriptor::{self, Signature};
use crate::opcode::*;
use crate::{ConstantPool, Error, Result};

#[derive(Debug, Clone)]
pub struct Instruction {
    /// The offset in the original code.
    pub at: u32,
    pub len: u32,
    /// For a `wide` instruction, the opcode that it widens. Short loads and stores appear in their general form.
    pub opcode: u8,
    /// The constant or the local that it names, or `newarray`'s type.
    pub operand: u16,
    /// The indexes of the instructions that it may jump to; a switch's default is first.
    pub targets: Vec<usize>,
}

impl Instruction {
    /// Decodes the instruction at `at`. Its `targets` are still offsets.
    pub(crate) fn decode(code: &[u8], at: usize) -> Result<Instruction> {
        let reader = &mut Reader::new(code, at);
        let mut opcode = reader.u8()?;
        let mut operand = 0;
        let mut targets = Vec::new();
        let mut jump = |distance: i32| targets.push(at.wrapping_add_signed(distance as isize));
        match opcode {
            ILOAD_0..=ALOAD_3 => (opcode, operand) = general_form(opcode - ILOAD_0, ILOAD),
            ISTORE_0..=ASTORE_3 => (opcode, operand) = general_form(opcode - ISTORE_0, ISTORE),
            BIPUSH | LDC | ILOAD..=ALOAD | ISTORE..=ASTORE | RET | NEWARRAY => operand = reader.u8()?.into(),
            SIPUSH | LDC_W | LDC2_W | GETSTATIC..=INVOKESTATIC | NEW | ANEWARRAY | CHECKCAST | INSTANCEOF => {
                operand = reader.u16()?;
            }
            IINC => operand = reader.take(2)?[0].into(),
            INVOKEINTERFACE | INVOKEDYNAMIC | MULTIANEWARRAY => {
                operand = reader.u16()?;
                reader.take(if opcode == MULTIANEWARRAY { 1 } else { 2 })?;
            }
            WIDE => {
                (opcode, operand) = (reader.u8()?, reader.u16()?);
                match opcode {
                    IINC => drop(reader.take(2)?),
                    ILOAD..=ALOAD | ISTORE..=ASTORE | RET => {}
                    _ => return Err(Error::Malformed("`wide` precedes an opcode that has no wide form")),
                }
            }
            IFEQ..=JSR | IFNULL | IFNONNULL => jump(reader.u16()?.cast_signed().into()),
            GOTO_W | JSR_W => jump(reader.i32()?),
            TABLESWITCH | LOOKUPSWITCH => {
                reader.take(switch_padding(at))?;
                jump(reader.i32()?);
                let first = i64::from(reader.i32()?);
                let cases = if opcode == TABLESWITCH { i64::from(reader.i32()?) - first + 1 } else { first };
                for _ in 0..cases {
                    reader.take(if opcode == LOOKUPSWITCH { 4 } else { 0 })?;
                    jump(reader.i32()?);
                }
            }
            ..=JSR_W => {}
            _ => return Err(Error::Malformed("an opcode is unknown")),
        }
        Ok(Instruction { at: at as u32, len: (reader.at - at) as u32, opcode, operand, targets })
    }

    pub fn is_return(&self) -> bool {
        matches!(self.opcode, IRETURN..=RETURN)
    }

    /// Whether the next instruction can run after this one. A subroutine comes back to the one after its `jsr`.
    pub fn falls_through(&self) -> bool {
        !matches!(self.opcode, GOTO | GOTO_W | RET..=RETURN | ATHROW)
    }

    /// The slots that it pops and pushes. The `dup` and `swap` instructions pop all that they look at.
    pub(crate) fn stack_effect(&self, code: &[u8], pool: &ConstantPool<'_>) -> Result<(u16, u16)> {
        let opcode = self.opcode;
        // Opcodes of one family take turns: int, long, float, double, and then others of one slot.
        let width = |first: u8| if (opcode - first) % 2 == 1 { 2 } else { 1 };
        Ok(match opcode {
            LCONST_0 | LCONST_1 | DCONST_0 | DCONST_1 | LDC2_W => (0, 2),
            ACONST_NULL..=FCONST_2 | BIPUSH..=LDC_W | NEW | JSR | JSR_W => (0, 1),
            ILOAD..=ALOAD => (0, width(ILOAD)),
            LALOAD | DALOAD | SWAP => (2, 2),
            IALOAD..=SALOAD | FCMPL | FCMPG => (2, 1),
            ISTORE..=ASTORE => (width(ISTORE), 0),
            LASTORE | DASTORE => (4, 0),
            IASTORE..=SASTORE => (3, 0),
            DUP..=DUP2_X2 => [(1, 2), (2, 3), (3, 4), (2, 4), (3, 5), (4, 6)][usize::from(opcode - DUP)],
            IADD..=DREM | IAND..=LXOR => (2 * width(IADD), width(IADD)),
            INEG..=DNEG => (width(INEG), width(INEG)),
            ISHL..=LUSHR => (width(ISHL) + 1, width(ISHL)),
            I2L..=I2S => {
                let conversion = usize::from(opcode - I2L);
                let from = [1, 1, 1, 2, 2, 2, 1, 1, 1, 2, 2, 2, 1, 1, 1][conversion];
                (from, [2, 1, 2, 1, 1, 2, 1, 2, 2, 1, 2, 1, 1, 1, 1][conversion])
            }
            LCMP | DCMPL | DCMPG => (4, 1),
            POP2 | IF_ICMPEQ..=IF_ACMPNE | LRETURN | DRETURN => (2, 0),
            POP | IFEQ..=IFLE | IFNULL | IFNONNULL | TABLESWITCH..=ARETURN | ATHROW | MONITORENTER | MONITOREXIT => {
                (1, 0)
            }
            GETSTATIC..=PUTFIELD => {
                let value = descriptor::slots(pool.member(self.operand)?.descriptor);
                let object = u16::from(opcode >= GETFIELD);
                if matches!(opcode, GETSTATIC | GETFIELD) { (object, value) } else { (object + value, 0) }
            }
            INVOKEVIRTUAL..=INVOKEDYNAMIC => {
                let (parameters, result) = Signature::slots(pool.member(self.operand)?.descriptor)?;
                (parameters.saturating_add((!matches!(opcode, INVOKESTATIC | INVOKEDYNAMIC)).into()), result)
            }
            NEWARRAY | ANEWARRAY | ARRAYLENGTH | CHECKCAST | INSTANCEOF => (1, 1),
            MULTIANEWARRAY => (code[self.at as usize + 3].into(), 1),
            _ => (0, 0),
        })
    }
}

/// `iload_2`, say, as `iload` and 2.
fn general_form(position: u8, first: u8) -> (u8, u16) {
    (first + position / 4, (position % 4).into())
}

/// The zeros between a switch's opcode at `at` and its table, which starts at a multiple of four.
pub(crate) fn switch_padding(at: usize) -> usize {
    3 - at % 4
}
