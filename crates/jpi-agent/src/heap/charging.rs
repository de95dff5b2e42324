//! Works out whom to charge for a context and class that a thread has not met before.
//!
//! The probes give the site, and only a hash of its callers. The real stack is read once for each hash.

use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::lanes::Tally;
use super::places::{Definition, Site};
use super::profiler::Recording;
use super::sampling::Sampler;
use super::table::{Key, Layout};
use super::{Allocation, lines};
use crate::jvm::{Jni, MethodInfo, MethodRef, RawFrame};
use crate::kernel::muting;
use crate::kernel::symbols::{self, ClassId, FOLDED, MethodId};
use crate::kernel::threads::Thread;

/// A deeper stack keeps its innermost frames, under `[folded]`.
const MOST_FRAMES: usize = 512;
/// Past so many entries in all threads' tables, new contexts are folded.
const MOST_ENTRIES: usize = 500_000;

pub struct Charge {
    /// Folded, if there is no room for the context.
    pub key: Key,
    pub layout: Layout,
    pub tally: Tally,
}

/// The methods that the filters include, as stacks name them.
#[derive(Default)]
pub struct Included(Mutex<Names>);

#[derive(Default)]
struct Names {
    by_class: FxHashMap<ClassId, FxHashSet<MethodId>>,
    by_frame: FxHashMap<MethodRef, Option<MethodId>>,
}

impl Included {
    pub fn add(&self, method: MethodId) {
        self.0.lock().by_class.entry(symbols::method(method).identity.class).or_default().insert(method);
    }

    fn has_class(&self, class: ClassId) -> bool {
        self.0.lock().by_class.contains_key(&class)
    }

    fn method_of(&self, jni: Jni<'_>, frame: RawFrame) -> Option<MethodId> {
        if let Some(&known) = self.0.lock().by_frame.get(&frame.method) {
            return known;
        }
        let MethodInfo { class, name, signature, .. } = jni.method_info(frame.method).ok()?;
        let is_it = |&method: &MethodId| {
            let identity = &symbols::method(method).identity;
            *identity.name == name && *identity.signature == signature
        };
        let mut names = self.0.lock();
        let methods = symbols::find_class(&class).and_then(|class| names.by_class.get(&class));
        let found = methods.and_then(|methods| methods.iter().copied().filter(is_it).max());
        names.by_frame.insert(frame.method, found);
        found
    }

    /// The included methods on this thread's stack, the outermost first, and the frame of the innermost.
    fn stack(&self, jni: Jni<'_>) -> (Vec<MethodId>, Option<RawFrame>) {
        let frames = jni.own_frames(MOST_FRAMES);
        let included: Vec<_> = frames.iter().filter_map(|&frame| Some((self.method_of(jni, frame)?, frame))).collect();
        let cut = (frames.len() == MOST_FRAMES && !included.is_empty()).then_some(FOLDED);
        let methods = cut.into_iter().chain(included.iter().rev().map(|&(method, _)| method)).collect();
        (methods, included.first().map(|&(_, frame)| frame))
    }
}

pub fn charge(jni: Jni<'_>, recording: &Recording, new: &Allocation<'_>, key: Key, folds: bool) -> Option<Charge> {
    let _muted = muting::mute(jni);
    jni.with_frame(16, |jni| {
        let class = jni.class_of(new.object).ok()?;
        let name = jni.class_name(class).ok()?;
        let layout = match name.as_bytes() {
            [b'[', element, ..] => recording.layouts.get()?.of_array(*element),
            _ => Layout::instance(jni.size_of(new.object).ok()?),
        };
        let (key, tally) = match key.class_hash < 0 && jni.overrides_clone(class) {
            true => (key, Tally::Repeat),
            false => tally(jni, recording, new, &name, key, folds)?,
        };
        recording.entries.fetch_add(1, Relaxed);
        Some(Charge { key, layout, tally })
    })
    .ok()?
}

fn tally(
    jni: Jni<'_>,
    recording: &Recording,
    new: &Allocation<'_>,
    class: &str,
    key: Key,
    folds: bool,
) -> Option<(Key, Tally)> {
    let has_unprobed_frames = recording.earlier_threads.get()?.contains(&new.thread);
    let probed = lines::of_context(key.context);
    // A plain constructor has no probes, and a frame that is older than the session has none either.
    let is_included = || symbols::find_class(class).is_some_and(|class| recording.included.has_class(class));
    if probed.is_none() && !has_unprobed_frames && !is_included() {
        // This may be a mount of a virtual thread. A walk of the heap waits for that, and holds the ledger meanwhile.
        return Some((key, Tally::Outside));
    }
    let hash = (key.context.word(), if has_unprobed_frames { new.thread } else { 0 });
    let (known, is_full) = {
        let ledger = recording.ledger.lock();
        let ledger = ledger.as_ref()?;
        let known = ledger.places.by_hash.get(&hash).copied();
        (
            known,
            folds || recording.entries.load(Relaxed) >= MOST_ENTRIES || (known.is_none() && ledger.places.is_full()),
        )
    };
    let is_folded = is_full && probed.is_some();
    let mut callers = Vec::new();
    let (method, line) = match probed {
        Some((method, line)) => {
            if known.is_none() && !is_folded {
                callers = recording.included.stack(jni).0;
                // Constructors of the new object may stand above the site.
                callers.truncate(callers.iter().rposition(|&it| it == method).unwrap_or(callers.len()));
            }
            (method, line)
        }
        None => {
            let innermost;
            (callers, innermost) = recording.included.stack(jni);
            let (Some(method), Some(frame)) = (callers.pop(), innermost) else { return Some((key, Tally::Outside)) };
            (method, jni.method_info(frame.method).map_or(0, |info| info.line_at(frame.offset) as u16))
        }
    };
    let thread = match new.thread == new.carrier {
        true => Thread::current(jni, jni.current_thread().ok()?, new.thread)?,
        false => Thread::all_virtual(),
    };
    let mut ledger = recording.ledger.lock();
    let ledger = ledger.as_mut()?;
    let places = &mut ledger.places;
    places.undefined.push(Definition::Thread(thread.clone()));
    let context = match known {
        _ if is_folded => places.folded(thread.id),
        Some(context) => context,
        None => places.context_id(&callers, thread.id),
    };
    if probed.is_some() && !is_folded {
        places.by_hash.insert(hash, context);
    }
    let site = places.site_id(Site { class: symbols::class_id(class, ""), method, line }, thread.id);
    let sampler = recording.options.totals_only.then(|| Sampler::new(places.site_mut(site).volume.clone()));
    let tally = Tally::Account(ledger.open_account(thread.id, site, context), sampler);
    Some((if is_folded { key.folded() } else { key }, tally))
}
