//! The calls that a rule on time or allocation has seen begin and not end, so that one which never returns is judged too.

use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::sync::atomic::AtomicI64;

use parking_lot::{Mutex, MutexGuard};
use rustc_hash::FxHashMap;

use crate::jvm::{Held, Jni, Object};
use crate::kernel::own_bytes;
use crate::kernel::threads::Thread;

/// Threads are spread over so many locks by their ids, which the JDK gives out in order.
const STRIPES: usize = 32;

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
    /// It was not found on its thread's stack.
    Missing,
}

pub struct Caller {
    pub thread: Arc<Held>,
    pub agents_bytes: Option<Arc<AtomicI64>>,
    /// The outermost first.
    pub calls: Vec<Call>,
    /// There can be millions, so none is kept between its calls.
    is_virtual: bool,
}

#[derive(Default)]
pub struct Stripe {
    pub callers: FxHashMap<i64, Caller>,
    /// How many calls that are not watched have begun and not ended.
    unwatched: i64,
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

    /// `thread` is the calling one. False if memory is short.
    pub fn begin(&self, jni: Jni<'_>, probe: Probe, thread: Object<'_>, start: i64) -> bool {
        let (mut stripe, call) = (self.stripe(probe.thread_id), Call { start, state: State::Open });
        if !probe.is_watched {
            stripe.unwatched += 1;
        } else if let Some(caller) = stripe.callers.get_mut(&probe.thread_id) {
            caller.calls.push(call);
        } else {
            drop(stripe);
            let (Some(held), is_virtual) = (jni.hold(thread), jni.is_virtual(thread)) else { return false };
            let caller =
                Caller { thread: held.into(), agents_bytes: own_bytes::shared(), calls: vec![call], is_virtual };
            self.stripe(probe.thread_id).callers.insert(probe.thread_id, caller);
        }
        true
    }

    /// `None` if the call has been taken. Inner calls whose ends went unseen go with it: none had more than it.
    pub fn end(&self, probe: Probe, start: i64) -> Option<Call> {
        let mut stripe = self.stripe(probe.thread_id);
        if !probe.is_watched {
            (stripe.unwatched, stripe.measured) = (stripe.unwatched - 1, stripe.measured + 1);
            return Some(Call { start, state: State::Open });
        }
        let Entry::Occupied(mut entry) = stripe.callers.entry(probe.thread_id) else { return None };
        let calls = &mut entry.get_mut().calls;
        let call = calls.drain(calls.iter().rposition(|call| call.start == start)?..).next()?;
        let _freed_once_unlocked = (entry.get().is_virtual && entry.get().calls.is_empty()).then(|| entry.remove());
        stripe.measured += i64::from(call.state != State::Reported);
        drop(stripe);
        Some(call)
    }

    /// Returns whether the thread, which has ended, left calls whose ends went unseen.
    pub fn forget_thread(&self, thread_id: i64) -> bool {
        let caller = self.stripe(thread_id).callers.remove(&thread_id);
        caller.is_some_and(|caller| !caller.calls.is_empty())
    }

    /// For when ends will go unseen. Returns the threads that have calls, and whether there are others, not watched.
    pub fn take_all(&self) -> (Vec<Caller>, bool) {
        let (mut callers, mut has_unwatched) = (Vec::new(), false);
        for mut stripe in self.stripes() {
            callers.extend(std::mem::take(&mut stripe.callers).into_values());
            has_unwatched |= std::mem::take(&mut stripe.unwatched) > 0;
        }
        callers.retain(|caller| !caller.calls.is_empty());
        (callers, has_unwatched)
    }
}
