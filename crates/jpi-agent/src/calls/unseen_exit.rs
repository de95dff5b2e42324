//! A constructor whose `super(...)` throws has no exit probe. A probed catch block, or any outer exit, puts the context
//! right. If code with no probes catches the exception, the next call seems to come from the constructor; so when a
//! constructor seems to make a call that it never made before, the real stack is consulted.

use super::tree::{FOLD, NodeId, ROOT};
use super::{Cell, lanes};
use crate::jvm::{Jni, RawFrame};
use crate::kernel::symbols::{self, MethodId};

/// Nearly always the constructor is the direct caller, so a short look comes first.
const DEPTHS: [usize; 2] = [OWN_FRAMES + 1, 1024];
/// The native method, `enterSlowly`, the probe, and the method that is entered.
const OWN_FRAMES: usize = 4;

/// If `constructor`, whose context is the current one, is not the caller of `entered`: leaves it, and returns the next.
pub fn true_caller(
    jni: Jni<'_>,
    cell: &Cell,
    (context, constructor): (NodeId, MethodId),
    entered: MethodId,
) -> Option<NodeId> {
    // The JDK's code may be mounting a virtual thread, when asking for the stack would deadlock.
    if ["java.", "jdk."].iter().any(|package| class_name(entered).starts_with(package)) {
        return None;
    }
    for most in DEPTHS {
        let stack = jni.own_frames(most);
        let callers = stack.get(OWN_FRAMES..)?;
        if callers.iter().any(|&frame| find(jni, frame, &[constructor]).is_some()) {
            return None;
        }
        if stack.len() < most {
            return Some(leave(jni, cell, context, callers));
        }
    }
    None
}

fn leave(jni: Jni<'_>, cell: &Cell, context: NodeId, callers: &[RawFrame]) -> NodeId {
    let mut lane = lanes::lock(cell);
    if let Some(caller) = lane.abandon_constructor(cell, context) {
        return caller;
    }
    // A folded context has no parent to go back to, but its caller's method has a folded context too.
    let folded: Vec<MethodId> =
        lane.tree.nodes.iter().filter(|node| node.parent == FOLD).map(|node| node.method).collect();
    drop(lane);
    let caller = callers.iter().find_map(|&frame| find(jni, frame, &folded));
    caller.and_then(|caller| lanes::lock(cell).tree.child(FOLD, caller)).unwrap_or(ROOT)
}

fn class_name(method: MethodId) -> &'static str {
    &symbols::class(symbols::method(method).identity.class).name
}

/// Which of `candidates` a frame is running.
fn find(jni: Jni<'_>, frame: RawFrame, candidates: &[MethodId]) -> Option<MethodId> {
    let (name, signature) = jni.method_name(frame.method).ok()?;
    candidates.iter().copied().find(|&candidate| {
        let identity = &symbols::method(candidate).identity;
        *identity.name == name
            && *identity.signature == signature
            && jni.method_info(frame.method).is_ok_and(|it| it.class == class_name(candidate))
    })
}
