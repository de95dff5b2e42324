//! The Agent Controller, its client, and the agent's link to it. It carries trace bytes and never reads them.
//!
//! Only [`link`] goes into a JVM. The `client` and `controller` features bring in tokio and rustls.
//! The controller exists only on Linux, whose kernel tells it who is at the other end of a socket.

pub mod link;
#[cfg_attr(target_os = "linux", path = "os/linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "os/elsewhere.rs")]
mod os;

#[cfg(feature = "client")]
pub mod client;
#[cfg(all(feature = "controller", target_os = "linux"))]
pub mod controller;
#[cfg(feature = "client")]
mod stream;

use std::path::{Path, PathBuf};

/// The name under which TPTP's legacy clients look for a profiler.
pub const PROFILER_NAME: &str = "Java Profiling Agent";

/// The `java` of `JAVA_HOME`, or of `PATH` if that is unset or empty.
pub fn default_java() -> PathBuf {
    let home = std::env::var_os("JAVA_HOME").filter(|home| !home.is_empty());
    home.map_or("java".into(), |home| Path::new(&home).join("bin/java"))
}
