//! Stubs that catch what one instruction throws, run a snippet, and throw it on.
//!
//! A stub's frame must suit every handler that the exception may reach next, and merging their frames would take the
//! class hierarchy. So there is a stub for each such handler, with that handler's locals. It leaves by `athrow`, since
//! HotSpot's C1 does not compile a method that jumps to a handler.

use std::ops::Range;

use crate::Patch;
use crate::assemble::HandlerRow;
use crate::layout::Place;
use crate::opcode::ATHROW;

pub struct Stub {
    pub code: Range<usize>,
    /// The instruction where the exception goes next; `None` if it leaves the method.
    pub handler: Option<usize>,
    pub this_uninitialized: bool,
}

/// Appends the stubs of [`Patch::if_it_throws`] to `code`, and their rows to the exception table.
pub fn add_stubs(patch: &Patch<'_>, places: &[Place], code: &mut Vec<u8>, rows: &mut Vec<HandlerRow>) -> Vec<Stub> {
    let body = patch.body;
    let covering = |index: usize| body.handlers.iter().filter(move |handler| handler.covers.contains(&index));
    let mut stubs = Vec::new();
    for (&index, snippet) in &patch.if_it_throws {
        if body.states[index].is_none_or(|state| state.initializes_this) {
            continue;
        }
        let instruction = places[index].opcode..places[index].opcode + body.instructions[index].len as usize;
        for handler in covering(index).map(Some).chain([None]) {
            let (target, catches) = (handler.map(|it| it.target), handler.map_or(0, |it| it.catches));
            let state = body.states[target.unwrap_or(index)];
            let Some(state) = state.filter(|it| !it.this_uninitialized || it.local_0_is_uninitialized_this()) else {
                break;
            };
            let stub = code.len()..code.len() + snippet.code.len() + 1;
            code.extend_from_slice(&snippet.code);
            code.push(ATHROW);
            rows.push(HandlerRow { covers: instruction.clone(), target: stub.start, catches });
            // The handlers around the target cover the stub too, so that a monitor is released if the snippet throws.
            for next in handler.into_iter().chain(target.into_iter().flat_map(covering)) {
                rows.push(HandlerRow {
                    covers: stub.clone(),
                    target: places[next.target].catch,
                    catches: next.catches,
                });
            }
            stubs.push(Stub { code: stub, handler: target, this_uninitialized: state.this_uninitialized });
            if catches == 0 {
                break;
            }
        }
    }
    stubs
}
