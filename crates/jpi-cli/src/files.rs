//! Reading traces with a progress bar, and writing output so that a failure damages nothing.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressBarIter, ProgressFinish, ProgressStyle};
use jpi_report::Profile;
use jpi_report::text::printable;
use same_file::Handle;

use crate::os;

/// A smaller trace is read before a bar could be seen.
const PROGRESS_FROM_BYTES: u64 = 8 << 20;
/// These are streams, even if the shell has led them into a file.
const DESCRIPTORS: [&str; 4] = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"];

/// `-` is standard input. The bar shows only on a terminal, and goes when the reader is dropped.
pub fn open_trace(path: &Path) -> Result<ProgressBarIter<File>> {
    let file = if path == "-" { os::standard_input() } else { File::open(path) };
    let file = file.with_context(|| format!("cannot open {}", path.display()))?;
    let bar = match file.metadata()?.len() {
        ..PROGRESS_FROM_BYTES => ProgressBar::hidden(),
        bytes => ProgressBar::new(bytes),
    };
    let style = ProgressStyle::with_template("Reading {wide_bar} {bytes}/{total_bytes}, {eta} left")?;
    Ok(bar.with_style(style).with_finish(ProgressFinish::AndClear).wrap_read(file))
}

pub fn load_trace(path: &Path, mut profile: Profile) -> Result<Profile> {
    profile.load(open_trace(path)?).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(profile)
}

pub fn refuse_to_overwrite(input: &Path, output: Option<&Path>) -> Result<()> {
    // Comparing opens both, and opening a pipe would wait.
    let Some(output) = output.filter(|output| (input == "-" || input.is_file()) && output.is_file()) else {
        return Ok(());
    };
    let (read, name) = if input == "-" { (Handle::stdin(), output) } else { (Handle::from_path(input), input) };
    let is_same = read.is_ok_and(|read| Handle::from_path(output).is_ok_and(|written| read == written));
    ensure!(!is_same, "the output would overwrite {}; name another file", name.display());
    Ok(())
}

/// A report must not take the place of a trace, packed or not.
pub fn refuse_trace_name(output: Option<&Path>) -> Result<()> {
    let Some(output) = output else { return Ok(()) };
    let is_packed = matches!(&*extension(Some(output)), "gz" | "zip");
    let inner = extension(if is_packed { output.file_stem().map(Path::new) } else { Some(output) });
    let is_trace = matches!(&*inner, "trcbin" | "trcxml" | "trcaxmi");
    ensure!(!is_trace, "{} is a name for a trace, not a report; `jpi convert` writes traces", output.display());
    Ok(())
}

/// Why a draft could not be made beside its target, without the draft's name.
pub fn draft_error(error: io::Error) -> io::Error {
    if error.kind() == io::ErrorKind::NotFound {
        io::Error::other("its folder does not exist")
    } else {
        error.kind().into()
    }
}

/// Runs `write` on the file at `path`, or on standard output. A file is replaced only once `write` has succeeded.
pub fn write_output(path: Option<&Path>, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    write_with_mode(path, 0o666, write)
}

/// As [`write_output`], but only its owner can read a new file.
pub fn write_private(path: &Path, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    write_with_mode(Some(path), 0o600, write)
}

fn write_with_mode(path: Option<&Path>, mode: u32, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let Some(path) = path.filter(|path| *path != "-") else {
        return write_stream(io::stdout().lock(), "standard output".as_ref(), write);
    };
    let cannot_write = || format!("cannot write {}", path.display());
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|file| !file.is_file()) || DESCRIPTORS.iter().any(|it| path.starts_with(it)) {
        return write_stream(File::options().append(true).open(path).with_context(cannot_write)?, path, write);
    }
    let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path)).with_context(cannot_write)?;
    let mut draft = tempfile::Builder::new();
    if let Some(permissions) = existing.map(|file| file.permissions()).or(os::permissions(mode)) {
        ensure!(!permissions.readonly(), "{}: it is read-only", cannot_write());
        draft.permissions(permissions);
    }
    let draft = draft.prefix(".jpi-").tempfile_in(target.parent().unwrap_or(&target));
    let draft = draft.map_err(draft_error).with_context(cannot_write)?;
    write_stream(draft.as_file(), path, write)?;
    draft.as_file().sync_data().with_context(cannot_write)?;
    draft.persist(&target).map(drop).with_context(cannot_write)
}

/// A reader that has seen enough, as `head` does, is no error.
fn write_stream(stream: impl Write, name: &Path, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let mut out = BufWriter::new(Watched { stream, failure: None });
    let outcome = write(&mut out).and_then(|()| Ok(out.flush()?));
    match out.get_mut().failure.take() {
        Some(failure) if failure.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        Some(failure) => Err(failure).with_context(|| format!("cannot write {}", name.display())),
        None => outcome,
    }
}

/// Keeps a failure at its source, since each serializer wraps the error in a way of its own.
struct Watched<W> {
    stream: W,
    failure: Option<io::Error>,
}

impl<W> Watched<W> {
    fn keep(&mut self, error: io::Error) -> io::Error {
        let kind = error.kind();
        if kind != io::ErrorKind::Interrupted {
            self.failure.get_or_insert(error);
        }
        kind.into()
    }
}

impl<W: Write> Write for Watched<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.write(bytes).map_err(|error| self.keep(error))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush().map_err(|error| self.keep(error))
    }
}

/// Whether text for `output` may be styled. It follows `NO_COLOR` and the like.
pub fn wants_color(output: Option<&Path>) -> bool {
    output.is_none() && anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never
}

/// In lower case.
pub fn extension(path: Option<&Path>) -> String {
    path.and_then(Path::extension).unwrap_or_default().to_string_lossy().to_lowercase()
}

pub fn warn(text: &str) {
    crate::run::tell(&format!("jpi: {}\n", printable(text)));
}

/// A file that a user wrote, such as filters or rules.
pub fn read_text(path: &Path) -> Result<String> {
    File::open(path).and_then(tptp_protocol::text::read).with_context(|| format!("cannot read {}", path.display()))
}
