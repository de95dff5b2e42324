//! A trace on disk. Whenever the process is killed, the file is well-formed and nearly up to date.
//!
//! Events are added to a working file, which has no name until the program has started, so a run that fails to start
//! leaves an earlier trace alone. Running totals would make it grow without end, so they are not added: each checkpoint
//! publishes a copy of the working file with the latest totals as its tail.

mod copies;

use std::fs::{File, TryLockError};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;
use tptp_protocol::trace::{self, Encoder, Format};

use self::copies::Replica;
use crate::kernel::{self, Checkpoint, Sink};
use crate::say;

/// Copies of a longer working file would take too much room. It grows fast anyway, so totals are then added to it.
const LONGEST_COPIED: u64 = 256 << 20;

/// A trace of gigabytes would push the program's own files out of the page cache, and fresh pages are slow to get.
const RELEASE_EVERY: u64 = 32 << 20;

pub struct TraceFile {
    path: PathBuf,
    format: Format,
    working: File,
    /// The length of the events in the working file. `None` for a pipe or a device, which cannot be rewound.
    len: Option<u64>,
    tail: Option<File>,
    shown: Shown,
    spare: Option<Replica<NamedTempFile>>,
}

/// What the path leads to.
enum Shown {
    Earlier,
    Working,
    Copy(Replica<File>),
}

impl TraceFile {
    /// `%p` in the file's name stands for the process id.
    pub fn create(path: &Path, format: Format) -> io::Result<TraceFile> {
        let pid = std::process::id().to_string();
        let name = path.file_name().unwrap_or_default().to_string_lossy().replace("%p", &pid);
        let path = std::path::absolute(path.with_file_name(name))?;
        if path.metadata().is_ok_and(|earlier| !earlier.is_file()) {
            let working = File::options().write(true).open(&path)?;
            return Ok(TraceFile::new(path, format, working, None));
        }
        if crate::os::is_standard_stream(&path) {
            return Err(io::Error::other("the program's own output goes to that file"));
        }
        if !folder(&path).is_dir() {
            return Err(io::Error::other("its folder does not exist"));
        }
        let mut path = path.canonicalize().unwrap_or(path);
        step_aside(&mut path, format);
        let working = tempfile::tempfile_in(folder(&path)).map_err(|error| io::Error::from(error.kind()))?;
        Ok(TraceFile::new(path, format, working, Some(0)))
    }

    fn new(path: PathBuf, format: Format, working: File, len: Option<u64>) -> TraceFile {
        let shown = if len.is_some() { Shown::Earlier } else { Shown::Working };
        TraceFile { path, format, working, len, tail: None, shown, spare: None }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    fn end_bytes(&self) -> &'static [u8] {
        Encoder::new(self.format).end_bytes()
    }

    fn append(&mut self, events: &[u8]) -> io::Result<()> {
        let Some(len) = self.len else { return self.working.write_all(events) };
        trace::append(&mut self.working, self.format, len, events)?;
        let new_len = len + events.len() as u64;
        if new_len / RELEASE_EVERY != len / RELEASE_EVERY {
            crate::os::release_cached(&self.working, new_len.saturating_sub(8 * RELEASE_EVERY)..new_len);
        }
        self.len = Some(new_len);
        if matches!(self.shown, Shown::Earlier) && kernel::program_has_started() { self.show() } else { Ok(()) }
    }

    /// Makes the path lead to all events so far, and the tail if there is one, in one step.
    fn show(&mut self) -> io::Result<()> {
        let tail = self.tail.take();
        let Some(len) = self.len.filter(|_| tail.is_some() || !matches!(self.shown, Shown::Working)) else {
            return Ok(());
        };
        let Replica { file: mut copy, events_len } = Replica::of(&self.working, len, &self.path, self.spare.take())?;
        if let Some(mut tail) = tail.as_ref() {
            tail.rewind()?;
            io::copy(&mut tail, copy.as_file_mut())?;
        }
        copy.as_file_mut().write_all(self.end_bytes())?;
        match &self.shown {
            Shown::Earlier => step_aside(&mut self.path, self.format),
            Shown::Copy(replaced) if tail.is_some() => self.spare = replaced.as_spare(&self.path),
            _ => {}
        }
        let copy = copy.persist(&self.path)?;
        if tail.is_some() {
            self.shown = Shown::Copy(Replica { file: copy, events_len });
        } else {
            (self.working, self.shown) = (copy, Shown::Working);
        }
        Ok(())
    }

    fn append_to_tail(&mut self, events: &[u8]) -> io::Result<()> {
        let mut tail = self.tail.take().map_or_else(|| tempfile::tempfile_in(folder(&self.path)), Ok)?;
        tail.write_all(events).map(|()| self.tail = Some(tail))
    }

    fn failure(&self, error: io::Error) -> io::Error {
        let is_earlier = matches!(self.shown, Shown::Earlier) && self.path.exists();
        let kept = if is_earlier { ", which still holds an earlier run" } else { "" };
        io::Error::new(error.kind(), format!("cannot write {}{kept}: {error}", self.path.display()))
    }
}

fn is_named_for_this_process(path: &Path) -> bool {
    path.file_stem().map(Path::new).and_then(Path::extension).is_some_and(|it| *it == *std::process::id().to_string())
}

/// A JVM that inherited our options must not take the file of one that is still writing it.
fn step_aside(path: &mut PathBuf, format: Format) {
    if File::open(&path).is_ok_and(|earlier| matches!(earlier.try_lock(), Err(TryLockError::WouldBlock))) {
        path.set_extension(format!("{}.{}", std::process::id(), format.extension()));
    }
}

fn hidden_files() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(".jpi-");
    builder
}

fn folder(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

impl Sink for TraceFile {
    fn format(&self) -> Format {
        self.format
    }

    fn write(&mut self, events: &[u8]) -> io::Result<()> {
        self.append(events).map_err(|error| self.failure(error))
    }

    fn checkpoint(&self) -> Option<Checkpoint> {
        let len = self.len.filter(|_| kernel::program_has_started())?;
        Some(if len <= LONGEST_COPIED { Checkpoint::Tail } else { Checkpoint::Snapshot })
    }

    fn write_tail(&mut self, events: &[u8]) -> io::Result<()> {
        self.append_to_tail(events).map_err(|error| self.failure(error))
    }

    fn publish(&mut self) -> io::Result<()> {
        if kernel::program_has_started() { self.show().map_err(|error| self.failure(error)) } else { Ok(()) }
    }

    fn so_far(&mut self) -> io::Result<Box<dyn Read + '_>> {
        self.len.ok_or_else(|| io::Error::other("it does not go to a file"))?;
        self.working.rewind()?;
        Ok(Box::new(&self.working))
    }

    fn save_copy(&mut self, label: &str) -> io::Result<Option<PathBuf>> {
        let path = self.path.with_extension(format!("{label}.{}", self.format.extension()));
        let mut copy = hidden_files().tempfile_in(folder(&path))?;
        let len = self.len.unwrap_or(0);
        io::copy(&mut self.so_far()?.take(len), copy.as_file_mut())?;
        copy.write_all(&jpi_report::sections::run::snapshot_end(self.format))?;
        copy.persist(&path)?;
        Ok(Some(path))
    }

    fn finish(&mut self, end: &[u8]) -> io::Result<()> {
        let outcome = match (self.len, &self.shown) {
            (None, _) => self.working.write_all(end),
            (_, Shown::Earlier) if self.path.exists() => {
                say(format_args!("the program did not start, so {} is left as it was", self.path.display()));
                Ok(())
            }
            // `jpi run` would give this empty trace the name of an earlier one.
            (_, Shown::Earlier) if is_named_for_this_process(&self.path) => Ok(()),
            _ => self.show(),
        };
        outcome.map_err(|error| self.failure(error))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_jvms_that_start_together_keep_a_file_each() {
        let folder = tempfile::tempdir().unwrap();
        let mut traces = [(); 2].map(|()| TraceFile::create(&folder.path().join("t.trcxml"), Format::Xml).unwrap());
        traces.iter_mut().for_each(|trace| trace.show().unwrap());
        assert_eq!(folder.path().read_dir().unwrap().count(), 2);
    }

    #[test]
    fn a_long_trace_has_only_its_latest_totals_and_spares_the_files_that_a_user_keeps() {
        let folder = tempfile::tempdir().unwrap();
        let [path, moved, linked] = ["t.trcbin", "moved", "linked"].map(|name| folder.path().join(name));
        let mut trace = TraceFile::create(&path, Format::Binary).unwrap();
        let (mut random, mut events, mut kept) = (fastrand::Rng::with_seed(1), Vec::new(), Vec::new());
        for turn in 0..16 {
            let new = vec![turn; if turn == 2 { 9 << 20 } else { random.usize(..5000) }];
            let totals = vec![100 + turn; random.usize(1..5000)];
            trace.append(&new).unwrap();
            trace.append_to_tail(&totals).unwrap();
            trace.show().unwrap();
            events.extend(new);
            let expected = [&events[..], &totals].concat();
            assert!(std::fs::read(&path).unwrap() == expected, "at turn {turn}");
            match turn {
                2 | 5 => assert_eq!(folder.path().read_dir().unwrap().count(), if turn == 2 { 1 } else { 2 }),
                8 => std::fs::rename(&path, &moved).map(|()| kept.push((&moved, expected))).unwrap(),
                11 => std::fs::hard_link(&path, &linked).map(|()| kept.push((&linked, expected))).unwrap(),
                _ => {}
            }
        }
        trace.finish(&[]).unwrap();
        kept.push((&path, events));
        kept.iter().for_each(|(path, bytes)| assert!(std::fs::read(path).unwrap() == *bytes, "{path:?}"));
        assert_eq!(folder.path().read_dir().unwrap().count(), 3);
    }
}
