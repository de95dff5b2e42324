//! No `.probe` or `.probescript` file causes a panic, up to where `javac` would start.
#![no_main]

use probekit::{Compiler, Kit};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let no_compiler = Compiler { javac: file.path().join("javac"), class_path: "".into(), release: None };
    let _ = Kit::load(&[file.path().to_owned()], &no_compiler).map(|kit| kit.script.classes().len());
});
