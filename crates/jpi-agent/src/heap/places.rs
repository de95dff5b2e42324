//! Numbers the sites and the calling contexts of one trace, and defines them in it.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tptp_protocol::trace::{AllocationContext, AllocationSite, Growth};

use super::callers::{Known, Path};
use super::sampling::Volume;
use crate::kernel::TraceWriter;
use crate::kernel::symbols::{ClassId, FOLDED, MethodId};
use crate::kernel::threads::Thread;

/// Past so many contexts, new ones are folded.
const MOST_CONTEXTS: usize = 100_000;

/// From 1, as in a trace.
pub type SiteId = u32;
/// 0 is the context of a thread's outermost included method.
pub type ContextId = u32;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Site {
    pub class: ClassId,
    pub method: MethodId,
    pub line: u16,
}

pub struct SiteState {
    pub site: Site,
    pub volume: Arc<Volume>,
    pub live_bytes: i64,
    pub growth: Growth,
}

/// Each but the first comes with the thread that met it, for Eclipse's sake.
pub enum Definition {
    Thread(Arc<Thread>),
    Site(i32, SiteId, Site),
    Context(i32, ContextId, ContextId, MethodId),
}

#[derive(Default)]
pub struct Places {
    pub sites: Vec<SiteState>,
    site_ids: FxHashMap<Site, SiteId>,
    children: FxHashMap<(ContextId, MethodId), ContextId>,
    pub known: Known,
    pub undefined: Vec<Definition>,
}

impl Places {
    pub fn is_full(&self) -> bool {
        self.children.len().max(self.known.readings) >= MOST_CONTEXTS
    }

    pub fn site_id(&mut self, site: Site, thread: i32) -> SiteId {
        *self.site_ids.entry(site).or_insert_with(|| {
            self.sites.push(SiteState { site, volume: Arc::default(), live_bytes: 0, growth: Growth::default() });
            self.undefined.push(Definition::Site(thread, self.sites.len() as SiteId, site));
            self.sites.len() as SiteId
        })
    }

    #[inline]
    pub fn site_mut(&mut self, id: SiteId) -> &mut SiteState {
        &mut self.sites[id as usize - 1]
    }

    pub fn add(&mut self, path: &Path, thread: i32) -> ContextId {
        let mut contexts = vec![path.start];
        for &method in &path.callers {
            contexts.push(self.child(contexts[contexts.len() - 1], method, thread));
        }
        self.known.add(path, &contexts);
        contexts[path.callers.len()]
    }

    fn child(&mut self, parent: ContextId, method: MethodId, thread: i32) -> ContextId {
        let next = self.children.len() as ContextId + 1;
        *self.children.entry((parent, method)).or_insert_with(|| {
            self.undefined.push(Definition::Context(thread, next, parent, method));
            next
        })
    }

    pub fn folded(&mut self, thread: i32) -> ContextId {
        self.child(0, FOLDED, thread)
    }
}

impl Definition {
    pub fn write(self, trace: &mut TraceWriter) {
        match self {
            Definition::Thread(thread) => _ = trace.thread(&thread),
            Definition::Site(thread, id, Site { class, method, line }) => {
                trace.class(class, thread);
                trace.method(method, thread);
                let (class, method) = (class.into(), method.cast_signed());
                trace.event(AllocationSite { site: id.cast_signed(), class, method, line: line.into() });
            }
            Definition::Context(thread, id, parent, method) => {
                trace.method(method, thread);
                let [context, parent, method] = [id, parent, method].map(u32::cast_signed);
                trace.event(AllocationContext { context, parent, method });
            }
        }
    }
}
