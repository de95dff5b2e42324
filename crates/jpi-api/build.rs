//! Compiles the Java API for Java 8, documents it, and packs both.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const PACKAGES: [&str; 2] =
    ["java/org/eclipse/hyades/collection/profiler", "java/org/eclipse/tptp/platform/jvmti/runtime/profiler"];

fn tool(name: &str) -> Command {
    let in_java_home = env::var_os("JAVA_HOME").map(|home| PathBuf::from(home).join("bin").join(name));
    Command::new(in_java_home.filter(|tool| tool.exists()).unwrap_or_else(|| name.into()))
}

fn run(command: &mut Command) {
    let status = command.status().unwrap_or_else(|error| panic!("building jpi needs a JDK; {command:?}: {error}"));
    assert!(status.success(), "{command:?} failed");
}

fn main() {
    println!("cargo::rerun-if-changed=java");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let [classes, pages] = ["classes", "javadoc"].map(|name| out.join(name));
    for folder in [&classes, &pages] {
        let _ = fs::remove_dir_all(folder);
        fs::create_dir(folder).expect("OUT_DIR is writable");
    }
    let files = PACKAGES.iter().flat_map(|package| fs::read_dir(package).expect("the package is there"));
    let sources: Vec<PathBuf> = files.map(|entry| entry.expect("readable").path()).collect();
    // Only `--release` keeps out methods that Java 8 lacks, and only javac 8 lacks it.
    let has_release = tool("javac").args(["--release", "8", "-version"]).output().is_ok_and(|it| it.status.success());
    let release: &[&str] = if has_release { &["--release", "8"] } else { &[] };
    run(tool("javac").args(release).args(["-Xlint:all,-options", "-Werror", "-d"]).arg(&classes).args(&sources));
    run(tool("javadoc").args(["-quiet", "-notimestamp", "-windowtitle", "jpi", "-d"]).arg(&pages).args(&sources));
    for (jar, folder) in [("", &*classes), ("-javadoc", &*pages), ("-sources", Path::new("java"))] {
        run(tool("jar").arg("cf").arg(out.join(format!("jpi-api{jar}.jar"))).arg("-C").arg(folder).arg("."));
    }
}
