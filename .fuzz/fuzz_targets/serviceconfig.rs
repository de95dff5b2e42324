//! No `serviceconfig.xml` causes a panic.
#![no_main]

use ac_collector::controller::Config;

libfuzzer_sys::fuzz_target!(|xml: &str| {
    // A host rule would have made-up names looked up in DNS.
    if xml.contains("Allow") || xml.contains("Deny") {
        return;
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, xml).unwrap();
    let _ = Config::load(file.path());
});
