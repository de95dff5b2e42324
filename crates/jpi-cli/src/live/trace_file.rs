//! The file that an attached agent's trace is written to. It opens even if `jpi` or the JVM is killed.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use jpi_live::protocol::Feed;
use jpi_report::sections::run::snapshot_end;
use tempfile::TempPath;
use tptp_protocol::trace::{self, Encoder, Format};

use crate::run::tell;

/// Takes the place of an earlier file only once the session has begun.
pub struct Trace {
    path: PathBuf,
    format: Format,
    file: File,
    /// The length of its events. `None` for a pipe or a device, which cannot be rewound.
    len: Option<u64>,
    provisional: Option<TempPath>,
    is_open: bool,
}

impl Trace {
    pub fn create(path: &Path, format: Format) -> io::Result<Trace> {
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        if path.metadata().is_ok_and(|earlier| !earlier.is_file()) {
            let file = File::options().write(true).open(&path)?;
            return Ok(Trace { path, format, file, len: None, provisional: None, is_open: false });
        }
        let created = tempfile::Builder::new().prefix(".jpi-").tempfile_in(path.parent().unwrap_or(&path));
        let (file, provisional) = created.map_err(crate::files::draft_error)?.into_parts();
        Ok(Trace { path, format, file, len: Some(0), provisional: Some(provisional), is_open: false })
    }

    pub fn take(&mut self, feed: Feed) -> io::Result<()> {
        match feed {
            Feed::Trace(events) => self.append(&events).map_err(|error| self.failure(error)),
            Feed::End(end) => self.close(&end).map_err(|error| self.failure(error)),
            Feed::Notice(text) => {
                super::tell_notice(&text);
                Ok(())
            }
            Feed::SaveCopy(label) => {
                // The label comes from another process, and must not choose the folder.
                let label: String = label.chars().filter(char::is_ascii_alphanumeric).collect();
                let copy = self.path.with_extension(format!("{label}.{}", self.format.extension()));
                tell(&match self.save_copy(&copy) {
                    Ok(()) => format!("jpi: saved a snapshot as {}\n", copy.display()),
                    Err(error) => format!("jpi: cannot save a snapshot as {}: {error}\n", copy.display()),
                });
                Ok(())
            }
        }
    }

    fn append(&mut self, events: &[u8]) -> io::Result<()> {
        self.is_open = true;
        let Some(len) = &mut self.len else { return self.file.write_all(events) };
        trace::append(&mut self.file, self.format, *len, events)?;
        *len += events.len() as u64;
        self.provisional.take().map_or(Ok(()), |provisional| Ok(provisional.persist(&self.path)?))
    }

    /// A file has its end all along.
    fn close(&mut self, end: &[u8]) -> io::Result<()> {
        self.is_open = false;
        if self.len.is_some() { Ok(()) } else { self.file.write_all(end) }
    }

    fn failure(&mut self, error: io::Error) -> io::Error {
        self.is_open = false;
        io::Error::other(format!("cannot write {}: {error}", self.path.display()))
    }

    fn save_copy(&mut self, path: &Path) -> io::Result<()> {
        let len = self.len.ok_or_else(|| io::Error::other("the trace does not go to a file"))?;
        let mut copy = tempfile::Builder::new().prefix(".jpi-").tempfile_in(path.parent().unwrap_or(path))?;
        self.file.rewind()?;
        io::copy(&mut (&self.file).take(len), &mut copy)?;
        copy.write_all(&snapshot_end(self.format))?;
        Ok(copy.persist(path).map(drop)?)
    }
}

impl Drop for Trace {
    fn drop(&mut self) {
        if self.is_open {
            let _ = self.close(Encoder::new(self.format).end_bytes());
            tell("jpi: the connection ended before the trace did, as when the JVM is killed or jpi is stalled\n");
        }
    }
}
