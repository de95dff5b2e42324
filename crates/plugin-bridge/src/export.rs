//! Presents a [`Profiler`] through the C ABI. A panic stops here, and turns the plug-in off.
//!
//! The callbacks rely on the ABI: `plugin` is what [`create`] returned, and their other arguments are valid, and theirs
//! alone, until they return.

use std::ffi::{c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::abi::*;
use crate::handles::ThreadState;
use crate::{Batch, ClassId, Event, Here, Host, Interest, Object, Profiler, Setup, Thread, borrowed};

/// Makes the library a plug-in. It takes the constructor, a `fn(&mut Setup) -> Result<impl Profiler, String>`.
#[macro_export]
macro_rules! export_plugin {
    ($constructor:expr) => {
        #[unsafe(no_mangle)]
        extern "C" fn jpi_plugin() -> *const $crate::abi::JpiPlugin {
            struct Exported;
            impl $crate::export::Constructor for Exported {
                fn construct(setup: &mut $crate::Setup) -> $crate::export::Constructed {
                    $crate::export::boxed($constructor, setup)
                }
            }
            static TABLE: $crate::abi::JpiPlugin = $crate::export::table::<Exported>();
            &TABLE
        }
    };
}

pub type Constructed = Result<Box<dyn Profiler>, String>;

pub trait Constructor {
    fn construct(setup: &mut Setup) -> Constructed;
}

pub fn boxed<P: Profiler + 'static>(
    new: impl FnOnce(&mut Setup) -> Result<P, String>,
    setup: &mut Setup,
) -> Constructed {
    Ok(Box::new(new(setup)?))
}

pub const fn table<C: Constructor>() -> JpiPlugin {
    JpiPlugin {
        abi_version: JPI_ABI_VERSION,
        create: Some(create::<C>),
        on_stage: Some(on_stage),
        on_command: Some(on_command),
        on_event: Some(on_event),
        on_batch: Some(on_batch),
        drop_state: Some(drop_state),
    }
}

struct Instance {
    host: Host,
    profiler: Box<dyn Profiler>,
}

fn contain<T>(host: Host, work: impl FnOnce() -> T) -> Option<T> {
    let report = |panic: Box<dyn std::any::Any + Send>| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        host.fail(&format!("it panicked: {}", message.unwrap_or("no message")));
        // Dropping it could panic again.
        std::mem::forget(panic);
    };
    catch_unwind(AssertUnwindSafe(work)).map_err(report).ok()
}

/// # Safety
/// `plugin` must be what [`create`] returned.
unsafe fn call<T>(plugin: *mut c_void, work: impl FnOnce(&dyn Profiler, Host) -> T) -> Option<T> {
    // SAFETY: an instance is never freed, and is only ever shared.
    let instance = unsafe { plugin.cast::<Instance>().as_ref() }?;
    contain(instance.host, || work(&*instance.profiler, instance.host))
}

unsafe extern "C" fn create<C: Constructor>(
    host: *const JpiHost,
    options: *const JpiOption,
    count: usize,
) -> *mut c_void {
    // SAFETY: the table lasts as long as the process, and there are `count` options.
    let (host, options) = unsafe {
        let owned = |option: &JpiOption| (borrowed(option.key).to_owned(), borrowed(option.value).to_owned());
        (Host(&*host), std::slice::from_raw_parts(options, count).iter().map(owned).collect())
    };
    let construct = || {
        let mut setup = Setup { host, options, known: Vec::new() };
        let profiler = C::construct(&mut setup)?;
        if let Some((key, _)) = setup.options.first() {
            let known = if setup.known.is_empty() { "none".to_owned() } else { setup.known.join(", ") };
            return Err(format!("it has no use for the option `{key}`; it takes {known}"));
        }
        // SAFETY: it takes any bits.
        unsafe { (host.0.declare)(host.0, Interest::bits(profiler.interests())) };
        Ok(Box::new(Instance { host, profiler }))
    };
    let instance = contain(host, construct).and_then(|outcome| outcome.map_err(|reason| host.fail(&reason)).ok());
    instance.map_or(std::ptr::null_mut(), |instance| Box::into_raw(instance).cast())
}

unsafe extern "C" fn on_stage(plugin: *mut c_void, stage: u32) {
    let work = |profiler: &dyn Profiler, host| match stage {
        JPI_STAGE_START => profiler.start(host),
        JPI_STAGE_SNAPSHOT => profiler.snapshot(host),
        JPI_STAGE_FLUSH => profiler.flush(),
        JPI_STAGE_PAUSE | JPI_STAGE_RESUME => profiler.set_paused(host, stage == JPI_STAGE_PAUSE),
        JPI_STAGE_STOP => profiler.stop(host),
        _ => {}
    };
    // SAFETY: see the top of the file.
    unsafe { call(plugin, work) };
}

unsafe extern "C" fn on_command(plugin: *mut c_void, text: *const c_char) -> bool {
    // SAFETY: see the top of the file.
    unsafe { call(plugin, |profiler, host| profiler.command(host, borrowed(text))) }.unwrap_or(true)
}

/// # Safety
/// `raw` must be null, or a callback's thread, which lasts for `'a`.
unsafe fn thread<'a>(raw: *mut JpiThread) -> Option<Thread<'a>> {
    // SAFETY: no other callback has this thread, and its state is null or what an earlier one put there.
    unsafe {
        let raw = raw.as_mut()?;
        if raw.state.is_null() {
            raw.state = Box::into_raw(Box::<ThreadState>::default()).cast();
        }
        Some(Thread { state: &*raw.state.cast(), raw })
    }
}

fn typed<'a>(raw: &'a JpiEvent, here: Option<Here<'a>>) -> Option<Event<'a>> {
    Some(match raw.kind {
        JPI_THREAD_START => Event::ThreadStart(here?),
        JPI_THREAD_END => Event::ThreadEnd(here?),
        JPI_MONITOR_CONTENDED_ENTER => Event::MonitorContendedEnter(here?, Object(here?)),
        JPI_MONITOR_CONTENDED_ENTERED => Event::MonitorContendedEntered(here?),
        JPI_MONITOR_WAIT => Event::MonitorWait { here: here?, monitor: Object(here?), timeout_ms: raw.value },
        JPI_MONITOR_WAITED => Event::MonitorWaited { here: here?, timed_out: raw.value != 0 },
        JPI_CLASS_LOAD => Event::ClassLoad(here?, ClassId(raw.class_id)),
        JPI_CLASS_PREPARE => Event::ClassPrepare(here?, ClassId(raw.class_id)),
        JPI_GC_START => Event::GcStart { time_ns: raw.time_ns },
        JPI_GC_FINISH => Event::GcFinish { time_ns: raw.time_ns },
        _ => return None,
    })
}

unsafe extern "C" fn on_event(plugin: *mut c_void, event: *const JpiEvent) {
    // SAFETY: see the top of the file. A profiler cannot keep an event.
    unsafe {
        let (event, thread) = (&*event, thread((*event).thread));
        call(plugin, |profiler, host| {
            typed(event, thread.map(|thread| Here { thread, host, event })).inspect(|&event| profiler.on_event(event));
        });
    }
}

unsafe extern "C" fn on_batch(plugin: *mut c_void, raw: *mut JpiThread, steps: *const JpiStep, count: usize) {
    // SAFETY: see the top of the file. There are `count` steps, and a profiler cannot keep a batch.
    unsafe {
        let (Some(thread), steps) = (thread(raw), std::slice::from_raw_parts(steps, count)) else { return };
        call(plugin, |profiler, _| profiler.on_event(Event::Batch(Batch { thread, steps })));
    }
}

unsafe extern "C" fn drop_state(plugin: *mut c_void, state: *mut c_void) {
    // SAFETY: see the top of the file. The state is one that `thread` made, and the agent forgets it now.
    unsafe { call(plugin, |_, _| drop(Box::from_raw(state.cast::<ThreadState>()))) };
}
