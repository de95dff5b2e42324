//! What a client and the agent say to each other on a Unix socket. Each frame is a length and a value in postcard.
//!
//! The client listens, and asks the JVM to load the agent with the socket's path. So a JVM has no open door of ours,
//! and only those whom the JVM itself lets attach can reach the agent.

use std::io::{self, Read, Write};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Answer, Query};

/// The agent's first frame. Both ends must be of one release, since postcard does not describe its fields.
pub const GREETING: &str = concat!("jpi ", env!("CARGO_PKG_VERSION"));
/// What comes before the socket's path in the options of `Agent_OnAttach`.
pub const SOCKET_OPTION: &str = "socket=";

const LONGEST_FRAME: u32 = 1 << 30;

/// The Java API's `Wire` knows these, and [`Reply::Refused`], by their places.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Request {
    /// Starts a session that ends, at the latest, when this connection does.
    Start(Start),
    /// Ends the session that this connection started.
    Stop,
    Status,
    /// With `shared`, changes count from the last such query of any connection.
    Query {
        query: Query,
        shared: bool,
    },
    /// Everything so far, as `jpi report --format json` gives it.
    Report,
    Reset,
    CollectGarbage,
    Suspend,
    Resume,
    /// Ends the JVM as `System.exit` does.
    Exit(i32),
    /// Whether the JVM is to wait before it ends, so that its final figures can be read.
    HoldAtShutdown(bool),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Start {
    /// An agent line.
    pub line: String,
    /// The path and text of each file that the line names, since the JVM may not see our files.
    pub files: Vec<(String, String)>,
    /// Whether to send the trace, or only to answer queries.
    pub wants_trace: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Status {
    pub is_profiled: bool,
    pub is_suspended: bool,
    /// The program has ended, and the JVM waits to be released.
    pub is_held: bool,
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reply {
    Done,
    Refused(String),
    Status(Status),
    Answer(Answer),
    Report(String),
    /// No reply, but what the connection's session sends at any time.
    Feed(Feed),
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Feed {
    /// Whole events.
    Trace(#[serde(with = "serde_bytes")] Vec<u8>),
    /// The bytes that end the trace, which may be none.
    End(Vec<u8>),
    /// A message for the user.
    Notice(String),
    /// A rule asks for a copy of the trace so far, with this in its name.
    SaveCopy(String),
}

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(value).expect("every length is known")
}

pub fn send(mut socket: impl Write, value: &impl Serialize) -> io::Result<()> {
    let body = encode(value);
    let len = u32::try_from(body.len()).ok().filter(|&len| len <= LONGEST_FRAME);
    socket.write_all(&len.ok_or(io::ErrorKind::FileTooLarge)?.to_le_bytes())?;
    socket.write_all(&body)
}

pub fn receive<T: DeserializeOwned>(mut socket: impl Read) -> io::Result<T> {
    let (mut len, mut body) = ([0; 4], Vec::new());
    socket.read_exact(&mut len)?;
    let len = Some(u32::from_le_bytes(len)).filter(|&len| len <= LONGEST_FRAME).ok_or(io::ErrorKind::InvalidData)?;
    if socket.take(len.into()).read_to_end(&mut body)? < len as usize {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    decode(&body)
}

pub fn decode<T: DeserializeOwned>(body: &[u8]) -> io::Result<T> {
    postcard::from_bytes(body).map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))
}
