//! An XMI document as a tree of items.

use std::io::BufRead;

use quick_xml::events::{BytesStart, Event as Token};
use quick_xml::{Reader, XmlVersion};
use tptp_protocol::trace::{MAX_EVENT_BYTES, parse_seconds};

/// The model is six levels deep; a limit keeps dropping it from overflowing the stack.
const MAX_DEPTH: usize = 32;
/// Features are searched one by one, and no class of the model has nearly as many.
const MAX_FEATURES: usize = 100;
/// The model is held whole, and a small packed file can hold one of any size.
pub(super) const MAX_MODEL_BYTES: usize = 2 << 30;

#[derive(Default)]
pub(super) struct Item {
    /// Names and values by turns, each followed by NUL, which XML forbids. One allocation keeps a large model small.
    attributes: Box<str>,
    pub(super) text: String,
    /// By feature, such as `threads`.
    children: Vec<(Box<str>, Vec<Item>)>,
}

impl Item {
    fn new(tag: &BytesStart) -> Item {
        let mut attributes = String::new();
        for attribute in tag.attributes().with_checks(false).map_while(Result::ok) {
            if let Ok(value) = attribute.normalized_value(XmlVersion::Implicit1_0) {
                attributes.extend([attribute.key.0, "\0", &value, "\0"]);
            }
        }
        Item { attributes: attributes.into(), ..Item::default() }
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
        let mut parts = self.attributes.split('\0');
        std::iter::from_fn(|| parts.next().zip(parts.next()))
            .find(|(key, _)| *key == name)
            .map_or("", |(_, value)| value)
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

/// Returns the root, and why the document is incomplete if it is. An error names the limit that it is past.
pub(super) fn parse(input: impl BufRead, max_bytes: usize) -> Result<(Item, Option<String>), String> {
    let (mut reader, mut buffer, mut held_bytes) = (Reader::from_reader(input.take(0)), Vec::new(), 0);
    let mut open = vec![(String::new(), Item::default())];
    let close = |open: &mut Vec<(String, Item)>| {
        if let [.., (_, parent), (feature, item)] = &mut open[..] {
            parent.adopt(feature, std::mem::take(item));
            open.pop();
        }
    };
    let fault = loop {
        buffer.clear();
        reader.get_mut().set_limit(MAX_EVENT_BYTES as u64);
        let token = reader.read_event_into(&mut buffer);
        if reader.get_ref().limit() == 0 {
            return Err(format!("a tag or a text is longer than {} MiB", MAX_EVENT_BYTES >> 20));
        } else if held_bytes > max_bytes {
            return Err(format!("it would take over {} MiB of memory", max_bytes >> 20));
        } else if open.len() > MAX_DEPTH + 1 {
            return Err(format!("its elements nest over {MAX_DEPTH} deep"));
        } else if open.last().is_some_and(|(_, item)| item.children.len() > MAX_FEATURES) {
            return Err(format!("an element has over {MAX_FEATURES} kinds of children"));
        }
        let text = match token {
            Ok(ref token @ (Token::Start(ref tag) | Token::Empty(ref tag))) => {
                // A list of siblings may be half empty.
                held_bytes += tag.len() + 2 * size_of::<Item>();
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
            held_bytes += text.len();
        }
    };
    while open.len() > 1 {
        close(&mut open);
    }
    Ok((open.remove(0).1, fault))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_model_is_refused_once_it_outgrows_its_memory() {
        let parse = |items| super::parse("<a/>".repeat(items).as_bytes(), 1 << 20).map(|(root, _)| root.all("a").len());
        assert_eq!(parse(5000), Ok(5000));
        assert_eq!(parse(10_000), Err("it would take over 1 MiB of memory".to_owned()));
    }
}
