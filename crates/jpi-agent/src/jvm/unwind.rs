//! Steps out of code that `AsyncGetCallTrace` cannot walk from, where the code shows the way. The result is a
//! state that the thread is about to be in, so the JVM meets nothing that a later signal could not show it.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

const MOST_STUBS: usize = 2048;
const SIZE_SHIFT: u32 = 48;
const HAS_FRAME: u64 = 1 << 63;

/// Each an address, with its size above it. The JVM never frees these stubs.
static STUBS: [AtomicU64; MOST_STUBS] = [const { AtomicU64::new(0) }; MOST_STUBS];
static COUNT: AtomicUsize = AtomicUsize::new(0);

fn stubs() -> impl Iterator<Item = u64> {
    STUBS.iter().take(COUNT.load(Ordering::Relaxed)).map(|stub| stub.load(Ordering::Relaxed))
}

/// Dispatch stubs leave the stack alone, and those that copy arrays or compute begin by making a frame.
pub fn note_stub(name: &str, address: usize, size: usize) {
    let has_frame =
        ["arraycopy", "libm", "updateBytes", "_fill", "vectorizedMismatch"].iter().any(|part| name.contains(part))
            || ["dpow", "dexp", "dlog", "dlog10", "dsin", "dcos", "dtan"].contains(&name);
    let is_known = has_frame || name == "vtable stub" || name == "itable stub";
    let stub = address as u64 | (size as u64) << SIZE_SHIFT | if has_frame { HAS_FRAME } else { 0 };
    if is_known && address >> SIZE_SHIFT == 0 && size < 1 << 15 && stubs().all(|known| known != stub) {
        STUBS.get(COUNT.fetch_add(1, Ordering::Relaxed)).inspect(|slot| slot.store(stub, Ordering::Relaxed));
    }
}

/// Changes `context` to one that may be walkable, which is mostly its caller's.
///
/// # Safety
/// It must be a copy of the context in which a signal found the calling thread, in Java code.
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
pub(super) unsafe fn step_out(context: &mut libc::mcontext_t) -> bool {
    /// `cmp r10d, [rax + 8]`.
    const CLASS_CHECK: &[u8] = &[0x44, 0x3b, 0x50, 0x08];
    /// That check, the stack bang and the `push rbp` that open a compiled method; the poll and `ret` that close it.
    const FRAMELESS: [&[u8]; 9] = [
        &[0x44, 0x8b, 0x56, 0x08, 0x44, 0x3b, 0x50, 0x08],
        CLASS_CHECK,
        &[0x89, 0x84, 0x24],
        &[0x55, 0x48, 0x83, 0xec],
        &[0x55, 0x48, 0x81, 0xec],
        &[0x55, 0x48, 0x8b, 0xec],
        &[0x49, 0x3b, 0xa7],
        &[0x49, 0x3b, 0x67],
        &[0xc3],
    ];
    let registers = [libc::REG_RIP, libc::REG_RSP, libc::REG_RBP].map(|register| register as usize);
    let [pc, sp, fp] = registers.map(|register| context.gregs[register] as u64);
    let offset = |stub: u64| pc.wrapping_sub(stub & ((1 << SIZE_SHIFT) - 1));
    let stub = stubs().find(|&stub| offset(stub) < (stub & !HAS_FRAME) >> SIZE_SHIFT);
    // SAFETY: a byte is read only if it is on the running code's page, or those before it show that the code goes on
    // that far. The words are near the top of this thread's stack, under which its Java frames lie.
    let caller = unsafe {
        let word = |address: u64| (address as *const u64).read_unaligned();
        let is_at = |at: u64, bytes: &[u8]| bytes.iter().zip(at..).all(|(&byte, at)| (at as *const u8).read() == byte);
        let begins = |bytes: &[u8]| is_at(pc, bytes);
        let follows = |back: u64, bytes: &[u8]| pc % 4096 >= back && is_at(pc - back, bytes);
        let (no_frame, only_rbp) = ([word(sp), sp + 8, fp], [word(sp + 8), sp + 16, word(sp)]);
        // `cmp [r15 + 0x20], imm32`. The frame is whole, but counts as that only after the barrier's jump.
        const BARRIER: &[u8] = &[0x41, 0x81, 0x7f, 0x20];
        let past_jump = |jump: u64| [jump + if is_at(jump, &[0x74, 0x05]) { 7 } else { 6 }, sp, fp];
        match stub {
            None if FRAMELESS.into_iter().any(begins) => no_frame,
            // The jumps after the check of the receiver's class, and after the closing poll.
            None if begins(&[0x0f, 0x85]) && follows(4, CLASS_CHECK) => no_frame,
            None if begins(&[0x0f, 0x87]) && follows(5, &[0x5d, 0x49, 0x3b, 0x67]) => no_frame,
            // The `pop rbp` before that poll, and the `sub rsp` after the opening `push rbp`.
            None if begins(&[0x5d, 0x49, 0x3b]) => only_rbp,
            None if (begins(&[0x48, 0x83, 0xec]) || begins(&[0x48, 0x81, 0xec])) && follows(1, &[0x55]) => only_rbp,
            None if begins(BARRIER) => past_jump(pc + 8),
            None if follows(8, BARRIER) => past_jump(pc),
            // The JIT's code for comparing strings keeps one word below its frame. Anywhere else, the JVM's checks of
            // the frame fail again.
            None => [pc, sp + 8, fp],
            Some(stub) if stub & HAS_FRAME == 0 || begins(&[0xc3]) => no_frame,
            // Past `push rbp; mov rbp, rsp`.
            Some(stub) if offset(stub) >= 4 && fp.wrapping_sub(sp) < 256 => [word(fp + 8), fp + 16, word(fp)],
            Some(_) => return false,
        }
    };
    registers.into_iter().zip(caller).for_each(|(register, value)| context.gregs[register] = value as i64);
    true
}

/// # Safety
/// It has no conditions here.
#[cfg(all(target_os = "linux", not(target_arch = "x86_64")))]
pub(super) unsafe fn step_out(_: &mut libc::mcontext_t) -> bool {
    false
}
