//! No `.launch`, `.classpath` or preferences file causes a panic. The input is the three, with zero bytes between.
#![no_main]

use std::fs;
use std::sync::LazyLock;

use tempfile::TempDir;

const FILES: [&str; 3] = [
    "App/Main.launch",
    "App/.classpath",
    ".metadata/.plugins/org.eclipse.core.runtime/.settings/org.eclipse.hyades.trace.ui.prefs",
];

static WORKSPACE: LazyLock<TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut contents = input.split(|&byte| byte == 0);
    for path in FILES.map(|name| WORKSPACE.path().join(name)) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents.next().unwrap_or_default()).unwrap();
    }
    let _ = jpi_launch::Launch::load(&WORKSPACE.path().join(FILES[0]), None, Vec::new());
});
