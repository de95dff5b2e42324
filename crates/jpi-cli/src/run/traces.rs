//! Where a run's traces go. Each JVM writes one, with its process id in the name unless it is the command itself.

use std::fs::{File, TryLockError};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Result, ensure};
use tptp_protocol::trace::{Event, Format};

/// Enough to hold a trace's header.
const HEAD_BYTES: u64 = 64 << 10;

#[derive(Clone)]
pub struct Traces {
    output: PathBuf,
    is_one_jvm: bool,
    /// The files that were there before the run.
    earlier: Vec<Found>,
}

/// A file, with when it was last written.
type Found = (PathBuf, Option<SystemTime>);

/// A name in the working folder that no earlier trace has.
pub fn unused_name(format: Format) -> PathBuf {
    let names = (1..).map(|number| PathBuf::from(format!("jpi-{number}.{}", format.extension())));
    let is_taken = |name: &PathBuf| name.exists() || !of_each_jvm(name).is_empty();
    names.into_iter().find(|name| !is_taken(name)).expect("a folder is finite")
}

/// Refuses an `--output` that is plainly meant for something else.
pub fn check_output(output: &Path) -> Result<()> {
    let name = output.display();
    ensure!(!name.to_string().contains("%p"), "--output takes no %p; each JVM gets its own file anyway");
    ensure!(
        crate::report::Format::of_path(output).is_none(),
        "{name} is a name for a report; name the trace .trcbin or .trcxml, and give it to `jpi report`"
    );
    let has_content = output.metadata().is_ok_and(|earlier| earlier.is_file() && earlier.len() > 0);
    ensure!(
        !has_content || may_be_a_trace(output),
        "{name} exists and is not a trace; remove it, or name another file"
    );
    Ok(())
}

/// Another user's trace cannot be read, and is known by its name.
fn may_be_a_trace(path: &Path) -> bool {
    let (mut head, mut has_header) = (Vec::new(), false);
    if File::open(path).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head)).is_err() {
        return Format::of_path(path).is_some();
    }
    let _ = jpi_report::read_events(io::Cursor::new(head), |event| {
        has_header |= matches!(event, Event::ProcessCreate(_) | Event::AgentCreate(_) | Event::TraceStart(_));
    });
    has_header
}

/// The files named as `output` is, with a process id before the extension.
fn of_each_jvm(output: &Path) -> Vec<PathBuf> {
    let folder = output.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
    let has_pid = |name: &Path| {
        let (stem, extension) = (Path::new(name.file_stem()?), name.extension());
        stem.extension()?.to_str()?.parse::<u32>().ok()?;
        Some(stem.file_stem() == output.file_stem() && extension == Some(extension_of(output)))
    };
    let names = folder.read_dir().into_iter().flatten().flatten().map(|entry| PathBuf::from(entry.file_name()));
    names.filter(|name| has_pid(name) == Some(true)).map(|name| output.with_file_name(name)).collect()
}

fn extension_of(output: &Path) -> &std::ffi::OsStr {
    output.extension().unwrap_or("trace".as_ref())
}

/// The agent holds a lock on its trace.
pub fn is_being_written(trace: &Path) -> bool {
    File::open(trace).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

impl Traces {
    pub fn expect(output: PathBuf, is_one_jvm: bool) -> Traces {
        let mut traces = Traces { output, is_one_jvm, earlier: Vec::new() };
        traces.earlier = traces.present();
        traces
    }

    /// The agent's `file=`.
    pub fn pattern(&self) -> PathBuf {
        if self.is_one_jvm {
            return self.output.clone();
        }
        self.output.with_extension(format!("%p.{}", extension_of(&self.output).display()))
    }

    fn present(&self) -> Vec<Found> {
        let mut paths = of_each_jvm(&self.output);
        paths.extend(self.is_one_jvm.then(|| self.output.clone()));
        let regular =
            |path: PathBuf| path.metadata().ok().filter(|it| it.is_file()).map(|it| (path, it.modified().ok()));
        paths.into_iter().filter_map(regular).collect()
    }

    /// The traces that the run has begun so far.
    pub fn written(&self) -> Vec<PathBuf> {
        self.present().into_iter().filter(|found| !self.earlier.contains(found)).map(|(path, _)| path).collect()
    }

    /// The traces that the run wrote. If there is just one, and it is finished, it takes the name that was asked for.
    pub fn collect(self) -> io::Result<Vec<PathBuf>> {
        let mut paths = self.written();
        paths.sort();
        let may_replace = self.output.symlink_metadata().map_or(true, |present| present.is_file());
        if let [only] = &mut paths[..]
            && !self.is_one_jvm
            && may_replace
            && !is_being_written(only)
            && !is_being_written(&self.output)
        {
            std::fs::rename(&only, &self.output)?;
            *only = self.output;
        }
        Ok(paths)
    }
}
