//! A trace on disk. It is well-formed after every write, and replaces an earlier trace only once the program has started.

use std::fs::{File, TryLockError};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;
use tptp_protocol::trace::{Encoder, Format};

use crate::kernel::{self, Sink};
use crate::say;

pub struct TraceFile {
    path: PathBuf,
    format: Format,
    file: File,
    /// Where the file is until it takes the place of an earlier trace.
    provisional: Option<TempPath>,
    /// The length of the events written so far. `None` for a pipe or a device, which cannot be rewound.
    len: Option<u64>,
}

impl TraceFile {
    /// `%p` in the file's name stands for the process id.
    pub fn create(path: &Path, format: Format) -> io::Result<TraceFile> {
        let pid = std::process::id().to_string();
        let name = path.file_name().unwrap_or_default().to_string_lossy().replace("%p", &pid);
        let path = std::path::absolute(path.with_file_name(name))?;
        if path.metadata().is_ok_and(|earlier| !earlier.is_file()) {
            let file = File::options().write(true).open(&path)?;
            return Ok(TraceFile { path, format, file, provisional: None, len: None });
        }
        let mut path = path.canonicalize().unwrap_or(path);
        // A JVM that inherited our options must not take the file of the one that is still writing it.
        if File::open(&path).is_ok_and(|earlier| matches!(earlier.try_lock(), Err(TryLockError::WouldBlock))) {
            path.set_extension(format!("{pid}.{}", format.extension()));
        }
        let folder = path.parent().unwrap_or(&path);
        let created = tempfile::Builder::new().prefix(".jpi-").tempfile_in(folder);
        let (file, provisional) = created.map_err(|error| io::Error::from(error.kind()))?.into_parts();
        // Without locks, as on some network file systems, only that protection is lost.
        let _ = file.try_lock();
        Ok(TraceFile { path, format, file, provisional: Some(provisional), len: Some(0) })
    }

    fn take_its_place(&mut self) -> io::Result<()> {
        self.provisional.take().map_or(Ok(()), |provisional| Ok(provisional.persist(&self.path)?))
    }

    fn append(&mut self, events: &[u8]) -> io::Result<()> {
        let Some(len) = self.len else { return self.file.write_all(events) };
        let end = Encoder::new(self.format).end_bytes();
        self.file.seek(SeekFrom::Start(len))?;
        if let Err(error) = self.file.write_all(events).and_then(|()| self.file.write_all(end)) {
            self.file.set_len(len)?;
            self.file.seek(SeekFrom::Start(len))?;
            self.file.write_all(end)?;
            return Err(error);
        }
        self.len = Some(len + events.len() as u64);
        if kernel::program_has_started() { self.take_its_place() } else { Ok(()) }
    }

    fn failure(&self, error: io::Error) -> io::Error {
        io::Error::new(error.kind(), format!("cannot write {}: {error}", self.path.display()))
    }
}

impl Sink for TraceFile {
    fn format(&self) -> Format {
        self.format
    }

    fn write(&mut self, events: &[u8]) -> io::Result<()> {
        self.append(events).map_err(|error| self.failure(error))
    }

    fn finish(&mut self, end: &[u8]) -> io::Result<()> {
        let outcome = match self.len {
            None => self.file.write_all(end),
            Some(_) if self.provisional.is_some() && self.path.exists() => {
                say(format_args!("the program did not start, so {} is left as it was", self.path.display()));
                Ok(())
            }
            Some(_) => self.take_its_place(),
        };
        outcome.map_err(|error| self.failure(error))
    }
}
