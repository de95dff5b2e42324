//! The C ABI. `include/jpi_plugin.h` is generated from this file, and a test keeps the two in step.

use std::ffi::{c_char, c_void};

/// It rises with any change to a structure or to a meaning. The agent loads only plug-ins of its own version.
pub const JPI_ABI_VERSION: u32 = 1;

/// Entries and exits, in batches.
pub const JPI_CALLS: u32 = 1 << 0;
/// The time of each entry and exit.
pub const JPI_CALL_TIMES: u32 = 1 << 1;
/// The objects and arrays that included methods make with `new`, in batches.
pub const JPI_ALLOCATIONS: u32 = 1 << 2;
pub const JPI_THREAD_START: u32 = 1 << 3;
pub const JPI_THREAD_END: u32 = 1 << 4;
pub const JPI_MONITOR_CONTENDED_ENTER: u32 = 1 << 5;
pub const JPI_MONITOR_CONTENDED_ENTERED: u32 = 1 << 6;
pub const JPI_MONITOR_WAIT: u32 = 1 << 7;
pub const JPI_MONITOR_WAITED: u32 = 1 << 8;
pub const JPI_CLASS_LOAD: u32 = 1 << 9;
pub const JPI_CLASS_PREPARE: u32 = 1 << 10;
/// Delivered up to a second late, since nothing is safe to do while the world is stopped. So is the next.
pub const JPI_GC_START: u32 = 1 << 11;
pub const JPI_GC_FINISH: u32 = 1 << 12;

pub const JPI_STEP_ENTRY: u32 = 0;
pub const JPI_STEP_EXIT: u32 = 1;
/// An exit by an exception.
pub const JPI_STEP_THROW: u32 = 2;
pub const JPI_STEP_ALLOCATION: u32 = 3;

pub const JPI_STAGE_START: u32 = 0;
/// Record what is new since the last snapshot.
pub const JPI_STAGE_SNAPSHOT: u32 = 1;
/// About once a second.
pub const JPI_STAGE_FLUSH: u32 = 2;
pub const JPI_STAGE_PAUSE: u32 = 3;
pub const JPI_STAGE_RESUME: u32 = 4;
/// Record the rest. Another session may start later.
pub const JPI_STAGE_STOP: u32 = 5;

/// A package, a class or CLASS#METHOD, with * as a wildcard.
pub const JPI_CRITERION_INCLUDE: u32 = 0;
pub const JPI_CRITERION_EXCLUDE: u32 = 1;
/// A thread's name, with * as a wildcard.
pub const JPI_CRITERION_THREAD: u32 = 2;

#[repr(C)]
pub struct JpiOption {
    pub key: *const c_char,
    pub value: *const c_char,
}

/// Calls that carry the same thread never overlap, and come in the order of its events.
#[repr(C)]
pub struct JpiThread {
    /// What Thread.getId returns.
    pub id: i64,
    pub name: *const c_char,
    pub group: *const c_char,
    pub is_virtual: bool,
    /// The plug-in's own, null at first. Once the thread has ended it goes to `drop_state`.
    pub state: *mut c_void,
}

/// Within a thread, each entry has its exit, and they nest.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct JpiStep {
    /// A JPI_STEP_ constant.
    pub kind: u32,
    /// The method that is entered or left, or that allocates.
    pub method_id: u32,
    /// An allocation's class.
    pub class_id: u32,
    /// An allocation's bytes. Otherwise the time in nanoseconds since 1970, or 0 without JPI_CALL_TIMES.
    pub value: i64,
}

#[repr(C)]
pub struct JpiEvent {
    /// One of JPI_THREAD_START to JPI_GC_FINISH.
    pub kind: u32,
    /// The class that is loaded or prepared.
    pub class_id: u32,
    /// Since 1970.
    pub time_ns: i64,
    /// For JPI_MONITOR_WAIT the timeout in milliseconds; for JPI_MONITOR_WAITED 1 if it timed out.
    pub value: i64,
    /// The calling thread. Null for a collection.
    pub thread: *mut JpiThread,
    /// The agent's own.
    pub context: *const c_void,
}

#[repr(C)]
pub struct JpiMethod {
    pub class_id: u32,
    /// As Class.getName gives it.
    pub class_name: *const c_char,
    pub name: *const c_char,
    pub signature: *const c_char,
    /// 0 if unknown.
    pub first_line: u32,
    pub last_line: u32,
    pub is_static: bool,
}

#[repr(C)]
pub struct JpiClass {
    pub name: *const c_char,
    /// Empty unless the class has probes.
    pub source_file: *const c_char,
}

#[repr(C)]
pub struct JpiObject {
    pub class_id: u32,
    pub bytes: i64,
}

#[repr(C)]
pub struct JpiFrame {
    pub class_name: *const c_char,
    pub method_name: *const c_char,
    pub signature: *const c_char,
    /// 0 if unknown.
    pub line: u32,
}

/// What the agent does for one plug-in. It lasts as long as the process, and any thread may call it. Text is UTF-8.
#[repr(C)]
pub struct JpiHost {
    /// The agent's own.
    pub context: *const c_void,
    /// Only in `create`: asks for groups of events, as a sum of JPI_CALLS and the like.
    pub declare: unsafe extern "C" fn(host: *const JpiHost, events: u32),
    /// Only in `create`: narrows what the session's filters include. `kind` is a JPI_CRITERION_ constant.
    pub add_criterion: unsafe extern "C" fn(host: *const JpiHost, kind: u32, pattern: *const c_char),
    /// Turns declared groups off, and on again. They start on.
    pub set_enabled: unsafe extern "C" fn(host: *const JpiHost, events: u32, enabled: bool),
    /// Null for an unknown id. The answer lasts as long as the process, as does the next one's.
    pub method_details: unsafe extern "C" fn(host: *const JpiHost, method_id: u32) -> *const JpiMethod,
    pub class_details: unsafe extern "C" fn(host: *const JpiHost, class_id: u32) -> *const JpiClass,
    /// Only in `on_event`: describes the event's monitor, and returns false if it has none.
    pub object_details: unsafe extern "C" fn(event: *const JpiEvent, out: *mut JpiObject) -> bool,
    /// Only in `on_event`: writes up to `most` frames, innermost first, and returns how many. Their text lasts until
    /// `on_event` returns.
    pub stack: unsafe extern "C" fn(event: *const JpiEvent, out: *mut JpiFrame, most: usize) -> usize,
    /// Writes a record to the trace. Reports add up the values of one subject and figure, and show a figure whose name
    /// ends in `_ns` as a time, or in `bytes` as a size.
    pub record: unsafe extern "C" fn(host: *const JpiHost, subject: *const c_char, figure: *const c_char, value: i64),
    /// Writes a line that every report of the trace shows.
    pub note: unsafe extern "C" fn(host: *const JpiHost, text: *const c_char),
    /// In `create`, refuses to start. Later, turns the plug-in off for good. Either way the user is told why.
    pub fail: unsafe extern "C" fn(host: *const JpiHost, reason: *const c_char),
    /// The clock of all events.
    pub now_ns: unsafe extern "C" fn(host: *const JpiHost) -> i64,
}

/// What a library's `jpi_plugin` function returns. Any callback may be null. Events and batches come from many threads
/// at once; the arguments of a callback last until it returns.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct JpiPlugin {
    /// JPI_ABI_VERSION. It is the first field in every version.
    pub abi_version: u32,
    /// Returns the `plugin` that the others get. It is never destroyed.
    pub create:
        Option<unsafe extern "C" fn(host: *const JpiHost, options: *const JpiOption, count: usize) -> *mut c_void>,
    /// `stage` is a JPI_STAGE_ constant. Stages and commands come one at a time.
    pub on_stage: Option<unsafe extern "C" fn(plugin: *mut c_void, stage: u32)>,
    /// Returns whether it knows the client's command.
    pub on_command: Option<unsafe extern "C" fn(plugin: *mut c_void, text: *const c_char) -> bool>,
    pub on_event: Option<unsafe extern "C" fn(plugin: *mut c_void, event: *const JpiEvent)>,
    /// It may run on another thread than `thread`.
    pub on_batch:
        Option<unsafe extern "C" fn(plugin: *mut c_void, thread: *mut JpiThread, steps: *const JpiStep, count: usize)>,
    pub drop_state: Option<unsafe extern "C" fn(plugin: *mut c_void, state: *mut c_void)>,
}
