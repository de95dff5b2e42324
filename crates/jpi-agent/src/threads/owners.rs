//! Names the thread that holds a contended monitor, nearly always without stopping the world.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};

use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;

use super::subjects::Subject;
use crate::jvm::{self, Here, Jni, MonitorRecords, Object, OwnerMark};
use crate::kernel::clock;
use crate::kernel::threads::Thread;

/// Asking JVMTI stops the world, so that may take this long, and then this share of the time.
const FREE_ASKING_NS: i64 = 20_000_000;
const ASKING_SHARE: i64 = 400;
const REMEMBERED_LOCKS: usize = 1024;
/// The group of the threads that run virtual ones.
const CARRIERS: &str = "CarrierThreads";

/// A thread's id in totals, or 0 if it is not known.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Owner {
    pub thread: i32,
    /// It was not seen holding the lock during this stall.
    pub is_inferred: bool,
}

impl Owner {
    fn seen(thread: i32) -> Owner {
        Owner { thread, is_inferred: false }
    }

    /// Every live platform thread is known, so any other `Thread.tid` is a virtual thread's.
    pub fn with_id(thread_id: i64) -> Owner {
        match Thread::find(thread_id) {
            Some(thread) if !thread.is_virtual => Owner::seen(thread.id),
            None if jvm::java_release() < 19 || jvm::is_own_thread(thread_id) => Owner::default(),
            _ => Owner::seen(Thread::all_virtual().id),
        }
    }

    /// 0 unless it was seen.
    pub fn certain(self) -> i32 {
        if self.is_inferred { 0 } else { self.thread }
    }
}

#[derive(Default)]
struct PlatformThreads {
    /// By `Thread.tid`: the JVM's record of it, and the start of its stack.
    places: FxHashMap<i64, (usize, Option<usize>)>,
    /// By where a record or a stack starts: its end, and who holds the monitors that point there.
    spans: BTreeMap<usize, (usize, Owner)>,
}

impl PlatformThreads {
    fn at(&self, address: usize) -> Option<Owner> {
        let (_, &(end, owner)) = self.spans.range(..=address).next_back()?;
        (address < end).then_some(owner)
    }
}

pub struct Owners {
    records: Option<&'static MonitorRecords>,
    threads: RwLock<PlatformThreads>,
    has_carriers: AtomicBool,
    /// By the low bits of a lock's number: that number, and the last two threads that were seen to hold it.
    holders: Vec<Mutex<(i64, [i32; 2])>>,
    always_asks: bool,
    start_ns: i64,
    asking_ns: AtomicI64,
}

impl Owners {
    pub fn new(always_asks: bool) -> Owners {
        Owners {
            records: MonitorRecords::get(),
            threads: RwLock::default(),
            has_carriers: false.into(),
            holders: (0..REMEMBERED_LOCKS).map(|_| Mutex::default()).collect(),
            always_asks,
            start_ns: clock::now_ns(),
            asking_ns: 0.into(),
        }
    }

    pub fn meet(&self, Here { jni, thread }: Here<'_>, known: &Thread) {
        let (Some(records), record @ 1..) = (self.records, jni.vm_thread(thread)) else { return };
        let is_carrier = known.names.lock().group == CARRIERS;
        self.has_carriers.fetch_or(is_carrier, Relaxed);
        let owner = Owner::seen(if is_carrier { Thread::all_virtual().id } else { known.id });
        let (stack, mut threads) = (records.stack_of(record), self.threads.write());
        threads.places.insert(known.java_id, (record, stack.as_ref().map(|stack| stack.start)));
        threads.spans.extend(stack.into_iter().chain(Some(record..record + 1)).map(|it| (it.start, (it.end, owner))));
    }

    pub fn forget(&self, thread_id: i64) {
        if self.threads.read().places.contains_key(&thread_id) {
            let mut threads = self.threads.write();
            let Some((record, stack)) = threads.places.remove(&thread_id) else { return };
            stack.into_iter().chain([record]).for_each(|start| _ = threads.spans.remove(&start));
        }
    }

    /// Who holds the monitor that the calling thread is about to block on. `None` if nobody does just now.
    pub fn of_awaited(&self, jni: Jni<'_>, monitor: Object<'_>) -> Option<Owner> {
        let mark = || self.records?.awaited_owner(jni);
        // The owner may let go while it is being looked for.
        for _ in 0..2 {
            let found = match mark() {
                None => break,
                Some(OwnerMark::Nobody) => return None,
                Some(OwnerMark::Id(thread_id)) => Some(Owner::with_id(thread_id)),
                Some(OwnerMark::Address(address)) => self.threads.read().at(address),
                Some(OwnerMark::Anonymous) => self.locker(monitor),
            };
            if found.is_some() {
                return found.filter(|owner| owner.thread != 0);
            }
        }
        // A virtual thread takes its list of locks along when it unmounts.
        let is_unmounted = self.has_carriers.load(Relaxed) && mark() == Some(OwnerMark::Anonymous);
        self.ask(jni, monitor).or(is_unmounted.then(|| Owner { thread: Thread::all_virtual().id, is_inferred: true }))
    }

    fn locker(&self, monitor: Object<'_>) -> Option<Owner> {
        let threads = self.threads.read();
        let records: Vec<usize> = threads.places.values().map(|&(record, _)| record).collect();
        threads.at(self.records?.find_locker(&records, monitor)?)
    }

    fn ask(&self, jni: Jni<'_>, monitor: Object<'_>) -> Option<Owner> {
        let now_ns = clock::now_ns();
        let allowed_ns = FREE_ASKING_NS + (now_ns - self.start_ns) / ASKING_SHARE;
        (self.always_asks || self.asking_ns.load(Relaxed) <= allowed_ns).then_some(())?;
        let owner = jni.monitor_owner(monitor);
        self.asking_ns.fetch_add(clock::now_ns() - now_ns, Relaxed);
        owner.map(Owner::with_id)
    }

    pub fn note_holder(&self, lock: Subject, thread: i32) {
        let (number, holders) = &mut *self.holders[lock.number as usize % REMEMBERED_LOCKS].lock();
        if std::mem::replace(number, lock.number) != lock.number {
            *holders = [thread, 0];
        } else if holders[0] != thread {
            *holders = [thread, holders[0]];
        }
    }

    /// For a lock that was released before its owner could be read: the last other thread that was seen to hold it.
    pub fn infer(&self, lock: Subject, waiter: i32) -> Owner {
        let (number, holders) = *self.holders[lock.number as usize % REMEMBERED_LOCKS].lock();
        let may_be_other = |&holder: &i32| holder != waiter || waiter == Thread::all_virtual().id;
        let thread = holders.into_iter().find(may_be_other).filter(|_| number == lock.number).unwrap_or(0);
        Owner { thread, is_inferred: thread != 0 }
    }
}
