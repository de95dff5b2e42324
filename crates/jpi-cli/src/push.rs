//! `--push`: follows traces as they grow, and sends what they have gained to Pyroscope at intervals.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use jpi_report::Profile;
use jpi_report::push::Pusher;
use tptp_protocol::trace::{Decoder, Encoder, Format};

use crate::durations::parse_interval;
use crate::run::tell;

#[derive(Clone, clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Continuous profiling")]
pub struct Push {
    /// Send the profile to the Pyroscope server at this URL as it grows
    #[arg(long = "push", value_name = "URL", id = "push")]
    url: Option<String>,

    /// How often to send
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = parse_interval, requires = "push")]
    pub push_interval: Duration,

    /// A label for the pushed profile, such as service_name=shop
    #[arg(long, value_name = "NAME=VALUE", requires = "push")]
    label: Vec<String>,

    /// The tenant of a multi-tenant Pyroscope
    #[arg(long, value_name = "ID", requires = "push")]
    tenant: Option<String>,
}

/// Dropping it sends the rest.
pub struct Pushing {
    go_on: Option<Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

impl Push {
    /// What the `JPIAgent` section needs, so that the trace grows.
    pub fn agent_option(&self) -> String {
        self.url.as_ref().map(|_| format!(",snapshots={}ms", self.push_interval.as_millis())).unwrap_or_default()
    }

    fn pusher(&self) -> Result<Pusher> {
        Ok(Pusher::new(self.url.as_deref().unwrap_or_default(), &self.label, self.tenant.clone())?)
    }

    /// `traces` lists those that have begun.
    pub fn start(&self, traces: impl Fn() -> Vec<PathBuf> + Send + 'static) -> Result<Option<Pushing>> {
        if self.url.is_none() {
            return Ok(None);
        }
        self.pusher()?;
        let ((go_on, goes_on), options) = (mpsc::channel(), self.clone());
        let push = move || {
            let (mut followed, mut last_failure) = (BTreeMap::new(), None);
            loop {
                let is_last = goes_on.recv_timeout(options.push_interval) != Err(RecvTimeoutError::Timeout);
                let outcomes = traces().into_iter().map(|path| options.push(&mut followed, path, is_last));
                let failure = outcomes.filter_map(Result::err).last().map(|error| format!("{error:#}"));
                if let Some(failure) = failure.as_ref().filter(|_| is_last || failure != last_failure) {
                    let sequel = if is_last { "the trace has all of it" } else { "it will go with the next push" };
                    tell(&format!("jpi: {failure}; {sequel}\n"));
                }
                last_failure = failure;
                if is_last {
                    return;
                }
            }
        };
        let thread = crate::os::spawn_without_signals(std::thread::Builder::new().name("push".into()), push)?;
        Ok(Some(Pushing { go_on: Some(go_on), thread: Some(thread) }))
    }

    fn push(&self, followed: &mut BTreeMap<PathBuf, Followed>, path: PathBuf, is_last: bool) -> Result<()> {
        let trace = match followed.get_mut(&path) {
            Some(trace) => trace,
            None => {
                let trace = Followed::open(&path, self.pusher()?)?;
                followed.entry(path).or_insert(trace)
            }
        };
        trace.read(is_last)?;
        let began = SystemTime::UNIX_EPOCH + Duration::from_nanos(trace.profile.start_ns().max(0).cast_unsigned());
        let now = SystemTime::now();
        trace.pusher.push_gain(&trace.profile, trace.pushed_until.unwrap_or(began)..now)?;
        trace.pushed_until = Some(now);
        Ok(())
    }
}

impl Drop for Pushing {
    fn drop(&mut self) {
        self.go_on = None;
        self.thread.take().map(JoinHandle::join);
    }
}

struct Followed {
    file: File,
    /// The bytes that end the trace, which the agent will write over.
    end: &'static [u8],
    decoder: Decoder,
    profile: Profile,
    pusher: Pusher,
    pushed_until: Option<SystemTime>,
}

impl Followed {
    fn open(path: &Path, pusher: Pusher) -> Result<Followed> {
        let end = Encoder::new(Format::of_path(path).unwrap_or(Format::Binary)).end_bytes();
        let (decoder, profile) = (Decoder::new(), Profile::new());
        Ok(Followed { file: File::open(path)?, end, decoder, profile, pusher, pushed_until: None })
    }

    /// How many bytes are final. While the agent adds to an XML trace, it does not have its end, and none is sure to be.
    fn settled(&mut self) -> Result<u64> {
        let (mut last, len) = (Vec::new(), self.file.metadata()?.len().saturating_sub(self.end.len() as u64));
        self.file.seek(SeekFrom::Start(len))?;
        (&self.file).take(self.end.len() as u64).read_to_end(&mut last)?;
        Ok(if last == self.end { len } else { 0 })
    }

    fn read(&mut self, is_last: bool) -> Result<()> {
        let position = self.file.stream_position()?;
        let unread = if is_last { u64::MAX } else { self.settled()?.saturating_sub(position) };
        self.file.seek(SeekFrom::Start(position))?;
        let mut new = BufReader::with_capacity(128 << 10, (&self.file).take(unread));
        while self.decoder.feed_from(&mut new, |event| self.profile.apply(event))? {}
        Ok(())
    }
}
