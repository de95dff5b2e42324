//! Other systems have no controller, so the link never finds one.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// None is ever opened.
pub type Socket = std::net::TcpStream;

pub fn default_socket_path() -> PathBuf {
    PathBuf::new()
}

pub fn connect_to_own_controller(_path: &Path) -> io::Result<Socket> {
    Err(ErrorKind::Unsupported.into())
}

pub fn send(_socket: &Socket, _bytes: &[u8], _stall_limit: Duration) -> io::Result<usize> {
    Err(ErrorKind::Unsupported.into())
}
