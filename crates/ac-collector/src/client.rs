//! A client of the legacy protocol, for any controller. It makes its requests as Eclipse's client does.

use std::collections::VecDeque;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncWriteExt, ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName};
use tokio_rustls::rustls::{ClientConfig, RootCertStore};
use tptp_protocol::wire::{self, AgentDetails, AgentId, Body, Command, Data, Launch};

use crate::stream::{Inbox, Stream, invalid, within, write_whole};

/// For a controller that wants TLS and a login.
#[derive(Clone)]
pub struct Credentials {
    /// A PEM file with the controller's certificate, or its issuer's.
    pub trusted: PathBuf,
    pub user: String,
    pub password: String,
}

/// Something that the controller sent.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Incoming {
    Command(Command),
    /// The payload of one data message, by either route.
    Data {
        bytes: Vec<u8>,
        multiplexed: bool,
    },
    DataEnd,
}

/// One control connection, which monitors one agent at a time.
pub struct Client {
    inbox: Inbox<ReadHalf<Stream>>,
    writer: WriteHalf<Stream>,
    local_ip: IpAddr,
    patience: Duration,
    last_context: u32,
    /// What came while a reply was awaited.
    backlog: VecDeque<Incoming>,
    data_listener: Option<TcpListener>,
    data_port: u16,
    data: Option<Inbox<TcpStream>>,
}

impl Client {
    /// Connects to `HOST:PORT`, and follows the controller to its TLS port if it asks. No wait exceeds `patience`.
    pub async fn connect(address: &str, credentials: Option<&Credentials>, patience: Duration) -> io::Result<Client> {
        let socket = within(patience, "connection", TcpStream::connect(address)).await?;
        let (local_ip, server_ip) = (socket.local_addr()?.ip(), socket.peer_addr()?.ip());
        socket.set_nodelay(true)?;
        let mut client = Client::over(Box::new(socket), local_ip, patience);
        let (port, credentials) = match (client.greeting().await?, credentials) {
            (None, None) => return Ok(client),
            (Some(port), Some(credentials)) => (port, credentials),
            (Some(_), None) => return Err(io::Error::other("the controller wants TLS and a login")),
            (None, Some(_)) => return Err(io::Error::other("the controller has no TLS, so the password was not sent")),
        };
        let host = address.rsplit_once(':').map_or(address, |(host, _)| host);
        let stream =
            within(patience, "TLS handshake", connect_tls(host, (server_ip, port).into(), credentials)).await?;
        client = Client::over(stream, local_ip, patience);
        client.greeting().await?;
        client
            .send(Body::Authenticate { user: credentials.user.clone(), password: credentials.password.clone() })
            .await?;
        client.greeting().await?;
        Ok(client)
    }

    fn over(stream: Stream, local_ip: IpAddr, patience: Duration) -> Client {
        let (reader, writer) = tokio::io::split(stream);
        let (inbox, backlog) = (Inbox::new(reader), VecDeque::new());
        Client {
            inbox,
            writer,
            local_ip,
            patience,
            last_context: 0,
            backlog,
            data_listener: None,
            data_port: 0,
            data: None,
        }
    }

    /// The TLS port, if that is what the controller answers with.
    async fn greeting(&mut self) -> io::Result<Option<u16>> {
        let commands = within(self.patience, "greeting", self.inbox.exact_commands()).await?.ok_or_else(closed)?;
        match commands.first().map(|command| &command.body) {
            Some(Body::AuthenticationSuccessful { .. }) => Ok(None),
            Some(&Body::ServerSecurityInfo { port, .. }) => port.try_into().map(Some).map_err(invalid),
            Some(Body::AuthenticationFailed { .. }) => Err(io::Error::other("the controller refused the login")),
            _ => Err(invalid("the controller's first message is not a greeting")),
        }
    }

    /// Returns the context that it gave the command.
    pub async fn send(&mut self, body: Body) -> io::Result<u32> {
        self.last_context += 1;
        self.send_bytes(&wire::encode(&[body.with_context(self.last_context)])).await?;
        Ok(self.last_context)
    }

    pub async fn send_bytes(&mut self, bytes: &[u8]) -> io::Result<()> {
        write_whole(&mut self.writer, bytes, self.patience).await
    }

    pub async fn request(&mut self, body: Body) -> io::Result<Body> {
        let context = self.send(body).await?;
        self.reply(context).await
    }

    /// The next command with `context`. Whatever comes before it is kept for [`Client::next`].
    pub async fn reply(&mut self, context: u32) -> io::Result<Body> {
        let is_reply =
            |incoming: &Incoming| matches!(incoming, Incoming::Command(command) if command.context == context);
        within(self.patience, "reply with the request's context", async {
            loop {
                let found = self.backlog.iter().position(is_reply).and_then(|at| self.backlog.remove(at));
                match found {
                    Some(Incoming::Command(command)) => return Ok(command.body),
                    _ => self.receive().await?,
                }
            }
        })
        .await
    }

    pub async fn next(&mut self) -> io::Result<Incoming> {
        loop {
            match self.backlog.pop_front() {
                Some(incoming) => return Ok(incoming),
                None => within(self.patience, "message", self.receive()).await?,
            }
        }
    }

    async fn receive(&mut self) -> io::Result<()> {
        let Client { inbox, data_listener, data, backlog, .. } = self;
        tokio::select! {
            // As in Eclipse's client, an exit that is sent too early overtakes the data.
            biased;
            commands = inbox.exact_commands() => {
                for command in commands?.ok_or_else(closed)? {
                    backlog.push_back(demultiplex(command)?);
                }
            }
            Some(accepted) = async { Some(data_listener.as_ref()?.accept().await) } => {
                *data = Some(Inbox::new(accepted?.0));
                // Eclipse's listener also accepts only once.
                *data_listener = None;
            }
            Some(message) = async { Some(data.as_mut()?.data().await.map(|message| message.map(|(data, _)| payload(data, false)))) } => {
                backlog.push_back(message?.transpose()?.unwrap_or_else(|| {
                    *data = None;
                    Incoming::DataEnd
                }));
            }
        }
        Ok(())
    }

    /// Every agent of every process.
    pub async fn agents(&mut self) -> io::Result<Vec<AgentDetails>> {
        let Body::ProcessList { pids } = self.request(Body::QueryProcessList).await? else { return Err(wrong_reply()) };
        let mut found = Vec::new();
        for pid in pids {
            let Body::AgentList { agents, .. } = self.request(Body::QueryAgentList { pid }).await? else {
                return Err(wrong_reply());
            };
            for name in agents {
                match self.request(Body::QueryAgentDetails { agent: AgentId { pid, name } }).await? {
                    Body::AgentDetails { details } => found.push(details),
                    _ => return Err(wrong_reply()),
                }
            }
        }
        Ok(found)
    }

    /// A port where the controller can reach this client, for a console.
    pub async fn listen(&self) -> io::Result<TcpListener> {
        TcpListener::bind((self.local_ip, 0)).await
    }

    /// This client's address, as requests state it.
    pub fn ip(&self) -> u32 {
        if let IpAddr::V4(ip) = self.local_ip { ip.into() } else { 0 }
    }

    /// Returns the pid.
    pub async fn launch(&mut self, launch: Launch) -> io::Result<u32> {
        match self.request(Body::LaunchProcess { launch }).await? {
            Body::ProcessLaunched { pid, .. } => Ok(pid),
            Body::Error { id, text, .. } => Err(io::Error::other(format!("{id}: {text}"))),
            _ => Err(wrong_reply()),
        }
    }

    pub async fn is_attached(&mut self, agent: &AgentId) -> io::Result<bool> {
        match self.request(Body::AgentQueryState { agent: agent.clone() }).await? {
            Body::AgentAttached { .. } => Ok(true),
            Body::AgentDetached { .. } => Ok(false),
            _ => Err(wrong_reply()),
        }
    }

    /// Starts or resumes monitoring. The controller chooses the route, and [`Client::next`] gives the data of either.
    pub async fn start_monitoring(&mut self, agent: &AgentId) -> io::Result<()> {
        if self.data.is_none() && self.data_listener.is_none() {
            self.data_port = self.data_listener.insert(self.listen().await?).local_addr()?.port();
        }
        self.send(Body::StartMonitoringRemote { agent: agent.clone(), ip: self.ip(), port: self.data_port.into() })
            .await
            .map(drop)
    }

    /// Attaches, starts monitoring, sends `pairs` (type, name, value), and lets the program run, as the workbench does.
    pub async fn profile(&mut self, agent: &AgentId, pairs: &[[&str; 3]]) -> io::Result<()> {
        self.send(Body::AttachToAgent { agent: agent.clone() }).await?;
        self.start_monitoring(agent).await?;
        for pair in pairs {
            let [kind, name, value] = pair.map(str::to_owned);
            self.send(Body::SetNvPair { agent: agent.clone(), kind, name, value }).await?;
        }
        self.custom(agent, "APPLYFILTERS").await?;
        self.custom(agent, "RESUME").await.map(drop)
    }

    pub async fn custom(&mut self, agent: &AgentId, text: &str) -> io::Result<u32> {
        self.send(Body::Custom { agent: agent.clone(), text: text.to_owned() }).await
    }

    pub async fn detach(&mut self, agent: &AgentId) -> io::Result<()> {
        self.send(Body::StopMonitor { agent: agent.clone() }).await?;
        self.send(Body::DetachFromAgent { agent: agent.clone() }).await.map(drop)
    }

    /// Skips everything up to the first command that `wanted` accepts.
    pub async fn wait_for(&mut self, wanted: impl Fn(&Body) -> bool) -> io::Result<Body> {
        loop {
            match self.next().await? {
                Incoming::Command(command) if wanted(&command.body) => return Ok(command.body),
                _ => {}
            }
        }
    }

    /// The data from here to its end. It is an error if an exit is reported first.
    pub async fn data_to_end(&mut self) -> io::Result<Vec<u8>> {
        let mut data = Vec::new();
        loop {
            match self.next().await? {
                Incoming::Data { bytes, .. } => data.extend(bytes),
                Incoming::DataEnd => return Ok(data),
                Incoming::Command(Command { body: Body::ProcessExited { .. }, .. }) => {
                    return Err(invalid("the exit was reported before the end of the data"));
                }
                Incoming::Command(_) => {}
            }
        }
    }

    pub async fn close(mut self) -> io::Result<()> {
        self.writer.shutdown().await
    }
}

async fn connect_tls(host: &str, address: SocketAddr, credentials: &Credentials) -> io::Result<Stream> {
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_file_iter(&credentials.trusted).map_err(invalid)? {
        roots.add(certificate.map_err(invalid)?).map_err(invalid)?;
    }
    let builder =
        ClientConfig::builder_with_provider(crate::stream::cryptography()).with_safe_default_protocol_versions();
    let tls =
        TlsConnector::from(Arc::new(builder.map_err(invalid)?.with_root_certificates(roots).with_no_client_auth()));
    let name = ServerName::try_from(host.to_owned()).map_err(invalid)?;
    Ok(Box::new(tls.connect(name, TcpStream::connect(address).await?).await?))
}

fn demultiplex(command: Command) -> io::Result<Incoming> {
    let Body::BinaryCustom { bytes, .. } = &command.body else { return Ok(Incoming::Command(command)) };
    match bytes.strip_prefix(&wire::MULTIPLEXED_DATA) {
        Some(message) => match Data::decode(message).map_err(invalid)? {
            Some(data) if data.encoded_len() == message.len() => payload(data, true),
            _ => Err(invalid("a multiplexed command must hold exactly one data message")),
        },
        None if **bytes == wire::MULTIPLEXED_END => Ok(Incoming::DataEnd),
        None => Ok(Incoming::Command(command)),
    }
}

fn payload(data: Data, multiplexed: bool) -> io::Result<Incoming> {
    if data.payload.is_empty() || data.kind > 1 {
        return Err(invalid("a data message is empty or of a kind that Eclipse's client cannot read"));
    }
    Ok(Incoming::Data { bytes: data.payload.to_vec(), multiplexed })
}

fn closed() -> io::Error {
    io::Error::new(io::ErrorKind::UnexpectedEof, "the controller closed the connection")
}

fn wrong_reply() -> io::Error {
    invalid("the controller answered with the wrong command")
}
