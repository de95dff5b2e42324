//! `server=enabled` and `server=controlled`: a client drives the kernel through the Agent Controller. With
//! `server=application` it only follows the program's trace.
//!
//! One thread serves the link. It joins the JVM only for the length of a command.

mod relay;
mod stream;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use ac_collector::link::{self, Event, Link, Sender};
use tptp_protocol::options::{AgentLine, Requests, Server, Settings};

pub use relay::Relay;

use self::relay::State;
use self::stream::{Listener, Stream};
use crate::heap::{self, Inspection};
use crate::kernel::{self, collections, in_jvm, muting};
use crate::{application, say};

/// Clients send their filters just after they start monitoring. Recording waits this long for them.
const SETTLING_TIME: Duration = Duration::from_millis(100);
/// How long a held program waits for `RESUME` once a client has attached, or its controller has gone.
const RESUME_LIMIT: Duration = Duration::from_secs(60);
const SNAPSHOT_INTERVAL: Duration = Duration::from_secs(5);
const MAX_PAIRS: usize = 10_000;

/// Starts to look for a controller. With `server=controlled` it returns only when the program may run.
pub fn start(line: &'static AgentLine) {
    let (hold, released) = mpsc::channel::<()>();
    let serve = move || {
        muting::mute_for_good();
        let link = Link::new(link::socket_path(), link::PROFILER_NAME, link::STALL_LIMIT);
        let hold = (line.server == Server::Controlled).then_some(Hold { _main_thread: hold, until: None });
        Remote { line, link, hold, client: None }.serve();
    };
    if let Err(error) = std::thread::Builder::new().name("jpi-link".into()).spawn(serve) {
        say(format_args!("the program runs unprofiled: {error}"));
    }
    // A client that launched the program is there at once. Anybody else should hear why nothing happens.
    if line.server == Server::Controlled
        && released.recv_timeout(Duration::from_secs(5)) == Err(mpsc::RecvTimeoutError::Timeout)
    {
        say("server=controlled: waiting for a client of `jpi controller`; server=enabled would not wait");
        let _ = released.recv();
    }
}

struct Remote {
    line: &'static AgentLine,
    link: Link,
    hold: Option<Hold>,
    client: Option<Client>,
}

/// Keeps a controlled program from `main` until it is dropped.
struct Hold {
    _main_thread: mpsc::Sender<()>,
    until: Option<Instant>,
}

struct Client {
    requests: Requests,
    pairs: usize,
    /// Whether it has said that its filters are complete.
    has_applied: bool,
    is_monitoring: bool,
    is_multiplexed: bool,
    /// The settings of its session, once that has started.
    running: Option<Settings>,
    listener: Arc<Listener>,
    /// When the session starts, or when the next snapshot is due.
    due: Option<Instant>,
}

impl Remote {
    fn serve(mut self) {
        loop {
            let release = self.hold.as_ref().and_then(|hold| hold.until);
            let due = self.client.as_ref().and_then(|client| client.due);
            match self.link.next(release.into_iter().chain(due).min()) {
                Some(event) => self.handle(event),
                None if release.is_some_and(|release| release <= Instant::now()) => {
                    say(format_args!("no client sent RESUME in {} s; the program starts", RESUME_LIMIT.as_secs()));
                    self.release();
                }
                None if self.client.as_ref().is_some_and(|client| client.running.is_some()) => self.snapshot(),
                None => self.record(),
            }
        }
    }

    fn handle(&mut self, event: Event) {
        match (event, &mut self.client) {
            (Event::Attach, _) => {
                self.client = self.link.sender().map(Client::new);
                self.limit_hold();
            }
            (Event::Detach, _) => {
                self.end_session();
                self.link.sender().map(|sender| sender.detached());
            }
            (Event::Lost { .. }, None) => self.limit_hold(),
            (Event::Lost { reason }, Some(client)) => {
                say(format_args!("detached, because {reason}; the program goes on"));
                client.listener.is_deaf.store(true, Relaxed);
                self.end_session();
            }
            (Event::Custom { context, text }, _) => self.command(context, text.trim_end_matches('\0').trim()),
            (_, None) => {}
            (Event::StartMonitoring { multiplexed }, Some(client)) => {
                (client.is_monitoring, client.is_multiplexed) = (true, multiplexed);
                if client.listener.is_deaf.swap(false, Relaxed) && client.running.is_some() {
                    client.listener.mark_gap();
                }
                if client.running.is_some() {
                    client.set_paused(self.line, false);
                    self.record();
                } else if client.has_applied && self.hold.is_none() {
                    self.record();
                } else if self.hold.is_none() {
                    client.due = Some(Instant::now() + SETTLING_TIME);
                }
            }
            (Event::StopMonitoring, Some(client)) => {
                (client.is_monitoring, client.due) = (false, None);
                client.listener.is_deaf.store(client.is_multiplexed, Relaxed);
                client.set_paused(self.line, true);
            }
            (Event::Pair { kind, name, value }, Some(client)) => {
                client.pairs += 1;
                if client.pairs == MAX_PAIRS + 1 {
                    self.complain(&format!("ignoring filters and options past the limit of {MAX_PAIRS}"));
                } else if client.pairs <= MAX_PAIRS && !client.requests.add_pair(&kind, &name, &value) {
                    say(format_args!("ignoring {kind:?} {name:?} {value:?}, which is no filter or option"));
                }
            }
        }
    }

    fn command(&mut self, context: u32, word: &str) {
        match word.to_ascii_uppercase().as_str() {
            "APPLYFILTERS" => {
                if let Some(client) = &mut self.client {
                    client.requests.close_rules();
                    (client.has_applied, client.pairs) = (true, 0);
                }
                if self.hold.is_none() {
                    self.record();
                }
            }
            // Commands have no answers, so this is how a client learns that those before it are done.
            "PING" => _ = self.link.sender().map(|sender| sender.reply(context, "PONG")),
            "RESUME" => self.release(),
            "SNAPSHOT" => self.snapshot(),
            "ANALYSEHEAP" => {
                in_jvm(|jni| heap::inspect(jni, Inspection::Dump));
                self.snapshot();
            }
            "RUNGC" => {
                if let Some(Err(error)) = in_jvm(collections::run) {
                    self.complain(&format!("cannot collect garbage: {error}"));
                }
                self.snapshot();
            }
            _ if in_jvm(|jni| kernel::offer_command(jni, word)) == Some(true) => {}
            _ => say(format_args!("ignoring the unknown command {word:?}")),
        }
    }

    /// While the client monitors: starts its session, or gives that the settings which it now asks for.
    fn record(&mut self) {
        let Some(client) = self.client.as_mut().filter(|client| client.is_monitoring) else { return };
        let mut settings = client.requests.choose_profilers(self.line.settings.clone());
        let warnings = client.requests.apply(&mut settings);
        let (mut failure, is_following) = (None, self.line.server == Server::Application);
        if client.running.as_ref() != Some(&settings) {
            warnings.iter().for_each(say);
            let started = in_jvm(|jni| match client.running {
                _ if is_following => application::offer_filters(jni, &settings.filters),
                Some(_) => kernel::reconfigure(jni, settings.clone()).map_err(|error| error.to_string()),
                None => {
                    let stream = Stream::new(self.line.output().1, client.listener.clone());
                    kernel::start(jni, settings.clone(), Box::new(stream)).map_err(|error| error.to_string())
                }
            });
            let outcome = started.unwrap_or_else(|| Err(kernel::SessionError::Ending.to_string()));
            client.listener.release_held();
            match outcome {
                Ok(()) => client.running = Some(settings),
                Err(problem) => failure = Some(problem),
            }
        }
        if is_following && client.running.is_some() {
            relay::follow(&client.listener, State::Monitoring);
        }
        client.schedule_snapshot();
        failure.inspect(|problem| self.complain(problem));
    }

    fn snapshot(&mut self) {
        if let Some(client) = self.client.as_mut().filter(|client| client.running.is_some() && client.is_monitoring) {
            in_jvm(kernel::snapshot);
            client.schedule_snapshot();
        }
    }

    fn end_session(&mut self) {
        match self.client.take().filter(|client| client.running.is_some()) {
            Some(client) if self.line.server == Server::Application => {
                in_jvm(kernel::snapshot);
                relay::follow(&client.listener, State::Leaving);
            }
            Some(_) => _ = in_jvm(kernel::stop),
            None => {}
        }
        self.hold = None;
    }

    fn release(&mut self) {
        self.record();
        self.hold = None;
    }

    fn limit_hold(&mut self) {
        if let Some(hold) = &mut self.hold {
            hold.until = Some(Instant::now() + RESUME_LIMIT);
        }
    }

    /// For what the client asked for and does not get.
    fn complain(&self, problem: &str) {
        self.link.sender().map(|sender| sender.error(problem));
    }
}

impl Client {
    fn new(sender: Sender) -> Client {
        Client {
            requests: Requests::default(),
            pairs: 0,
            has_applied: false,
            is_monitoring: false,
            is_multiplexed: false,
            running: None,
            listener: Listener::new(sender),
            due: None,
        }
    }

    fn set_paused(&self, line: &AgentLine, is_paused: bool) {
        if line.server != Server::Application {
            in_jvm(|jni| kernel::set_paused(jni, is_paused));
        } else if self.running.is_some() {
            relay::follow(&self.listener, if is_paused { State::Paused } else { State::Monitoring });
        }
    }

    fn schedule_snapshot(&mut self) {
        let polls = self.requests.is_on("ATTR_EXEC_AUTO_POLLING");
        let seconds = self.requests.option("ATTR_EXEC_POLLING_TIME").and_then(|seconds| seconds.parse::<u32>().ok());
        let interval =
            seconds.filter(|_| polls).map_or(SNAPSHOT_INTERVAL, |seconds| Duration::from_secs(seconds.max(1).into()));
        let is_manual = !polls && self.requests.is_on("ATTR_EXEC_MANUAL_POLLING");
        self.due = (self.running.is_some() && !is_manual).then(|| Instant::now() + interval);
    }
}
