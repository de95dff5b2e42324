//! The file in which Linux's `perf` looks up the names of generated code.

use std::fs::{File, OpenOptions};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;

use crate::say;

pub struct PerfMap(File);

impl PerfMap {
    /// The path is fixed and anyone can write to its folder, so whatever is there is replaced, never followed.
    pub fn create() -> Option<PerfMap> {
        let path = format!("/tmp/perf-{}.map", std::process::id());
        let _ = std::fs::remove_file(&path);
        let file = OpenOptions::new().append(true).create_new(true).mode(0o600).open(&path);
        file.map(PerfMap).inspect_err(|error| say(format_args!("cannot write {path}: {error}"))).ok()
    }

    pub fn add(&self, address: usize, size: usize, name: &str) {
        let line = format!("{address:x} {size:x} {}\n", name.replace(char::is_control, "?"));
        if let Err(error) = (&self.0).write_all(line.as_bytes()) {
            static ONCE: std::sync::Once = std::sync::Once::new();
            ONCE.call_once(|| say(format_args!("the perf map is incomplete: {error}")));
        }
    }
}
