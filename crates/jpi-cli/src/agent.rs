//! The agent library that this executable carries, and `jpi agent-path`.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;

use crate::os;

pub const LIBRARY: &[u8] = include_bytes!(env!("JPI_AGENT_LIBRARY"));
pub const LIBRARY_NAME: &str = env!("JPI_AGENT_NAME");

pub fn print_path() -> anyhow::Result<ExitCode> {
    writeln!(std::io::stdout(), "{}", unpack()?.display())?;
    Ok(ExitCode::SUCCESS)
}

pub fn print_api_jar() -> anyhow::Result<ExitCode> {
    let library = unpack()?;
    for (name, jar) in jpi_api::JARS {
        let path = library.with_file_name(name);
        if !fs::read(&path).is_ok_and(|present| present == jar) {
            crate::files::write_output(Some(&path), |out| Ok(out.write_all(jar)?))?;
        }
    }
    writeln!(std::io::stdout(), "{}", library.with_file_name(jpi_api::JARS[0].0).display())?;
    Ok(ExitCode::SUCCESS)
}

/// Puts the library in the user's cache, or failing that in the folder for temporary files, and returns its path.
pub fn unpack() -> anyhow::Result<PathBuf> {
    let cache = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|cache| cache.is_absolute());
    let cache = cache.or_else(|| Some(std::env::home_dir()?.join(".cache")));
    cache.and_then(|cache| unpack_in(&cache.join("jpi")).ok()).map(Ok).unwrap_or_else(|| {
        let folder = os::own_temporary("jpi-agent");
        let advice =
            || format!("cannot unpack the agent in {}; set XDG_CACHE_HOME to a folder of yours", folder.display());
        unpack_in(&folder).with_context(advice)
    })
}

fn unpack_in(base: &Path) -> anyhow::Result<PathBuf> {
    let folder = base.join(env!("JPI_AGENT_DIGEST"));
    // The JVM runs whatever is there.
    os::create_private_folder(base, &folder)?;
    let path = folder.join(LIBRARY_NAME);
    if !path.metadata().is_ok_and(|present| present.len() == LIBRARY.len() as u64) {
        let mut file = tempfile::NamedTempFile::new_in(&folder)?;
        file.as_file_mut().write_all(LIBRARY)?;
        file.persist(&path)?;
    }
    Ok(path)
}
