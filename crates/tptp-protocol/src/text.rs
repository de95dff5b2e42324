//! Users' files as text.

use std::io::{self, Read};

use encoding_rs::{Encoding, UTF_8};
use roxmltree::{Document, ParsingOptions};

/// No file of settings comes near these limits, but a wrong path may be endless.
const LONGEST_FILE: u64 = 16 << 20;
const MOST_XML_NODES: u32 = 100_000;
const DEEPEST_XML: usize = 64;

/// A whole file of settings.
pub fn read_bytes(file: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if file.take(LONGEST_FILE + 1).read_to_end(&mut bytes)? as u64 > LONGEST_FILE {
        return Err(io::Error::other(format!("it is longer than {} MiB", LONGEST_FILE >> 20)));
    }
    Ok(bytes)
}

/// The same as text: UTF-8, or whatever a byte order mark or an XML declaration says.
pub fn read(file: impl Read) -> io::Result<String> {
    let bytes = read_bytes(file)?;
    Ok(declared_encoding(&bytes).decode(&bytes).0.into_owned())
}

/// A declaration that can be read as ASCII is not in UTF-16, whatever it says.
pub(crate) fn declared_encoding(head: &[u8]) -> &'static Encoding {
    let Ok(quick_xml::events::Event::Decl(declaration)) =
        quick_xml::Reader::from_str(String::from_utf8_lossy(head).trim_start()).read_event().map(|it| it.into_owned())
    else {
        return UTF_8;
    };
    let declared = declaration.encoding().and_then(|label| Encoding::for_label(label.ok()?.as_bytes()));
    declared.map_or(UTF_8, Encoding::output_encoding)
}

/// Why a file of settings is refused as XML.
#[derive(Debug, thiserror::Error)]
#[error("{problem}")]
pub struct XmlError {
    pub line: usize,
    pub problem: String,
}

/// Refuses a `DOCTYPE`, so no entity is ever expanded or fetched.
pub fn parse_xml(xml: &str) -> Result<Document<'_>, XmlError> {
    let options = ParsingOptions { nodes_limit: MOST_XML_NODES, ..ParsingOptions::default() };
    let document = Document::parse_with_options(xml, options).map_err(|error| XmlError {
        line: error.pos().row as usize,
        problem: match error {
            roxmltree::Error::NodesLimitReached => format!("it has over {MOST_XML_NODES} XML nodes"),
            roxmltree::Error::DtdDetected => "it has a DOCTYPE, which is not read; take that out".to_owned(),
            error => error.to_string(),
        },
    })?;
    let is_too_deep = |node: &roxmltree::Node| node.is_element() && node.ancestors().nth(DEEPEST_XML + 1).is_some();
    if let Some(node) = document.descendants().find(is_too_deep) {
        let line = document.text_pos_at(node.range().start).row as usize;
        return Err(XmlError { line, problem: format!("its elements nest over {DEEPEST_XML} deep") });
    }
    Ok(document)
}

/// The lines that hold something, trimmed, each after its number. They may end in LF, CRLF or CR.
pub fn numbered_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = text.lines().flat_map(|line| line.trim_end_matches('\r').split('\r'));
    (1..).zip(lines.map(str::trim)).filter(|(_, line)| !line.is_empty())
}

/// `true`, `false`, `on` or `off`, in any case.
pub fn switch(value: &str) -> Option<bool> {
    match value.to_ascii_lowercase().as_str() {
        "true" | "on" => Some(true),
        "false" | "off" => Some(false),
        _ => None,
    }
}

/// Whether `text` matches `pattern`, in which each `*` stands for any run of characters.
pub fn wildcard_match(pattern: &str, text: &str) -> bool {
    let mut literals = pattern.split('*');
    let Some(mut rest) = text.strip_prefix(literals.next().unwrap_or_default()) else { return false };
    let Some(last) = literals.next_back() else { return rest.is_empty() };
    for literal in literals {
        let Some((_, after)) = rest.split_once(literal) else { return false };
        rest = after;
    }
    rest.ends_with(last)
}
