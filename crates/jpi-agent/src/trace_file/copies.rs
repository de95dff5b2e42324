//! The copies of the working file that checkpoints publish.
//!
//! Copying a long file every two seconds would wear out a disk. So two copies take turns: the one that is replaced
//! keeps a hidden name, and next time gets only the events that it lacks.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use tempfile::NamedTempFile;

use super::{folder, hidden_files};
use crate::os;

/// Up to this length a copy is made afresh, so that a kill leaves no hidden file behind.
const LONGEST_COPIED_WHOLE: u64 = 8 << 20;

/// A file that starts with the first `events_len` bytes of the working file.
pub struct Replica<F> {
    pub file: F,
    pub events_len: u64,
}

impl Replica<NamedTempFile> {
    /// A hidden file beside `path` with the first `len` bytes of `working`, made of `spare` if that is still ours alone.
    pub fn of(mut working: &File, len: u64, path: &Path, spare: Option<Self>) -> io::Result<Self> {
        let Replica { mut file, events_len } =
            match spare.filter(|it| os::is_only_name(it.file.path(), it.file.as_file())) {
                Some(spare) => spare,
                None => Replica { file: hidden_files().tempfile_in(folder(path))?, events_len: 0 },
            };
        os::lock(file.as_file());
        file.as_file().set_len(events_len)?;
        file.seek(SeekFrom::Start(events_len))?;
        working.seek(SeekFrom::Start(events_len))?;
        io::copy(&mut working.take(len - events_len), file.as_file_mut())?;
        Ok(Replica { file, events_len: len })
    }
}

impl Replica<File> {
    /// Gives the copy that is at `path` a hidden name too, if it is worth keeping when another takes its place.
    pub fn as_spare(&self, path: &Path) -> Option<Replica<NamedTempFile>> {
        let link = |hidden: &Path| std::fs::hard_link(path, hidden).and_then(|()| self.file.try_clone());
        let file = (self.events_len > LONGEST_COPIED_WHOLE).then(|| hidden_files().make_in(folder(path), link))?;
        Some(Replica { file: file.ok()?, events_len: self.events_len })
    }
}
