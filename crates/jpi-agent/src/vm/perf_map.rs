//! The file in which Linux's `perf` looks up the names of generated code.

use std::fs::File;
use std::io::Write;

use crate::say;

pub struct PerfMap(File);

impl PerfMap {
    /// The path is fixed and anyone can write to its folder, so whatever is there is replaced, never followed.
    pub fn create() -> Option<PerfMap> {
        let path = format!("/tmp/perf-{}.map", std::process::id());
        let _ = std::fs::remove_file(&path);
        let file = crate::os::create_private(path.as_ref());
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
