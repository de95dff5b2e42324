//! Users' profilers: loads them, and carries the kernel's events to them across `plugin-bridge`'s C ABI.
//!
//! A plug-in is created once for each set of options, and serves every session that names it so. Each has probes and
//! buffers of its own, so its criteria and switches cost the others nothing.

mod cells;
mod classes;
mod lane;
mod nesting;
mod profiler;
mod services;

use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use parking_lot::{Mutex, RwLock};
use plugin_bridge::abi::JPI_CALL_TIMES;
use plugin_bridge::loader::{Declaration, LoadError, Plugin};
use rustc_hash::FxHashMap;
use tptp_protocol::filter::Filters;
use tptp_protocol::options::{PROFILERS, PluginOptions};
use tptp_protocol::text::wildcard_match;

pub use cells::{Cell, address as cells_address, reserve as reserve_cells};
pub use classes::component_of;
pub use profiler::PluginProfiler;

use self::lane::Lane;
use self::services::State;
use crate::jvm::Here;
use crate::kernel::threads::Thread;
use crate::kernel::{clock, muting};
use crate::os;

pub struct Loaded {
    options: PluginOptions,
    slot: usize,
    library: Plugin,
    declared: Declaration,
    methods: Filters,
    /// What turns the probes' times into the trace's; 0 if they read none.
    clock_offset: i64,
    state: &'static State,
    /// Held during a stage or a command.
    staging: Mutex<()>,
    /// By the thread's id. A lane outlives sessions, since its probes do.
    lanes: RwLock<FxHashMap<i64, Arc<Mutex<Lane>>>>,
}

/// By slot.
static LOADED: LazyLock<boxcar::Vec<Loaded>> = LazyLock::new(boxcar::Vec::new);

/// Loads and creates the plug-in, unless that has been done.
pub fn load(options: &PluginOptions) -> Result<&'static Loaded, String> {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _alone = ONE_AT_A_TIME.lock();
    if let Some((_, known)) = LOADED.iter().find(|(_, loaded)| loaded.options == *options) {
        return Ok(known);
    }
    let (name, slot) = (&options.name, LOADED.count());
    if slot == cells::SLOTS {
        return Err(format!("cannot load the plug-in {name}: one JVM takes at most {}", cells::SLOTS));
    }
    cells::reserve().map_err(|error| format!("cannot load the plug-in {name}: {error}"))?;
    let state: &State = Box::leak(Box::new(State::new(name, slot)));
    let pairs = options.pairs.iter().map(|pair| (&*pair.key, &*pair.value));
    let (library, declared) = Plugin::load(&library_path(options), pairs, state).map_err(|error| match error {
        LoadError::Library(_) if options.library.is_none() => {
            format!("unknown profiler `{name}`: it is none of {PROFILERS}, and no plug-in either: {error}")
        }
        LoadError::Refused(_) => format!("the plug-in {name} refuses to start: {error}"),
        _ => format!("cannot load the plug-in {name}: {error}"),
    })?;
    let methods = Filters::default().with_patterns(&declared.include, &declared.exclude);
    let clock_offset = if declared.events & JPI_CALL_TIMES == 0 { 0 } else { clock::now_ns() - os::monotonic_ns() };
    let (options, (staging, lanes)) = (options.clone(), Default::default());
    Ok(&LOADED[LOADED.push(Loaded { options, slot, library, declared, methods, clock_offset, state, staging, lanes })])
}

/// As TPTP did, it looks for `libNAME.so` beside the agent, and then where the system's loader does.
fn library_path(options: &PluginOptions) -> PathBuf {
    let file = PathBuf::from(format!("lib{}.so", options.name));
    let named = options.library.as_ref().map(|path| std::path::Path::new(".").join(path));
    named.or(os::library_path().map(|agent| agent.with_file_name(&file)).filter(|path| path.exists())).unwrap_or(file)
}

impl Loaded {
    fn wants_thread(&self, name: &str) -> bool {
        self.declared.threads.is_empty() || self.declared.threads.iter().any(|pattern| wildcard_match(pattern, name))
    }

    /// Runs `work` on the calling thread's lane, if the plug-in wants to hear of the thread.
    fn with_lane(&self, here: Here<'_>, thread_id: i64, work: impl FnOnce(&mut Lane)) {
        let known = self.lanes.read().get(&thread_id).cloned();
        let lane = known.or_else(|| {
            let thread = Thread::current(here.jni, here.thread, thread_id)?;
            // Naming the thread may have loaded a class, and that event may have made the lane.
            let new = || Arc::new(Mutex::new(Lane::new(self, &thread)));
            Some(self.lanes.write().entry(thread_id).or_insert_with(new).clone())
        });
        if let Some(mut lane) = lane.as_ref().map(|lane| lane.lock()).filter(|lane| lane.is_wanted) {
            work(&mut lane);
        }
    }

    fn deliver_all(&self) {
        let lanes: Vec<_> = self.lanes.read().values().cloned().collect();
        lanes.iter().for_each(|lane| lane.lock().deliver(self, false));
    }
}

/// The probes' slow path.
pub fn append(here: Here<'_>, thread_id: i64, step: [i64; 2]) {
    if !muting::is_muted() {
        let plugin = &LOADED[cells::Head::from(step[0]).slot];
        plugin.with_lane(here, thread_id, |lane| lane.append(plugin, step));
    }
}

/// Sends the calling thread's probes to the slow path, which ignores them while it is muted.
pub fn suspend_probes(thread_id: i64) {
    LOADED.iter().for_each(|(slot, _)| cells::disconnect(slot, thread_id));
}

pub fn on_thread_end(thread: &Thread) {
    for (_, plugin) in LOADED.iter() {
        // It stays listed meanwhile, so that a session which is stopping waits for its last batch.
        let Some(lane) = plugin.lanes.read().get(&thread.java_id).cloned() else { continue };
        lane.lock().end(plugin);
        plugin.lanes.write().remove(&thread.java_id);
    }
}
