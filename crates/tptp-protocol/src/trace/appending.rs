//! Adds events to a trace in a file, so that an XML one is well-formed at every moment.
//!
//! `SIGKILL` ends a write at any page, and Eclipse's import fails on a file that stops inside an element. So the events
//! go into a CDATA section, and short writes, which a kill does not split, open and close it.
//! The file has its usual end only between appends, which tells a reader that follows it when all before is final.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};

use super::{Encoder, Format};

const HIDE: &[u8] = b"<![CDATA[";
/// After the root, one processing instruction. After `HIDE`, the end of that section and of the root.
const END_OR_NOTHING: &[u8] = b"<?a ]]></TRACE><?a ?>";
/// The root's end, whether a section is open or not.
const END_EITHER_WAY: &[u8] = b"<?a ]]>?></TRACE>    ";
static SPACES: [u8; 64 << 10] = [b' '; _];

trait Disk {
    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()>;
    fn cut_at(&mut self, len: u64) -> io::Result<()>;
}

impl Disk for File {
    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.seek(SeekFrom::Start(offset))?;
        self.write_all(bytes)
    }

    fn cut_at(&mut self, len: u64) -> io::Result<()> {
        self.set_len(len)
    }
}

/// Puts whole `events` after the `len` bytes of earlier ones, and the trace's end after them. After a failure, as on a
/// full disk, the file is as it was.
pub fn append(file: &mut File, format: Format, len: u64, events: &[u8]) -> io::Result<()> {
    let end = Encoder::new(format).end_bytes();
    let outcome = match format {
        Format::Xml => append_xml(file, len, events, end),
        Format::Binary => file.write_at(len, events),
    };
    if outcome.is_err() {
        file.set_len(len)?;
        file.write_at(len, end)?;
    }
    outcome
}

/// Puts `events` before the `end` that stands at `start`.
fn append_xml(file: &mut impl Disk, start: u64, events: &[u8], end: &[u8]) -> io::Result<()> {
    let Some((first, rest)) = events.split_at_checked(HIDE.len()) else {
        return file.write_at(start, &[events, end].concat());
    };
    let new_end = start + events.len() as u64;
    let room_end = new_end + END_OR_NOTHING.len() as u64;
    for offset in (start + end.len() as u64..room_end).step_by(SPACES.len()) {
        file.write_at(offset, &SPACES[..SPACES.len().min((room_end - offset) as usize)])?;
    }
    file.write_at(new_end, END_OR_NOTHING)?;
    file.write_at(start, HIDE)?;
    file.write_at(start + HIDE.len() as u64, rest)?;
    file.write_at(new_end, END_EITHER_WAY)?;
    file.write_at(start, first)?;
    file.write_at(new_end, &[end, &SPACES[end.len()..END_EITHER_WAY.len()]].concat())?;
    file.cut_at(new_end + end.len() as u64)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::parse_xml;
    use crate::trace::read;

    /// Every state that a kill could leave, with long writes split at any byte.
    struct States(Vec<Vec<u8>>);

    impl Disk for States {
        fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
            let shortest = if bytes.len() <= END_OR_NOTHING.len() { bytes.len() } else { 1 };
            for len in shortest..=bytes.len() {
                let (mut state, offset) = (self.0.last().unwrap().clone(), offset as usize);
                state.splice(offset..state.len().min(offset + len), bytes[..len].iter().copied());
                self.0.push(state);
            }
            Ok(())
        }

        fn cut_at(&mut self, len: u64) -> io::Result<()> {
            self.0.push(self.0.last().unwrap()[..len as usize].to_vec());
            Ok(())
        }
    }

    #[test]
    fn a_kill_at_any_moment_leaves_a_document_with_all_of_a_batch_or_none() {
        let (old, new) = ("<TRACE>\n<gcStart/>\n", "<jpiNote text=\"a -- b\"/>\n<gcFinish time=\"1\"/>\n");
        let mut states = States(vec![format!("{old}</TRACE>\n").into()]);
        append_xml(&mut states, old.len() as u64, new.as_bytes(), Encoder::new(Format::Xml).end_bytes()).unwrap();
        assert_eq!(states.0.last().unwrap(), format!("{old}{new}</TRACE>\n").as_bytes());
        for state in states.0.iter().map(|state| str::from_utf8(state).unwrap()) {
            let elements = parse_xml(state).expect(state).descendants().filter(|node| node.is_element()).count();
            let mut events = 0;
            read(state.as_bytes(), |_| events += 1).expect(state);
            assert!(!state.ends_with("</TRACE>\n") || !state.contains("CDATA"), "{state}");
            assert!(matches!((elements, events), (2, 1) | (4, 3)), "{state}");
        }
    }
}
