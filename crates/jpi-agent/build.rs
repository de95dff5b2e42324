//! Compiles the probes, which the library carries inside it.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=java");
    let in_java_home = env::var_os("JAVA_HOME").map(|home| PathBuf::from(home).join("bin/javac"));
    let javac = in_java_home.filter(|javac| javac.exists()).unwrap_or_else(|| "javac".into());
    let sources = fs::read_dir("java/jpi").expect("java/jpi is there").map(|entry| entry.expect("readable").path());
    let status = Command::new(&javac)
        .args(["-source", "8", "-target", "8", "-g:none", "-Xlint:all,-options", "-d"])
        .arg(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"))
        .args(sources)
        .status()
        .unwrap_or_else(|error| {
            panic!("building jpi needs a JDK, 8 or later; cannot run {}: {error}", javac.display())
        });
    assert!(status.success(), "javac failed on the probes");
}
