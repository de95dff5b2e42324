//! The keys and values of a `.launch` file.

use std::collections::BTreeMap;
use std::path::Path;

use tptp_protocol::text;

#[derive(Default)]
pub struct Attributes {
    /// The configuration's type.
    pub kind: String,
    pub values: BTreeMap<String, String>,
    /// The entries of lists and maps. A list's have empty keys.
    collections: BTreeMap<String, Vec<(String, String)>>,
}

impl Attributes {
    pub fn read(path: &Path) -> Result<Attributes, String> {
        crate::read_xml(path, |root| {
            if !root.has_tag_name("launchConfiguration") {
                return Err(format!("the root element is <{}>, not <launchConfiguration>", root.tag_name().name()));
            }
            let get = |node: roxmltree::Node, name| node.attribute(name).unwrap_or_default().to_owned();
            let mut attributes = Attributes { kind: get(root, "type"), ..Attributes::default() };
            for node in root.children().filter(|node| node.is_element()) {
                if node.has_attribute("value") {
                    attributes.values.insert(get(node, "key"), get(node, "value"));
                } else {
                    let entries = node.children().filter(|entry| entry.is_element());
                    let entries = entries.map(|entry| (get(entry, "key"), get(entry, "value")));
                    attributes.collections.insert(get(node, "key"), entries.collect());
                }
            }
            Ok(attributes)
        })
    }

    /// `None` for an empty value too, which is how Eclipse leaves a field that was cleared.
    pub fn text(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    pub fn is_true(&self, key: &str) -> bool {
        self.text(key).and_then(text::switch) == Some(true)
    }

    pub fn is_false(&self, key: &str) -> bool {
        self.text(key).and_then(text::switch) == Some(false)
    }

    pub fn map(&self, key: &str) -> &[(String, String)] {
        self.collections.get(key).map_or(&[], Vec::as_slice)
    }

    pub fn list(&self, key: &str) -> Vec<&str> {
        self.map(key).iter().map(|(_, value)| value.as_str()).collect()
    }
}
