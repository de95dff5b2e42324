//! Trace events, and their two encodings: XML4Profiling and TPTP's binary format.
//!
//! [`Event`] holds true values. The [`Encoder`] bends them to what Eclipse's loaders can take, and puts the rest where
//! the loaders do not look; the [`Decoder`] gives the true values back. Times are nanoseconds.
//!
//! ```
//! use tptp_protocol::trace::{Decoder, Encoder, Event, Format, Note};
//!
//! let note = Event::from(Note { text: "hello".into() });
//! let (mut encoder, mut bytes) = (Encoder::new(Format::Xml), Vec::new());
//! encoder.begin(&mut bytes);
//! encoder.event(&note, &mut bytes);
//! encoder.end(&mut bytes);
//!
//! let mut events = Vec::new();
//! Decoder::new().feed(&bytes, |event| events.push(event)).unwrap();
//! assert_eq!(events, [note]);
//! ```
#![forbid(unsafe_code)]

mod appending;
mod binary;
mod decoder;
mod eclipse_limits;
mod encoder;
mod events;
mod fields;
mod growth;
mod plain_tag;
mod stalls;
mod table;
mod xml;

use std::path::Path;

pub use appending::append;
pub use decoder::{DecodeError, Decoder, Ending, read};
pub use encoder::Encoder;
pub use events::*;
pub use fields::{Frame, parse_seconds};
pub use growth::{Growth, STATIC_ROOT};
pub use stalls::*;
pub use xml::is_well_formed;

/// With this `agentName` repeated aggregated nodes add up; with any other they replace one another.
pub const ADDING_AGENT_NAME: &str = "org.eclipse.tptp.jvmti";

/// The pseudo-method under which a thread's calls are written once the context budget is used up, as
/// `[folded]` (count 0), then the caller (count 0), then the callee (count and self time).
pub const FOLDED_CLASS: &str = "jpi";
pub const FOLDED_METHOD: &str = "[folded]";
pub const FOLDED_SIGNATURE: &str = "()V";

/// The version in the `jpiFormat` record. New records and fields do not raise it; only a changed meaning would.
pub const FORMAT_VERSION: i64 = 1;

/// No event may be longer, so that a damaged length cannot make a reader buffer the rest of the trace.
pub const MAX_EVENT_BYTES: usize = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Xml,
    Binary,
}

impl Format {
    /// The format that a `.trcxml` or `.trcbin` extension stands for.
    pub fn of_path(path: &Path) -> Option<Format> {
        let extension = path.extension()?;
        [Format::Xml, Format::Binary].into_iter().find(|format| extension.eq_ignore_ascii_case(format.extension()))
    }

    pub fn extension(self) -> &'static str {
        match self {
            Format::Xml => "trcxml",
            Format::Binary => "trcbin",
        }
    }
}
