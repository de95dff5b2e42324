//! `jpi install`: lays out the `TPTP_AC_HOME` that TPTP's scripts and documentation expect.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use clap::Args;

use crate::agent::{LIBRARY, LIBRARY_NAME};

/// What `-XrunpiAgent` loads.
pub const OLDER_LIBRARY_NAME: &str = "libpiAgent.so";
const PROFILER_HOME: &str = "plugins/org.eclipse.tptp.javaprofiler";
const CONFIG: &str = "config/serviceconfig.xml";

/// Lay out a TPTP_AC_HOME, with ACStart.sh, serviceconfig.xml and the agent
#[derive(Args)]
pub struct Install {
    /// A new folder, or an earlier installation. Its serviceconfig.xml stays, and TPTP's own files become NAME.tptp
    #[arg(value_name = "DIR")]
    home: PathBuf,
}

enum Content<'a> {
    Program(&'a [u8]),
    Data(&'a [u8]),
    Link(String),
}

impl Install {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let home = std::path::absolute(&self.home)?;
        let jpi = fs::read(std::env::current_exe()?)?;
        let library = format!("{PROFILER_HOME}/{LIBRARY_NAME}");
        let mut files = vec![
            ("bin/ACServer".to_owned(), Content::Program(include_bytes!("ACServer"))),
            ("bin/ACStart.sh".to_owned(), Content::Program(include_bytes!("ACStart.sh"))),
            ("bin/ACStop.sh".to_owned(), Content::Program(include_bytes!("ACStop.sh"))),
            (library.clone(), Content::Program(LIBRARY)),
            (format!("{PROFILER_HOME}/{OLDER_LIBRARY_NAME}"), Content::Link(LIBRARY_NAME.to_owned())),
            (format!("lib/{LIBRARY_NAME}"), Content::Link(format!("../{library}"))),
            (format!("lib/{OLDER_LIBRARY_NAME}"), Content::Link(format!("../{library}"))),
        ];
        files.extend(jpi_api::JARS.map(|(name, jar)| (format!("lib/{name}"), Content::Data(jar))));
        if !home.join(CONFIG).exists() {
            files.push((CONFIG.to_owned(), Content::Data(include_bytes!("serviceconfig.xml"))));
        }
        let is_ours = home.join("bin/jpi").exists() && home.join("lib").join(LIBRARY_NAME).is_symlink();
        files.push(("bin/jpi".to_owned(), Content::Program(&jpi)));
        for (name, content) in files {
            let path = home.join(name);
            put(&path, &content, is_ours).with_context(|| format!("cannot write {}", path.display()))?;
        }

        eprintln!("jpi: installed. Put these lines in your shell's profile, then run $TPTP_AC_HOME/bin/ACStart.sh");
        let quoted = home.display().to_string().replace('\'', r"'\''");
        let mut out = io::stdout();
        writeln!(out, "export TPTP_AC_HOME='{quoted}'")?;
        writeln!(out, "export JAVA_PROFILER_HOME=\"$TPTP_AC_HOME/{PROFILER_HOME}\"")?;
        writeln!(out, "export LD_LIBRARY_PATH=\"$JAVA_PROFILER_HOME${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}\"")?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Replaces by renaming, since a JVM may have the old library mapped.
fn put(path: &Path, content: &Content, is_ours: bool) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let write = |bytes: &[u8], mode| {
        let mut draft = tempfile::Builder::new().permissions(Permissions::from_mode(mode)).tempfile_in(folder)?;
        draft.write_all(bytes).map(|()| draft.into_temp_path())
    };
    let draft = match content {
        Content::Program(bytes) => write(bytes, 0o755)?,
        Content::Data(bytes) => write(bytes, 0o644)?,
        Content::Link(target) => {
            tempfile::Builder::new().make_in(folder, |draft| symlink(target, draft))?.into_temp_path()
        }
    };
    let original = path.with_added_extension("tptp");
    if !is_ours && path.exists() && !original.exists() {
        fs::rename(path, original)?;
    }
    Ok(draft.persist(path)?)
}
