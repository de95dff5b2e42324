//! The calls that a rule on time or allocation has seen begin and not end, so that one which never returns is judged too.

use std::collections::hash_map::Entry;
use std::mem::take;
use std::sync::Arc;
use std::sync::atomic::AtomicI64;

use parking_lot::{Mutex, MutexGuard};
use rustc_hash::FxHashMap;

use crate::jvm::{Held, Jni, Object};
use crate::kernel::own_bytes;
use crate::kernel::threads::Thread;

/// Threads are spread over so many locks by their ids, which the JDK gives out in order.
const STRIPES: usize = 32;
/// In bytes. HotSpot keeps about 96 KiB of a stack for itself, so with less than this the probe at a call's end may overflow.
const SAFE_STACK_ROOM: usize = 128 << 10;

/// What a probe knows of its call.
#[derive(Clone, Copy)]
pub struct Probe {
    thread_id: i64,
    /// Whether the call's end is sure to be seen. Any other would seem to hang.
    is_watched: bool,
}

impl Probe {
    /// The JDK runs code on a thread before it has an id, and after its end.
    pub fn new(thread_id: i64, is_watched: bool) -> Probe {
        Probe { thread_id, is_watched: is_watched && Thread::is_alive(thread_id) }
    }
}

#[derive(Clone, Copy)]
pub struct Call {
    /// The clock, or the thread's count of bytes.
    pub start: i64,
    pub state: State,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Open,
    /// It has been judged while it ran.
    Reported,
    /// It may have ended unseen, so only its end can be judged.
    Doubtful,
}

/// What other threads need to judge a thread's calls.
pub struct Runner {
    pub id: i64,
    pub thread: Held,
    pub agents_bytes: Option<Arc<AtomicI64>>,
    /// There can be millions, so none is kept between its calls.
    pub is_virtual: bool,
}

pub struct Caller {
    pub runner: Arc<Runner>,
    /// The outermost first.
    pub calls: Vec<Call>,
}

#[derive(Default)]
pub struct Stripe {
    pub callers: FxHashMap<i64, Caller>,
    /// How many calls that are not in `callers` have begun and not been seen to end.
    unseen: i64,
    /// How many calls have been judged at their ends.
    pub measured: i64,
}

/// Nobody calls the JVM under this lock, since a thread can be suspended there. To drop a [`Caller`] is such a call.
#[derive(Default)]
#[repr(align(128))]
struct Slot(Mutex<Stripe>);

#[derive(Default)]
pub struct OpenCalls([Slot; STRIPES]);

impl OpenCalls {
    pub fn stripe(&self, thread_id: i64) -> MutexGuard<'_, Stripe> {
        self.0[thread_id as usize % STRIPES].0.lock()
    }

    /// Locks each stripe in turn.
    pub fn stripes(&self) -> impl Iterator<Item = MutexGuard<'_, Stripe>> {
        self.0.iter().map(|slot| slot.0.lock())
    }

    pub fn has_any(&self, is_wanted: impl Fn(&Call) -> bool) -> bool {
        self.stripes().any(|stripe| stripe.callers.values().flat_map(|caller| &caller.calls).any(&is_wanted))
    }

    /// `thread` is the calling one. Returns a token for [`Self::end`], unless memory is short: a watched call's depth,
    /// since nested calls can have one start, or any other's start.
    pub fn begin(&self, jni: Jni<'_>, probe: Probe, thread: Object<'_>, start: i64) -> Option<i64> {
        let is_cramped = jni.stack_room().is_some_and(|room| room < SAFE_STACK_ROOM);
        let call = Call { start, state: if is_cramped { State::Doubtful } else { State::Open } };
        let mut stripe = self.stripe(probe.thread_id);
        if !probe.is_watched {
            stripe.unseen += 1;
            return Some(start);
        }
        if let Some(caller) = stripe.callers.get_mut(&probe.thread_id) {
            caller.calls.push(call);
            return Some(caller.calls.len() as i64 - 1);
        }
        drop(stripe);
        let (id, is_virtual) = (probe.thread_id, jni.is_virtual(thread));
        let runner = Arc::new(Runner { id, thread: jni.hold(thread)?, agents_bytes: own_bytes::shared(), is_virtual });
        self.stripe(id).callers.insert(id, Caller { runner, calls: vec![call] });
        Some(0)
    }

    /// Returns `None` if the call has been judged for good. Inner calls whose ends went unseen had no more than it.
    pub fn end(&self, probe: Probe, token: i64) -> Option<Call> {
        let mut stripe = self.stripe(probe.thread_id);
        if !probe.is_watched {
            (stripe.unseen, stripe.measured) = (stripe.unseen - 1, stripe.measured + 1);
            return Some(Call { start: token, state: State::Open });
        }
        let Entry::Occupied(mut entry) = stripe.callers.entry(probe.thread_id) else { return None };
        let Caller { runner, calls } = entry.get_mut();
        let call = *calls.get(token as usize)?;
        calls.truncate(token as usize);
        let _freed_once_unlocked = (runner.is_virtual && calls.is_empty()).then(|| entry.remove());
        stripe.measured += i64::from(call.state != State::Reported);
        drop(stripe);
        Some(call)
    }

    pub fn forget_thread(&self, thread_id: i64) {
        let mut stripe = self.stripe(thread_id);
        let freed_once_unlocked = stripe.callers.remove(&thread_id);
        stripe.unseen += freed_once_unlocked.as_ref().map_or(0, |caller| caller.calls.len() as i64);
        drop(stripe);
    }

    /// Returns whether a call that could not be watched was not seen to end.
    pub fn clear(&self) -> bool {
        let empty = |mut stripe: MutexGuard<'_, Stripe>| (take(&mut stripe.unseen), take(&mut stripe.callers));
        self.stripes().map(empty).filter(|&(unseen, _)| unseen > 0).count() > 0
    }
}
