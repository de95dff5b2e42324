//! Runs profiling sessions, one at a time: puts probes in and takes them out, names threads, classes and methods,
//! and carries the profilers' events to one trace.

mod batches;
pub mod clock;
pub mod collections;
mod coverage;
pub mod crowds;
mod events;
pub mod fields;
mod hooks;
pub mod jdk;
mod loaded;
pub mod muting;
mod output;
pub mod own_bytes;
pub mod probes;
mod program;
mod rewrite;
mod session;
pub mod stacks;
mod swaps;
pub mod symbols;
pub mod thread_cells;
pub mod threads;
mod tidying;
mod trace_writer;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use jpi_instrument::{ClassFile, Patch};
use parking_lot::{Mutex, RwLock};
use plugin_bridge::Profiler;
use tptp_protocol::options::Settings;
use tptp_protocol::trace::Skipped;

pub use events::on_event;
pub use output::{Checkpoint, Output, Sink};
pub use program::{look_everywhere as look_for_program, note_program_start, program_has_started};
pub use trace_writer::TraceWriter;

use self::session::Session;
use self::symbols::MethodId;
use self::threads::Thread;
use crate::jvm::{self, Class, Direct, Event, Here, Jni, JvmError, Object, VmEvent};
use crate::{probekit_agent, say};

/// What a [`Profiler`] inside this library has beyond a plug-in: probes of its own. It lasts for one session, and gets
/// its events from just before its start on, paused or not.
pub trait Probing: Profiler<Direct> {
    /// Adds probes to a method that the filters include.
    fn probe(&self, _: &mut ClassFile<'_>, _: &mut Patch<'_>, _: MethodId) -> jpi_instrument::Result<()> {
        Ok(())
    }
    /// False if [`Self::probe`] never adds any.
    fn probes_methods(&self) -> bool {
        true
    }
    /// Whether a class may need [`Self::hook`], included by the filters or not. Its bytes are given when at hand.
    fn hooks_class(&self, _name: &str, _is_included: bool, _bytes: Option<&[u8]>) -> bool {
        false
    }
    /// Adds probes to any method of such a class.
    fn hook(&self, _: &mut ClassFile<'_>, _: &mut Patch<'_>) -> jpi_instrument::Result<()> {
        Ok(())
    }
    /// A class, or one of its methods, cannot have hooks.
    fn on_unhooked(&self, _: &Skipped) {}
}

#[derive(Debug, thiserror::Error)]
pub enum SessionError {
    #[error("a profiling session is already running in this JVM")]
    Busy,
    #[error("the JVM is ending")]
    Ending,
    #[error(transparent)]
    Jvm(#[from] JvmError),
    #[error(transparent)]
    System(#[from] std::io::Error),
    #[error(transparent)]
    Probes(#[from] jpi_instrument::Error),
}

static CURRENT: RwLock<Option<Arc<Session>>> = RwLock::new(None);
/// Lets one command run at a time. It holds true once the JVM is ending.
static ENDING: Mutex<bool> = Mutex::new(false);
/// Held while a thread of ours is in the JVM. It holds true once none may join the JVM any more.
static JVM_HAS_ENDED: Mutex<bool> = Mutex::new(false);
static HAD_INTERNAL_ERROR: AtomicBool = AtomicBool::new(false);

fn current() -> Option<Arc<Session>> {
    CURRENT.read().clone()
}

/// Starts a session that writes one whole trace to `sink`. Classes that are already loaded get their probes too.
pub fn start(jni: Jni<'_>, settings: Settings, sink: Box<dyn Sink>) -> Result<(), SessionError> {
    let ending = ENDING.lock();
    if *ending {
        return Err(SessionError::Ending);
    }
    if current().is_some() {
        return Err(SessionError::Busy);
    }
    let _muted = muting::mute(jni);
    probes::install(jni, &settings)?;
    // These stay on: a thread's state outlives the session, since its frames do.
    jvm::set_event(Event::ThreadEnd, true)?;
    if jvm::java_release() >= 21 {
        jvm::set_event(Event::VirtualThreadEnd, true)?;
    }
    let session = Session::open(jni, settings, sink)?;
    hook_classes()?;
    *CURRENT.write() = Some(session.clone());
    loaded::update(jni, Some(&session));
    events::subscribe(Some(&session));
    session.profilers.iter().for_each(|profiler| profiler.start(jni));
    Ok(())
}

/// Goes on with the same trace under other settings.
pub fn reconfigure(jni: Jni<'_>, settings: Settings) -> Result<(), SessionError> {
    let _one_at_a_time = ENDING.lock();
    let earlier = current().ok_or(SessionError::Ending)?;
    let _muted = muting::mute(jni);
    probes::install(jni, &settings)?;
    let session = Session::continuing(jni, settings, earlier.output.clone())?;
    earlier.stop(jni, session.profilers.is_empty());
    *CURRENT.write() = Some(session.clone());
    loaded::update(jni, Some(&session));
    events::subscribe(Some(&session));
    session.profilers.iter().for_each(|profiler| profiler.start(jni));
    Ok(())
}

/// Sends the totals that are new since the last snapshot, and returns once the sink has them.
pub fn snapshot(jni: Jni<'_>) {
    command(jni, |session| session.snapshot(jni));
}

/// Offers a client's custom command to every profiler. Returns whether any knew it.
pub fn offer_command(jni: Jni<'_>, text: &str) -> bool {
    let mut is_known = false;
    command(jni, |session| session.profilers.iter().for_each(|profiler| is_known |= profiler.command(jni, text)));
    is_known
}

/// Stops or restarts the sending of events. The probes stay in.
pub fn set_paused(jni: Jni<'_>, paused: bool) {
    command(jni, |session| session.set_paused(jni, paused));
}

/// Ends the trace and takes the probes out. A new session may follow.
pub fn stop(jni: Jni<'_>) {
    command(jni, |session| {
        *CURRENT.write() = None;
        events::subscribe(None);
        session.close(jni);
        // With the hook off, newer JVMs would drop each class's original bytes, and next time rebuild them from its merged
        // constant pool. A NaN equals no entry there, so a pool with one would triple at each attach.
        loaded::update(jni, None);
        // A failure does no harm: the profilers ignore classes when there is no session.
        let _ = jvm::set_event(Event::ClassFileLoad, probekit_agent::is_on() || swaps::is_watching());
        tidying::soon();
    });
}

/// Ends the trace as the JVM ends. The probes stay in, since daemon threads may be running them.
pub fn shut_down(jni: Jni<'_>) {
    *JVM_HAS_ENDED.lock() = true;
    let mut ending = ENDING.lock();
    *ending = true;
    let _muted = muting::mute(jni);
    let session = CURRENT.write().take();
    drop(session.inspect(|session| session.close(jni)));
    jvm::await_own_threads();
}

/// Joins a thread of the agent's own to the JVM for the length of `work`. `None` once the JVM is ending.
pub fn in_jvm<T>(work: impl FnOnce(Jni<'_>) -> T) -> Option<T> {
    let has_ended = JVM_HAS_ENDED.lock();
    if *has_ended {
        return None;
    }
    jvm::with_attached_thread(c"jpi", work).inspect_err(|error| say(error)).ok()
}

pub fn is_running() -> bool {
    current().is_some()
}

/// Sends the events that wait in the profilers' buffers.
pub fn flush() {
    current().inspect(|session| session.flush());
}

/// Runs `job` on the writing thread, and waits until the sink has its events. `None` if there is no trace.
pub fn with_trace<T: Send + 'static>(job: impl FnOnce(&mut TraceWriter) -> T + Send + 'static) -> Option<T> {
    current()?.output.ask(|trace| {
        let answer = job(trace);
        trace.flush();
        answer
    })
}

/// Runs `work` while no command does.
pub fn between_commands<T>(work: impl FnOnce() -> T) -> T {
    let _one_at_a_time = ENDING.lock();
    work()
}

fn command(jni: Jni<'_>, work: impl FnOnce(&Session)) {
    let _one_at_a_time = ENDING.lock();
    if let Some(session) = current() {
        let _muted = muting::mute(jni);
        work(&session);
    }
}

/// From now on classes come to [`on_class_file`].
pub fn hook_classes() -> jvm::Result<()> {
    jvm::set_event(Event::ClassFileLoad, true).inspect(|()| swaps::watch())
}

/// The bytes that the class is to have, if they are not the JVM's. `loaded` is given unless it is being loaded.
pub fn on_class_file(
    jni: Jni<'_>,
    loaded: Option<Class<'_>>,
    loader: Option<Object<'_>>,
    name: Option<&[u8]>,
    bytes: &[u8],
) -> Option<Vec<u8>> {
    program::look_at_this_thread(jni);
    let swapped = loaded.zip(name).and_then(|class| swaps::latest_bytes(jni, class, bytes));
    let probed = probekit_agent::rewrite(jni, loader, name, swapped.as_deref().unwrap_or(bytes));
    let changed = probed.or_else(|| swapped.as_deref().map(Vec::from));
    let latest = changed.as_deref().unwrap_or(bytes);
    let changed = current().and_then(|session| rewrite::class(jni, &session, loader, name, latest)).or(changed)?;
    name.inspect(|name| swaps::note_original(name, bytes));
    Some(changed)
}

pub fn on_thread_end(jni: Jni<'_>, thread: Object<'_>) {
    on_event(VmEvent::ThreadEnd(Here { jni, thread }));
    crate::heap::on_thread_end(jni, thread);
    crate::rules::on_thread_end(jni, thread);
    let Some(ended) = Thread::end(jni, thread) else { return };
    crate::calls::on_thread_end(&ended);
    crate::plugins::on_thread_end(&ended);
    current().inspect(|session| threads::write_end(ended, &session.output));
}

/// Records that a panic was caught, so that no trace passes for whole.
pub fn note_internal_error() {
    if !HAD_INTERNAL_ERROR.swap(true, Ordering::Relaxed) {
        say("an internal error occurred; the program goes on, but the profile may be incomplete");
    }
}
