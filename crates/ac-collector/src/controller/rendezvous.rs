//! The private socket where agents find the controller, and where it is told to stop.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::net::UnixListener;
use tptp_protocol::wire::Body;

use super::StartError;
use crate::{link, os};

pub(super) struct Rendezvous {
    pub listener: UnixListener,
    path: PathBuf,
    _lock: File,
}

impl Rendezvous {
    pub fn open(path: &Path) -> Result<Rendezvous, StartError> {
        private_folder(path)?;
        let lock = File::create(path.with_added_extension("lock")).map_err(StartError::file(path))?;
        lock.try_lock().map_err(|_| StartError::AlreadyRunning(path.to_owned()))?;
        // With the lock held, a socket here was left by a controller that was killed.
        if fs::symlink_metadata(path).is_ok_and(|found| found.file_type().is_socket()) {
            fs::remove_file(path).map_err(StartError::file(path))?;
        }
        let listener = UnixListener::bind(path).map_err(StartError::file(path))?;
        Ok(Rendezvous { listener, path: path.to_owned(), _lock: lock })
    }
}

impl Drop for Rendezvous {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// The folder of `socket`, made if need be, once it is known that no other user can write there.
pub fn private_folder(socket: &Path) -> Result<PathBuf, StartError> {
    let socket = std::path::absolute(socket).map_err(StartError::file(socket))?;
    let folder = socket.parent().unwrap_or(&socket);
    DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(StartError::file(folder))?;
    let found = fs::symlink_metadata(folder).map_err(StartError::file(folder))?;
    if found.uid() != rustix::process::geteuid().as_raw() || found.mode() & 0o022 != 0 {
        let cure = "other users can write to this folder. Set JPI_CONTROLLER_SOCKET to a path in a private one";
        return Err(StartError::file(folder)(cure));
    }
    Ok(folder.to_owned())
}

pub fn is_running(socket: &Path) -> bool {
    os::connect_to_own_controller(socket).is_ok()
}

/// Stops the controller at `socket`, and waits until it has.
pub fn stop(socket: &Path) -> io::Result<()> {
    let mut connection = os::connect_to_own_controller(socket)?;
    connection.set_read_timeout(Some(Duration::from_secs(10)))?;
    connection.write_all(&link::frame(Body::Shutdown.with_context(0)))?;
    connection.read_to_end(&mut Vec::new())?;
    File::open(socket.with_added_extension("lock"))?.lock()
}
