//! Turns what the JVM and the hooks report into stalls.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use tptp_protocol::options::ThreadOptions;
use tptp_protocol::trace::StallKind;

use super::journal::Entry;
use super::ledger::{Cause, Ledger, Stall, Watched};
use super::owners::{Owner, Owners};
use super::subjects::{Subject, Subjects};
use crate::jvm::{self, Here, Internal, Object, ThreadHook, ThreadState, VmEvent};
use crate::kernel::threads::Thread;
use crate::kernel::{Output, clock};

const MOST_FRAMES: usize = 256;

pub struct Recorder {
    pub options: ThreadOptions,
    pub output: Output,
    pub ledger: Ledger,
    pub subjects: &'static Subjects,
    pub owners: Owners,
    pub is_stopped: AtomicBool,
}

/// A thread, with what every event needs of it.
#[derive(Clone, Copy)]
pub struct Actor<'a> {
    here: Here<'a>,
    id: i64,
    is_virtual: bool,
}

impl Recorder {
    pub fn actor<'a>(&self, here: Here<'a>) -> Option<Actor<'a>> {
        let id = here.jni.thread_id(here.thread).ok().filter(|&id| id != 0)?;
        Some(Actor { here, id, is_virtual: here.jni.is_virtual(here.thread) })
    }

    /// Makes a platform thread known, and puts it in the trace.
    fn meet(&self, actor: Actor<'_>) -> Option<Arc<Thread>> {
        let Here { jni, thread } = actor.here;
        let thread = (!jvm::is_own_thread(actor.id)).then(|| Thread::current(jni, thread, actor.id))??;
        self.ledger.journal.add(&thread, 0, Entry::Started);
        self.owners.meet(actor.here, &thread);
        Some(thread)
    }

    /// What goes into the totals, and the thread to write events for, if any.
    fn cause(&self, actor: Actor<'_>, kind: StallKind) -> Option<(Cause, Option<Arc<Thread>>)> {
        let (id, thread) = if actor.is_virtual {
            let thread = || Thread::current(actor.here.jni, actor.here.thread, actor.id);
            (Thread::all_virtual().id, (!self.options.long_events_only).then(thread).flatten())
        } else {
            let thread = Thread::find(actor.id).or_else(|| self.meet(actor))?;
            (thread.id, Some(thread))
        };
        let (owner, subject) = (Owner::default(), Subject::default());
        Some((Cause { thread: id, owner, kind, subject, stack: 0, is_pinned: false }, thread))
    }

    fn stack(&self, Here { jni, thread }: Here<'_>) -> u32 {
        self.ledger.stacks.intern(jni, &jni.frames_of(thread, MOST_FRAMES), MOST_FRAMES)
    }

    /// `timeout_ns` is 0 for none.
    fn begin(
        &self,
        actor: Actor<'_>,
        kind: StallKind,
        object: Option<Object<'_>>,
        timeout_ns: i64,
        is_inherited: bool,
    ) {
        let (start_ns, jni) = (clock::now_ns(), actor.here.jni);
        let read_owner = || match kind {
            StallKind::Monitor if !self.ledger.is_paused() => self.owners.of_awaited(jni, object?),
            StallKind::Park => jni.thread_id(self.subjects.locks.lock_owner(jni, object?)?).ok().map(Owner::with_id),
            _ => None,
        };
        // First of all, since most locks are held only for a moment.
        let owner = read_owner();
        let Some((mut cause, thread)) = self.cause(actor, kind) else { return };
        cause.stack = self.stack(actor.here);
        if let Some(object) = object {
            if kind == StallKind::Park {
                cause.subject = self.subjects.class_of(jni, object);
                cause.kind = if owner.is_some() || cause.subject.is_jdk_lock() { StallKind::Lock } else { kind };
            }
            // Futures and the like are met once each, and a tag is dear.
            if cause.kind != StallKind::Park || thread.is_some() {
                cause.subject = self.subjects.numbered(jni, object);
            }
        }
        let is_join = |method: &jvm::MethodInfo| method.name == "join" && method.class == "java.lang.Thread";
        if matches!(cause.kind, StallKind::Wait | StallKind::Park)
            && self.ledger.stacks.methods(cause.stack).take(8).any(is_join)
        {
            cause.kind = StallKind::Join;
        }
        if cause.kind.is_blocking() && object.is_some() {
            cause.owner = match owner.or_else(read_owner) {
                Some(owner) => owner,
                None if kind == StallKind::Monitor || cause.subject.is_exclusive_lock() => {
                    self.owners.infer(cause.subject, cause.thread)
                }
                None => Owner::default(),
            };
            if let holder @ 1.. = cause.owner.certain() {
                self.owners.note_holder(cause.subject, holder);
            }
        }
        // Until JDK 24, a virtual thread keeps its carrier for all that it does with a monitor.
        cause.is_pinned =
            actor.is_virtual && matches!(kind, StallKind::Monitor | StallKind::Wait) && jvm::java_release() < 24;
        let may_deadlock = cause.kind.is_blocking() || kind == StallKind::Wait && !actor.is_virtual;
        let watched = (may_deadlock || is_inherited).then(|| {
            let (thread, object) = (jni.hold(actor.here.thread)?, object.and_then(|object| jni.hold(object)));
            let is_endless = cause.kind != StallKind::Lock || timeout_ns == 0;
            Some(Arc::new(Watched { thread, object, is_endless, is_inherited }))
        });
        let (timeout_ms, watched) = (timeout_ns.max(0).cast_unsigned().div_ceil(1_000_000) as i64, watched.flatten());
        self.ledger
            .begin(actor.id, Stall { cause, start_ns, timeout_ms, thread, watched, progress: Default::default() });
    }

    fn end(&self, actor: Actor<'_>, kind: StallKind, timed_out: bool) {
        let ended = self.ledger.end(actor.id, timed_out, |stall| stall.cause.kind.ends_like(kind));
        if let Some(Cause { kind: StallKind::Monitor, subject, thread, .. }) = ended {
            self.owners.note_holder(subject, thread);
        }
    }

    /// A thread that was there before the session, with the stall that it is in.
    pub fn inherit(&self, actor: Actor<'_>) {
        let (Here { jni, thread }, Some(known)) = (actor.here, self.meet(actor)) else { return };
        if known.belongs_to_jvm() {
            return;
        }
        let (kind, object, timeout_ns) = match jni.thread_state(thread) {
            ThreadState::Running => return,
            ThreadState::Blocked => (StallKind::Monitor, None, 0),
            ThreadState::Waiting => (StallKind::Wait, None, 0),
            ThreadState::Sleeping => (StallKind::Sleep, None, 0),
            ThreadState::Parked { is_timed } => {
                (StallKind::Park, self.subjects.locks.park_blocker(jni, thread), if is_timed { -1 } else { 0 })
            }
        };
        self.begin(actor, kind, object, timeout_ns, true);
    }

    fn on_hook(&self, actor: Actor<'_>, hook: ThreadHook<'_>) -> Option<()> {
        let Here { jni, thread } = actor.here;
        match hook {
            ThreadHook::Park { timeout_ns } => {
                self.begin(actor, StallKind::Park, self.subjects.locks.park_blocker(jni, thread), timeout_ns, false);
            }
            ThreadHook::Parked => self.end(actor, StallKind::Park, false),
            ThreadHook::Sleep => self.begin(actor, StallKind::Sleep, None, 0, false),
            ThreadHook::Slept => self.end(actor, StallKind::Sleep, false),
            ThreadHook::Pinned => self.ledger.with_stall(actor.id, |stall| stall.cause.is_pinned = true)?,
            _ if self.ledger.is_paused() => {}
            ThreadHook::Notified { monitor, all } => {
                let ((cause, thread), subject) =
                    (self.cause(actor, StallKind::Notify)?, self.subjects.numbered(jni, monitor));
                self.ledger.count(actor.id, Cause { subject, ..cause });
                let thread = thread.filter(|_| !self.options.long_events_only)?;
                self.ledger.journal.add(&thread, clock::now_ns(), Entry::Notify { subject, all });
            }
            ThreadHook::Start(target) | ThreadHook::Interrupt(target) => {
                let target_id = jni.thread_id(target).ok()?;
                let (kind, entry) = match hook {
                    ThreadHook::Start(_) => (StallKind::Start, Entry::Start(target_id)),
                    _ => (StallKind::Interrupt, Entry::Interrupt(target_id)),
                };
                let (cause, thread) = self.cause(actor, kind)?;
                let subject = self.subjects.class_of(jni, target);
                self.ledger.count(actor.id, Cause { subject, stack: self.stack(actor.here), ..cause });
                // A virtual thread is in the trace only once it has stalled.
                let is_shown =
                    !jni.is_virtual(target) || !self.options.long_events_only && Thread::find(target_id).is_some();
                self.ledger.journal.add(&thread.filter(|_| is_shown)?, clock::now_ns(), entry);
            }
        }
        Some(())
    }

    pub fn on_event(&self, event: VmEvent<'_>) -> Option<()> {
        match event {
            VmEvent::ThreadStart(here) => _ = self.meet(self.actor(here)?),
            VmEvent::ThreadEnd(here) => {
                let id = here.jni.thread_id(here.thread).ok()?;
                self.ledger.end(id, false, |_| true);
                self.owners.forget(id);
                // The kernel writes the thread's end next.
                self.ledger.journal.add(&Thread::find(id)?, 0, Entry::Ending);
                self.ledger.journal.flush();
            }
            VmEvent::MonitorContendedEnter(here, monitor) => {
                self.begin(self.actor(here)?, StallKind::Monitor, Some(monitor), 0, false);
            }
            VmEvent::MonitorContendedEntered(here) => self.end(self.actor(here)?, StallKind::Monitor, false),
            // The JVM reports a wait before it finds that it must throw, and then reports no end.
            VmEvent::MonitorWait { here, monitor, timeout_ms }
                if timeout_ms >= 0 && self.subjects.locks.is_held(here.jni, monitor) =>
            {
                self.begin(
                    self.actor(here)?,
                    StallKind::Wait,
                    Some(monitor),
                    timeout_ms.saturating_mul(1_000_000),
                    false,
                );
            }
            VmEvent::MonitorWaited { here, timed_out } => self.end(self.actor(here)?, StallKind::Wait, timed_out),
            VmEvent::Internal(Internal::ThreadHook(here, hook)) => self.on_hook(self.actor(here)?, hook)?,
            _ => {}
        }
        Some(())
    }
}
