//! Looks at long stalls while they last: names their owners, and reports deadlocks.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};
use tptp_protocol::trace::{DeadlockLink, StallKind, cycles};

use super::ledger::{Cause, Stall, Watched};
use super::owners::Owner;
use super::recorder::Recorder;
use crate::jvm::{Jni, ThreadState};
use crate::kernel::threads::Thread;
use crate::kernel::{self, clock, symbols};
use crate::say;

const LONG_NS: i64 = 50_000_000;
/// It rests a hundred times as long as it worked, within these bounds.
const SHORTEST_REST: Duration = Duration::from_millis(100);
const LONGEST_REST: Duration = Duration::from_secs(5);
/// How many of the oldest stalls one look covers. A deadlock's stalls are soon among them.
const MOST_STALLS: usize = 20_000;
const MOST_MONITORS: usize = 256;

struct Long {
    thread_id: i64,
    start_ns: i64,
    cause: Cause,
    watched: Arc<Watched>,
}

impl Long {
    fn is(&self, stall: &Stall) -> bool {
        stall.watched.as_ref().is_some_and(|watched| Arc::ptr_eq(watched, &self.watched))
    }
}

pub fn watch(jni: Jni<'_>, recorder: &Recorder) {
    let (mut rest, mut deadlocked) = (SHORTEST_REST, FxHashSet::default());
    while !recorder.is_stopped.load(Relaxed) {
        std::thread::park_timeout(rest);
        if !recorder.is_stopped.load(Relaxed) && !recorder.ledger.is_paused() {
            let started = Instant::now();
            look(jni, recorder, &mut deadlocked);
            rest = (started.elapsed() * 100).clamp(SHORTEST_REST, LONGEST_REST);
        }
    }
}

/// `deadlocked` holds the threads that were reported, each with its stall's start.
fn look(jni: Jni<'_>, recorder: &Recorder, deadlocked: &mut FxHashSet<(i64, i64)>) {
    let (ledger, before_ns, mut long) = (&recorder.ledger, clock::now_ns() - LONG_NS, Vec::new());
    ledger.each_stall(|thread_id, stall| {
        if let Some(watched) = stall.watched.as_ref().filter(|_| stall.start_ns < before_ns) {
            long.push(Long { thread_id, start_ns: stall.start_ns, cause: stall.cause, watched: watched.clone() });
        } else if stall.start_ns < before_ns {
            ledger.write_begin(stall);
        }
    });
    long.retain(|stall| !deadlocked.contains(&(stall.thread_id, stall.start_ns)));
    long.sort_unstable_by_key(|stall| (!stall.cause.kind.is_blocking(), stall.start_ns));
    long.truncate(MOST_STALLS);

    let (mut monitor_owners, mut holders) = (FxHashMap::default(), FxHashMap::default());
    for index in 0..long.len() {
        let owner = jni.with_frame(8, |jni| owner(jni, recorder, &mut long, index, &mut monitor_owners)).ok().flatten();
        let stall = &long[index];
        ledger.with_stall(stall.thread_id, |open| {
            if stall.is(open) {
                open.cause.subject = stall.cause.subject;
                if open.cause.owner.certain() == 0 && open.cause.kind.is_blocking() {
                    open.cause.owner = owner.map_or(open.cause.owner, Owner::with_id);
                }
                ledger.write_begin(open);
            }
        });
        holders.extend(owner.filter(|_| stall.watched.is_endless).map(|owner| (stall.thread_id, owner)));
    }
    for cycle in cycles(long.iter().map(|stall| stall.thread_id), |thread| holders.get(thread).copied()) {
        let cycle: Vec<&Long> =
            cycle.iter().filter_map(|&id| long.iter().find(|stall| stall.thread_id == id)).collect();
        // A thread that stalled all the while has let go of nothing, so the answers hold together.
        if cycle.iter().all(|stall| ledger.with_stall(stall.thread_id, |open| stall.is(open)) == Some(true)) {
            deadlocked.extend(cycle.iter().map(|stall| (stall.thread_id, stall.start_ns)));
            report(jni, recorder, &cycle);
        }
    }
    ledger.journal.flush();
}

/// The `Thread.tid` of the thread that keeps a stall from ending.
fn owner(
    jni: Jni<'_>,
    recorder: &Recorder,
    long: &mut [Long],
    index: usize,
    monitor_owners: &mut FxHashMap<i64, Option<i64>>,
) -> Option<i64> {
    let stall = &long[index];
    let Watched { thread, object, is_inherited, .. } = &*stall.watched;
    let state = (*is_inherited || !stall.cause.kind.is_blocking()).then(|| jni.thread_state(thread.get()));
    if *is_inherited && state == Some(ThreadState::Running) {
        recorder.ledger.end(stall.thread_id, false, |open| stall.is(open));
        return None;
    }
    if stall.cause.kind == StallKind::Lock {
        return jni.thread_id(recorder.subjects.locks.lock_owner(jni, object.as_ref()?.get())?).ok();
    }
    // A wait is blocked too, from its notify until it has the monitor back.
    if state.is_some_and(|state| state != ThreadState::Blocked) {
        return None;
    }
    let Some(monitor) = object else {
        let (class, owner) = jni.ask_management_for_lock(stall.thread_id).ok()?;
        long[index].cause.subject.class = symbols::class_id(&class, "");
        return (owner > 0).then_some(owner);
    };
    let number = stall.cause.subject.number;
    if monitor_owners.len() >= MOST_MONITORS {
        return *monitor_owners.get(&number)?;
    }
    let holds_it = |other: &&Long| {
        let owned = |jni: Jni<'_>| {
            jni.owned_monitors(other.watched.thread.get()).iter().any(|&it| jni.is_same(it, monitor.get()))
        };
        other.cause.thread == Thread::all_virtual().id && jni.with_frame(8, owned).unwrap_or(false)
    };
    let virtual_owner = || long.iter().take(MOST_MONITORS).find(holds_it).map(|other| other.thread_id);
    *monitor_owners.entry(number).or_insert_with(|| jni.monitor_owner(monitor.get()).or_else(virtual_owner))
}

fn report(jni: Jni<'_>, recorder: &Recorder, cycle: &[&Long]) {
    let link = |stall: &&Long| Some((Thread::current(jni, stall.watched.thread.get(), stall.thread_id)?, stall.cause));
    let Some(links) = cycle.iter().map(link).collect::<Option<Vec<_>>>() else { return };
    let stacks = recorder.ledger.stacks.clone();
    let name = |thread: &Thread| format!("{:?}", thread.shown_name());
    let mut text = "deadlock:".to_owned();
    for ((thread, cause), (holder, _)) in links.iter().zip(links.iter().cycle().skip(1)) {
        let class = cause.subject.class_name().escape_debug();
        text += &format!("\n  {} wants a {class} that {} holds", name(thread), name(holder));
        for frame in stacks.spelled(cause.stack).iter().take(12) {
            text += &format!("\n      at {}:{}", frame.method.escape_debug(), frame.line);
        }
    }
    // A program that hangs is often killed.
    recorder.ledger.snapshot();
    let time_ns = clock::now_ns();
    recorder.output.send(move |trace| {
        for (position, ((thread, cause), (holder, _))) in links.iter().zip(links.iter().cycle().skip(1)).enumerate() {
            let (thread, holder, stack) =
                (trace.thread(thread), trace.thread(holder), stacks.define(trace, cause.stack));
            let (class, monitor) = (cause.subject.class_name().to_owned(), cause.subject.number);
            trace.event(DeadlockLink { time_ns, position: position as i64, thread, class, monitor, holder, stack });
        }
    });
    kernel::flush();
    recorder.output.send_and_wait(|_| ());
    say(text);
}
