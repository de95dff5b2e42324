//! What the tests share: the JDKs to run on, compiled Java fixtures, and Eclipse's own code as an oracle.
//!
//! Whatever is not installed is skipped, and [`skip`] says so.

mod eclipse;
mod jdk;
mod jpi;

use std::io::Write;
use std::path::PathBuf;

pub use eclipse::Eclipse;
pub use jdk::{Jdk, jdk, jdks, newest_jdk};
pub use jpi::{Finished, Fixtures, Jpi, Profiled, Report, finish};

/// Says that a check did not run. It writes past the test harness's capture, so a passing run shows it too.
pub fn skip(what: &str) {
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    writeln!(std::io::stderr(), "SKIPPED in {test}: {what}").expect("stderr is open");
}

/// A jar that a Debian package installs, such as `h2.jar`.
pub fn system_jar(name: &str) -> Option<PathBuf> {
    let jar = PathBuf::from("/usr/share/java").join(name);
    if !jar.is_file() {
        skip(&format!("{} is not installed", jar.display()));
        return None;
    }
    Some(jar)
}
