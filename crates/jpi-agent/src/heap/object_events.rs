//! Each object's allocation and freeing, on their way to the writing thread.
//!
//! What crosses between cores is dear, and so is waking the other one. So these are small, and go in large batches.

use tptp_protocol::trace::{ObjAlloc, ObjFree};

use super::places::Site;
use crate::kernel::TraceWriter;

const BATCH_LEN: usize = 16_384;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Birthplace {
    pub thread: i32,
    pub site: Site,
}

/// The first two hold for the entries after them.
#[derive(Clone, Copy)]
enum Entry {
    Time(i64),
    NextId(i64),
    Born { place: u32, size: i64 },
    Freed { age: u32, id: i64 },
}

#[derive(Default)]
pub struct ObjectEvents {
    entries: Vec<Entry>,
    places: Vec<Birthplace>,
    time_ns: i64,
    next_id: i64,
}

impl ObjectEvents {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.entries.len() + 3 > BATCH_LEN
    }

    #[inline]
    fn set_time(&mut self, time_ns: i64) {
        if std::mem::replace(&mut self.time_ns, time_ns) != time_ns {
            self.entries.reserve_exact(BATCH_LEN.saturating_sub(self.entries.len()));
            self.entries.push(Entry::Time(time_ns));
        }
    }

    /// `hint` is the caller's to keep for that place: where the batch may have it already.
    #[inline]
    pub fn born(&mut self, time_ns: i64, id: i64, size: i64, place: Birthplace, hint: &mut u32) {
        self.set_time(time_ns);
        if std::mem::replace(&mut self.next_id, id + 1) != id {
            self.entries.push(Entry::NextId(id));
        }
        if self.places.get(*hint as usize) != Some(&place) {
            *hint = self.places.len() as u32;
            self.places.push(place);
        }
        self.entries.push(Entry::Born { place: *hint, size });
    }

    #[inline]
    pub fn freed(&mut self, time_ns: i64, id: i64, age: u32) {
        self.set_time(time_ns);
        self.entries.push(Entry::Freed { age, id });
    }

    pub fn write(self, trace: &mut TraceWriter, names_sites: bool) {
        let (mut time_ns, mut object) = (0, 0);
        for entry in self.entries {
            match entry {
                Entry::Time(time) => time_ns = time,
                Entry::NextId(id) => object = id,
                Entry::Born { place, size } => {
                    let Birthplace { thread, site } = self.places[place as usize];
                    let (method, line) =
                        if names_sites { (site.method.cast_signed(), site.line.into()) } else { (0, 0) };
                    let class = site.class.into();
                    trace.event(ObjAlloc { thread, time_ns, object, size, class, method, line, ..Default::default() });
                    object += 1;
                }
                Entry::Freed { age, id } => trace.event(ObjFree { thread: 0, time_ns, object: id, age: age.into() }),
            }
        }
    }
}
