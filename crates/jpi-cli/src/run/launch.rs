//! `jpi run --launch`: an Eclipse launch configuration in place of a command.

use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use clap::Args;
use jpi_launch::Launch;
use tempfile::NamedTempFile;
use tptp_protocol::options::Settings;
use tptp_protocol::trace::Format;

use super::{Run, tell, traces};

#[derive(Args)]
#[group(skip)]
#[command(next_help_heading = "Eclipse launch configurations")]
pub struct Options {
    /// Run this .launch file, with its profiler, in place of a command
    #[arg(long, value_name = "FILE")]
    #[arg(conflicts_with_all = ["command", "profilers", "exec_details", "cpu_time", "timing", "contexts"])]
    launch: Option<PathBuf>,

    /// The Eclipse workspace [default: the nearest folder above the file that has .metadata]
    #[arg(long, value_name = "DIR", requires = "launch")]
    workspace: Option<PathBuf>,

    /// More of the class path, for what only Eclipse can resolve
    #[arg(long, value_name = "PATH", requires = "launch", value_delimiter = crate::os::PATH_SEPARATOR)]
    class_path: Vec<PathBuf>,
}

pub struct Prepared {
    launch: Launch,
    /// The agent reads it.
    _filters: Option<NamedTempFile>,
}

impl Prepared {
    /// Fills in the command, and the output and filters unless the user gave them.
    pub fn for_run(run: &mut Run) -> anyhow::Result<Option<Prepared>> {
        let Some(path) = &run.launch.launch else { return Ok(None) };
        let more = run.launch.class_path.iter().map(std::path::absolute).collect::<Result<_, _>>()?;
        let launch = Launch::load(path, run.launch.workspace.as_deref(), more)?;
        launch.warnings.iter().for_each(|warning| tell(&format!("jpi: {warning}\n")));

        let java = ac_collector::default_java();
        run.command = [java.into_os_string()].into_iter().chain(launch.arguments.iter().cloned()).collect();
        // Every release of the workbench imports XML.
        run.output = run.output.take().or(launch.output.clone()).or_else(|| Some(traces::unused_name(Format::Xml)));
        let mut filters = None;
        if run.profiling.filters.is_none() && !launch.settings.filters.rules().is_empty() {
            let file = filters.insert(NamedTempFile::new()?);
            launch.settings.filters.rules().iter().try_for_each(|rule| writeln!(file, "{rule}"))?;
            run.profiling.filters = Some(file.path().to_owned());
        }
        Ok(Some(Prepared { launch, _filters: filters }))
    }

    /// Puts the launch's profilers on the agent line, in place of the default one, and gives the command its surroundings.
    pub fn adjust(&self, agent_line: &mut String, command: &mut Command) {
        let Settings { calls, heap, threads, .. } = &self.launch.settings;
        *agent_line =
            agent_line.split(';').filter(|section| !section.starts_with("CGProf")).collect::<Vec<_>>().join(";");
        agent_line.extend(
            calls.as_ref().map(|it| format!(";CGProf:execdetails={},cputime={}", it.exec_details, it.cpu_time)),
        );
        agent_line.extend(heap.as_ref().map(|it| format!(";HeapProf:allocsites={}", it.alloc_sites)));
        agent_line.extend(threads.as_ref().map(|it| format!(";ThreadProf:contention={}", it.contention)));
        if !self.launch.inherits_environment {
            command.env_clear();
        }
        command.envs(&self.launch.environment).current_dir(&self.launch.directory);
    }
}
