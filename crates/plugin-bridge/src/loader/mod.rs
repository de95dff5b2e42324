//! The agent's side of the C ABI: loads a library, and calls it through safe methods.
//!
//! A plug-in is native code that the user chose to run. Every call of it is sound as far as it keeps to the ABI.

mod table;

use std::ffi::{CString, c_void};
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use self::table::{EventContext, Link};
use crate::abi::*;
use crate::{ObjectDetails, c_string};

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("{0}")]
    Library(libloading::Error),
    #[error("the library has no function `jpi_plugin`; a Rust plug-in gets it from export_plugin!")]
    NoEntryPoint,
    #[error("it was built for version {0} of the plug-in ABI, and this jpi has version {JPI_ABI_VERSION}; rebuild it")]
    Version(u32),
    /// The plug-in's own words.
    #[error("{0}")]
    Refused(String),
}

/// What the agent does for a plug-in. See [`JpiHost`].
pub trait Services: Send + Sync {
    fn set_enabled(&self, events: u32, enabled: bool);
    fn method(&self, id: u32) -> Option<MethodDetails>;
    /// The name, and the source file.
    fn class(&self, id: u32) -> Option<(String, String)>;
    fn record(&self, subject: &str, figure: &str, value: i64);
    fn note(&self, text: &str);
    /// The plug-in has just been turned off.
    fn failed(&self, reason: &str);
    fn now_ns(&self) -> i64;
}

pub struct MethodDetails {
    pub class_id: u32,
    /// The class, the method and its signature.
    pub names: [String; 3],
    pub lines: (u32, u32),
    pub is_static: bool,
}

/// Answers a plug-in's questions about the event that it is being given.
pub trait Inspector {
    fn object(&self) -> Option<ObjectDetails>;
    /// Each frame's class, method and signature, and its line.
    fn stack(&self, most: usize) -> Vec<([String; 3], u32)>;
}

/// What a plug-in asked for as it was created.
#[derive(Debug, Clone, Default)]
pub struct Declaration {
    pub events: u32,
    pub include: Vec<String>,
    pub exclude: Vec<String>,
    pub threads: Vec<String>,
}

/// A thread as one plug-in knows it.
pub struct ThreadSlot {
    raw: JpiThread,
    _names: [CString; 2],
}

// SAFETY: it owns its text, and the ABI lets any thread bring a thread's state to the plug-in.
unsafe impl Send for ThreadSlot {}

impl ThreadSlot {
    pub fn new(id: i64, name: &str, group: &str, is_virtual: bool) -> ThreadSlot {
        let names = [name, group].map(c_string);
        let [name, group] = names.each_ref().map(|text| text.as_ptr());
        ThreadSlot { raw: JpiThread { id, name, group, is_virtual, state: std::ptr::null_mut() }, _names: names }
    }
}

/// The fields of a [`JpiEvent`] that are plain numbers.
#[derive(Clone, Copy, Default)]
pub struct EventFields {
    pub kind: u32,
    pub class_id: u32,
    pub time_ns: i64,
    pub value: i64,
}

/// A plug-in that has been created. Its library is never unloaded, since it may have threads of its own.
pub struct Plugin {
    callbacks: JpiPlugin,
    instance: *mut c_void,
    link: &'static Link,
}

// SAFETY: the ABI lets any thread call a plug-in.
unsafe impl Send for Plugin {}
// SAFETY: as above.
unsafe impl Sync for Plugin {}

impl Plugin {
    /// A bare file name is looked for as the system's loader does.
    pub fn load<'a>(
        library: &Path,
        options: impl IntoIterator<Item = (&'a str, &'a str)>,
        services: &'static dyn Services,
    ) -> Result<(Plugin, Declaration), LoadError> {
        let callbacks = callbacks(library)?;
        let (link, host) = Link::leak(services);
        let texts: Vec<[CString; 2]> = options.into_iter().map(|(key, value)| [key, value].map(c_string)).collect();
        let options: Vec<_> =
            texts.iter().map(|[key, value]| JpiOption { key: key.as_ptr(), value: value.as_ptr() }).collect();
        // SAFETY: the table lasts as long as the process, and the options outlive the call.
        let create =
            |create: unsafe extern "C" fn(_, _, _) -> _| unsafe { create(host, options.as_ptr(), options.len()) };
        let instance = callbacks.create.map_or(std::ptr::null_mut(), create);
        let declaration = link.finish_creation().map_err(LoadError::Refused)?;
        Ok((Plugin { callbacks, instance, link }, declaration))
    }

    /// The callback, unless the plug-in lacks it or is turned off.
    fn live<F>(&self, callback: Option<F>) -> Option<F> {
        callback.filter(|_| !self.link.has_failed.load(Relaxed))
    }

    pub fn stage(&self, stage: u32) {
        // SAFETY: the instance is the plug-in's own.
        self.live(self.callbacks.on_stage).inspect(|on_stage| unsafe { on_stage(self.instance, stage) });
    }

    pub fn command(&self, text: &str) -> bool {
        let text = c_string(text);
        // SAFETY: the instance is the plug-in's own, and the text outlives the call.
        self.live(self.callbacks.on_command)
            .is_some_and(|on_command| unsafe { on_command(self.instance, text.as_ptr()) })
    }

    pub fn event(&self, fields: EventFields, here: Option<(&mut ThreadSlot, &dyn Inspector)>) {
        let Some(on_event) = self.live(self.callbacks.on_event) else { return };
        let (thread, inspector) = here.unzip();
        let thread = thread.map_or(std::ptr::null_mut(), |thread| &raw mut thread.raw);
        let context = EventContext { inspector, texts: Default::default() };
        let EventFields { kind, class_id, time_ns, value } = fields;
        let event = JpiEvent { kind, class_id, time_ns, value, thread, context: (&raw const context).cast() };
        // SAFETY: the instance is the plug-in's own, the thread is borrowed exclusively, and all outlives the call.
        unsafe { on_event(self.instance, &event) };
    }

    pub fn batch(&self, thread: &mut ThreadSlot, steps: &[JpiStep]) {
        if let Some(on_batch) = self.live(self.callbacks.on_batch).filter(|_| !steps.is_empty()) {
            // SAFETY: as for an event.
            unsafe { on_batch(self.instance, &mut thread.raw, steps.as_ptr(), steps.len()) };
        }
    }

    pub fn drop_state(&self, thread: &mut ThreadSlot) {
        let state = std::mem::replace(&mut thread.raw.state, std::ptr::null_mut());
        if let Some(drop_state) = self.live(self.callbacks.drop_state).filter(|_| !state.is_null()) {
            // SAFETY: the instance and the state are the plug-in's own, and it will not see the state again.
            unsafe { drop_state(self.instance, state) };
        }
    }
}

/// # Safety
/// The library's initializers run.
unsafe fn open(path: &Path) -> Result<libloading::Library, libloading::Error> {
    #[cfg(unix)]
    {
        use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
        // SAFETY: the caller's. With `RTLD_NOW` a missing symbol is an error now, not a crash later.
        unsafe { Library::open(Some(path), RTLD_NOW | RTLD_LOCAL).map(Into::into) }
    }
    #[cfg(windows)]
    // SAFETY: the caller's.
    unsafe {
        libloading::Library::new(path)
    }
}

fn callbacks(library: &Path) -> Result<JpiPlugin, LoadError> {
    // SAFETY: see the top of the file. Of a table of another version, only the first field is read.
    unsafe {
        let library = open(library).map_err(LoadError::Library)?;
        let library = std::mem::ManuallyDrop::new(library);
        let entry = library.get::<unsafe extern "C" fn() -> *const JpiPlugin>(b"jpi_plugin");
        let table = entry.map_err(|_| LoadError::NoEntryPoint)?();
        match table.cast::<u32>().as_ref() {
            Some(&JPI_ABI_VERSION) => Ok(*table),
            Some(&other) => Err(LoadError::Version(other)),
            None => Err(LoadError::Refused("`jpi_plugin` returned null".to_owned())),
        }
    }
}
