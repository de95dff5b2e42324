//! Who may connect: the host rules, then either the peer's uid or TLS and a login.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpStream;
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::users::Users;
use super::{Config, HostRules, Security, StartError};
use crate::stream::{Stream, within};

const WRONG_PASSWORD_DELAY: Duration = Duration::from_millis(500);

/// As much as can be known of who is at the other end of a connection.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Peer {
    pub ip: Ipv4Addr,
    /// Known for peers on this machine.
    pub uid: Option<u32>,
}

pub(super) struct Gate {
    hosts: HostRules,
    uid: u32,
    handshake_limit: Duration,
    tls: Option<(TlsAcceptor, PathBuf)>,
    /// Logins take turns, which limits both guessing and the CPU that strangers can use.
    login_turn: Semaphore,
}

impl Gate {
    pub fn new(config: &Config) -> Result<Gate, StartError> {
        config.check().map_err(StartError::file("the configuration".as_ref()))?;
        let tls = config.security.as_ref().map(|security| Ok((acceptor(security)?, security.users.clone())));
        Ok(Gate {
            hosts: config.hosts.clone(),
            uid: rustix::process::geteuid().as_raw(),
            handshake_limit: config.limits.handshake,
            tls: tls.transpose()?,
            login_turn: Semaphore::new(1),
        })
    }

    pub fn needs_login(&self) -> bool {
        self.tls.is_some()
    }

    pub async fn admit(&self, socket: &TcpStream) -> io::Result<Peer> {
        let (ours, theirs) = (socket.local_addr()?, socket.peer_addr()?);
        let IpAddr::V4(ip) = theirs.ip() else { return Err(refused("the protocol is IPv4 only")) };
        let local = ip.is_loopback() || theirs.ip() == ours.ip();
        if !self.hosts.admit(ip, local) {
            return Err(refused("the host rules do not allow it"));
        }
        let uid = if local { owner(move |row| row.local == theirs && row.remote == ours).await? } else { None };
        if !self.needs_login() && uid != Some(self.uid) {
            let who = uid.map_or("no open socket of this machine".into(), |uid| format!("uid {uid}"));
            return Err(refused(format!("it comes from {who}, and with no login only uid {} is served", self.uid)));
        }
        Ok(Peer { ip, uid })
    }

    /// Makes the TLS handshake, where security is on.
    pub async fn secure(&self, socket: TcpStream) -> io::Result<Stream> {
        Ok(match &self.tls {
            Some((tls, _)) => Box::new(within(self.handshake_limit, "TLS handshake", tls.accept(socket)).await?),
            None => Box::new(socket),
        })
    }

    /// Reads the users anew each time, so that removing one needs no restart.
    pub async fn login(&self, name: String, password: String) -> io::Result<bool> {
        let Some((_, users)) = self.tls.clone() else { return Ok(true) };
        let _turn = self.login_turn.acquire().await;
        let known = spawn_blocking(move || Users::load(&users).map(|users| users.verify(&name, &password))).await??;
        if !known {
            tokio::time::sleep(WRONG_PASSWORD_DELAY).await;
        }
        Ok(known)
    }

    /// Opens a data or console connection. It goes to the peer, whatever address the request names, and only to a
    /// listener of the peer's user: through a tunnel, the port that a client names is not a port of this machine.
    pub async fn connect_back(&self, peer: Peer, port: u32) -> io::Result<TcpStream> {
        if self.needs_login() {
            return Err(refused("under TLS nothing is sent in plain text"));
        }
        let address = SocketAddr::from((peer.ip, u16::try_from(port).map_err(refused)?));
        let listens = move |row: &Row| {
            row.listening
                && row.local.port() == address.port()
                && (row.local == address || row.local.ip().is_unspecified())
        };
        if owner(listens).await? != peer.uid {
            return Err(refused(format!("the client's user does not listen on {address}")));
        }
        let socket = within(self.handshake_limit, "connection", TcpStream::connect(address)).await?;
        socket.set_nodelay(true)?;
        Ok(socket)
    }
}

fn refused(why: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> io::Error {
    io::Error::new(ErrorKind::PermissionDenied, why)
}

fn acceptor(Security { certificate, private_key, users }: &Security) -> Result<TlsAcceptor, StartError> {
    Users::load(users).map_err(StartError::file(users))?;
    let chain = CertificateDer::pem_file_iter(certificate)
        .and_then(Iterator::collect)
        .map_err(StartError::file(certificate))?;
    let key = PrivateKeyDer::from_pem_file(private_key).map_err(StartError::file(private_key))?;
    let builder =
        ServerConfig::builder_with_provider(crate::stream::cryptography()).with_safe_default_protocol_versions();
    let config = builder.and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key));
    Ok(TlsAcceptor::from(Arc::new(config.map_err(StartError::file(certificate))?)))
}

/// A line of `/proc/net/tcp`; see proc_net(5).
#[derive(Debug, PartialEq)]
struct Row {
    local: SocketAddr,
    remote: SocketAddr,
    listening: bool,
    uid: u32,
}

/// The user who holds the first socket that matches.
async fn owner(matches: impl Fn(&Row) -> bool + Send + 'static) -> io::Result<Option<u32>> {
    // A table is not read atomically, so a row can be missed while others come and go. Java's sockets are IPv6.
    let tables = ["/proc/net/tcp6", "/proc/net/tcp"].into_iter().cycle().take(6).flat_map(std::fs::read_to_string);
    let find = move |table: String| table.lines().filter_map(Row::parse).find(&matches).map(|row| row.uid);
    Ok(spawn_blocking(move || tables.into_iter().find_map(find)).await?)
}

impl Row {
    fn parse(line: &str) -> Option<Row> {
        let [_, local, remote, state, _, _, _, uid, _, inode, ..] = line.split_whitespace().collect::<Vec<_>>()[..]
        else {
            return None;
        };
        // A socket that was closed has no inode and may show uid 0, whoever held it.
        if inode == "0" {
            return None;
        }
        Some(Row { local: address(local)?, remote: address(remote)?, listening: state == "0A", uid: uid.parse().ok()? })
    }
}

/// The address is printed as 32-bit words in the machine's byte order.
fn address(text: &str) -> Option<SocketAddr> {
    let (ip, port) = text.split_once(':')?;
    let word = |at| Some(u32::from_str_radix(ip.get(at..at + 8)?, 16).ok()?.to_ne_bytes());
    let ip = match ip.len() {
        8 => IpAddr::from(word(0)?),
        _ => Ipv6Addr::from(<[u8; 16]>::try_from([word(0)?, word(8)?, word(16)?, word(24)?].concat()).ok()?)
            .to_canonical(),
    };
    Some(SocketAddr::new(ip, u16::from_str_radix(port, 16).ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn with_no_login_only_the_controllers_own_user_is_admitted() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        let (socket, _) = listener.accept().await.unwrap();
        let own = Gate::new(&Config::default()).unwrap();
        assert_eq!(own.admit(&socket).await.unwrap().uid, Some(own.uid));

        let other = Gate { uid: own.uid + 1, ..Gate::new(&Config::default()).unwrap() };
        assert_eq!(other.admit(&socket).await.unwrap_err().kind(), ErrorKind::PermissionDenied);

        drop(client);
        let root = Gate { uid: 0, ..other };
        assert!(root.admit(&socket).await.is_err(), "a closed socket passed for root's");
    }
}
