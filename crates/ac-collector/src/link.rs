//! The agent's end of its connection to the controller: a Unix socket, blocking calls and no thread of its own.
//!
//! Both directions carry the legacy protocol's data messages. Those of kind [`CONTROL`] hold a control message, and
//! the rest hold trace bytes, which the controller passes on untouched. An agent starts with `AgentActive`, and
//! answers `DetachFromAgent` with `AgentDetached` once its last data is out.

use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use tptp_protocol::wire::{self, AgentDetails, AgentId, Body, Command, Data};

pub use crate::PROFILER_NAME;
use crate::os::{self, Socket};

/// Overrides where the controller's socket is. The controller sets it for what it launches.
pub const SOCKET_VARIABLE: &str = "JPI_CONTROLLER_SOCKET";
/// How long a write may make no progress before the agent gives its client up.
pub const STALL_LIMIT: Duration = Duration::from_secs(15);

pub(crate) const CONTROL: u8 = 0x80;
const RETRY_INTERVAL: Duration = Duration::from_millis(250);

/// Where this user's controller listens for agents. It does not depend on `TMPDIR` or `XDG_RUNTIME_DIR`, which differ
/// between a service and a login of the same user.
pub fn socket_path() -> PathBuf {
    std::env::var_os(SOCKET_VARIABLE)
        .filter(|path| !path.is_empty())
        .map_or_else(os::default_socket_path, PathBuf::from)
}

/// What the agent is asked to do, or must know.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Event {
    Attach,
    /// Send the last data, then call [`Sender::detached`].
    Detach,
    /// Also resumes after `StopMonitoring`. A `multiplexed` client drops whatever it gets while it is stopped.
    StartMonitoring {
        multiplexed: bool,
    },
    StopMonitoring,
    Pair {
        kind: String,
        name: String,
        value: String,
    },
    /// `context` is for [`Sender::reply`].
    Custom {
        context: u32,
        text: String,
    },
    /// The controller or its client is gone or has stalled. The link looks for a controller again.
    Lost {
        reason: String,
    },
}

/// Finds a controller, now or whenever one starts, and receives its commands.
pub struct Link {
    path: PathBuf,
    name: String,
    stall_limit: Duration,
    connection: Option<Arc<Connection>>,
    received: Vec<u8>,
}

struct Connection {
    socket: Socket,
    stall_limit: Duration,
    /// Held for the whole of a message. It holds why writing failed, once it has.
    failure: Mutex<Option<String>>,
}

impl Link {
    pub fn new(path: PathBuf, agent_name: &str, stall_limit: Duration) -> Link {
        Link { path, name: agent_name.to_owned(), stall_limit, connection: None, received: Vec::new() }
    }

    /// Writes to the controller that is connected now, and never to a later one.
    pub fn sender(&self) -> Option<Sender> {
        self.connection.clone().map(Sender)
    }

    /// Waits for the next event, or until `deadline`.
    pub fn next(&mut self, deadline: Option<Instant>) -> Option<Event> {
        loop {
            let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            let outcome = match (self.buffered(), self.sender()) {
                (Ok(Some(event)), _) => return Some(event),
                (Ok(None), _) if left == Some(Duration::ZERO) => return None,
                (Ok(None), Some(sender)) => self.read(&sender.0.socket, left),
                (Ok(None), None) => {
                    self.connection = self.connect().ok();
                    if self.connection.is_none() {
                        std::thread::sleep(left.map_or(RETRY_INTERVAL, |left| left.min(RETRY_INTERVAL)));
                    }
                    Ok(())
                }
                (Err(error), _) => Err(error),
            };
            if let Err(error) = outcome {
                return Some(self.lose(&error));
            }
        }
    }

    fn connect(&self) -> io::Result<Arc<Connection>> {
        // The standard library opens it close-on-exec, so the program's children do not keep it alive.
        let socket = os::connect_to_own_controller(&self.path)?;
        let sender = Sender(Arc::new(Connection { socket, stall_limit: self.stall_limit, failure: Mutex::default() }));
        let details = AgentDetails { name: self.name.clone(), kind: "Profiler".into(), ..AgentDetails::default() };
        sender.command(Body::AgentActive { details }.with_context(0))?;
        Ok(sender.0)
    }

    fn read(&mut self, mut socket: &Socket, limit: Option<Duration>) -> io::Result<()> {
        socket.set_read_timeout(limit)?;
        let mut chunk = [0; 4096];
        match socket.read(&mut chunk) {
            Ok(0) => return Err(io::Error::other("the controller closed the connection")),
            Ok(len) => self.received.extend_from_slice(&chunk[..len]),
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    fn buffered(&mut self) -> io::Result<Option<Event>> {
        while let Some(data) = Data::decode(&self.received).map_err(io::Error::other)? {
            let (Command { context, body }, len) = (unframe(data)?, data.encoded_len());
            self.received.drain(..len);
            return Ok(Some(match body {
                Body::AttachToAgent { .. } => Event::Attach,
                Body::DetachFromAgent { .. } => Event::Detach,
                Body::StartMonitoringRemote { port, .. } => Event::StartMonitoring { multiplexed: port == 0 },
                Body::StopMonitor { .. } => Event::StopMonitoring,
                Body::SetNvPair { kind, name, value, .. } => Event::Pair { kind, name, value },
                Body::Custom { text, .. } => Event::Custom { context, text },
                Body::BinaryCustom { bytes, .. } => {
                    Event::Custom { context, text: String::from_utf8_lossy(&bytes).into_owned() }
                }
                Body::Error { text, .. } => return Err(io::Error::other(text)),
                _ => continue,
            }));
        }
        Ok(None)
    }

    fn lose(&mut self, error: &io::Error) -> Event {
        self.received.clear();
        let failure = self.connection.take().and_then(|connection| {
            // This wakes a writer, which then lets go of the lock.
            let _ = connection.socket.shutdown(Shutdown::Both);
            connection.failure.lock().unwrap_or_else(PoisonError::into_inner).clone()
        });
        // A controller that turns every agent away must not make this one spin.
        std::thread::sleep(RETRY_INTERVAL / 10);
        Event::Lost { reason: failure.unwrap_or_else(|| error.to_string()) }
    }
}

/// Sends to the controller from any thread. A call waits while the client is slow, and fails for good once it has
/// stalled; [`Link::next`] then gives [`Event::Lost`].
#[derive(Clone)]
pub struct Sender(Arc<Connection>);

impl Sender {
    /// Up to [`wire::MAX_PAYLOAD_LEN`] bytes reach the client as one buffer. Eclipse's live binary loader needs whole
    /// trace messages in each.
    pub fn data(&self, bytes: &[u8]) -> io::Result<()> {
        bytes.chunks(wire::MAX_PAYLOAD_LEN).try_for_each(|payload| {
            let data = Data { kind: Data::BYTES, payload };
            self.send(&[&data.header(), payload])
        })
    }

    /// Answers an [`Event::Custom`].
    pub fn reply(&self, context: u32, text: &str) -> io::Result<()> {
        self.command(Body::Custom { agent: AgentId::default(), text: text.to_owned() }.with_context(context))
    }

    /// Tells the client's user of a problem.
    pub fn error(&self, text: &str) -> io::Result<()> {
        self.command(Body::error(AgentId::default(), "JPI001", text).with_context(0))
    }

    /// Ends the data that an [`Event::Detach`] asked for, and frees the agent for another client.
    pub fn detached(&self) -> io::Result<()> {
        self.command(Body::AgentDetached { agent: AgentId::default() }.with_context(0))
    }

    fn command(&self, command: Command) -> io::Result<()> {
        self.send(&[&frame(command)])
    }

    fn send(&self, parts: &[&[u8]]) -> io::Result<()> {
        let mut failure = self.0.failure.lock().unwrap_or_else(PoisonError::into_inner);
        parts.iter().try_for_each(|part| (&*self.0).write_all(part)).inspect_err(|error| {
            if error.kind() == ErrorKind::TimedOut {
                *failure = Some(format!("the client took no data for {} s", self.0.stall_limit.as_secs()));
            }
            // Half a message may be out, so nothing can follow it.
            let _ = self.0.socket.shutdown(Shutdown::Both);
        })
    }
}

impl Write for &Connection {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        os::send(&self.socket, bytes, self.stall_limit)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(crate) fn frame(command: Command) -> Vec<u8> {
    let payload = wire::encode(&[command]);
    [&Data { kind: CONTROL, payload: &payload }.header()[..], &payload].concat()
}

pub(crate) fn unframe(data: Data) -> io::Result<Command> {
    let message = wire::decode(data.payload).map_err(io::Error::other)?;
    let command = message.and_then(|(mut commands, _)| commands.pop()).filter(|_| data.kind == CONTROL);
    command.ok_or_else(|| io::Error::other("expected a command"))
}
