//! Class bytes in, class bytes with probes out. It knows nothing of JVMs or of what the probes do.
//!
//! This is a splicer, not a compiler: it appends to the constant pool, copies what it does not touch, and
//! relocates inside `Code`. Inserted code has no branches, so stack map frames are moved and never computed,
//! and no class is ever loaded. Section numbers refer to the Java Virtual Machine Specification (JVMS).

#![forbid(unsafe_code)]

pub mod allocations;
mod assemble;
mod body;
mod bytes;
pub mod calls;
mod class;
pub mod descriptor;
mod flow;
mod frames;
mod instruction;
mod layout;
pub mod opcode;
mod patch;
mod pool;
pub mod probekit;
mod rethrow;
mod serial;
mod snippet;
pub mod steps;

pub use body::{Body, Handler};
pub use class::{ClassFile, Member, access};
pub use flow::State;
pub use instruction::Instruction;
pub use patch::Patch;
pub use pool::{ConstantPool, MemberRef};
pub use snippet::Snippet;

/// Why a class or a method was left as it was.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The input broke the format before we touched it.
    #[error("the class file is malformed: {0}")]
    Malformed(&'static str),
    /// The probes would take the body past the limit of JVMS 4.7.3.
    #[error("probes would take it past the JVM's limit of 65,535 bytes for a method")]
    CodeTooLong,
    /// The probes would take the body past HotSpot's `HugeMethodLimit`.
    #[error("probes would take it past 8,000 bytes, and the JVM would stop compiling it")]
    TooLongToCompile,
    /// Another of the limits of JVMS 4.11 would be passed.
    #[error("probes would take it past the JVM's limit on {0}")]
    TooMany(&'static str),
    /// A conditional jump would pass 32 KiB, with no place within reach for a relay.
    #[error("probes would stretch a jump past 32 KiB")]
    JumpTooLong,
}

pub type Result<T> = std::result::Result<T, Error>;

/// A name from a class file, as text.
pub fn text(modified_utf8: &[u8]) -> std::borrow::Cow<'_, str> {
    simd_cesu8::mutf8::decode_lossy(modified_utf8)
}
