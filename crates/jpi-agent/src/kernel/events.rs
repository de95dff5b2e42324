//! Hands the JVM's events to the profilers that declared an interest. An event that nobody wants stays off.

use parking_lot::Mutex;
use plugin_bridge::Interest;
use tptp_protocol::trace::{GcFinish, GcStart};

use super::current;
use super::session::Session;
use crate::jvm::{self, VmEvent};
use crate::say;

/// Turns on the events that `session` wants, and turns off those of the one before.
pub(super) fn subscribe(session: Option<&Session>) {
    static SUBSCRIBED: Mutex<Vec<Interest>> = Mutex::new(Vec::new());
    let profilers = session.iter().flat_map(|session| &session.profilers);
    let mut wanted: Vec<Interest> = profilers.flat_map(|profiler| profiler.interests()).copied().collect();
    // The kernel keeps this one on for itself.
    wanted.retain(|&event| event != Interest::ThreadEnd);
    let mut subscribed = SUBSCRIBED.lock();
    // And this one, once a class has been retransformed.
    subscribed.retain(|&event| event != Interest::ClassPrepare);
    subscribed.iter().filter(|event| !wanted.contains(event)).for_each(|&event| _ = jvm::subscribe(event, false));
    for &event in &wanted {
        if let Err(error) = jvm::subscribe(event, true) {
            say(format_args!("the profile will lack {event:?} events: {error}"));
        }
    }
    *subscribed = wanted;
}

/// A collection goes into the trace here, once, if any profiler wants its events: after what the profilers send at
/// its start, and before what they send at its finish.
pub fn on_event(event: VmEvent<'_>) {
    if let VmEvent::ClassPrepare(here, class) = event {
        super::loaded::on_class_prepare(here.jni, class);
    }
    let Some(session) = current() else { return };
    let kind = event.kind();
    if let VmEvent::GcFinish { time_ns } = event
        && std::mem::take(&mut *session.is_in_collection.lock())
    {
        session.output.send(move |trace| trace.event(GcFinish { time_ns, ..Default::default() }));
    }
    for profiler in session.profilers.iter().filter(|profiler| profiler.interests().contains(&kind)) {
        profiler.on_event(event);
    }
    if let VmEvent::GcStart { time_ns } = event
        && !session.is_paused()
    {
        *session.is_in_collection.lock() = true;
        session.output.send(move |trace| trace.event(GcStart { thread: 0, time_ns }));
    }
}
