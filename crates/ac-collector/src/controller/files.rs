//! The file server: one command for each connection, inside the configured folders.
//!
//! TPTP's server fetched a command's classes from the client and ran them. This one knows five commands by name.
//! Eclipse's client spins for ever if the connection closes while it awaits an answer, so even a refusal finishes the
//! exchange.

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use rustix::fs::{AtFlags, Mode, OFlags};
use tokio::fs::File;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tracing::{info, warn};

use super::Shared;
use super::access::Peer;
use crate::stream::{Stream, invalid, within, write_whole};

const COMMAND_PACKAGE: &str = "org.eclipse.hyades.internal.execution.core.file.dynamic.";
const NO_CLASSES_NEEDED: &str =
    "org.eclipse.hyades.execution.core.loader.ScopedChannelClassLoader$AbstractControlDirective$EndControlDirective";
const MAX_TEXT_LEN: u32 = 4096;
const MAX_FILES: u32 = 10_000;
const NULL: i32 = -1;

pub(super) async fn serve(shared: &Shared, peer: Peer, stream: Stream) -> io::Result<()> {
    let limits = shared.config.limits;
    let mut exchange = Exchange { stream, stall: limits.stall, roots: &[], has_console: !shared.gate.needs_login() };
    let name = within(limits.handshake, "command", exchange.text()).await?;
    // The protocol has no login here. A peer counts as logged in while its control connection is.
    if shared.registry.is_logged_in(peer) {
        exchange.roots = &shared.config.file_roots;
        exchange.run(&name).await
    } else {
        within(limits.handshake, "login", exchange.run(&name)).await
    }
}

struct Exchange<'a> {
    stream: Stream,
    stall: Duration,
    roots: &'a [PathBuf],
    has_console: bool,
}

impl Exchange<'_> {
    async fn run(&mut self, class: &str) -> io::Result<()> {
        let name = class.strip_prefix(COMMAND_PACKAGE).ok_or_else(|| invalid("not the file server's protocol"))?;
        self.send(&text(NO_CLASSES_NEEDED)).await?;
        match name {
            "DetermineServerReachCommand" => {
                // Trying the address would let a client aim the controller at a third party.
                let _host_and_port = (self.text().await?, self.number::<4>().await?);
                self.send(&[self.has_console.into()]).await?;
            }
            "QueryServerStatusCommand" => {
                let hello = self.text().await?;
                self.send(&text(&hello)).await?;
            }
            "PutFileCommand" => self.put().await?,
            "GetFileCommand" => self.get().await?,
            "DeleteFileCommand" => self.paths().await?.iter().for_each(|path| delete(self.roots, path)),
            _ => return Err(invalid(format!("the file server has no {name:?}"))),
        }
        // The client may have closed first.
        let _ = within(self.stall, "close", self.stream.shutdown()).await;
        Ok(())
    }

    async fn put(&mut self) -> io::Result<()> {
        let paths = self.paths().await?;
        let mut places = (paths.len() as u32).to_be_bytes().to_vec();
        for path in &paths {
            let len = u64::from_be_bytes(self.number().await?);
            let draft = Place::find(self.roots, path, true).and_then(Draft::create);
            let stored = match draft {
                Ok(mut draft) => {
                    copy(&mut self.stream, &mut draft.file, len, self.stall).await?;
                    draft.commit()
                }
                Err(error) => {
                    copy(&mut self.stream, &mut tokio::io::sink(), len, self.stall).await?;
                    Err(error)
                }
            };
            log("put", path, &stored);
            self.send(&stored.as_ref().map_or(NULL.into(), |_| len as i64).to_be_bytes()).await?;
            places.extend(match stored {
                Ok(place) if Path::new(path).is_relative() => text(&place.to_string_lossy()),
                _ => NULL.to_be_bytes().to_vec(),
            });
        }
        self.send(&places).await
    }

    async fn get(&mut self) -> io::Result<()> {
        for path in self.paths().await? {
            let opened = Place::find(self.roots, &path, false).and_then(|place| place.open());
            log("get", &path, &opened);
            self.send(&opened.as_ref().map_or(NULL.into(), |(_, len)| *len as i64).to_be_bytes()).await?;
            if let Ok((mut file, len)) = opened {
                copy(&mut file, &mut self.stream, len, self.stall).await?;
            }
            let _received = self.number::<8>().await?;
        }
        Ok(())
    }

    async fn paths(&mut self) -> io::Result<Vec<String>> {
        let _repeated_count = self.number::<4>().await?;
        let count = u32::from_be_bytes(self.number().await?);
        if count > MAX_FILES {
            return Err(invalid(format!("{count} files are over the limit of {MAX_FILES}")));
        }
        let mut paths = Vec::new();
        for _ in 0..count {
            paths.push(self.text().await?);
        }
        Ok(paths)
    }

    /// A command's name comes with its length negated.
    async fn text(&mut self) -> io::Result<String> {
        let len = match i32::from_be_bytes(self.number().await?) {
            NULL => 0,
            len if len.unsigned_abs() <= MAX_TEXT_LEN => len.unsigned_abs(),
            _ => return Err(invalid("not the file server's protocol")),
        };
        let mut bytes = Vec::new();
        copy(&mut self.stream, &mut bytes, len.into(), self.stall).await?;
        String::from_utf8(bytes).map_err(invalid)
    }

    async fn number<const LEN: usize>(&mut self) -> io::Result<[u8; LEN]> {
        let mut bytes = [0; LEN];
        within(self.stall, "request", self.stream.read_exact(&mut bytes)).await?;
        Ok(bytes)
    }

    async fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        write_whole(&mut self.stream, bytes, self.stall).await
    }
}

fn text(text: &str) -> Vec<u8> {
    [&(text.len() as u32).to_be_bytes(), text.as_bytes()].concat()
}

async fn copy(
    from: &mut (impl AsyncRead + Unpin),
    to: &mut (impl AsyncWrite + Unpin),
    mut len: u64,
    stall: Duration,
) -> io::Result<()> {
    let mut buffer = vec![0; len.min(64 * 1024) as usize];
    while len > 0 {
        buffer.truncate(len.min(buffer.len() as u64) as usize);
        len -= within(stall, "progress in receiving", from.read_exact(&mut buffer)).await? as u64;
        write_whole(to, &buffer, stall).await?;
    }
    Ok(())
}

pub(super) fn delete(roots: &[PathBuf], path: &str) {
    let unlink = |place: Place| Ok(rustix::fs::unlinkat(&place.folder, &place.name, AtFlags::empty())?);
    log("delete", path, &Place::find(roots, path, false).and_then(unlink));
}

fn log<T>(action: &str, path: &str, outcome: &io::Result<T>) {
    match outcome {
        Ok(_) => info!("file transfer: {action} {path:?}"),
        Err(error) => warn!("refused to {action} {path:?}: {error}"),
    }
}

/// A name in an open folder inside a root. No step from the root follows a link, so none can lead outside.
struct Place {
    folder: OwnedFd,
    name: OsString,
    path: PathBuf,
}

impl Place {
    fn find(roots: &[PathBuf], path: &str, make_folders: bool) -> io::Result<Place> {
        let outside =
            || io::Error::new(ErrorKind::PermissionDenied, "it is in no <FileRoot>, or the peer is not logged in");
        let path = roots.first().ok_or_else(outside)?.join(path);
        let (root, inside) =
            roots.iter().find_map(|root| Some((root, path.strip_prefix(root).ok()?))).ok_or_else(outside)?;
        let steps = inside.components().map(|step| if let Component::Normal(name) = step { Some(name) } else { None });
        let steps: Vec<&OsStr> = steps.collect::<Option<_>>().ok_or_else(outside)?;
        let (name, folders) = steps.split_last().ok_or_else(outside)?;
        let mut folder = OwnedFd::from(std::fs::File::open(root)?);
        for &step in folders {
            if make_folders {
                // If this fails for any reason but that the folder exists, so does opening it.
                let _ = rustix::fs::mkdirat(&folder, step, Mode::from(0o777));
            }
            folder = open_in(&folder, step, OFlags::DIRECTORY)?;
        }
        Ok(Place { folder, name: name.into(), path: path.clone() })
    }

    fn open(&self) -> io::Result<(File, u64)> {
        // Opening a named pipe would otherwise wait for a writer.
        let file = std::fs::File::from(open_in(&self.folder, &self.name, OFlags::NONBLOCK)?);
        let found = file.metadata()?;
        if found.is_file() { Ok((file.into(), found.len())) } else { Err(invalid("it is not a regular file")) }
    }
}

fn open_in(folder: &OwnedFd, name: &OsStr, flags: OFlags) -> io::Result<OwnedFd> {
    Ok(rustix::fs::openat(folder, name, flags | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::from(0o666))?)
}

/// An upload, which replaces the file only once it is whole.
struct Draft {
    place: Place,
    name: OsString,
    file: File,
}

impl Draft {
    fn create(place: Place) -> io::Result<Draft> {
        let name = OsString::from(format!(".jpi-upload-{}", uuid::Uuid::new_v4()));
        let file = open_in(&place.folder, &name, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL)?;
        Ok(Draft { place, name, file: std::fs::File::from(file).into() })
    }

    fn commit(self) -> io::Result<PathBuf> {
        rustix::fs::renameat(&self.place.folder, &self.name, &self.place.folder, &self.place.name)?;
        Ok(self.place.path.clone())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = rustix::fs::unlinkat(&self.place.folder, &self.name, AtFlags::empty());
    }
}
