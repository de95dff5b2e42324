//! Lets virtual threads that share a lane use its inline probes, which take no lock, in turn.
//!
//! A hook in the JDK says when each is mounted. When a second one of a lane is, the lane's cache is closed, and both
//! count under the lock. The first may still finish one inline count, which nothing else touches meanwhile.

use jpi_instrument::opcode::{INVOKESPECIAL, INVOKEVIRTUAL};
use jpi_instrument::{ClassFile, Patch, Result, Snippet};

use super::lane::Lane;
use super::lanes;
use crate::jvm::Jni;
use crate::kernel::probes;

pub const HOOKED_CLASS: &str = "java.lang.VirtualThread";

/// A closed cache reopens once slow calls have cost about as much as that and the next closing will.
const ENTRIES_PER_SLOW_CALL: usize = 4;

#[derive(Default)]
pub struct Turns {
    /// How many of the lane's threads may be running.
    mounted: u32,
    /// The slow calls that one thread has made alone since the cache was closed.
    calls_alone: usize,
}

impl Lane {
    /// A thread that the hook has not reported on must count as mounted.
    pub fn set_mounted(&mut self, stack: usize, is_mounted: bool) {
        let was_mounted = std::mem::replace(&mut self.stacks[stack].is_mounted, is_mounted);
        self.turns.mounted = self.turns.mounted + u32::from(is_mounted) - u32::from(was_mounted);
        if self.turns.mounted > 1 && self.cache.is_open() {
            self.cache.set_open(false);
            self.turns.calls_alone = 0;
        }
    }

    /// For a mounted thread whose inline probe has missed: whether the cache is its own now.
    #[inline]
    pub fn take_turn(&mut self) -> bool {
        if !self.cache.is_open() && self.turns.mounted == 1 {
            self.turns.calls_alone += 1;
            if self.turns.calls_alone * ENTRIES_PER_SLOW_CALL >= self.cache.entries() {
                self.cache.set_open(true);
            }
        }
        self.tree.calls_out_of_turn += i64::from(!self.cache.is_open());
        self.cache.is_open()
    }
}

/// Between sessions there is no hook. Call this once it is back: a thread that is parked then will be reported.
pub fn catch_up(jni: Jni<'_>) {
    let stacks = lanes::stacks(|_, stack| stack.thread.is_virtual);
    for stack in stacks.iter().filter(|stack| !stack.field.is_parked_with_no_carrier(jni)) {
        stack.lock().iter_mut().for_each(|lane| lane.set_mounted(stack.index, true));
    }
}

/// Both probes run on the carrier: one before it becomes the virtual thread, and one before another carrier can.
pub fn report_mounts(class: &mut ClassFile<'_>, patch: &mut Patch<'_>) -> Result<()> {
    let body = patch.body;
    let method = class.pool.utf8(class.methods[body.method].name)?;
    if method != b"runContinuation" || class.name()? != b"java/lang/VirtualThread" {
        return Ok(());
    }
    let calls_of = |names: &[&[u8]]| -> Vec<usize> {
        let calls =
            body.instructions.iter().enumerate().filter(|it| matches!(it.1.opcode, INVOKEVIRTUAL | INVOKESPECIAL));
        let wanted = calls.filter(|it| class.pool.member(it.1.operand).is_ok_and(|it| names.contains(&it.name)));
        wanted.map(|it| it.0).collect()
    };
    // Early builds of JDK 21 mount inside the continuation.
    let Some(&start) = calls_of(&[b"mount", b"run"]).first() else { return Ok(()) };
    for (sites, is_mounted) in [(vec![start], 1), (calls_of(&[b"afterYield"]), 0)] {
        let arguments = Snippet::default().load(b"Ljava/lang/Thread;", 0).int(&mut class.pool, is_mounted)?;
        let probe = arguments.invoke_static(&mut class.pool, probes::CLASS, "setMounted", "(Ljava/lang/Thread;Z)V")?;
        sites.iter().for_each(|&site| patch.before(site, &probe));
    }
    Ok(())
}
