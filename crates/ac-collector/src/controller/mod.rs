//! The Agent Controller: it launches programs for clients, and joins clients to the agents inside JVMs.
//!
//! `session` and `files` speak the legacy protocol. `access` decides who may; `registry`, `agent` and `process` hold
//! what is running.

mod access;
mod agent;
mod config;
mod environment;
mod files;
mod hosts;
mod launch;
mod process;
mod registry;
mod rendezvous;
mod route;
mod session;
mod users;

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Notify, Semaphore};
use tracing::warn;

use access::{Gate, Peer};
pub use config::{Config, ConfigError, Limits, Security};
pub use environment::{Alias, Environment};
pub use hosts::HostRules;
use registry::Registry;
use rendezvous::Rendezvous;
pub use rendezvous::{is_running, private_folder, stop};
pub use users::add_user;

/// Why the controller could not start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("cannot listen on {address}: {cause}. Stop what uses that port, or choose another")]
    Listen { address: SocketAddr, cause: io::Error },
    #[error("a controller already runs at {0}. Stop it, or set JPI_CONTROLLER_SOCKET to run a second one")]
    AlreadyRunning(PathBuf),
    #[error("{path}: {cause}")]
    File { path: PathBuf, cause: String },
}

impl StartError {
    fn file<E: std::fmt::Display>(path: &std::path::Path) -> impl Fn(E) -> StartError {
        move |cause| StartError::File { path: path.to_owned(), cause: cause.to_string() }
    }
}

/// The ports in use, which differ from the configured ones where those are 0.
#[derive(Debug, Clone, Copy)]
pub struct Ports {
    pub control: u16,
    pub files: u16,
    pub secure: Option<u16>,
    /// Where clients of TPTP's later protocol are recognised.
    pub later_protocol: Option<u16>,
}

/// What every task shares.
struct Shared {
    config: Config,
    ports: Ports,
    gate: Gate,
    registry: Registry,
    stop: Notify,
}

#[derive(Clone, Copy)]
enum Service {
    Control,
    /// Only says where the TLS port is.
    Redirect,
    Files,
    LaterProtocol,
}

/// A controller whose sockets are open.
pub struct Controller {
    shared: Arc<Shared>,
    rendezvous: Rendezvous,
    listeners: Vec<(Service, TcpListener)>,
}

impl Controller {
    pub async fn bind(config: Config) -> Result<Controller, StartError> {
        let gate = Gate::new(&config)?;
        let rendezvous = Rendezvous::open(&config.socket)?;
        let ip = if config.hosts.admit_other_hosts() { Ipv4Addr::UNSPECIFIED } else { Ipv4Addr::LOCALHOST };
        let mut listeners = Vec::new();
        let mut listen = async |service, port| {
            let address = SocketAddr::from((ip, port));
            let failed = |cause| StartError::Listen { address, cause };
            let listener = TcpListener::bind(address).await.map_err(failed)?;
            let port = listener.local_addr().map_err(failed)?.port();
            listeners.push((service, listener));
            Ok::<u16, StartError>(port)
        };
        let secure = config.security.is_some();
        let ports = Ports {
            control: listen(if secure { Service::Redirect } else { Service::Control }, config.port).await?,
            files: listen(Service::Files, config.file_port).await?,
            secure: if secure { Some(listen(Service::Control, config.secure_port).await?) } else { None },
            later_protocol: match config.later_protocol_port {
                // That port serves nothing, so the controller can do without it.
                Some(port) => listen(Service::LaterProtocol, port).await.inspect_err(|error| warn!("{error}")).ok(),
                None => None,
            },
        };
        let shared = Arc::new(Shared { config, ports, gate, registry: Registry::default(), stop: Notify::new() });
        Ok(Controller { shared, rendezvous, listeners })
    }

    pub fn ports(&self) -> Ports {
        self.shared.ports
    }

    /// Serves until [`stop`] is called. Connections close with the runtime; launched programs run on.
    pub async fn run(self) {
        let Controller { shared, rendezvous, listeners } = self;
        let client_slots = Arc::new(Semaphore::new(shared.config.limits.connections));
        let mut acceptors = tokio::task::JoinSet::new();
        for (service, listener) in listeners {
            acceptors.spawn(accept_clients(shared.clone(), service, listener, client_slots.clone()));
        }
        tokio::select! {
            () = accept_agents(&shared, &rendezvous) => {}
            () = shared.stop.notified() => {}
        }
        // The ports must be free by the time the socket is gone, which is what `stop` waits for.
        acceptors.shutdown().await;
    }
}

async fn accept_clients(shared: Arc<Shared>, service: Service, listener: TcpListener, slots: Arc<Semaphore>) {
    loop {
        let Some((socket, address)) = accepted(listener.accept().await).await else { continue };
        let Ok(slot) = slots.clone().try_acquire_owned() else {
            warn!("refused {address}: {} connections are open, which is the limit", shared.config.limits.connections);
            continue;
        };
        let shared = shared.clone();
        tokio::spawn(async move {
            if let Err(error) = serve(shared, service, socket).await {
                warn!("dropped {address}: {error}");
            }
            drop(slot);
        });
    }
}

async fn serve(shared: Arc<Shared>, service: Service, socket: TcpStream) -> io::Result<()> {
    let peer: Peer = shared.gate.admit(&socket).await?;
    socket.set_nodelay(true)?;
    // The protocol has no keep-alive, and a client whose machine is gone would hold its agents for ever.
    socket2::SockRef::from(&socket)
        .set_tcp_keepalive(&socket2::TcpKeepalive::new().with_time(Duration::from_secs(60)))?;
    match service {
        Service::Control => session::serve(&shared, peer, shared.gate.secure(socket).await?).await,
        Service::Files => files::serve(&shared, peer, shared.gate.secure(socket).await?).await,
        Service::Redirect => session::redirect(&shared, socket).await,
        Service::LaterProtocol => session::recognise(&shared, socket).await,
    }
}

async fn accept_agents(shared: &Arc<Shared>, rendezvous: &Rendezvous) {
    let slots = Arc::new(Semaphore::new(shared.config.limits.agents));
    loop {
        let Some((socket, _)) = accepted(rendezvous.listener.accept().await).await else { continue };
        let (shared, slots) = (shared.clone(), slots.clone());
        tokio::spawn(async move {
            if let Err(error) = agent::serve(&shared, socket, &slots).await {
                warn!("dropped an agent: {error}");
            }
        });
    }
}

/// A failure to accept, such as too many open files, passes; retrying at once would spin.
async fn accepted<T>(outcome: io::Result<T>) -> Option<T> {
    if let Err(error) = &outcome {
        warn!("cannot accept a connection: {error}");
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
    outcome.ok()
}
