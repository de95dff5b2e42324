//! Brings the classes that are already loaded into step with the session: gives them probes, or takes theirs out.
//!
//! A class that is being loaded as the session changes has passed the hook, and is in no list yet. It is caught when
//! the JVM prepares it, which is before any of its code runs.

use std::hash::BuildHasher;
use std::sync::{LazyLock, mpsc};
use std::time::Duration;

use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};
use tptp_protocol::trace::Skipped;

use super::session::Session;
use super::{ENDING, batches, current, hooks, in_jvm, muting, rewrite};
use crate::jvm::{self, Class, Event, Jni};
use crate::say;

/// How long a thread waits for its class. It holds the JVM's locks, so it must not wait for good.
const PATIENCE: Duration = Duration::from_secs(1);

/// What the hook has done with classes of one name. Telling loaders apart would take their identity hashes, and
/// asking for those changes the ones that the program gets.
#[derive(Clone, Copy, Default)]
struct Record {
    /// Whether any of them may have probes.
    has_probes: bool,
    /// The last session that gave one probes.
    probed_in: u64,
    /// The session in which one was last loaded, and whether that gave it probes.
    last_load: (u64, bool),
    is_being_retransformed: bool,
}

/// By the hash of the name.
static RECORDS: LazyLock<Mutex<FxHashMap<u64, Record>>> = LazyLock::new(Mutex::default);

fn hash(name: &str) -> u64 {
    FxBuildHasher.hash_one(name)
}

fn record(name: &str) -> Record {
    RECORDS.lock().get(&hash(name)).copied().unwrap_or_default()
}

/// Records that a class has passed the hook. Returns whether it is being retransformed, and not loaded.
pub(super) fn note(session: &Session, name: &str, is_probed: bool) -> bool {
    let mut records = RECORDS.lock();
    let record = records.entry(hash(name)).or_default();
    record.has_probes |= is_probed;
    if is_probed {
        record.probed_in = session.id;
    }
    if !record.is_being_retransformed {
        record.last_load = (session.id, is_probed);
    }
    record.is_being_retransformed
}

pub(super) fn had_probes_from(session: &Session, name: &str) -> bool {
    record(name).probed_in == session.id
}

/// Call it once `session` is the current one.
pub(super) fn update(jni: Jni<'_>, session: Option<&Session>) {
    // It stays on, since a loader may take any time.
    let _ = jvm::set_event(Event::ClassPrepare, true);
    let is_chosen = |class: Class<'_>, name: &str| {
        is_wanted(jni, session, (class, name), true) && !jni.has_no_code(class) || record(name).has_probes
    };
    pass(jni, session, is_chosen);
    super::program::saw_earlier_classes();
}

fn is_wanted(jni: Jni<'_>, session: Option<&Session>, class: (Class<'_>, &str), is_counted: bool) -> bool {
    session.is_some_and(|it| jni.with_frame(2, |jni| rewrite::is_wanted(jni, it, class, is_counted)).unwrap_or(false))
}

fn pass(jni: Jni<'_>, session: Option<&Session>, is_chosen: impl Fn(Class<'_>, &str) -> bool) {
    let outcome = jni.with_frame(16, |jni| {
        let (mut classes, mut names) = (jni.loaded_classes()?, Vec::new());
        classes.retain(|&class| {
            let name = jni.class_name(class).ok().filter(|name| is_chosen(class, name));
            name.map(|name| names.push(hash(&name))).is_some()
        });
        let change_all = |change: fn(&mut Record)| {
            let mut records = RECORDS.lock();
            names.iter().for_each(|&name| change(records.entry(name).or_default()));
        };
        change_all(|record| (record.has_probes, record.is_being_retransformed) = (false, true));
        // One of these would be refused, and each refusal costs a dozen attempts at the batch.
        let (failed, sound): (Vec<_>, Vec<_>) = classes.into_iter().partition(|&class| jni.has_failed(class));
        failed.chunks(1).for_each(|class| retransform(jni, session, class));
        batches::run(session, &sound, |batch| retransform(jni, session, batch));
        change_all(|record| record.is_being_retransformed = false);
        Ok(())
    });
    if let Err(error) = outcome.flatten() {
        say(format_args!("cannot list the loaded classes: {error}"));
    }
}

/// One class that is refused fails its whole batch, so a failed batch is halved until that class stands alone.
fn retransform(jni: Jni<'_>, session: Option<&Session>, classes: &[Class<'_>]) {
    let Err(error) = jni.retransform(classes) else { return };
    let [class] = *classes else {
        return classes.chunks(classes.len().div_ceil(2)).for_each(|half| retransform(jni, session, half));
    };
    let class = jni.class_name(class).unwrap_or_default();
    let skipped = Skipped { class, reason: error.in_words(), ..Skipped::default() };
    if let Some(session) = session.filter(|session| !session.profilers.is_empty()) {
        hooks::note_unhooked(session, &skipped);
        session.output.send(move |trace| {
            trace.tell(format!("{} is not profiled: {}", skipped.class.escape_debug(), skipped.reason));
            trace.event(skipped);
        });
    }
}

/// Another thread does the work: this one holds the class's lock, which a retransformation elsewhere may be awaiting.
pub(super) fn on_class_prepare(jni: Jni<'_>, class: Class<'_>) {
    let (Ok(name), session) = (jni.class_name(class), current()) else { return };
    let Record { last_load: (loaded_in, got_probes), is_being_retransformed, .. } = record(&name);
    // Retransforming a class prepares it, so those that were listed do not come here later.
    let is_in_step = is_being_retransformed || session.as_ref().is_some_and(|session| session.id == loaded_in);
    if is_in_step || !(got_probes || is_wanted(jni, session.as_deref(), (class, &name), false)) {
        return;
    }
    RECORDS.lock().entry(hash(&name)).or_default().last_load = (0, false);
    // This may be the thread that runs the command.
    let may_wait = !ENDING.is_locked();
    let (done, wait) = mpsc::channel::<()>();
    let catch_up = move || {
        muting::mute_for_good();
        in_jvm(|jni| super::between_commands(|| pass(jni, current().as_deref(), |_, other| other == name)));
        drop(done);
    };
    if std::thread::Builder::new().name("jpi-classes".into()).spawn(catch_up).is_ok() && may_wait {
        let _ = wait.recv_timeout(PATIENCE);
    }
}
