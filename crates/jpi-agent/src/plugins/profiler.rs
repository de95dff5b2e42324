//! A plug-in as the kernel sees it, for one session.

use jpi_instrument::{ClassFile, Patch, steps};
use parking_lot::Mutex;
use plugin_bridge::abi::*;
use plugin_bridge::loader::EventFields;
use plugin_bridge::{Interest, Profiler};

use super::services::Scene;
use super::{Loaded, cells, classes};
use crate::jvm::{Direct, Jni, VmEvent};
use crate::kernel::symbols::{self, MethodId};
use crate::kernel::{Output, Probing, clock, muting, probes};

pub struct PluginProfiler {
    plugin: &'static Loaded,
    output: Output,
    interests: Vec<Interest>,
    /// A plug-in's lock may be held by a thread that a collection has stopped, so it hears of them afterwards.
    collections: Mutex<Vec<EventFields>>,
}

impl PluginProfiler {
    pub fn new(plugin: &'static Loaded, output: Output) -> PluginProfiler {
        let interests = Interest::ALL.into_iter().filter(|&interest| plugin.declares(interest as u32)).collect();
        PluginProfiler { plugin, output, interests, collections: Mutex::default() }
    }

    /// Delivers all that waits, and then the stage.
    fn stage(&self, stage: u32) {
        self.deliver();
        self.plugin.library.stage(stage);
    }

    fn deliver(&self) {
        self.plugin.deliver_all();
        let collections = std::mem::take(&mut *self.collections.lock());
        collections.into_iter().for_each(|fields| self.plugin.library.event(fields, None));
    }

    fn set_recording(&self, is_recording: bool) {
        self.plugin.state.switch(|switches| switches.is_recording = is_recording);
    }
}

impl Loaded {
    fn declares(&self, events: u32) -> bool {
        self.declared.events & events != 0
    }
}

impl Probing for PluginProfiler {
    fn probe(&self, class: &mut ClassFile<'_>, patch: &mut Patch<'_>, method: MethodId) -> jpi_instrument::Result<()> {
        let (plugin, identity) = (self.plugin, &symbols::method(method).identity);
        if !plugin.methods.includes(&symbols::class(identity.class).name, &identity.name) {
            return Ok(());
        }
        let word = cells::word(plugin.slot, method);
        if plugin.declares(JPI_CALLS) {
            steps::add_calls(class, patch, probes::PLUGIN_CLASS, word, plugin.declares(JPI_CALL_TIMES))?;
        }
        if plugin.declares(JPI_ALLOCATIONS) {
            steps::add_allocations(class, patch, probes::PLUGIN_CLASS, word, |name| classes::id(name).cast_signed())?;
        }
        Ok(())
    }

    fn probes_methods(&self) -> bool {
        self.plugin.declares(JPI_CALLS | JPI_ALLOCATIONS)
    }
}

impl Profiler<Direct> for PluginProfiler {
    fn interests(&self) -> &[Interest] {
        &self.interests
    }

    fn on_event(&self, event: VmEvent<'_>) {
        let (plugin, kind) = (self.plugin, event.kind() as u32);
        if !plugin.state.control().has(kind) {
            return;
        }
        let mut fields = EventFields { kind, time_ns: clock::now_ns(), ..EventFields::default() };
        let (here, monitor) = match event {
            VmEvent::GcStart { time_ns } | VmEvent::GcFinish { time_ns } => {
                return self.collections.lock().push(EventFields { time_ns, ..fields });
            }
            _ if muting::is_muted() => return,
            VmEvent::ThreadStart(here) | VmEvent::ThreadEnd(here) | VmEvent::MonitorContendedEntered(here) => {
                (here, None)
            }
            VmEvent::MonitorContendedEnter(here, monitor) => (here, Some(monitor)),
            VmEvent::MonitorWait { here, monitor, timeout_ms } => {
                fields.value = timeout_ms;
                (here, Some(monitor))
            }
            VmEvent::MonitorWaited { here, timed_out } => {
                fields.value = timed_out.into();
                (here, None)
            }
            VmEvent::ClassLoad(here, class) | VmEvent::ClassPrepare(here, class) => {
                fields.class_id = classes::id(&here.jni.class_name(class).unwrap_or_default());
                (here, None)
            }
            VmEvent::Internal(_) => return,
        };
        plugin.with_lane(here, here.jni.thread_id(here.thread).unwrap_or(0), |lane| {
            lane.deliver(plugin, kind == JPI_THREAD_END);
            // Under the lane's lock, this cannot change and the session stop before the event is delivered.
            if plugin.state.control().has(kind) {
                plugin.library.event(fields, Some((&mut lane.thread, &Scene { here, monitor })));
            }
        });
    }

    fn start(&self, _: Jni<'_>) {
        let _one_at_a_time = self.plugin.staging.lock();
        *self.plugin.state.output.lock() = Some(self.output.clone());
        self.plugin.library.stage(JPI_STAGE_START);
        self.set_recording(true);
    }

    fn snapshot(&self, _: Jni<'_>) {
        let _one_at_a_time = self.plugin.staging.lock();
        self.stage(JPI_STAGE_SNAPSHOT);
    }

    fn flush(&self) {
        let _one_at_a_time = self.plugin.staging.lock();
        if self.plugin.state.is_recording() {
            self.stage(JPI_STAGE_FLUSH);
        }
    }

    fn set_paused(&self, _: Jni<'_>, paused: bool) {
        let _one_at_a_time = self.plugin.staging.lock();
        if paused {
            self.set_recording(false);
            self.stage(JPI_STAGE_PAUSE);
        } else {
            self.stage(JPI_STAGE_RESUME);
            self.set_recording(true);
        }
    }

    fn command(&self, _: Jni<'_>, text: &str) -> bool {
        let _one_at_a_time = self.plugin.staging.lock();
        self.deliver();
        self.plugin.library.command(text)
    }

    fn stop(&self, _: Jni<'_>) {
        let _one_at_a_time = self.plugin.staging.lock();
        self.set_recording(false);
        self.stage(JPI_STAGE_STOP);
        *self.plugin.state.output.lock() = None;
    }
}
