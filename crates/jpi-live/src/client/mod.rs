//! A connection to the agent in a running JVM.
//!
//! ```no_run
//! use jpi_live::client::{Client, Jvm};
//! use jpi_live::{By, Query};
//!
//! // `jpi agent-path` prints the library's path.
//! let mut client = Client::attach(&Jvm::find(4242)?, "libJPIBootLoader.so".as_ref())?;
//! client.watch("JPIAgent:include=com.acme;CGProf")?;
//! let answer = client.query(&Query { by: By::Method, changes: true, ..Query::default() })?;
//! println!("{}", answer.value(&["com.acme.Shop.checkout()"], "calls"));
//! # Ok::<(), jpi_live::client::Error>(())
//! ```

mod hotspot;
mod process;

use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;

pub use process::Jvm;

use crate::protocol::{self, Feed, Reply, Request, Start, Status};
use crate::{Answer, Query};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no process {0}; `jpi ps` lists the JVMs")]
    NoProcess(u32),
    #[error("process {0} is another user's; run jpi as that user, or as root")]
    NotOurs(u32),
    #[error("process {0} is not a JVM; `jpi ps` lists those")]
    NotAJvm(u32),
    #[error("JVM {0} is not HotSpot, the only one that jpi can attach to")]
    NotHotSpot(u32),
    #[error("JVM {0} is stopped; `kill -CONT {0}` lets it go on")]
    Stopped(u32),
    #[error("JVM {0} was started with -XX:+DisableAttachMechanism")]
    Disabled(u32),
    #[error("cannot use the /tmp of JVM {pid}, which attaching goes through: {cause}")]
    Tmp { pid: u32, cause: io::Error },
    #[error("JVM {0} does not answer; it may hang, or a cleaner may have deleted its /tmp/.java_pid socket")]
    NoAnswer(u32),
    #[error("JVM {pid} did not load the agent, which needs glibc and a folder that is not noexec: {reason}")]
    NotLoaded { pid: u32, reason: String },
    #[error("the JVM has the agent of {}, and this is {}; use that one", .0.escape_debug(), protocol::GREETING)]
    OtherRelease(String),
    #[error("{}", jpi_report::text::printable(.0))]
    Refused(String),
    #[error("the JVM has ended")]
    Ended,
    #[error(transparent)]
    Io(#[from] io::Error),
}

type Listener = Box<dyn FnMut(Feed) -> io::Result<()> + Send>;

/// Dropping it ends the session that it started, if any, and takes the probes out.
pub struct Client {
    socket: UnixStream,
    listener: Listener,
    is_starting: bool,
}

impl Client {
    /// `library` is `libJPIBootLoader.so`. It is not used if the JVM has the agent already.
    pub fn attach(jvm: &Jvm, library: &Path) -> Result<Client, Error> {
        let socket = hotspot::connect(jvm, library)?;
        socket.set_read_timeout(Some(hotspot::PATIENCE))?;
        let greeting: String = protocol::receive(&socket)?;
        socket.set_read_timeout(None)?;
        if greeting != protocol::GREETING {
            return Err(Error::OtherRelease(greeting));
        }
        Ok(Client { socket, listener: Box::new(|_| Ok(())), is_starting: false })
    }

    /// Starts a session. `listener` gets what it sends during each later request, and in [`Self::receive_feed`]. The
    /// agent ends a session whose feed is left unread for some seconds.
    ///
    /// It does not wait, since JDK 8 can take many seconds. While [`Self::is_starting`], call [`Self::receive_feed`], or
    /// call the start off with [`Request::Stop`].
    pub fn ask_to_start(&mut self, start: Start, listener: impl FnMut(Feed) -> io::Result<()> + Send + 'static) {
        (self.listener, self.is_starting) = (Box::new(listener), true);
        self.send(&Request::Start(start));
    }

    pub fn is_starting(&self) -> bool {
        self.is_starting
    }

    /// Starts a session that only answers queries. `line` is an agent line.
    pub fn watch(&mut self, line: &str) -> Result<(), Error> {
        self.command(&Request::Start(Start { line: line.to_owned(), ..Start::default() }))
    }

    /// Changes count from this client's last query.
    pub fn query(&mut self, query: &Query) -> Result<Answer, Error> {
        self.ask(query, false)
    }

    /// Changes count from the last shared query of any client.
    pub fn query_shared(&mut self, query: &Query) -> Result<Answer, Error> {
        self.ask(query, true)
    }

    fn ask(&mut self, query: &Query, shared: bool) -> Result<Answer, Error> {
        match self.request(&Request::Query { query: query.clone(), shared })? {
            Reply::Answer(answer) => Ok(answer),
            _ => Err(unexpected()),
        }
    }

    /// Everything so far, as `jpi report --format json` gives it.
    pub fn report(&mut self) -> Result<String, Error> {
        match self.request(&Request::Report)? {
            Reply::Report(json) => Ok(json),
            _ => Err(unexpected()),
        }
    }

    pub fn status(&mut self) -> Result<Status, Error> {
        match self.request(&Request::Status)? {
            Reply::Status(status) => Ok(status),
            _ => Err(unexpected()),
        }
    }

    /// Sends a request that has no answer, such as [`Request::Reset`], and waits until it is done.
    pub fn command(&mut self, request: &Request) -> Result<(), Error> {
        self.request(request).map(drop)
    }

    /// Waits for the next piece of the session's feed, and hands it to the listener.
    pub fn receive_feed(&mut self) -> Result<(), Error> {
        self.receive()?.map_or(Ok(()), |_| Err(unexpected()))
    }

    /// If the JVM has gone, what it sent last is still to be read, so a failure shows only then.
    fn send(&self, request: &Request) {
        let _ = protocol::send(&self.socket, request);
    }

    fn request(&mut self, request: &Request) -> Result<Reply, Error> {
        self.send(request);
        loop {
            if let Some(reply) = self.receive()? {
                return Ok(reply);
            }
        }
    }

    fn receive(&mut self) -> Result<Option<Reply>, Error> {
        match protocol::receive(&self.socket) {
            Ok(Reply::Feed(feed)) => Ok((self.listener)(feed).map(|()| None)?),
            Ok(reply) => match (reply, std::mem::take(&mut self.is_starting)) {
                (Reply::Refused(reason), _) => Err(Error::Refused(reason)),
                (reply, was_starting) => Ok((!was_starting).then_some(reply)),
            },
            Err(error) if matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset) => {
                Err(Error::Ended)
            }
            Err(error) => Err(error.into()),
        }
    }
}

/// It is readable when [`Client::receive_feed`] would not wait.
impl AsFd for Client {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

fn unexpected() -> Error {
    io::Error::new(ErrorKind::InvalidData, "the agent's reply does not fit the request").into()
}
