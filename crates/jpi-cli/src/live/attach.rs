//! `jpi attach`: profiles a running JVM for a while. The trace is written here, since the JVM may have other files.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jpi_live::client::{Client, Error, Jvm};
use jpi_live::protocol::{Feed, Request};
use jpi_report::sections::run::snapshot_end;
use jpi_report::text::printable;
use tempfile::TempPath;
use tptp_protocol::trace::{Encoder, Format};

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

/// Takes the place of an earlier file only once the session has begun.
struct Trace {
    path: PathBuf,
    format: Format,
    file: File,
    provisional: Option<TempPath>,
    is_open: bool,
}

impl Trace {
    fn create(path: &Path, format: Format) -> io::Result<Trace> {
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        if path.metadata().is_ok_and(|earlier| !earlier.is_file()) {
            let file = File::options().write(true).open(&path)?;
            return Ok(Trace { path, format, file, provisional: None, is_open: false });
        }
        let created = tempfile::Builder::new().prefix(".jpi-").tempfile_in(path.parent().unwrap_or(&path));
        let (file, provisional) = created.map_err(crate::files::draft_error)?.into_parts();
        Ok(Trace { path, format, file, provisional: Some(provisional), is_open: false })
    }

    fn take(&mut self, feed: Feed) -> io::Result<()> {
        match feed {
            Feed::Trace(events) => self.write(&events, true),
            Feed::End(end) => self.write(&end, false),
            Feed::Notice(text) => {
                super::tell_notice(&text);
                Ok(())
            }
            Feed::SaveCopy(label) => {
                // The label comes from another process, and must not choose the folder.
                let label: String = label.chars().filter(char::is_ascii_alphanumeric).collect();
                let copy = self.path.with_extension(format!("{label}.{}", self.format.extension()));
                tell(&match self.save_copy(&copy) {
                    Ok(()) => format!("jpi: saved a snapshot as {}\n", copy.display()),
                    Err(error) => format!("jpi: cannot save a snapshot as {}: {error}\n", copy.display()),
                });
                Ok(())
            }
        }
    }

    fn write(&mut self, bytes: &[u8], stays_open: bool) -> io::Result<()> {
        self.is_open = stays_open;
        let placed = self.provisional.take().map_or(Ok(()), |provisional| Ok(provisional.persist(&self.path)?));
        let written = placed.and_then(|()| self.file.write_all(bytes));
        written.map_err(|error| io::Error::other(format!("cannot write {}: {error}", self.path.display())))
    }

    fn save_copy(&self, copy: &Path) -> io::Result<()> {
        std::fs::copy(&self.path, copy)?;
        File::options().append(true).open(copy)?.write_all(&snapshot_end(self.format))
    }
}

/// Leaves the file well-formed, even if the agent never finished it.
impl Drop for Trace {
    fn drop(&mut self) {
        if self.is_open {
            let _ = self.file.write_all(Encoder::new(self.format).end_bytes());
            tell("jpi: the connection ended before the trace did, as when the JVM is killed or jpi is stalled\n");
        }
    }
}
