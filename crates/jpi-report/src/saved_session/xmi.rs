//! An XMI document as a tree of items.

use std::io::BufRead;

use quick_xml::events::{BytesStart, Event as Token};
use quick_xml::{Reader, XmlVersion};
use tptp_protocol::trace::parse_seconds;

#[derive(Default)]
pub(super) struct Item {
    attributes: Vec<(Box<str>, Box<str>)>,
    pub(super) text: String,
    /// By feature, such as `threads`.
    children: Vec<(Box<str>, Vec<Item>)>,
}

impl Item {
    fn new(tag: &BytesStart) -> Item {
        let attribute = |attribute: quick_xml::events::attributes::Attribute| {
            Some((attribute.key.0.into(), attribute.normalized_value(XmlVersion::Implicit1_0).ok()?.into()))
        };
        Item { attributes: tag.attributes().flatten().filter_map(attribute).collect(), ..Item::default() }
    }

    fn adopt(&mut self, feature: &str, child: Item) {
        match self.children.iter_mut().find(|(name, _)| **name == *feature) {
            Some((_, siblings)) => siblings.push(child),
            None => self.children.push((feature.into(), vec![child])),
        }
    }

    pub(super) fn all(&self, feature: &str) -> &[Item] {
        self.children.iter().find(|(name, _)| **name == *feature).map_or(&[], |(_, items)| items)
    }

    pub(super) fn text(&self, name: &str) -> &str {
        self.attributes.iter().find(|(key, _)| **key == *name).map_or("", |(_, value)| value)
    }

    pub(super) fn number(&self, name: &str) -> i64 {
        self.text(name).parse().unwrap_or(0)
    }

    pub(super) fn ns(&self, name: &str) -> i64 {
        parse_seconds(self.text(name)).unwrap_or(0)
    }

    /// The last position in a reference, counted from 1, or 0 if there is none. It serves as an id.
    pub(super) fn position(&self, name: &str) -> i32 {
        self.text(name).rsplit('.').next().and_then(|index| index.parse::<i32>().ok()?.checked_add(1)).unwrap_or(0)
    }

    pub(super) fn kind(&self) -> &str {
        self.text("xsi:type").trim_start_matches("Trace:")
    }
}

/// Returns the root, and why the document is incomplete if it is.
pub(super) fn parse(input: impl BufRead) -> (Item, Option<String>) {
    /// The model is six levels deep; a limit keeps dropping it from overflowing the stack.
    const MAX_DEPTH: usize = 32;
    let (mut reader, mut buffer) = (Reader::from_reader(input), Vec::new());
    let mut open = vec![(String::new(), Item::default())];
    let close = |open: &mut Vec<(String, Item)>| {
        if let [.., (_, parent), (feature, item)] = &mut open[..] {
            parent.adopt(feature, std::mem::take(item));
            open.pop();
        }
    };
    let fault = loop {
        buffer.clear();
        let text = match reader.read_event_into(&mut buffer) {
            Ok(Token::Start(_)) if open.len() > MAX_DEPTH => break Some("it is nested too deeply".into()),
            Ok(ref token @ (Token::Start(ref tag) | Token::Empty(ref tag))) => {
                open.push((tag.local_name().as_ref().to_owned(), Item::new(tag)));
                if matches!(token, Token::Empty(_)) {
                    close(&mut open);
                }
                continue;
            }
            Ok(Token::End(_)) => {
                close(&mut open);
                continue;
            }
            Ok(Token::Text(text)) => text.into_inner().into_owned(),
            Ok(Token::GeneralRef(name)) => {
                quick_xml::escape::unescape(&format!("&{};", &*name)).unwrap_or_default().into_owned()
            }
            Ok(Token::Eof) => break (open.len() > 1).then(|| "the file ends early".into()),
            Ok(_) => continue,
            Err(error) => break Some(error.to_string()),
        };
        if let Some((_, item)) = open.last_mut().filter(|(feature, _)| feature == "values") {
            item.text += &text;
        }
    };
    while open.len() > 1 {
        close(&mut open);
    }
    (open.remove(0).1, fault)
}
