//! The fast way through XML. Nearly every event is `<name a="1" b="2"/>`, and reading just that form takes a fraction
//! of a full parser's time. Anything else is left to quick-xml.

use std::collections::BTreeSet;

use super::Event;
use super::xml::{Child, Element, note_ignored};

const MAX_NAME_BYTES: usize = 48;

struct PlainTag<'a> {
    name: &'a str,
    rest: &'a str,
    ignored: &'a mut BTreeSet<String>,
}

/// Gives `sink` the event that `text` starts with and returns its length, if it is known, whole and in the plain form.
#[inline]
pub(super) fn read(text: &str, ignored: &mut BTreeSet<String>, sink: &mut impl FnMut(&mut Event)) -> Option<usize> {
    let (name, rest) = text[1..].split_at(find(&text.as_bytes()[1..text.len().min(MAX_NAME_BYTES)], b' ')?);
    let mut tag = PlainTag { name, rest, ignored };
    let mut event = Event::read_xml(name, &mut tag);
    let after = tag.rest.strip_prefix("/>")?;
    sink(event.as_mut()?);
    Some(text.len() - after.len())
}

/// Eight bytes at a time, which for so short a distance is faster than `memchr`. It may miss the last few bytes.
#[inline(always)]
fn find(text: &[u8], byte: u8) -> Option<usize> {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    text.as_chunks::<8>().0.iter().enumerate().find_map(|(at, word)| {
        let differences = u64::from_le_bytes(*word) ^ (ONES * u64::from(byte));
        let zero_bytes = differences.wrapping_sub(ONES) & !differences & (ONES << 7);
        (zero_bytes != 0).then(|| at * 8 + zero_bytes.trailing_zeros() as usize / 8)
    })
}

impl<'a> PlainTag<'a> {
    #[inline(always)]
    fn take_value(&mut self, after_quote: &'a str) -> Option<&'a str> {
        let (value, rest) = after_quote.split_at(find(after_quote.as_bytes(), b'"')?);
        self.rest = &rest[1..];
        Some(value)
    }
}

impl<'a> Element<'a> for PlainTag<'a> {
    #[inline(always)]
    fn next_if(&mut self, opening: &str) -> Option<&'a str> {
        self.take_value(self.rest.strip_prefix(opening)?)
    }

    #[inline]
    fn next_attribute(&mut self) -> Option<(&'a str, &'a str)> {
        let attribute = self.rest.strip_prefix(' ')?;
        let (name, rest) = attribute.split_at(attribute.bytes().position(|byte| !byte.is_ascii_alphabetic())?);
        Some((name, self.take_value(rest.strip_prefix("=\"")?)?))
    }

    fn children(&self) -> &[Child] {
        &[]
    }

    #[cold]
    fn ignored(&mut self, name: &str, value: &str) {
        note_ignored(self.ignored, self.name, name, value);
    }
}
