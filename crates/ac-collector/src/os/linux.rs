//! The agent's socket to the controller.

use std::io::{self, ErrorKind};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::net::{SendFlags, sockopt};

pub type Socket = UnixStream;

pub fn default_socket_path() -> PathBuf {
    format!("/tmp/jpi-controller-{}/agents.sock", rustix::process::geteuid().as_raw()).into()
}

/// Anybody can make a socket in `/tmp`, so the listener must prove to be this user.
pub fn connect_to_own_controller(path: &Path) -> io::Result<UnixStream> {
    let socket = UnixStream::connect(path)?;
    if sockopt::socket_peercred(&socket)?.uid != rustix::process::geteuid() {
        return Err(io::Error::new(ErrorKind::PermissionDenied, "another user owns the controller's socket"));
    }
    Ok(socket)
}

/// A program that embeds a JVM may leave SIGPIPE fatal. `SO_SNDTIMEO` would allow twice the limit: a write that
/// stalls partway returns what it sent.
pub fn send(socket: &UnixStream, bytes: &[u8], stall_limit: Duration) -> io::Result<usize> {
    let limit = stall_limit.try_into().map_err(io::Error::other)?;
    loop {
        match rustix::net::send(socket, bytes, SendFlags::NOSIGNAL | SendFlags::DONTWAIT) {
            Err(rustix::io::Errno::WOULDBLOCK) => {}
            sent => return Ok(sent?),
        }
        if poll(&mut [PollFd::new(socket, PollFlags::OUT)], Some(&limit))? == 0 {
            return Err(ErrorKind::TimedOut.into());
        }
    }
}
