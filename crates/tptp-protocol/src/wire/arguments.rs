//! Eclipse keeps a program's arguments as one string, in launch requests and launch files alike.

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the arguments open a {0} quote and never close it")]
pub struct UnclosedQuote(pub char);

/// Splits at white space. Quotes group and a backslash escapes, as in a shell, but no other character is special:
/// an agent line's `;` and an argument's `#` or `$` stay as they are.
pub fn split_arguments(line: &str) -> Result<Vec<String>, UnclosedQuote> {
    let mut arguments = Vec::new();
    let mut word: Option<String> = None;
    let mut quote = None;
    let mut chars = line.chars().peekable();
    while let Some(c) = chars.next() {
        if quote.is_none() && c.is_ascii_whitespace() {
            arguments.extend(word.take());
            continue;
        }
        let word = word.get_or_insert_default();
        match (quote, c) {
            (None, '"' | '\'') => quote = Some(c),
            (Some(open), _) if open == c => quote = None,
            (None, '\\') => word.push(chars.next().unwrap_or(c)),
            (Some('"'), '\\') => word.push(chars.next_if(|next| matches!(next, '"' | '\\')).unwrap_or(c)),
            _ => word.push(c),
        }
    }
    arguments.extend(word);
    quote.map_or(Ok(arguments), |open| Err(UnclosedQuote(open)))
}
