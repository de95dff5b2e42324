//! The figures of one recording, and the objects that it follows. Every heap event leaves from here, so they are in order.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use slab::Slab;
use tptp_protocol::options::HeapOptions;
use tptp_protocol::trace::{Allocations, Event, HeapSnapshot};

use super::COLLECTIONS;
use super::lanes::{Lane, Tally};
use super::object_events::{Birthplace, ObjectEvents};
use super::places::{ContextId, Places, SiteId};
use crate::jvm::{Jni, Weak};
use crate::kernel::symbols;
use crate::kernel::{Output, TraceWriter, clock};
use crate::os;

const PROFILER: &str = "heap";
const EVENTS_PER_BATCH: usize = 2048;
/// The accounts of ended threads are sent, and so freed, once there are this many.
const MOST_RETIRED: usize = 50_000;
/// Snapshots that nobody asked for come no closer than this, nor than a sixteenth of the run so far.
const SHORTEST_SPACING: Duration = Duration::from_millis(100);

pub type AccountId = u32;

/// One thread's allocations at one site in one context.
struct Account {
    /// What is new since the last snapshot.
    news: Allocations,
    /// Objects that were counted and are not followed.
    unfollowed: i64,
    /// Its followed objects, and the entries of lanes that count for it.
    holders: u32,
    /// For [`ObjectEvents::born`].
    place_hint: u32,
}

impl Account {
    fn no_news(&self) -> Allocations {
        let Allocations { thread, site, context, .. } = self.news;
        Allocations { thread, site, context, ..Default::default() }
    }

    fn news(&self, options: &HeapOptions) -> Option<Allocations> {
        let sampled = self.news.sampled || options.totals_only && self.unfollowed > 0;
        (self.news != self.no_news()).then(|| Allocations { sampled, ..self.news.clone() })
    }
}

/// An object that is followed until it dies.
pub struct Followed {
    pub object: Weak,
    /// In the trace; 0 if it has no event of its own.
    pub id: i64,
    size: i64,
    account: AccountId,
    /// How many objects it stands for.
    weight: u32,
    /// The number of collections when it was born, and when it was last seen alive.
    born: u32,
    seen: u32,
}

/// One that waits in its lane.
pub struct Newborn {
    followed: Followed,
    time_ns: i64,
}

/// The time of a lane's latest objects. Those of one tick share it, unless a collection comes between them.
#[derive(Default)]
pub struct Stamp {
    moment: (i64, u32),
    time_ns: i64,
}

impl Newborn {
    #[inline]
    pub fn new(object: Weak, size: i64, account: AccountId, weight: u32, stamp: &mut Stamp) -> Newborn {
        let (tick, born) = (os::coarse_tick(), COLLECTIONS.load(Relaxed));
        if (tick, born) != stamp.moment {
            *stamp = Stamp { moment: (tick, born), time_ns: clock::now_ns() };
        }
        let followed = Followed { object, id: 0, size, account, weight, born, seen: born };
        Newborn { followed, time_ns: stamp.time_ns }
    }
}

pub struct Ledger {
    options: HeapOptions,
    pub output: Output,
    pub places: Places,
    accounts: Slab<Account>,
    /// By thread, site and context, so that a crowd's threads share theirs.
    account_ids: FxHashMap<(i32, SiteId, ContextId), AccountId>,
    pub followed: Vec<Followed>,
    unsent: ObjectEvents,
    retired: usize,
    next_snapshot: HeapSnapshot,
    /// Some thread that the trace knows, or 0: Eclipse makes one up for an event that names none.
    pub any_thread: i32,
    started: Instant,
    /// For a snapshot after a collection, and for any.
    due: [Instant; 2],
}

impl Ledger {
    pub fn new(options: HeapOptions, output: Output) -> Ledger {
        Ledger {
            options,
            output,
            places: Places::default(),
            accounts: Slab::new(),
            account_ids: FxHashMap::default(),
            followed: Vec::new(),
            unsent: ObjectEvents::default(),
            retired: 0,
            next_snapshot: HeapSnapshot::default(),
            any_thread: 0,
            started: Instant::now(),
            due: [Instant::now(); 2],
        }
    }

    pub fn open_account(&mut self, thread: i32, site: SiteId, context: ContextId) -> AccountId {
        self.any_thread = thread;
        let news =
            Allocations { thread, site: site.cast_signed(), context: context.cast_signed(), ..Default::default() };
        let open = || self.accounts.insert(Account { news, unfollowed: 0, holders: 0, place_hint: 0 }) as AccountId;
        let id = *self.account_ids.entry((thread, site, context)).or_insert_with(open);
        self.accounts[id as usize].holders += 1;
        id
    }

    pub fn site_of(&self, followed: &Followed) -> SiteId {
        self.accounts[followed.account as usize].news.site.cast_unsigned()
    }

    /// Runs `job` on the writing thread, once the trace has the definitions and objects so far.
    pub fn send(&mut self, job: impl FnOnce(&mut TraceWriter) + Send + 'static) {
        let definitions = std::mem::take(&mut self.places.undefined);
        let (objects, names_sites) = (std::mem::take(&mut self.unsent), self.options.alloc_sites);
        self.output.send(move |trace| {
            definitions.into_iter().for_each(|definition| definition.write(trace));
            objects.write(trace, names_sites);
            job(trace);
        });
    }

    pub fn send_events<E: Into<Event> + Send + 'static>(&mut self, events: Vec<E>) {
        if !events.is_empty() {
            self.send(move |trace| events.into_iter().for_each(|event| trace.event(event)));
        }
    }

    /// Sends the objects that wait for their batch to fill.
    pub fn flush(&mut self) {
        if !self.unsent.is_empty() || !self.places.undefined.is_empty() {
            self.send(|_| ());
        }
    }

    /// Starts to follow a lane's new objects.
    pub fn adopt(&mut self, lane: &mut Lane) {
        let ids = symbols::new_object_ids(if self.options.totals_only { 0 } else { lane.newborns.len() });
        for (Newborn { mut followed, time_ns }, id) in lane.newborns.drain(..).zip(ids..) {
            let account = &mut self.accounts[followed.account as usize];
            let state = self.places.site_mut(account.news.site.cast_unsigned());
            let (objects, size) = (i64::from(followed.weight), followed.size);
            (account.holders, account.unfollowed) = (account.holders + 1, account.unfollowed - 1);
            account.news.live_objects += objects;
            account.news.live_bytes += objects * size;
            account.news.sampled |= objects != 1;
            state.live_bytes += objects * size;
            if !self.options.totals_only {
                followed.id = id;
                let place = Birthplace { thread: account.news.thread, site: state.site };
                self.unsent.born(time_ns, id, size, place, &mut account.place_hint);
            }
            self.followed.push(followed);
            if self.unsent.is_full() {
                self.flush();
            }
        }
    }

    /// Takes over all that a lane has counted.
    pub fn take_counts(&mut self, lane: &mut Lane) {
        self.adopt(lane);
        for (tally, objects, bytes) in lane.table.take_counts() {
            match *tally {
                Tally::Account(account, _) => {
                    let account = &mut self.accounts[account as usize];
                    account.news.objects += objects;
                    account.news.bytes += bytes;
                    account.unfollowed += objects;
                }
                Tally::Outside => {
                    self.next_snapshot.outside_objects += objects;
                    self.next_snapshot.outside_bytes += bytes;
                }
                Tally::Repeat => {}
            }
        }
    }

    /// Settles the lane of a thread that is ending.
    pub fn retire(&mut self, mut lane: Lane) {
        self.take_counts(&mut lane);
        for (tally, ..) in lane.table.take_counts() {
            if let Tally::Account(account, _) = *tally {
                self.accounts[account as usize].holders -= 1;
                self.retired += 1;
            }
        }
        // The kernel writes the thread's end next.
        self.flush();
        if self.retired >= MOST_RETIRED && super::cells::is_counting() {
            self.send_accounts();
        }
    }

    /// Finds the followed objects that have been collected, and ages the rest.
    pub fn sweep(&mut self, jni: Jni<'_>, collections: u32) {
        let time_ns = clock::now_ns();
        let mut followed = std::mem::take(&mut self.followed);
        let survives = |it: &mut Followed, accounts: &mut Slab<Account>| {
            let is_alive = it.seen >= collections || !it.object.is_cleared(jni);
            if is_alive && it.seen < collections {
                accounts[it.account as usize].news.age += i64::from(it.weight) * i64::from(collections - it.seen);
                it.seen = collections;
            }
            is_alive
        };
        let mut kept = 0;
        for index in 0..followed.len() {
            if survives(&mut followed[index], &mut self.accounts) {
                followed.swap(kept, index);
                kept += 1;
            }
        }
        for dead in followed.drain(kept..) {
            let (account, objects) = (&mut self.accounts[dead.account as usize], i64::from(dead.weight));
            account.holders -= 1;
            account.news.live_objects -= objects;
            account.news.live_bytes -= objects * dead.size;
            self.places.site_mut(account.news.site.cast_unsigned()).live_bytes -= objects * dead.size;
            if dead.id != 0 {
                self.unsent.freed(time_ns, dead.id, dead.seen - dead.born);
            }
            dead.object.delete(jni);
            if self.unsent.is_full() {
                self.flush();
            }
        }
        self.followed = followed;
        self.flush();
    }

    /// Gives checkpoints what the next snapshot would send.
    pub fn send_provisional(&mut self) {
        let news = self.accounts.iter().filter_map(|(_, account)| account.news(&self.options)).map(Event::from);
        let events =
            news.chain([HeapSnapshot { time_ns: clock::now_ns(), ..self.next_snapshot.clone() }.into()]).collect();
        self.send(move |trace| trace.set_provisional(PROFILER, events));
    }

    fn send_accounts(&mut self) {
        self.send(|trace| trace.set_provisional(PROFILER, Vec::new()));
        let (mut accounts, mut events) = (std::mem::take(&mut self.accounts), Vec::new());
        accounts.retain(|_, account| {
            events.extend(account.news(&self.options));
            account.news = account.no_news();
            if events.len() == EVENTS_PER_BATCH {
                self.send_events(std::mem::take(&mut events));
            }
            account.holders > 0
        });
        self.account_ids.retain(|_, &mut id| accounts.contains(id as usize));
        (self.accounts, self.retired) = (accounts, 0);
        self.send_events(events);
    }

    pub fn is_snapshot_due(&self, after_collection: bool) -> bool {
        Instant::now() >= self.due[usize::from(!after_collection)]
    }

    /// Sends what is new. `after_collection` says that live figures hold next to no new garbage.
    pub fn send_snapshot(&mut self, after_collection: bool) {
        self.send_accounts();
        self.due[1] = Instant::now() + SHORTEST_SPACING.max(self.started.elapsed() / 16);
        if after_collection {
            self.places.sites.iter_mut().for_each(|state| state.growth.observe(state.live_bytes));
            self.due[0] = self.due[1];
        }
        let snapshot = std::mem::take(&mut self.next_snapshot);
        self.send_events(vec![HeapSnapshot { time_ns: clock::now_ns(), after_collection, ..snapshot }]);
    }
}
