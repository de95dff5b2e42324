//! No options file, and no pair from a client, causes a panic.
#![no_main]

use tptp_protocol::options::{Requests, Settings};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut requests = Requests::of_options_file(text);
    for line in text.lines() {
        if let [kind, name, value] = line.splitn(3, '|').collect::<Vec<_>>()[..] {
            requests.add_pair(kind, name, value);
        }
    }
    requests.apply(&mut requests.choose_profilers(Settings::default()));
});
