//! TPTP's Probekit: reads `.probe` sources and `.probescript` files, has `javac` compile the former, and decides which
//! methods get which probes. `jpi-instrument` does the splicing; nothing here knows of a running JVM.

#![forbid(unsafe_code)]

mod compile;
mod java;
mod names;
mod script;
mod source;

use std::io::Read;
use std::path::{Path, PathBuf};

pub use compile::{Compiler, ProbeClass};
pub use script::{Rewritten, Script};

const LONGEST_FILE: u64 = 16 << 20;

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
            let text = read(path).map_err(|cause| Error::Unreadable { path: path.clone(), cause })?;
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

fn read(path: &Path) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    if std::fs::File::open(path)?.take(LONGEST_FILE + 1).read_to_end(&mut bytes)? as u64 > LONGEST_FILE {
        return Err(std::io::Error::other("it is longer than 16 MiB"));
    }
    Ok(declared_encoding(&bytes).unwrap_or(encoding_rs::UTF_8).decode(&bytes).0.into_owned())
}

/// What an XML declaration says. One that can be read as ASCII is not UTF-16, whatever it says.
fn declared_encoding(bytes: &[u8]) -> Option<&'static encoding_rs::Encoding> {
    let declaration = str::from_utf8(bytes.strip_prefix(b"<?xml")?.split(|&byte| byte == b'>').next()?).ok()?;
    let label = declaration.split_once("encoding")?.1.split(['"', '\'']).nth(1)?;
    encoding_rs::Encoding::for_label(label.as_bytes()).map(encoding_rs::Encoding::output_encoding)
}
