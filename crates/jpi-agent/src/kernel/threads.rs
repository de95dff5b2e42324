//! The threads that profilers have met, by the id that Java gives them.

use std::cell::Cell;
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::{Output, clock, crowds};
use crate::jvm::{Jni, Object, ThreadNames};

pub struct Thread {
    /// The id in traces.
    pub id: i32,
    /// `Thread.tid`, or 0 for a crowd.
    pub java_id: i64,
    pub is_virtual: bool,
    pub first_seen_ns: i64,
    pub names: Mutex<ThreadNames>,
    /// What stands for it in totals, if not itself.
    pub crowd: Option<Arc<Thread>>,
}

static LIVE: LazyLock<Mutex<FxHashMap<i64, Arc<Thread>>>> = LazyLock::new(Mutex::default);

/// Threads whose end is not written yet, with its time.
static ENDED: Mutex<Vec<(Arc<Thread>, i64)>> = Mutex::new(Vec::new());
const ENDS_PER_BATCH: usize = 1024;

thread_local! {
    /// The JDK still runs code on a thread after reporting its end. That must not bring it back to life.
    static JUST_ENDED: Cell<i64> = const { Cell::new(0) };
}

impl Thread {
    fn new(java_id: i64, is_virtual: bool, names: ThreadNames, crowd: Option<Arc<Thread>>) -> Arc<Thread> {
        static NEXT_ID: AtomicI32 = AtomicI32::new(0);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed).rem_euclid(i32::MAX) + 1;
        Arc::new(Thread { id, java_id, is_virtual, first_seen_ns: clock::now_ns(), names: Mutex::new(names), crowd })
    }

    pub(super) fn crowd(is_virtual: bool, names: ThreadNames) -> Arc<Thread> {
        Thread::new(0, is_virtual, names, None)
    }

    pub fn is_crowd(&self) -> bool {
        self.java_id == 0
    }

    pub fn in_totals(self: &Arc<Thread>) -> &Arc<Thread> {
        self.crowd.as_ref().unwrap_or(self)
    }

    /// The calling thread, whose object is `thread`. `None` before it has an id, and after its end.
    pub fn current(jni: Jni<'_>, thread: Object<'_>, java_id: i64) -> Option<Arc<Thread>> {
        if !Thread::is_alive(java_id) {
            return None;
        }
        Thread::find(java_id).or_else(|| {
            let (is_virtual, names) = (jni.is_virtual(thread), jni.thread_names(thread).unwrap_or_default());
            let crowd = if is_virtual { Some(Thread::all_virtual()) } else { crowds::of(&names) };
            let met = Thread::new(java_id, is_virtual, names, crowd);
            Some(LIVE.lock().entry(java_id).or_insert(met).clone())
        })
    }

    /// Whether the calling thread, whose id this is, has got its id and has not ended.
    pub fn is_alive(java_id: i64) -> bool {
        java_id != 0 && java_id != JUST_ENDED.get()
    }

    pub fn find(java_id: i64) -> Option<Arc<Thread>> {
        LIVE.lock().get(&java_id).cloned()
    }

    /// The id in traces of a thread's object.
    pub fn object_id(java_id: i64) -> i64 {
        tptp_protocol::trace::FIRST_THREAD_OBJECT_ID + java_id
    }

    /// Whether it is one of the JVM's servants, which wait all their lives.
    pub fn belongs_to_jvm(&self) -> bool {
        ["system", "InnocuousThreadGroup"].contains(&self.names.lock().group.as_str())
    }

    pub fn shown_name(&self) -> String {
        shown_name(self.names.lock().name.clone(), self.java_id)
    }

    /// Stands for all virtual threads in totals, since there can be millions.
    pub fn all_virtual() -> Arc<Thread> {
        static ALL: LazyLock<Arc<Thread>> = LazyLock::new(|| {
            let (name, group) = ("virtual threads".to_owned(), "VirtualThreads".to_owned());
            Thread::crowd(true, ThreadNames { name, group, parent_group: String::new() })
        });
        ALL.clone()
    }

    /// Forgets the calling thread, and returns it if it was known.
    pub(super) fn end(jni: Jni<'_>, thread: Object<'_>) -> Option<Arc<Thread>> {
        let java_id = jni.thread_id(thread).ok()?;
        JUST_ENDED.set(java_id);
        let ended = LIVE.lock().remove(&java_id)?;
        if !ended.is_virtual {
            crowds::note_end(&ended.names.lock());
            ended.refresh_names(jni, thread);
        }
        Some(ended)
    }

    /// Threads often name themselves after their first call.
    pub(super) fn refresh_all_names(jni: Jni<'_>, output: &Output) {
        let mut refreshed = Vec::new();
        let _ = jni.with_frame(16, |jni| {
            for thread in jni.all_threads().unwrap_or_default() {
                let known = jni.thread_id(thread).ok().and_then(Thread::find);
                refreshed.extend(known.inspect(|known| known.refresh_names(jni, thread)));
            }
        });
        output.send(move |trace| refreshed.iter().for_each(|thread| trace.update_name(thread)));
    }

    fn refresh_names(&self, jni: Jni<'_>, thread: Object<'_>) {
        let Ok(latest) = jni.thread_names(thread) else { return };
        let mut names = self.names.lock();
        // An ending thread has left its group.
        if latest.group.is_empty() { names.name = latest.name } else { *names = latest }
    }
}

/// Eclipse drops a thread with no name.
pub fn shown_name(name: String, java_id: i64) -> String {
    if name.is_empty() { format!("#{java_id}") } else { name }
}

/// The end of a crowd's thread waits for others, since waking the writer can take longer than the thread ran.
pub(super) fn write_end(thread: Arc<Thread>, output: &Output) {
    let (may_wait, mut ended) = (thread.crowd.is_some(), ENDED.lock());
    ended.push((thread, clock::now_ns()));
    if !may_wait || ended.len() >= ENDS_PER_BATCH {
        drop(ended);
        write_waiting_ends(output);
    }
}

pub(super) fn write_waiting_ends(output: &Output) {
    let ended = std::mem::take(&mut *ENDED.lock());
    if !ended.is_empty() {
        output.send(move |trace| ended.iter().for_each(|(thread, time_ns)| trace.thread_ended(thread, *time_ns)));
    }
}
