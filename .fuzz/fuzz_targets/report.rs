//! Any file is refused, or gives a report in each form. Seed the corpus with traces and saved sessions.
#![no_main]

use std::io::{Cursor, sink};

use jpi_report::export::{chrome, pprof, speedscope};
use jpi_report::{Profile, View, convert, json};
use tptp_protocol::trace::Format;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut profile = Profile::with_timeline(100);
    if profile.load(Cursor::new(bytes)).is_err() {
        return;
    }
    let view = View::new(&profile);
    let _ = (view.tables(), view.findings(), json::write(&view, &mut sink()));
    let _ = (pprof::write(&view, &mut sink()), speedscope::write(&view, &mut sink()), chrome::write(&view, &mut sink()));
    let _ = convert::aggregate(Cursor::new(bytes), Format::Xml, &|_, _| true, &mut sink());
});
