//! TPTP's Probekit: reads `.probe` sources and `.probescript` files, has `javac` compile the former, and decides which
//! methods get which probes. `jpi-instrument` does the splicing; nothing here knows of a running JVM.

#![forbid(unsafe_code)]

mod compile;
mod java;
mod names;
mod script;
mod source;

use std::fs::File;
use std::path::PathBuf;

pub use compile::{Compiler, ProbeClass};
pub use script::{Rewritten, Script};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: std::io::Error },
    /// The file breaks a rule of Probekit's.
    #[error("{}:{}: {}", path.display(), mistake.line, mistake.text)]
    Invalid { path: PathBuf, mistake: Mistake },
    /// `messages` are the compiler's, with the places in the `.probe` file.
    #[error("{} does not compile:\n{messages}", path.display())]
    Java { path: PathBuf, messages: String },
    #[error("compiling a .probe file needs a JDK, and {} did not work: {cause}", javac.display())]
    NoCompiler { javac: PathBuf, cause: std::io::Error },
    /// Two files would have classes of one name.
    #[error("{} has the same name as another probe file; rename one", .0.display())]
    SameName(PathBuf),
}

/// What is wrong at a line of a file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mistake {
    pub line: usize,
    pub text: String,
}

/// Probes that are ready to be applied.
#[derive(Default)]
pub struct Kit {
    pub script: Script,
    /// What was compiled just now. The classes of a `.probescript` are for its user to supply.
    pub classes: Vec<ProbeClass>,
}

impl Kit {
    /// Reads `.probe` and `.probescript` files, which it tells apart by their content, and compiles the former.
    pub fn load(paths: &[PathBuf], compiler: &Compiler) -> Result<Kit, Error> {
        let mut kit = Kit::default();
        for path in paths {
            let text = File::open(path).and_then(tptp_protocol::text::read);
            let text = text.map_err(|cause| Error::Unreadable { path: path.clone(), cause })?;
            let invalid = |mistake| Error::Invalid { path: path.clone(), mistake };
            if !text.trim_start().starts_with('<') {
                kit.script.extend(text.parse().map_err(invalid)?);
                continue;
            }
            let (script, classes) = compiler.compile(path, &source::parse(&text).map_err(invalid)?)?;
            if classes.iter().any(|new| kit.classes.iter().any(|old| old.name == new.name)) {
                return Err(Error::SameName(path.clone()));
            }
            kit.script.extend(script);
            kit.classes.extend(classes);
        }
        Ok(kit)
    }
}
