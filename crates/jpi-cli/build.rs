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
    let name = match variable("CARGO_CFG_TARGET_OS").as_str() {
        "windows" => "JPIBootLoader.dll",
        "macos" => "libJPIBootLoader.dylib",
        _ => "libJPIBootLoader.so",
    };
    // A check for another system has no linker for it, so it names a library that is there already.
    println!("cargo::rerun-if-env-changed=JPI_PREBUILT_AGENT");
    let library = env::var_os("JPI_PREBUILT_AGENT").map_or_else(|| build_agent(name), PathBuf::from);
    let mut digest = DefaultHasher::new();
    fs::read(&library).expect("the agent is there").hash(&mut digest);
    println!("cargo::rustc-env=JPI_AGENT_NAME={name}");
    println!("cargo::rustc-env=JPI_AGENT_LIBRARY={}", library.display());
    println!("cargo::rustc-env=JPI_AGENT_DIGEST={:016x}", digest.finish());
}

fn build_agent(name: &str) -> PathBuf {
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

    let library = target_dir.join(target).join(profile).join(name);
    watch_sources(&library);
    library
}

/// Cargo lists a library's sources beside it, as a rule for `make`.
fn watch_sources(library: &Path) {
    let rule = fs::read_to_string(library.with_extension("d")).expect("cargo wrote the list of sources");
    let rule = rule.replace("\\ ", "\0");
    for source in rule.split_whitespace().skip(1).chain(["../../Cargo.lock", "../../Cargo.toml"]) {
        println!("cargo::rerun-if-changed={}", source.replace('\0', " "));
    }
}
