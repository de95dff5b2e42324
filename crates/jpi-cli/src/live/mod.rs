//! The commands that deal with a JVM which is already running.

pub mod attach;
pub mod ps;
pub mod query;
pub mod top;
mod trace_file;
pub mod vm;

use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use anyhow::Result;
use jpi_live::client::{Client, Jvm};
use jpi_live::protocol::Start;
use jpi_report::text::printable;
use nix::poll::{PollFd, PollFlags, PollTimeout};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use tptp_protocol::options::AgentLine;

use crate::durations::parse_duration;
use crate::profiling::Profiling;
use crate::{agent, files, rules};

fn connect(jvm: &Jvm) -> Result<Client> {
    Ok(Client::attach(jvm, &agent::unpack()?)?)
}

/// `server` is as for [`Profiling::agent_line`].
fn start_request(profiling: &Profiling, server: &str, wants_trace: bool) -> Result<Start> {
    profiling.rules.as_deref().map(rules::check_file).transpose()?;
    let line = profiling.agent_line(server)?;
    let AgentLine { filters_file, rules_file, probekit, .. } = AgentLine::parse(&line)?;
    anyhow::ensure!(probekit.files.is_empty(), "--probe needs a JVM that is yet to start; use jpi run");
    let paths = filters_file.into_iter().chain(rules_file);
    let files = paths.map(|path| Ok((path.display().to_string(), files::read_text(&path)?)));
    Ok(Start { line, files: files.collect::<Result<_>>()?, wants_trace })
}

/// Returns false if Ctrl-C came first, and leaves that for the next wait to see.
fn await_start(client: &mut Client, interruption: &Interruption) -> Result<bool> {
    while client.is_starting() && matches!(interruption.wait(&[client.as_fd()], None)?, Woken::Readable(_)) {
        client.receive_feed()?;
    }
    Ok(!client.is_starting())
}

fn tell_notice(text: &str) {
    crate::run::tell(&format!("jpi: {}\n", text.lines().map(printable).collect::<Vec<_>>().join("\n")));
}

/// Turns Ctrl-C and its like into something to wait for, until it is dropped.
struct Interruption(SignalFd);

impl Interruption {
    fn signals() -> SigSet {
        [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP].into_iter().collect()
    }

    fn catch() -> Result<Interruption> {
        Self::signals().thread_block()?;
        Ok(Interruption(SignalFd::with_flags(&Self::signals(), SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?))
    }

    fn wait(&self, sources: &[BorrowedFd<'_>], deadline: Option<Instant>) -> Result<Woken> {
        let sources = [self.0.as_fd()].into_iter().chain(sources.iter().copied());
        let mut polled: Vec<_> = sources.map(|source| PollFd::new(source, PollFlags::POLLIN)).collect();
        loop {
            let left = deadline.map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(Instant::now()));
            if left.is_zero() {
                return Ok(Woken::TimeIsUp);
            }
            let timeout = PollTimeout::try_from(left.max(Duration::from_millis(1))).unwrap_or(PollTimeout::MAX);
            nix::poll::poll(&mut polled, timeout)
                .or_else(|error| if error == nix::Error::EINTR { Ok(0) } else { Err(error) })?;
            match polled.iter().position(|source| source.any() == Some(true)) {
                Some(0) => return Ok(Woken::Interrupted),
                Some(index) => return Ok(Woken::Readable(index - 1)),
                None => {}
            }
        }
    }
}

impl Drop for Interruption {
    fn drop(&mut self) {
        while let Ok(Some(_)) = self.0.read_signal() {}
        let _ = Self::signals().thread_unblock();
    }
}

enum Woken {
    Interrupted,
    TimeIsUp,
    /// The index of the source.
    Readable(usize),
}
