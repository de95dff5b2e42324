//! `jpi run`: starts a program with the agent, and sums up its trace.

mod launch;
pub mod traces;

use std::ffi::OsString;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::Context;
use clap::Args;
use jpi_report::sections::run::COVERAGE_NOTE;
use jpi_report::{Profile, hottest_methods};
use tptp_protocol::trace::Format;

use self::traces::Traces;
use crate::os::child;
use crate::profiling::{Profiling, path_value};
use crate::push::Push;
use crate::{agent, rules};

const SUMMARY_ROWS: usize = 15;
/// Reading more than this back would keep the user waiting.
const LARGEST_SUMMARISED: u64 = 2 << 30;

/// Profile a program, write a trace, and print the hottest methods to stderr
#[derive(Args)]
#[command(after_help = "\
Examples:
  jpi run -- java -jar app.jar
  jpi run --include com.acme --exclude 'com.acme.*#get*' -o app.trcxml -- java -cp lib/* com.acme.Main
  jpi run -- mvn test        (any other command: each JVM that it starts writes a trace)")]
pub struct Run {
    /// The trace: XML if it ends in .trcxml, otherwise binary [default: the first unused jpi-N.trcbin]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Print no summary
    #[arg(short, long)]
    quiet: bool,

    /// The program and its arguments
    #[arg(required_unless_present = "launch", trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,

    #[command(flatten)]
    launch: launch::Options,

    #[command(flatten)]
    profiling: Profiling,

    #[command(flatten)]
    push: Push,
}

impl Run {
    pub fn run(mut self) -> anyhow::Result<ExitCode> {
        self.output.as_deref().map(traces::check_output).transpose()?;
        let launch = launch::Prepared::for_run(&mut self)?;
        let (program, arguments) = self.command.split_first().context("no command to run")?;
        let is_java = Path::new(program).file_name().is_some_and(|name| name == "java" || name == "java.exe");
        let output = self.output.clone().unwrap_or_else(|| traces::unused_name(Format::Binary));
        let format = if Format::of_path(&output) == Some(Format::Xml) { "xml" } else { "binary" };
        let traces = Traces::expect(output, is_java);
        let server = format!("server=standalone,format={format},file={}", path_value(&traces.pattern())?);
        let mut line = self.profiling.agent_line(&(server + &self.push.agent_option()))?;
        self.profiling.rules.as_deref().map(rules::check_file).transpose()?;
        let watched = traces.clone();
        let pushing = self.push.start(move || watched.written())?;
        let mut command = Command::new(program);
        if let Some(launch) = &launch {
            launch.adjust(&mut line, &mut command);
        }
        let option = format!("-agentpath:{}={line}", agent::unpack()?.display());
        if is_java {
            command.arg(option).args(larger_stacks());
        } else {
            let mut options = std::env::var_os("JAVA_TOOL_OPTIONS").unwrap_or_default();
            options.push(format!(" \"{option}\""));
            command.env("JAVA_TOOL_OPTIONS", options);
        }
        let mut child = match child::spawn(command.args(arguments)) {
            Ok(child) => child,
            Err(error) => {
                tell(&format!("jpi: cannot run {}: {error}\n", program.display()));
                // As a shell would.
                return Ok(ExitCode::from(if error.kind() == ErrorKind::NotFound { 127 } else { 126 }));
            }
        };
        let status = child::wait(&mut child)?;
        drop(pushing);
        let have_rules_held = self.sum_up(traces, is_java).unwrap_or_else(|error| {
            tell(&format!("jpi: {error:#}\n"));
            self.profiling.rules.is_none()
        });
        Ok(if status.success() && !have_rules_held { rules::BREACHED.into() } else { child::end_likewise(status) })
    }

    fn sum_up(&self, traces: Traces, is_java: bool) -> anyhow::Result<bool> {
        let paths = traces.collect()?;
        // A JVM that is the command itself says why it wrote nothing.
        if let Some(output) = self.output.as_ref().filter(|it| !(paths.contains(it) || is_java && paths.is_empty())) {
            let name = output.display();
            if output.is_file() {
                tell(&format!("jpi: {name} was not written, and still holds an earlier run\n"));
            } else if !self.quiet && !paths.is_empty() {
                tell(&format!("jpi: {name} was not written; each JVM's trace has its process id in the name\n"));
            }
        }
        let may_have_none = is_java || !self.profiling.measures();
        anyhow::ensure!(
            may_have_none || !paths.is_empty(),
            "no JVM had started a program when the command ended; one that it left running may still write a trace"
        );
        for path in paths.iter().filter(|path| traces::is_being_written(path)) {
            let path = path.display();
            tell(&format!("jpi: the command left a JVM running, which is profiled into {path} until it ends\n"));
        }
        sum_up(&paths, &self.profiling, self.quiet)
    }
}

/// Probes make frames larger, so a recursion that fits the default stack might not. It comes first on the command line,
/// where the user's own size wins over it; but it would win over one in the environment.
fn larger_stacks() -> Option<&'static str> {
    let inherited = ["JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS"].map(|name| std::env::var(name).unwrap_or_default());
    let may_set_size = |options: &String| ["-Xss", "ThreadStackSize", "@"].iter().any(|word| options.contains(word));
    (!inherited.iter().any(may_set_size)).then_some("-Xss4m")
}

/// Tells the user what the traces hold. Returns false if there are rules, and they did not hold.
pub fn sum_up(paths: &[PathBuf], profiling: &Profiling, is_quiet: bool) -> anyhow::Result<bool> {
    for path in paths.iter().filter(|_| !is_quiet) {
        if profiling.measures() && path.metadata()?.len() <= LARGEST_SUMMARISED {
            tell(&format!("\n{}", summary(path)?));
        }
        tell(&format!("\njpi: wrote {0}. See more with: jpi report {0}\n", path.display()));
    }
    if profiling.rules.is_some() { rules::have_held(paths, is_quiet) } else { Ok(true) }
}

fn summary(path: &Path) -> anyhow::Result<String> {
    let mut profile = crate::files::load_trace(path, Profile::new())?;
    // The agent has just said it.
    profile.run.notes.retain(|note| !note.starts_with(COVERAGE_NOTE));
    Ok(hottest_methods(&profile, SUMMARY_ROWS))
}

/// A closed stderr must not change the exit code.
pub fn tell(text: &str) {
    let _ = std::io::stderr().write_all(text.as_bytes());
}
