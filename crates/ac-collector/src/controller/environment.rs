//! The variables and application aliases that launched programs get.

use std::collections::BTreeMap;
use std::path::PathBuf;

/// Linux starts no program with a longer variable. One that names itself twice doubles each time that it is set.
const LONGEST_VALUE: usize = 128 << 10;

/// Variables on top of the controller's own.
#[derive(Debug, Clone, Default)]
pub struct Environment(pub BTreeMap<String, String>);

/// What a client means by an executable's name.
#[derive(Debug, Clone, Default)]
pub struct Alias {
    pub path: PathBuf,
    /// The working directory, unless the client names one. Empty for the controller's.
    pub location: PathBuf,
    pub(super) variables: Vec<Variable>,
}

#[derive(Debug, Clone)]
pub(super) struct Variable {
    pub name: String,
    pub value: String,
    pub position: Position,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Position {
    Replace,
    Prepend,
    Append,
}

impl Environment {
    pub fn get(&self, name: &str) -> Option<String> {
        self.0.get(name).cloned().or_else(|| std::env::var(name).ok())
    }

    pub(super) fn set(&mut self, name: &str, value: &str, position: Position) {
        let old = self.get(name).unwrap_or_default();
        let parts = match position {
            Position::Replace => [value, ""],
            Position::Prepend => [value, &old],
            Position::Append => [&old, value],
        };
        // An empty entry in a search path would mean the working directory.
        let parts: Vec<&str> = parts.into_iter().filter(|part| !part.is_empty()).collect();
        self.0.insert(name.to_owned(), parts.join(":"));
    }

    pub(super) fn apply(&mut self, variable: &Variable) -> Result<(), String> {
        self.set(&variable.name, &self.expand(&variable.value)?, variable.position);
        check_length(&self.0[&variable.name])
    }

    /// Replaces each `%NAME%` with its value, or with nothing if it has none.
    pub(super) fn expand(&self, mut text: &str) -> Result<String, String> {
        let mut out = String::new();
        while let Some((before, after)) = text.split_once('%') {
            out += before;
            let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
            text = match after.split_once('%').filter(|(name, _)| is_name(name)) {
                Some((name, rest)) => {
                    out += &self.get(name).unwrap_or_default();
                    rest
                }
                None => {
                    out.push('%');
                    after
                }
            };
            check_length(&out)?;
        }
        Ok(out + text)
    }
}

fn check_length(value: &str) -> Result<(), String> {
    if value.len() > LONGEST_VALUE {
        Err(format!("a value expands to over {} KiB", LONGEST_VALUE >> 10))
    } else {
        Ok(())
    }
}
