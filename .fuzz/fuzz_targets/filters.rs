//! A filter file is refused, or its rules read back the same once written.
#![no_main]

use tptp_protocol::filter::Filters;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(filters) = text.parse::<Filters>() else { return };
    filters.includes("com.acme.Cart$Item", "getPrice");
    let written: String = filters.rules().iter().map(|rule| format!("{rule}\n")).collect();
    assert_eq!(written.parse::<Filters>().unwrap().rules(), filters.rules());
});
