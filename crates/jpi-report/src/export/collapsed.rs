//! Collapsed stacks, as flame graph tools read them: `outer;inner 123`.

use std::io::Write;

use super::ExportError;
use crate::View;
use crate::text::printable;
use crate::tree::Visit;

/// Writes the measure of this name, or the trace's first.
pub fn write(view: &View, measure: Option<&str>, out: &mut dyn Write) -> Result<(), ExportError> {
    let all = view.stacks();
    let measures =
        || all.iter().flat_map(|stacks| stacks.measures.iter().enumerate().map(move |(at, m)| (m.name, stacks, at)));
    let Some((_, stacks, at)) = measures().find(|(name, ..)| measure.is_none_or(|wanted| wanted == *name)) else {
        let (name, known) = (measure.unwrap_or("time").into(), measures().map(|(name, ..)| name).collect());
        return Err(ExportError::NoSuch { kind: "measure", name, known });
    };
    let stacks = stacks.shortened();
    // The format has no way to escape its separators.
    let names: Vec<String> = stacks.frames.iter().map(|name| printable(name).replace(';', ":")).collect();
    let (mut line, mut lengths) = (String::new(), vec![0]);
    for Visit { node, depth } in stacks.tree.preorder(|node| stacks.name(node)) {
        lengths.truncate(depth as usize + 1);
        line.truncate(lengths[depth as usize]);
        line.extend([if depth > 0 { ";" } else { "" }, &names[stacks.tree.key(node) as usize]]);
        lengths.push(line.len());
        if let value @ 1.. = stacks.tree[node].values[at] {
            writeln!(out, "{line} {value}")?;
        }
    }
    Ok(())
}
