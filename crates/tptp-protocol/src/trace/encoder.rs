//! Writes a trace that Eclipse's loaders read right.

use super::eclipse_limits::Limits;
use super::table::Record;
use super::{Event, FORMAT_VERSION, Format, JpiFormat, binary, xml};

/// Appends whole events to a buffer. It remembers definitions and totals, so use one encoder for one trace.
#[derive(Clone)]
pub struct Encoder {
    format: Format,
    limits: Limits,
}

impl Encoder {
    pub fn new(format: Format) -> Encoder {
        Encoder { format, limits: Limits::default() }
    }

    pub fn format(&self) -> Format {
        self.format
    }

    /// Starts a trace, and forgets any earlier one.
    pub fn begin(&mut self, out: &mut Vec<u8>) {
        self.limits = Limits::default();
        out.extend_from_slice(match self.format {
            Format::Xml => xml::BEGIN,
            Format::Binary => &binary::DESCRIPTOR,
        });
        JpiFormat { version: FORMAT_VERSION }.write(self.format, out);
    }

    #[inline]
    pub fn event(&mut self, event: &Event, out: &mut Vec<u8>) {
        match event {
            Event::MethodEntry(entry) if entry.depth <= Limits::MAX_DEPTH => entry.write(self.format, out),
            Event::MethodExit(exit) => exit.write(self.format, out),
            _ => self.rarer_event(event, out),
        }
    }

    fn rarer_event(&mut self, event: &Event, out: &mut Vec<u8>) {
        match (event, self.format) {
            (Event::JpiFormat(_), _) => {}
            (Event::Fragment(fragment), Format::Xml) if xml::is_well_formed(&fragment.xml) => {
                out.extend_from_slice(fragment.xml.as_bytes());
                out.push(b'\n');
            }
            (Event::Opaque(message), Format::Binary)
                if binary::IDS_ECLIPSE_SKIPS.map(i64::from).contains(&message.id) =>
            {
                let start = binary::begin_message(message.id as u16, "", out);
                out.extend_from_slice(&message.body);
                binary::end_message(start, out);
            }
            _ => self.limits.fit(event).as_ref().unwrap_or(event).write(self.format, out),
        }
    }

    pub fn end(&mut self, out: &mut Vec<u8>) {
        out.extend_from_slice(self.end_bytes());
    }

    /// What [`end`](Self::end) appends. A file can keep them after its last event, and write the next one over them.
    pub fn end_bytes(&self) -> &'static [u8] {
        match self.format {
            Format::Xml => xml::END,
            Format::Binary => &[],
        }
    }
}
