//! What to profile and how, as users say it: on the agent line, in options files, and through a client.

mod agent_line;
mod keys;
mod requests;

pub use agent_line::{AgentLine, HELP, PROFILERS, ProbekitOptions, Section, Server, escape};
pub use keys::CLIENT_KEY_PREFIX;
pub use requests::{Requests, WORKBENCH_KEY_PREFIX};

use crate::filter::Filters;
use crate::text;
use crate::trace::Format;

/// A mistake in an agent line or an options file.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum OptionError {
    /// The line does not begin as TPTP's do.
    #[error("the agent line must start with `JPIAgent`, as in \"JPIAgent:server=standalone;CGProf\"; found `{0}`")]
    NoAgent(String),
    /// The usual cause is an unquoted `;`.
    #[error("the agent line names no profiler; add `;CGProf`, and quote the line, since a shell ends a command at `;`")]
    NoProfiler,
    /// `ProbekitAgent` stands alone.
    #[error("ProbekitAgent needs probe=FILE.probe or probescript=FILE.probescript")]
    NoProbe,
    /// A section does not take this key.
    #[error("{section} has no option `{key}`; it takes {known}")]
    UnknownKey { section: String, key: String, known: &'static str },
    /// A value is not of its key's kind.
    #[error("option `{key}` must be {expected}, not `{value}`")]
    BadValue { key: String, value: String, expected: &'static str },
    /// There is no `=`.
    #[error("expected `key=value`, found `{}`", .0.escape_debug())]
    NotAPair(String),
    /// One of the above, in a file.
    #[error("line {line}: {cause}")]
    InFile { line: usize, cause: Box<OptionError> },
}

/// Everything that one profiling session needs to know.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Settings {
    pub filters: Filters,
    pub calls: Option<CallOptions>,
    pub heap: Option<HeapOptions>,
    pub threads: Option<ThreadOptions>,
    pub vm: Option<VmOptions>,
    pub samples: Option<SampleOptions>,
    pub plugins: Vec<PluginOptions>,
    pub rules: Vec<crate::rules::Rule>,
    /// How often totals are written, if not only at the end.
    pub snapshot_interval: Option<std::time::Duration>,
}

/// The options of `CGProf`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CallOptions {
    /// Send every entry and exit instead of totals.
    pub exec_details: bool,
    pub cpu_time: bool,
    /// Read the clock on every call, however short.
    pub exact_timing: bool,
    /// How many calling contexts are kept before further ones are folded.
    pub max_contexts: u32,
}

impl CallOptions {
    pub const CONTEXT_LIMIT: u32 = 10_000_000;
}

impl Default for CallOptions {
    fn default() -> Self {
        CallOptions { exec_details: false, cpu_time: false, exact_timing: false, max_contexts: 200_000 }
    }
}

/// The options of `HeapProf`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct HeapOptions {
    pub alloc_sites: bool,
    /// Count in the probes, and send no event for each object. Eclipse cannot show such a trace's heap.
    pub totals_only: bool,
    /// Dump the heap's references when profiling ends. It needs an event for each object.
    pub dump: bool,
}

/// The options of `ThreadProf`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ThreadOptions {
    /// Ask for the owner at every contended monitor, whatever it costs.
    pub contention: bool,
    /// Only long stalls of platform threads get events of their own. Totals have all either way.
    pub long_events_only: bool,
}

/// The options of `VMProf`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct VmOptions {
    pub perf_map: bool,
}

/// The options of `SampleProf`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SampleOptions {
    pub interval_ms: u32,
    /// Use no signals.
    pub at_safepoints: bool,
}

impl SampleOptions {
    pub const LONGEST_INTERVAL_MS: u32 = 1000;
}

impl Default for SampleOptions {
    fn default() -> Self {
        SampleOptions { interval_ms: 10, at_safepoints: false }
    }
}

/// A section of the agent line that names no built-in profiler.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PluginOptions {
    pub name: String,
    pub library: Option<std::path::PathBuf>,
    pub pairs: Vec<Pair>,
}

/// One `key=value`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pair {
    pub key: String,
    pub value: String,
}

impl Pair {
    fn parse(text: &str) -> Result<Pair, OptionError> {
        let (key, value) =
            text.split_once('=').ok_or_else(|| OptionError::NotAPair(text.chars().take(100).collect()))?;
        Ok(Pair { key: key.trim().to_owned(), value: value.trim().to_owned() })
    }

    fn bad(&self, expected: &'static str) -> OptionError {
        OptionError::BadValue { key: self.key.clone(), value: self.value.clone(), expected }
    }

    fn switch(&self) -> Result<bool, OptionError> {
        text::switch(&self.value).ok_or_else(|| self.bad("true or false"))
    }

    /// The item of `choices` that the value names, in any case.
    fn choice<T: Copy>(&self, choices: &[(&str, T)], expected: &'static str) -> Result<T, OptionError> {
        let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(&self.value));
        found.map(|&(_, choice)| choice).ok_or_else(|| self.bad(expected))
    }

    fn format(&self) -> Result<Format, OptionError> {
        self.choice(&[("xml", Format::Xml), ("binary", Format::Binary)], "xml or binary")
    }
}
