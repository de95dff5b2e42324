//! Steps out of code that `AsyncGetCallTrace` cannot walk from, where the return address is certain. The result is the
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

/// Dispatch stubs leave the stack alone, and those that copy arrays begin by making a frame.
pub fn note_stub(name: &str, address: usize, size: usize) {
    let has_frame = name.ends_with("arraycopy");
    let is_known = has_frame || name == "vtable stub" || name == "itable stub";
    let stub = address as u64 | (size as u64) << SIZE_SHIFT | if has_frame { HAS_FRAME } else { 0 };
    if is_known && address >> SIZE_SHIFT == 0 && size < 1 << 15 && stubs().all(|known| known != stub) {
        STUBS.get(COUNT.fetch_add(1, Ordering::Relaxed)).inspect(|slot| slot.store(stub, Ordering::Relaxed));
    }
}

/// Changes `context` to its caller's, if that is certain.
///
/// # Safety
/// It must be a copy of the context in which a signal found the calling thread, in Java code.
#[cfg(target_arch = "x86_64")]
pub(super) unsafe fn step_out(context: &mut libc::mcontext_t) -> bool {
    let registers = [libc::REG_RIP, libc::REG_RSP, libc::REG_RBP].map(|register| register as usize);
    let [pc, sp, fp] = registers.map(|register| context.gregs[register] as u64);
    let offset = |stub: u64| pc.wrapping_sub(stub & ((1 << SIZE_SHIFT) - 1));
    let stub = stubs().find(|&stub| offset(stub) < (stub & !HAS_FRAME) >> SIZE_SHIFT);
    // SAFETY: a byte is read only if those before it show that the running code goes on that far. The words are
    // near the top of this thread's stack, under which its Java frames lie.
    let caller = unsafe {
        let word = |address: u64| (address as *const u64).read_unaligned();
        let begins = |bytes: &[u8]| bytes.iter().zip(pc..).all(|(&byte, at)| (at as *const u8).read() == byte);
        // The stack bang and the `push rbp; sub rsp` that open a compiled method; the poll and `ret` that close it.
        let edges: [&[u8]; 5] =
            [&[0x89, 0x84, 0x24], &[0x55, 0x48, 0x83, 0xec], &[0x49, 0x3b, 0xa7], &[0x49, 0x3b, 0x67], &[0xc3]];
        match stub {
            None if edges.into_iter().any(begins) => [word(sp), sp + 8, fp],
            // The `pop rbp` before that poll.
            None if begins(&[0x5d, 0x49, 0x3b]) => [word(sp + 8), sp + 16, word(sp)],
            Some(stub) if stub & HAS_FRAME == 0 || begins(&[0xc3]) => [word(sp), sp + 8, fp],
            // Past `push rbp; mov rbp, rsp`.
            Some(stub) if offset(stub) >= 4 && fp.wrapping_sub(sp) < 128 => [word(fp + 8), fp + 16, word(fp)],
            _ => return false,
        }
    };
    registers.into_iter().zip(caller).for_each(|(register, value)| context.gregs[register] = value as i64);
    true
}

/// # Safety
/// It has no conditions here.
#[cfg(not(target_arch = "x86_64"))]
pub(super) unsafe fn step_out(_: &mut libc::mcontext_t) -> bool {
    false
}
