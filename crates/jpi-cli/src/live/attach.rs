//! `jpi attach`: profiles a running JVM for a while. The trace is written here, since the JVM may have other files.

use std::os::fd::AsFd;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jpi_live::client::{Client, Error, Jvm};
use jpi_live::protocol::Request;
use jpi_report::text::printable;
use tptp_protocol::trace::Format;

use super::trace_file::Trace;
use super::{Interruption, Woken};
use crate::profiling::Profiling;
use crate::push::Push;
use crate::rules;
use crate::run::traces::{self, Traces};
use crate::run::{sum_up, tell};

/// Profile a JVM that is already running, then take the probes out
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  jpi attach 4242 --duration 30s
  jpi attach 4242 --include com.acme -o shop.trcxml        (until Ctrl-C)")]
pub struct Attach {
    /// The JVM, as `jpi ps` lists it
    pid: u32,

    /// How long to profile, such as 30s or 5m [default: until Ctrl-C, or the JVM's end]
    #[arg(short, long, value_name = "TIME", value_parser = super::parse_duration)]
    duration: Option<Duration>,

    /// The trace: XML if it ends in .trcxml, otherwise binary [default: the first unused jpi-N.trcbin]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Print no summary
    #[arg(short, long)]
    quiet: bool,

    #[command(flatten)]
    profiling: Profiling,

    #[command(flatten)]
    push: Push,
}

impl Attach {
    pub fn run(self) -> Result<ExitCode> {
        self.output.as_deref().map(traces::check_output).transpose()?;
        let jvm = Jvm::find(self.pid)?;
        let output = self.output.clone().unwrap_or_else(|| traces::unused_name(Format::Binary));
        let format = Format::of_path(&output).unwrap_or(Format::Binary);
        // With snapshots, the trace has most of the profile even if the JVM is killed.
        let (name, interval) = (if format == Format::Xml { "xml" } else { "binary" }, self.push.push_interval);
        let server = format!("format={name},snapshots={}ms", interval.as_millis());
        let start = super::start_request(&self.profiling, &server, true)?;
        let traces = Traces::expect(output.clone(), true);
        let watched = traces.clone();
        let pushing = self.push.start(move || watched.written())?;

        let interruption = Interruption::catch()?;
        let mut trace = Trace::create(&output, format).with_context(|| format!("cannot write {}", output.display()))?;
        let mut client = super::connect(&jvm)?;
        client.ask_to_start(start, move |feed| trace.take(feed));
        if super::await_start(&mut client, &interruption)? && !self.quiet {
            tell(&format!("jpi: profiling {} (pid {}); Ctrl-C stops\n", printable(&jvm.program()), jvm.pid));
        }
        if jvm.has_debug_agent() && !self.quiet {
            tell("jpi: a debugger must connect anew: changing a class clears its breakpoints and moves its code\n");
        }
        match self.record(client, interruption) {
            // The trace itself says if it is cut short.
            Err(error) if matches!(error.downcast_ref(), Some(Error::Ended)) => {}
            recorded => recorded?,
        }
        drop(pushing);
        let have_rules_held = sum_up(&traces.collect()?, &self.profiling, self.quiet)?;
        Ok(if have_rules_held { ExitCode::SUCCESS } else { rules::BREACHED.into() })
    }

    fn record(&self, mut client: Client, interruption: Interruption) -> Result<()> {
        let deadline = self.duration.map(|duration| Instant::now() + duration);
        while let Woken::Readable(_) = interruption.wait(&[client.as_fd()], deadline)? {
            client.receive_feed()?;
        }
        // Another Ctrl-C ends us at once, and the agent then cleans up by itself.
        drop(interruption);
        Ok(client.command(&Request::Stop)?)
    }
}
