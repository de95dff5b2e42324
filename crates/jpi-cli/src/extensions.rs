//! The options that add a user's own code to a run, and the sections of the agent line that they stand for.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use tptp_protocol::options::escape;

use crate::profiling::path_value;

#[derive(Args)]
#[command(next_help_heading = "Your own code (with these, a built-in profiler runs only if --profiler names it)")]
pub struct Extensions {
    /// A Probekit .probe file to compile and apply, or a .probescript whose classes are on the class path
    #[arg(long = "probe", value_name = "FILE")]
    probes: Vec<PathBuf>,

    /// Jars and folders that compiling a probe needs, besides the program's class path
    #[arg(long, value_name = "PATH", value_delimiter = crate::os::PATH_SEPARATOR, requires = "probes")]
    probe_classpath: Vec<PathBuf>,

    /// A profiler of your own: its library, and any options that it takes
    #[arg(long = "plugin", value_name = "PATH[:KEY=VALUE,...]")]
    plugins: Vec<String>,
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
        self.plugins.iter().try_fold(line, |line, plugin| Ok(line + &plugin_section(plugin)?))
    }

    pub fn has_plugins(&self) -> bool {
        !self.plugins.is_empty()
    }
}

fn plugin_section(plugin: &str) -> anyhow::Result<String> {
    let (library, options) = plugin.split_once(':').unwrap_or((plugin, ""));
    let stem = Path::new(library).file_stem().unwrap_or_default().to_string_lossy();
    let name = stem.strip_prefix("lib").unwrap_or(&stem).replace(|c: char| !c.is_alphanumeric() && c != '-', "_");
    let mut section = format!(";{name}:library={}", path_value(library.as_ref())?);
    options.split_terminator(',').try_for_each(|pair| write!(section, ",{}", escape(pair)))?;
    Ok(section)
}
