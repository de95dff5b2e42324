//! The options that say what to profile, and the agent line that they stand for.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::builder::ArgPredicate;
use clap::{Args, ValueEnum};
use tptp_protocol::options::{CallOptions, SampleOptions, escape};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Profiler {
    /// Calls and their time
    Cpu,
    /// Allocations, live objects and leaks
    Heap,
    /// Locks, waits, virtual threads and deadlocks
    #[value(alias = "threads")]
    Thread,
    /// Collections, class loading, JNI references and compiled code
    Vm,
    /// CPU and wall-clock samples, with no class rewritten
    Sample,
}

#[derive(Clone, Copy, ValueEnum)]
enum Timing {
    /// Time long or rare calls by the clock, and sample hot, short ones
    Adaptive,
    /// Read the clock on every call; much slower
    Exact,
}

#[derive(Args)]
#[command(next_help_heading = "What to profile")]
pub struct Profiling {
    /// The profilers to run
    #[arg(long = "profiler", value_name = "NAME", value_delimiter = ',', default_value = "cpu")]
    #[arg(default_value_if("probes", ArgPredicate::IsPresent, None))]
    #[arg(default_value_if("plugins", ArgPredicate::IsPresent, None))]
    #[arg(default_value_if("rules", ArgPredicate::IsPresent, None))]
    pub profilers: Vec<Profiler>,

    /// Check the limits in this file, and exit with 3 if one is breached. No profiler runs unless one is named
    #[arg(long, value_name = "FILE")]
    pub rules: Option<PathBuf>,

    /// Profile only this: a package, a class, or CLASS#METHOD, with * as a wildcard. Naming the JDK's classes adds
    /// them to the application's
    #[arg(long, value_name = "PATTERN")]
    include: Vec<String>,

    /// Leave this out, whatever includes it
    #[arg(long, value_name = "PATTERN")]
    exclude: Vec<String>,

    /// A TPTP filter file, for whatever the patterns do not decide
    #[arg(long, value_name = "FILE")]
    pub filters: Option<PathBuf>,

    /// Record every entry and exit, and every stall of a thread, instead of totals
    #[arg(long, alias = "execdetails")]
    exec_details: bool,

    /// Record CPU time as well as elapsed time
    #[arg(long, alias = "cputime")]
    cpu_time: bool,

    /// How calls are timed; counts are exact either way
    #[arg(long, default_value = "adaptive")]
    timing: Timing,

    /// How many calling contexts to keep, a quarter at most for one thread; further calls are counted by caller only
    #[arg(long, value_name = "N", default_value_t = CallOptions::default().max_contexts)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(CallOptions::CONTEXT_LIMIT)))]
    contexts: u32,

    /// Milliseconds between samples
    #[arg(long, value_name = "MS", default_value_t = SampleOptions::default().interval_ms)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(SampleOptions::LONGEST_INTERVAL_MS)))]
    sample_interval: u32,

    /// Sample at safepoints, which is biased but sends the program no signals
    #[arg(long)]
    sample_at_safepoints: bool,

    /// Write /tmp/perf-PID.map for Linux's perf; this adds the vm profiler
    #[arg(long)]
    perf_map: bool,

    /// Record each object's allocation and freeing, as Eclipse needs; much slower
    #[arg(long)]
    each_object: bool,

    /// Record the heap's roots and references at the end, for Eclipse; implies --each-object
    #[arg(long)]
    heap_dump: bool,

    #[command(flatten)]
    pub extensions: crate::extensions::Extensions,
}

/// A path as a value on an agent line. It is absolute, since the JVM may be in another folder.
pub fn path_value(path: &Path) -> anyhow::Result<String> {
    let absolute = std::path::absolute(path)?;
    absolute.to_str().map(escape).with_context(|| format!("{} is not valid UTF-8", absolute.display()))
}

impl Profiling {
    /// False if there are only rules or probes.
    pub fn measures(&self) -> bool {
        !self.profilers.is_empty() || self.extensions.has_plugins()
    }

    /// `server` is the start of the `JPIAgent` section, with its values escaped.
    pub fn agent_line(&self, server: &str) -> anyhow::Result<String> {
        let mut line = format!("JPIAgent:{server},encoding=url");
        for (key, patterns) in [("include", &self.include), ("exclude", &self.exclude)] {
            patterns.iter().try_for_each(|pattern| write!(line, ",{key}={}", escape(pattern)))?;
        }
        if let Some(rules) = &self.rules {
            write!(line, ",rules={}", path_value(rules)?)?;
        }
        if let Some(filters) = &self.filters {
            write!(line, ",filters={}", path_value(filters)?)?;
        }
        if self.profilers.contains(&Profiler::Cpu) {
            let Profiling { exec_details, cpu_time, contexts, .. } = self;
            let timing = match self.timing {
                Timing::Adaptive => "adaptive",
                Timing::Exact => "exact",
            };
            write!(line, ";CGProf:execdetails={exec_details},cputime={cpu_time},timing={timing},contexts={contexts}")?;
        }
        let each_object = self.each_object || self.heap_dump;
        if self.profilers.contains(&Profiler::Heap) {
            let objects = if each_object { "each" } else { "totals" };
            write!(line, ";HeapProf:allocsites=true,objects={objects},dump={}", self.heap_dump)?;
        } else {
            anyhow::ensure!(!each_object, "--each-object and --heap-dump need --profiler heap");
        }
        if self.profilers.contains(&Profiler::Thread) {
            write!(line, ";ThreadProf:events={}", if self.exec_details { "all" } else { "long" })?;
        }
        if self.profilers.contains(&Profiler::Vm) || self.perf_map {
            write!(line, ";VMProf:perfmap={}", self.perf_map)?;
        }
        if self.profilers.contains(&Profiler::Sample) {
            write!(line, ";SampleProf:interval={},safepoints={}", self.sample_interval, self.sample_at_safepoints)?;
        }
        Ok(line + &self.extensions.sections()?)
    }
}
