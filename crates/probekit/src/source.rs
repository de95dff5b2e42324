//! A `.probe` file (Eclipse's `probekit.xsd`), with the line that each piece of Java stands on.

use jpi_instrument::probekit::{Item, Kind};
use roxmltree::Node;
use tptp_protocol::text::parse_xml;

use crate::script::Rule;
use crate::{Mistake, names};

/// One line of Java, or a name.
#[derive(Clone)]
pub struct Placed {
    pub text: String,
    pub line: usize,
}

#[derive(Default)]
pub struct Source {
    pub probes: Vec<SourceProbe>,
    pub shared_scope: Vec<Placed>,
}

#[derive(Default)]
pub struct SourceProbe {
    pub line: usize,
    pub rules: Vec<Rule>,
    pub imports: Vec<Placed>,
    pub class_scope: Vec<Placed>,
    pub fragments: Vec<SourceFragment>,
    pub invocation_object: Option<Placed>,
    pub static_field: Option<Placed>,
}

pub struct SourceFragment {
    pub line: usize,
    pub kind: Kind,
    /// In the order in which they are passed, each with its variable.
    pub data: Vec<(Item, Placed)>,
    pub code: Vec<Placed>,
}

pub fn parse(text: &str) -> Result<Source, Mistake> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    // XML allows nothing before its declaration, so blank lines there move to just after it.
    let (blank, rest) = text.split_at(text.len() - text.trim_start().len());
    let (declaration, rest) = rest.split_at(rest.find("?>").filter(|_| rest.starts_with("<?")).map_or(0, |at| at + 2));
    let text = [declaration, blank, rest].concat();
    let document = parse_xml(&text).map_err(|error| Mistake { line: error.line, text: error.problem })?;
    let root = document.root_element();
    if root.tag_name().name() != "probekit" {
        return Err(mistake(root, format!("expected <probekit>, found <{}>", root.tag_name().name())));
    }
    let mut source = Source::default();
    for (name, node) in elements(root) {
        match name {
            "probe" => source.probes.push(probe(node)?),
            "fragmentAtSharedScope" => source.shared_scope.extend(java(node)?),
            "label" => {}
            _ => return Err(unexpected(node)),
        }
    }
    if source.probes.is_empty() { Err(mistake(root, "there is no <probe>".to_owned())) } else { Ok(source) }
}

fn probe(parent: Node<'_, '_>) -> Result<SourceProbe, Mistake> {
    let mut probe = SourceProbe { line: line_of(parent), ..SourceProbe::default() };
    for (name, node) in elements(parent) {
        match name {
            "target" => probe.rules.push(target(node)?),
            "import" => probe.imports.push(required(node, "text")?),
            "fragmentAtClassScope" => probe.class_scope.extend(java(node)?),
            "fragment" => {
                let fragment = fragment(node)?;
                if probe.fragments.iter().any(|earlier| earlier.kind == fragment.kind) {
                    let kind = names::kind_name(fragment.kind);
                    return Err(mistake(node, format!("the probe has a second {kind} fragment")));
                }
                probe.fragments.push(fragment);
            }
            "invocationObject" if probe.invocation_object.is_none() => {
                probe.invocation_object = Some(required(node, "name")?);
            }
            "staticField" if probe.static_field.is_none() => probe.static_field = Some(required(node, "type")?),
            "name" | "description" | "controlName" => {}
            "controlKey" => return Err(mistake(node, "<controlKey> is not supported, nor was it by TPTP".to_owned())),
            _ => return Err(unexpected(node)),
        }
    }
    if probe.fragments.is_empty() && probe.static_field.is_none() {
        return Err(mistake(parent, "the probe has no <fragment>".to_owned()));
    }
    Ok(probe)
}

fn target(node: Node<'_, '_>) -> Result<Rule, Mistake> {
    const PATTERNS: [&str; 4] = ["package", "className", "method", "signature"];
    // A misspelt pattern would match everything.
    if let Some(unknown) =
        node.attributes().map(|it| it.name()).find(|name| *name != "type" && !PATTERNS.contains(name))
    {
        return Err(mistake(node, format!("<target> has no `{unknown}`; it has type, {}", PATTERNS.join(", "))));
    }
    let patterns = PATTERNS.map(|name| node.attribute(name).unwrap_or_default().trim());
    Rule::new(patterns, &required(node, "type")?.text).map_err(|text| mistake(node, text))
}

fn fragment(parent: Node<'_, '_>) -> Result<SourceFragment, Mistake> {
    let kind = names::kind(&required(parent, "type")?.text).map_err(|text| mistake(parent, text))?;
    let mut fragment = SourceFragment { line: line_of(parent), kind, data: Vec::new(), code: Vec::new() };
    for (name, node) in elements(parent) {
        match name {
            "code" => fragment.code.extend(java(node)?),
            "data" => {
                let item = names::item(&required(node, "type")?.text, kind).map_err(|text| mistake(node, text))?;
                if item == Item::InvocationObject {
                    return Err(mistake(
                        node,
                        "declare it in the probe, as <invocationObject name=\"...\"/>".to_owned(),
                    ));
                }
                if fragment.data.iter().any(|(earlier, _)| *earlier == item) {
                    return Err(mistake(node, format!("the fragment asks for {} twice", names::item_name(item))));
                }
                fragment.data.push((item, required(node, "name")?));
            }
            _ => return Err(unexpected(node)),
        }
    }
    fragment.data.sort_by_key(|(item, _)| *item);
    Ok(fragment)
}

/// An element's text, line by line. A line break that is written as a character reference is none in the file.
fn java(node: Node<'_, '_>) -> Result<Vec<Placed>, Mistake> {
    if let Some((name, child)) = elements(node).next() {
        return Err(mistake(child, format!("<{name}> is read as XML here; in Java code, write < as &lt;")));
    }
    let mut lines = Vec::new();
    let mut code = String::new();
    node.children().filter(Node::is_text).for_each(|child| code.push_str(child.text().unwrap_or_default()));
    let start = node.first_child().map_or(node.range().start, |child| child.range().start);
    let written = &node.document().input_text()[start..node.range().end];
    let mut breaks = written.match_indices(['\n', '&']).filter_map(|(at, found)| {
        let is_reference = || ["&#xA;", "&#xa;", "&#10;"].iter().any(|it| written[at..].starts_with(it));
        if found == "\n" { Some(1) } else { is_reference().then_some(0) }
    });
    let mut line = node.document().text_pos_at(start).row as usize;
    for text in code.split('\n') {
        lines.push(Placed { text: text.replace('\r', ""), line });
        line += breaks.next().unwrap_or(0);
    }
    Ok(lines)
}

fn elements<'a, 'input>(parent: Node<'a, 'input>) -> impl Iterator<Item = (&'input str, Node<'a, 'input>)> {
    parent.children().filter(Node::is_element).map(|node| (node.tag_name().name(), node))
}

fn required(node: Node<'_, '_>, attribute: &str) -> Result<Placed, Mistake> {
    let text = node.attribute(attribute).map(str::trim).filter(|text| !text.is_empty());
    let text = text.ok_or_else(|| mistake(node, format!("<{}> needs `{attribute}`", node.tag_name().name())))?;
    Ok(Placed { text: text.replace(['\r', '\n'], " "), line: line_of(node) })
}

fn line_of(node: Node<'_, '_>) -> usize {
    node.document().text_pos_at(node.range().start).row as usize
}

fn mistake(node: Node<'_, '_>, text: String) -> Mistake {
    Mistake { line: line_of(node), text }
}

fn unexpected(node: Node<'_, '_>) -> Mistake {
    mistake(node, format!("<{}> does not belong here", node.tag_name().name()))
}
