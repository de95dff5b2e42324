//! The trace codecs: against themselves, the golden traces and Eclipse's loaders.

mod eclipse;
mod round_trip;

use std::path::{Path, PathBuf};

use tptp_protocol::trace::{self, Encoder, Ending, Event, Format};

const FORMATS: [Format; 2] = [Format::Xml, Format::Binary];
const GOLDEN: [&str; 5] = ["calls", "aggregated", "aggregated-replace", "heap", "threads"];

fn golden(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../testkit/traces").join(name)
}

fn golden_events(name: &str) -> Vec<Event> {
    decode(&std::fs::read(golden(name)).unwrap())
}

fn encode(format: Format, events: &[Event]) -> Vec<u8> {
    let (mut encoder, mut bytes) = (Encoder::new(format), Vec::new());
    encoder.begin(&mut bytes);
    events.iter().for_each(|event| encoder.event(event, &mut bytes));
    encoder.end(&mut bytes);
    bytes
}

fn decode(bytes: &[u8]) -> Vec<Event> {
    let mut events = Vec::new();
    assert_eq!(trace::read(bytes, |event| events.push(event)).unwrap(), Ending::Whole);
    events
}
