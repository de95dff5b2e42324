//! Answers live requests, from a client that has attached or from the program itself.

mod connection;
pub mod interpreted;
mod shutdown;
mod suspension;

use std::cell::Cell;

use jpi_live::protocol::{self, Reply, Request, Status};
use jpi_live::{Ledger, ReaderId};

pub use connection::open as connect;
pub use shutdown::hold_if_asked;

use crate::jvm::Jni;
use crate::kernel::{self, collections, muting};

/// Connections have ids of their own, after these.
const SHARED_READER: ReaderId = 0;
const PROGRAM_READER: ReaderId = 1;

/// Keeps the Java API's decoding of an answer out of the profile.
pub fn mute_program(jni: Jni<'_>, is_muted: bool) {
    thread_local! {
        static MUTED: Cell<Option<muting::Muted>> = const { Cell::new(None) };
    }
    MUTED.set(None);
    // A virtual thread could move to another carrier, and leave this one muted.
    if is_muted && jni.current_thread().is_ok_and(|thread| !jni.is_virtual(thread)) {
        MUTED.set(Some(muting::mute(jni)));
    }
}

/// Takes and returns what a socket would carry.
pub fn serve_program(jni: Jni<'_>, request: &[u8]) -> Vec<u8> {
    let _muted = muting::mute(jni);
    let reply = protocol::decode(request).map_err(|_| "the jar and the agent are of different releases".to_owned());
    let reply =
        reply.and_then(|request| serve_outside(&request).map_or_else(|| serve(jni, request, PROGRAM_READER), Ok));
    protocol::encode(&reply.unwrap_or_else(Reply::Refused))
}

/// The requests that need no thread in the JVM. A thread that is suspended could keep ours from joining it.
fn serve_outside(request: &Request) -> Option<Reply> {
    match *request {
        Request::Resume => suspension::resume(),
        Request::HoldAtShutdown(is_wanted) => shutdown::ask_for_hold(is_wanted),
        Request::Status => {
            let (is_suspended, is_held) = (suspension::is_suspended(), shutdown::is_held());
            return Some(Reply::Status(Status { is_profiled: kernel::is_running(), is_suspended, is_held }));
        }
        _ => return None,
    }
    Some(Reply::Done)
}

fn serve(jni: Jni<'_>, request: Request, reader: ReaderId) -> Result<Reply, String> {
    match request {
        Request::Query { query, shared } => {
            let reader = if shared { SHARED_READER } else { reader };
            with_ledger(jni, move |ledger| Reply::Answer(ledger.answer(reader, &query)))
        }
        Request::Report => with_ledger(jni, |ledger| Reply::Report(ledger.report())),
        Request::Reset => with_ledger(jni, Ledger::reset).map(|()| Reply::Done),
        // By then the concurrent collectors have stopped, and to ask would hang.
        Request::CollectGarbage | Request::Suspend if shutdown::is_held() => Err("the program has ended".to_owned()),
        Request::CollectGarbage => collections::run(jni).map(|()| Reply::Done),
        Request::Suspend if collections::are_disabled() => Err(collections::DISABLED.to_owned()),
        Request::Suspend => suspension::suspend(jni).map(|()| Reply::Done),
        _ => Err("only a client can ask for that".to_owned()),
    }
}

/// Runs `work` on the profile as it is now.
fn with_ledger<T: Send + 'static>(
    jni: Jni<'_>,
    work: impl FnOnce(&mut Ledger) -> T + Send + 'static,
) -> Result<T, String> {
    // Starting the ledger first spares it reading the snapshot back from the trace.
    let started = kernel::with_trace(|trace| trace.ledger().map(drop));
    kernel::snapshot(jni);
    let outcome = started.and_then(|_| kernel::with_trace(|trace| trace.ledger().map(work)));
    let idle = "this JVM is not being profiled; `jpi top`, `jpi attach` and the API's `startProfiling` start that";
    let outcome = outcome.ok_or(idle)?;
    outcome.map_err(|error| format!("cannot read back the trace so far: {error}"))
}
