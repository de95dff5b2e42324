//! Copies a jar. Entries keep their order, and those without probes their very bytes.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufReader, Seek, Write};
use std::path::Path;

use anyhow::{Context, Result};
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use super::{Job, read_class};
use crate::files::{warn, write_output};

pub fn copy(job: &mut Job<'_>, input: &Path, output: &Path) -> Result<()> {
    let mut jar = ZipArchive::new(BufReader::new(File::open(input)?)).context("it is no jar, folder or .class file")?;
    let mut names = Vec::new();
    let mut replaced = BTreeMap::new();
    for index in 0..jar.len() {
        let entry = jar.by_index(index)?;
        let name = entry.name()?.into_owned();
        if name.ends_with(".class") {
            let original = read_class(entry).with_context(|| name.clone())?;
            replaced.extend(job.rewrite(&name, &original).map(|bytes| (name.clone(), bytes)));
        }
        names.push(name);
    }
    replaced.extend(job.probe_classes().map(|(name, bytes)| (name, bytes.to_vec())));
    if names.iter().any(|name| name.ends_with(".jar")) {
        warn("the jars inside it are copied without probes");
    }
    let breaks_signature = job.probed > 0 && names.iter().any(|name| is_signature(name));
    if breaks_signature {
        warn("the copy is not signed, since the signature would no longer match");
    }

    let mut copy = ZipWriter::new(tempfile::tempfile()?);
    for (index, name) in names.iter().enumerate().filter(|(_, name)| !(breaks_signature && is_signature(name))) {
        let entry = jar.by_index_raw(index)?;
        if let Some(bytes) = replaced.remove(name) {
            copy.start_file(name, entry.options())?;
            copy.write_all(&bytes)?;
        } else {
            copy.raw_copy_file(entry)?;
        }
    }
    for (name, bytes) in replaced {
        copy.start_file(name, SimpleFileOptions::DEFAULT)?;
        copy.write_all(&bytes)?;
    }
    let mut copy = copy.finish()?;
    copy.rewind()?;
    write_output(Some(output), |out| Ok(std::io::copy(&mut copy, out).map(drop)?))
}

fn is_signature(entry: &str) -> bool {
    entry.to_ascii_uppercase().strip_prefix("META-INF/").is_some_and(|name| {
        !name.contains('/') && [".SF", ".RSA", ".DSA", ".EC"].iter().any(|ending| name.ends_with(ending))
    })
}
