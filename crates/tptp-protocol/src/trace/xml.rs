//! The framing of XML4Profiling: one `<TRACE>` element whose children are the events.

use std::collections::BTreeSet;

use quick_xml::errors::{Error, IllFormedError};
use quick_xml::events::attributes::{Attribute, Attributes};
use quick_xml::events::{BytesStart, Event as Token};
use quick_xml::name::QName;
use quick_xml::{Reader, XmlVersion};

use super::table::Record;
use super::{DecodeError, Event, Fragment, MAX_EVENT_BYTES, MethodCount, plain_tag};

pub(super) const BEGIN: &[u8] = b"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<TRACE>\n";
pub(super) const END: &[u8] = b"</TRACE>\n";
const ROOT: &str = "TRACE";
const MAX_IGNORED_NAMES: usize = 64;

fn is_xml_char(c: char) -> bool {
    matches!(c, '\t' | '\n' | '\r' | ' '..='\u{fffd}' | '\u{10000}'..)
}

/// Appends `text` fit for an attribute or an element, with U+FFFD for what XML 1.0 forbids.
pub(super) fn escape(text: &str, out: &mut Vec<u8>) {
    let mut utf8 = [0; 4];
    for c in text.chars() {
        let spelled = match c {
            '&' => "&amp;",
            '<' => "&lt;",
            '>' => "&gt;",
            '"' => "&quot;",
            '\t' => "&#9;",
            '\n' => "&#10;",
            '\r' => "&#13;",
            c if is_xml_char(c) => c.encode_utf8(&mut utf8),
            _ => "\u{fffd}",
        };
        out.extend_from_slice(spelled.as_bytes());
    }
}

pub(super) fn unescape(raw: &str) -> Option<String> {
    Some(Attribute { key: QName(""), value: raw.into() }.normalized_value(XmlVersion::Implicit1_0).ok()?.into_owned())
}

/// Whether `fragment` can stand between two events without harming the document around it.
pub fn is_well_formed(fragment: &str) -> bool {
    // quick-xml passes much that Eclipse's parser stops at, so a strict parser decides.
    fragment.chars().all(is_xml_char) && roxmltree::Document::parse(&format!("<{ROOT}>{fragment}</{ROOT}>")).is_ok()
}

/// An event's child: an annotation under its own name, or any other element with its `value` attribute.
pub(super) struct Child {
    pub name: String,
    pub values: Vec<String>,
}

/// An event's element, as its codec reads it.
pub(super) trait Element<'a> {
    /// A short cut for attributes in the table's order: the next one's raw value, if it starts with `opening`.
    fn next_if(&mut self, _opening: &str) -> Option<&'a str> {
        None
    }

    /// The name and the raw value.
    fn next_attribute(&mut self) -> Option<(&'a str, &'a str)>;
    fn children(&self) -> &[Child];
    /// Takes note of an attribute that is unknown or has a malformed value.
    fn ignored(&mut self, name: &str, value: &str);
}

struct Tag<'a> {
    name: &'a str,
    attributes: Attributes<'a>,
    children: &'a [Child],
    ignored: &'a mut BTreeSet<String>,
    error: Option<Error>,
}

impl<'a> Element<'a> for Tag<'a> {
    #[inline]
    fn next_attribute(&mut self) -> Option<(&'a str, &'a str)> {
        match self.attributes.next()? {
            Ok(Attribute { key, value: std::borrow::Cow::Borrowed(value) }) => Some((key.0, value)),
            Ok(_) => unreachable!("attributes borrow from their tag"),
            Err(error) => {
                self.error = Some(error.into());
                None
            }
        }
    }

    fn children(&self) -> &[Child] {
        self.children
    }

    #[cold]
    fn ignored(&mut self, name: &str, value: &str) {
        note_ignored(self.ignored, self.name, name, value);
    }
}

pub(super) fn note_ignored(ignored: &mut BTreeSet<String>, element: &str, attribute: &str, value: &str) {
    if !matches!(value, "" | "0") && ignored.len() < MAX_IGNORED_NAMES {
        ignored.insert(format!("{element}/@{attribute}"));
    }
}

pub(super) struct XmlReader {
    charset: encoding_rs::Decoder,
    /// The start of an event whose end has not come yet.
    pending: String,
    /// Where `pending` starts in the stream.
    offset: u64,
    root: Root,
    pub ignored: BTreeSet<String>,
}

#[derive(PartialEq)]
enum Root {
    Unseen,
    Open,
    Closed,
}

impl XmlReader {
    /// `head` is the start of the stream, with the whole declaration if there is one.
    pub(super) fn new(head: &[u8]) -> XmlReader {
        let charset = crate::text::declared_encoding(head).new_decoder();
        XmlReader { charset, pending: String::new(), offset: 0, root: Root::Unseen, ignored: BTreeSet::new() }
    }

    pub(super) fn pending_bytes(&self) -> usize {
        self.pending.len()
    }

    pub(super) fn is_between_events(&self) -> bool {
        self.root != Root::Open && self.pending.trim().is_empty()
    }

    pub(super) fn feed(&mut self, chunk: &[u8], sink: &mut impl FnMut(&mut Event)) -> Result<(), DecodeError> {
        let mut text = std::mem::take(&mut self.pending);
        text.reserve(self.charset.max_utf8_buffer_length(chunk.len()).expect("a chunk fits in memory"));
        _ = self.charset.decode_to_string(chunk, &mut text, false);
        let mut used = 0;
        while let Some(start) = text.as_bytes()[used..].iter().position(|&byte| byte == b'<') {
            used += start;
            if self.root == Root::Open
                && let Some(length) = plain_tag::read(&text[used..], &mut self.ignored, sink)
            {
                used += length;
                continue;
            }
            match self.read_markup(&text[used..], sink) {
                Ok(Some(length)) => used += length,
                Ok(None) => break,
                Err(error) => {
                    return Err(DecodeError::Xml { offset: self.offset + used as u64, cause: error.to_string() });
                }
            }
        }
        used = text[used..].find('<').map_or(text.len(), |start| used + start);
        text.drain(..used);
        self.offset += used as u64;
        if text.len() > MAX_EVENT_BYTES {
            return Err(DecodeError::TooLong { offset: self.offset });
        }
        self.pending = text;
        Ok(())
    }

    /// Reads the event or other markup that `text` starts with. Returns its length, or `None` if its end is missing.
    fn read_markup(&mut self, text: &str, sink: &mut impl FnMut(&mut Event)) -> Result<Option<usize>, Error> {
        let mut reader = Reader::from_str(text);
        reader.config_mut().allow_unmatched_ends = true;
        let outcome = reader.read_event().and_then(|token| {
            let (tag, children) = match token {
                Token::Start(tag) if self.is_root(tag.name().0) => {
                    self.root = Root::Open;
                    return Ok(());
                }
                Token::End(_) => {
                    self.root = Root::Closed;
                    return Ok(());
                }
                Token::Empty(tag) if self.is_root(tag.name().0) => return Ok(()),
                Token::Empty(tag) => (tag, Vec::new()),
                Token::Start(tag) => {
                    let children = read_children(&mut reader, &tag)?;
                    (tag, children)
                }
                _ => return Ok(()),
            };
            let event = self.read_event(&tag, &children)?;
            let xml = &text[..reader.buffer_position() as usize];
            sink(&mut event.unwrap_or_else(|| Fragment { xml: xml.to_owned() }.into()));
            Ok(())
        });
        match outcome {
            Ok(()) => Ok(Some(reader.buffer_position() as usize)),
            Err(Error::IllFormed(IllFormedError::MissingEndTag(_))) => Ok(None),
            Err(_)
                if !text.get(reader.buffer_position() as usize..).unwrap_or_default().contains('>')
                    && is_unclosed(&outcome) =>
            {
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    /// The loader takes a root of any name.
    fn is_root(&self, name: &str) -> bool {
        name == ROOT || (self.root == Root::Unseen && !Event::is_element(name))
    }

    fn read_event(&mut self, tag: &BytesStart, children: &[Child]) -> Result<Option<Event>, Error> {
        let name = match tag.name().0 {
            "methodInvocations" => MethodCount::ELEMENT,
            name => name,
        };
        let mut attributes = tag.attributes();
        attributes.with_checks(false);
        let mut element = Tag { name, attributes, children, ignored: &mut self.ignored, error: None };
        let event = Event::read_xml(name, &mut element);
        if self.root == Root::Unseen {
            self.root = Root::Closed;
        }
        element.error.map_or(Ok(event), Err)
    }
}

fn is_unclosed(outcome: &Result<(), Error>) -> bool {
    matches!(outcome, Err(Error::Syntax(_) | Error::IllFormed(IllFormedError::UnclosedReference)))
}

/// Reads up to the end tag of `parent`.
fn read_children(reader: &mut Reader<&[u8]>, parent: &BytesStart) -> Result<Vec<Child>, Error> {
    let (mut children, mut depth) = (Vec::<Child>::new(), 0);
    loop {
        let token = reader.read_event()?;
        let text = match &token {
            Token::Start(tag) | Token::Empty(tag) => {
                let attribute = |name| unescape(&tag.try_get_attribute(name).ok()??.value);
                match (depth, tag.name().0, children.last_mut()) {
                    (0, "annotation", _) => {
                        children.push(Child { name: attribute("name").unwrap_or_default(), values: vec![] })
                    }
                    (0, name, _) => {
                        children.push(Child { name: name.into(), values: attribute("value").into_iter().collect() })
                    }
                    (1, _, Some(child)) => child.values.push(String::new()),
                    _ => {}
                }
                depth += usize::from(matches!(token, Token::Start(_)));
                continue;
            }
            Token::End(_) if depth == 0 => return Ok(children),
            Token::End(_) => {
                depth -= 1;
                continue;
            }
            Token::Text(text) => text.xml10_content().into_owned(),
            Token::CData(text) => text.xml10_content().into_owned(),
            Token::GeneralRef(name) => unescape(&format!("&{};", &**name)).unwrap_or_default(),
            Token::Eof => return Err(IllFormedError::MissingEndTag(parent.name().0.to_owned()).into()),
            _ => continue,
        };
        if let (2, Some(value)) = (depth, children.last_mut().and_then(|child| child.values.last_mut())) {
            value.push_str(&text);
        }
    }
}
