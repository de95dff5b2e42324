//! `server=application`: the program drives the kernel through the Java API.
//!
//! All its stretches of profiling make one trace. Between them the kernel runs a session with no profiler.

pub mod older;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use tptp_protocol::filter::Filters;
use tptp_protocol::options::{AgentLine, Settings};
use tptp_protocol::text;
use tptp_protocol::trace::{Format, Fragment, is_well_formed};

use crate::jvm::Jni;
use crate::kernel::{self, collections};
use crate::remote::Relay;
use crate::say;
use crate::trace_file::TraceFile;

/// The modes of `Profiler.java`.
const EVERY_CALL: i32 = 1;
const CALL_TOTALS: i32 = 2;
const HEAP_BY_CLASS: i32 = 4;
const HEAP_BY_SITE: i32 = 8;
const THREADS: i32 = 16;

const LONGEST_FRAGMENT: usize = 1 << 20;

static APPLICATION: Mutex<Option<Application>> = Mutex::new(None);
/// Whether profiling runs and is not paused.
static IS_SENDING: AtomicBool = AtomicBool::new(false);

struct Application {
    /// It has the options of every profiler, chosen or not.
    line: AgentLine,
    has_calls: bool,
    has_heap: bool,
    has_threads: bool,
    has_trace: bool,
    has_stopped: bool,
    /// The program has called `setFilter`.
    has_own_filters: bool,
    /// Those of the session, while profiling runs.
    running: Option<Settings>,
}

/// Fails now if the trace could not be written later.
pub fn prepare(line: &AgentLine) -> Result<(), String> {
    let Settings { calls, heap, threads, rules, .. } = &line.settings;
    let (has_heap, has_threads) = (heap.is_some(), threads.is_some());
    let has_calls = calls.is_some() || !line.names_a_profiler && rules.is_empty();
    let (has_trace, has_stopped, has_own_filters, running) = Default::default();
    let application = Application {
        line: line.clone(),
        has_calls,
        has_heap,
        has_threads,
        has_trace,
        has_stopped,
        has_own_filters,
        running,
    };
    // Opening a pipe would wait for its reader, and closing it would end that.
    if line.output().0.metadata().map_or(true, |earlier| earlier.is_file() || earlier.is_dir()) {
        application.create_trace()?;
    }
    *APPLICATION.lock() = Some(application);
    Ok(())
}

fn with<T>(work: impl FnOnce(&mut Application) -> Result<T, String>) -> Result<T, String> {
    const OTHER_MODE: &str = "The jpi agent is not in application mode. Put server=application on its line.";
    work(APPLICATION.lock().as_mut().ok_or(OTHER_MODE)?)
}

/// One of `Profiler`'s methods with no arguments.
pub fn control(jni: Jni<'_>, method: &str) -> Result<(), String> {
    with(|application| {
        match method {
            "startProfiling" if application.running.is_none() => application.start(jni)?,
            "stopProfiling" if application.running.take().is_some() => {
                IS_SENDING.store(false, Relaxed);
                // It fails only as the JVM ends, and then the trace is whole.
                let _ = kernel::reconfigure(jni, Settings::default());
                kernel::snapshot(jni);
                // Only once, since looking can take 20 ms.
                if !std::mem::replace(&mut application.has_stopped, true) {
                    crate::live::interpreted::warnings(jni).into_iter().for_each(say);
                }
            }
            "pauseProfiling" | "resumeProfiling" if application.running.is_some() => {
                IS_SENDING.store(method == "resumeProfiling", Relaxed);
                application.apply(jni)?;
                kernel::set_paused(jni, method == "pauseProfiling");
            }
            "runGC" => collections::run(jni).unwrap_or_else(|reason| say(format_args!("runGC is refused: {reason}"))),
            "disableGC" => collections::disable(),
            "enableGC" => collections::enable(),
            _ => {}
        }
        Ok(())
    })
}

/// One of `Profiler`'s methods with arguments. After an error nothing has changed.
pub fn configure(jni: Jni<'_>, method: &str, arguments: &[String]) -> Result<(), String> {
    with(|application| {
        match (method, arguments) {
            ("setMode", [mode]) => application.set_mode(mode.parse().unwrap_or(0))?,
            ("setOption", [key, value]) => application.set_option(key, value)?,
            (_, lines) => {
                application.line.settings.filters =
                    lines.join("\n").parse().map_err(|error| format!("filter {error}"))?;
                application.has_own_filters = true;
            }
        }
        application.apply(jni)
    })
}

/// A client's filters take the place of the line's, but not of the program's.
pub fn offer_filters(jni: Jni<'_>, filters: &Filters) -> Result<(), String> {
    with(|application| {
        if !application.has_own_filters {
            application.line.settings.filters = filters.clone();
        }
        application.apply(jni)
    })
}

impl Application {
    fn settings(&self) -> Settings {
        let mut settings = self.line.settings.clone();
        settings.calls = self.has_calls.then(|| settings.calls.take().unwrap_or_default());
        settings.heap = self.has_heap.then(|| settings.heap.take().unwrap_or_default());
        settings.threads = self.has_threads.then(|| settings.threads.take().unwrap_or_default());
        settings
    }

    fn create_trace(&self) -> Result<Relay, String> {
        let (path, format) = self.line.output();
        let file = TraceFile::create(&path, format);
        file.map(Relay::new).map_err(|error| format!("cannot write the trace {}: {error}", path.display()))
    }

    fn start(&mut self, jni: Jni<'_>) -> Result<(), String> {
        let settings = self.settings();
        kernel::note_program_start();
        let started = match self.has_trace {
            true => kernel::reconfigure(jni, settings.clone()),
            false => kernel::start(jni, settings.clone(), Box::new(self.create_trace()?)),
        };
        match started {
            // A daemon thread may go on calling while the JVM ends.
            Err(kernel::SessionError::Ending) => return Ok(()),
            started => started.map_err(|error| error.to_string())?,
        }
        (self.has_trace, self.running) = (true, Some(settings));
        IS_SENDING.store(true, Relaxed);
        Ok(())
    }

    /// Gives a running session the settings that are now asked for. A paused one gets them as it resumes, since a new
    /// session records from its start.
    fn apply(&mut self, jni: Jni<'_>) -> Result<(), String> {
        let is_due = IS_SENDING.load(Relaxed) && self.running.as_ref().is_some_and(|it| *it != self.settings());
        if is_due { self.start(jni) } else { Ok(()) }
    }

    fn set_mode(&mut self, mode: i32) -> Result<(), String> {
        if !(1..THREADS * 2).contains(&mode) {
            return Err(format!("there is no mode {mode}"));
        }
        let has = |modes| mode & modes != 0;
        self.has_calls = has(EVERY_CALL | CALL_TOTALS);
        self.has_heap = has(HEAP_BY_CLASS | HEAP_BY_SITE);
        self.has_threads = has(THREADS);
        let settings = &mut self.line.settings;
        if self.has_calls {
            settings.calls.get_or_insert_default().exec_details = has(EVERY_CALL);
        }
        if self.has_heap {
            settings.heap.get_or_insert_default().alloc_sites = has(HEAP_BY_SITE);
        }
        Ok(())
    }

    fn set_option(&mut self, key: &str, value: &str) -> Result<(), String> {
        let is_on =
            text::switch(value.trim()).ok_or_else(|| format!("{key} takes true, false, on or off, not {value}"))?;
        match key {
            "PROFILER_CG_EXECDETAILS" => self.line.settings.calls.get_or_insert_default().exec_details = is_on,
            "PROFILER_HEAP_ALLOCSITES" => self.line.settings.heap.get_or_insert_default().alloc_sites = is_on,
            "PROFILER_BINARY_OUTPUT" => {
                let format = if is_on { Format::Binary } else { Format::Xml };
                if self.has_trace && format != self.line.output().1 {
                    return Err(format!("the trace has begun; set {key} before the first startProfiling"));
                }
                self.line.format = Some(format);
            }
            _ => return Err(format!("there is no option {key}")),
        }
        Ok(())
    }
}

/// What `emitXMLFragment` returns.
#[derive(Clone, Copy)]
pub enum Emitted {
    Sent = 0,
    Suspended = 1,
    Failed = 2,
}

pub fn emit(utf8: &[u8]) -> Emitted {
    let is_fit = |xml: &&str| xml.len() <= LONGEST_FRAGMENT && xml.contains('<') && is_well_formed(xml);
    let Some(xml) = std::str::from_utf8(utf8).ok().filter(is_fit).map(str::to_owned) else { return Emitted::Failed };
    if !IS_SENDING.load(Relaxed) {
        return with(|_| Ok(Emitted::Suspended)).unwrap_or(Emitted::Failed);
    }
    // The calls that came before it go first.
    kernel::flush();
    let is_sent = kernel::with_trace(|trace| {
        trace.event(Fragment { xml });
        !trace.has_failed()
    });
    if is_sent == Some(true) { Emitted::Sent } else { Emitted::Failed }
}
