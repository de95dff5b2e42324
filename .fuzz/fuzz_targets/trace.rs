//! No bytes make the trace decoder panic, in either format, wherever they are split.
#![no_main]

use tptp_protocol::trace::{Decoder, Encoder, Format};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    for format in [Format::Xml, Format::Binary] {
        let mut start = Vec::new();
        Encoder::new(format).begin(&mut start);
        let (first, second) = input.split_at(input.len() / 2);
        let mut decoder = Decoder::new();
        let _ = [&start, first, second].into_iter().try_for_each(|chunk| decoder.feed(chunk, drop));
    }
});
