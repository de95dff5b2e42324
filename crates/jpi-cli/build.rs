//! Builds the agent, which `jpi` carries inside it: `cargo install` delivers only executables, and stable Cargo
//! cannot depend on another package's shared library.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"))
}

fn main() {
    let profile = if variable("PROFILE") == "release" { "agent" } else { "agent-dev" };
    let target = variable("TARGET");
    // OUT_DIR is TARGET_DIR/PROFILE/build/PACKAGE/out. Checks, tests and builds all share one build of the agent.
    let out_dir = PathBuf::from(variable("OUT_DIR"));
    let target_dir = out_dir.ancestors().nth(3).expect("OUT_DIR is in a target folder").join("agent");
    let status = Command::new(variable("CARGO"))
        .args(["build", "--package", "jpi-agent", "--profile", profile, "--target", &target, "--target-dir"])
        .arg(&target_dir)
        // Clippy checks the agent as a member of the workspace.
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()
        .expect("cargo starts");
    assert!(status.success(), "the agent did not build");

    let library = target_dir.join(target).join(profile).join("libJPIBootLoader.so");
    let mut digest = DefaultHasher::new();
    fs::read(&library).expect("cargo built the agent").hash(&mut digest);
    println!("cargo::rustc-env=JPI_AGENT_LIBRARY={}", library.display());
    println!("cargo::rustc-env=JPI_AGENT_DIGEST={:016x}", digest.finish());
    watch_sources(&library);
}

/// Cargo lists a library's sources beside it, as a rule for `make`.
fn watch_sources(library: &Path) {
    let rule = fs::read_to_string(library.with_extension("d")).expect("cargo wrote the list of sources");
    let rule = rule.replace("\\ ", "\0");
    for source in rule.split_whitespace().skip(1).chain(["../../Cargo.lock", "../../Cargo.toml"]) {
        println!("cargo::rerun-if-changed={}", source.replace('\0', " "));
    }
}
