//! How much of a thread's stack is left, from HotSpot's record of the thread.

use std::sync::LazyLock;

use super::Jni;
use super::vm_structs::offset_of;

/// The offsets of a stack's base and size in its thread's record.
pub(super) static STACK_BOUNDS: LazyLock<Option<[usize; 2]>> = LazyLock::new(|| {
    let in_thread = |field| offset_of(&[c"Thread", c"JavaThread"], field);
    Some([in_thread(c"_stack_base")?, in_thread(c"_stack_size")?])
});

impl Jni<'_> {
    /// In bytes, the JVM's guard pages included. A virtual thread runs on its carrier's stack.
    pub fn stack_room(self) -> Option<usize> {
        let record = self.own_record()?;
        // SAFETY: the offsets are this JVM's, and the record is the running thread's. Neither field changes.
        let [base, size] = (*STACK_BOUNDS)?.map(|offset| unsafe { ((record + offset) as *const usize).read() });
        (&raw const record).addr().checked_sub(base.checked_sub(size)?)
    }
}
