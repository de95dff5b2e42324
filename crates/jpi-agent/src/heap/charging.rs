//! Works out whom to charge for a context and class that a thread has not met before.

use std::sync::atomic::Ordering::Relaxed;

use super::callers::{Call, Path, Reading, Visit};
use super::lanes::Tally;
use super::places::{ContextId, Definition, Site};
use super::profiler::Recording;
use super::sampling::Sampler;
use super::table::{Key, Layout};
use super::{Allocation, lines};
use crate::jvm::Jni;
use crate::kernel::muting;
use crate::kernel::symbols;
use crate::kernel::threads::Thread;

/// A deeper stack keeps its innermost frames, under `[folded]`.
const MOST_FRAMES: usize = 512;
/// The JVM takes long over each frame, so a short look comes first.
const NEAR_FRAMES: usize = 28;
/// Past so many entries in all threads' tables, new contexts are folded.
const MOST_ENTRIES: usize = 500_000;

pub struct Charge {
    /// Folded, if there is no room for the context.
    pub key: Key,
    pub layout: Layout,
    pub tally: Tally,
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
        let (key, tally) = match key.class.hash < 0 && jni.overrides_clone(class) {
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
    let (context, method, line) = match probed {
        Some((method, line)) => {
            let thread = if has_unprobed_frames { new.thread } else { 0 };
            let visit = (Call { hash: key.context.callers, method, thread }, key.context.line);
            (probed_context(jni, recording, visit, class, folds)?, method, line)
        }
        None => {
            let mut stack = recording.included.stack(jni, MOST_FRAMES);
            let (Some(method), Some(frame)) = (stack.methods.pop(), stack.innermost) else {
                return Some((key, Tally::Outside));
            };
            let line = jni.method_info(frame.method).map_or(0, |info| info.line_at(frame.offset) as u16);
            (Found::New(Path::of(stack)), method, line)
        }
    };
    let thread = match new.thread == new.carrier {
        true => Thread::current(jni, jni.current_thread().ok()?, new.thread)?,
        false => Thread::all_virtual(),
    };
    let thread = if recording.options.totals_only { thread.in_totals() } else { &thread };
    let mut ledger = recording.ledger.lock();
    let ledger = ledger.as_mut()?;
    let places = &mut ledger.places;
    places.undefined.push(Definition::Thread(thread.clone()));
    let is_folded = matches!(context, Found::Folded);
    let context = match context {
        Found::Known(context) => context,
        Found::Folded => places.folded(thread.id),
        Found::New(path) => places.add(&path, thread.id),
    };
    let site = places.site_id(Site { class: symbols::class_id(class, ""), method, line }, thread.id);
    let sampler = recording.options.totals_only.then(|| Sampler::new(places.site_mut(site).volume.clone()));
    let tally = Tally::Account(ledger.open_account(thread.id, site, context), sampler);
    Some((if is_folded { key.folded() } else { key }, tally))
}

enum Found {
    Known(ContextId),
    New(Path),
    Folded,
}

/// Finds the callers of a site's method. `None` once the recording has ended.
fn probed_context(jni: Jni<'_>, recording: &Recording, visit: Visit, class: &str, folds: bool) -> Option<Found> {
    {
        let ledger = recording.ledger.lock();
        let places = &ledger.as_ref()?.places;
        match places.known.get(visit) {
            _ if folds || recording.entries.load(Relaxed) >= MOST_ENTRIES => return Some(Found::Folded),
            Some(context) => return Some(Found::Known(context)),
            None if places.is_full() => return Some(Found::Folded),
            None => {}
        }
    }
    let read = |most_frames| Reading::new(visit, recording.included.stack(jni, most_frames), class);
    let near = read(NEAR_FRAMES);
    let from_known = recording.ledger.lock().as_ref()?.places.known.path(&near);
    Some(Found::New(from_known.unwrap_or_else(|| if near.is_cut() { read(MOST_FRAMES) } else { near }.path())))
}
