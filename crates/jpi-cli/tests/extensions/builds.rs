//! Builds plug-ins as their authors would: outside the workspace, with nothing of ours but `plugin-bridge`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use testkit::finish;

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path).canonicalize().unwrap()
}

/// Copies a crate to a temporary folder, builds it there, and returns its library.
pub fn rust(folder: &str) -> String {
    let (original, copy) = (in_repository(folder), tempfile::tempdir().unwrap());
    let bridge = format!("plugin-bridge = {{ path = {:?} }}", in_repository("crates/plugin-bridge"));
    let manifest = fs::read_to_string(original.join("Cargo.toml")).unwrap();
    let lines = manifest.lines().map(|line| if line.starts_with("plugin-bridge") { &bridge } else { line });
    fs::write(copy.path().join("Cargo.toml"), lines.collect::<Vec<_>>().join("\n")).unwrap();
    fs::create_dir(copy.path().join("src")).unwrap();
    fs::copy(original.join("src/lib.rs"), copy.path().join("src/lib.rs")).unwrap();
    let target = concat!(env!("CARGO_TARGET_TMPDIR"), "/plugins");
    let mut cargo = Command::new(env!("CARGO"));
    finish(cargo.args(["build", "--release", "--offline", "--target-dir", target]).current_dir(&copy)).success();
    format!("{target}/release/lib{}.so", original.file_name().unwrap().to_str().unwrap().replace('-', "_"))
}

pub fn c(source: &Path, library: &Path) -> String {
    let mut cc = Command::new("cc");
    cc.args(["-std=c99", "-O2", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-I"]);
    finish(cc.arg(in_repository("crates/plugin-bridge/include")).arg(source).arg("-o").arg(library)).success();
    library.to_str().unwrap().to_owned()
}
