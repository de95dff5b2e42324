//! No `.probescript` makes its parser panic.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = text.parse::<probekit::Script>().map(|script| script.classes().len());
});
