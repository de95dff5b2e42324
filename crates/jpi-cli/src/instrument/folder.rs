//! Copies a folder. The copy appears whole or not at all.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{Job, read_class};

pub fn copy(job: &mut Job<'_>, input: &Path, output: &Path) -> Result<()> {
    let is_free = output.read_dir().map_or(!output.exists(), |mut entries| entries.next().is_none());
    ensure!(is_free, "{} is in use; name a new or empty folder", output.display());
    let output = std::path::absolute(output)?;
    let parent = output.parent().unwrap_or(&output);
    let parent = parent.canonicalize().with_context(|| format!("cannot write in {}", parent.display()))?;
    ensure!(!parent.starts_with(input.canonicalize()?), "the copy would be inside it; name a folder elsewhere");
    let scratch = tempfile::Builder::new().prefix(".jpi-").tempdir_in(parent)?;
    let draft = scratch.path().join("copy");
    for entry in walkdir::WalkDir::new(input).follow_links(true).sort_by_file_name() {
        let entry = entry?;
        let inside = entry.path().strip_prefix(input)?;
        let (name, target) = (inside.to_string_lossy(), draft.join(inside));
        if entry.file_type().is_dir() {
            fs::create_dir_all(target)?;
        } else if name.ends_with(".class") {
            let original = read_class(fs::File::open(entry.path())?)?;
            fs::write(target, job.rewrite(&name, &original).unwrap_or(original))?;
        } else {
            ensure!(entry.file_type().is_file(), "{name} is neither a file nor a folder");
            fs::copy(entry.path(), target)?;
        }
    }
    job.probe_classes().try_for_each(|(path, bytes)| fs::write(draft.join(path), bytes))?;
    Ok(fs::rename(draft, output)?)
}
