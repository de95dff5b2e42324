//! The options that add a user's own code to a run, and the sections of the agent line that they stand for.

use std::fmt::Write;
use std::path::PathBuf;

use clap::Args;

use crate::profiling::path_value;

#[derive(Args)]
#[command(next_help_heading = "Your own code (with these, a built-in profiler runs only if --profiler names it)")]
pub struct Extensions {
    /// A Probekit .probe file to compile and apply, or a .probescript whose classes are on the class path
    #[arg(long = "probe", value_name = "FILE")]
    probes: Vec<PathBuf>,

    /// Jars and folders that compiling a probe needs, besides the program's class path
    #[arg(long, value_name = "PATH", value_delimiter = ':', requires = "probes")]
    probe_classpath: Vec<PathBuf>,
}

impl Extensions {
    pub fn sections(&self) -> anyhow::Result<String> {
        let mut line = String::new();
        let mut separator = ";ProbekitAgent:";
        for (key, paths) in [("probe", &self.probes), ("classpath", &self.probe_classpath)] {
            for path in paths {
                write!(line, "{separator}{key}={}", path_value(path)?)?;
                separator = ",";
            }
        }
        Ok(line)
    }
}
