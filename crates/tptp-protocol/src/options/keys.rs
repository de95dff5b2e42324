//! TPTP's option keys, as options files hold them and clients send them.

use super::{OptionError, Pair, Settings};
use crate::text::numbered_lines;

/// What the workbench's JVMTI client puts before its own keys.
pub const CLIENT_KEY_PREFIX: &str = "org.eclipse.tptp.platform.jvmti.client.";

/// Keys that real files hold and that change nothing: they chose attributes that a trace now always has, or never needs.
const WITHOUT_EFFECT: [&str; 11] = [
    "FILTERS",
    "OPTIONS",
    "TICKET",
    "TIMESTAMPS",
    "TRACE_IDREFS",
    "TRACE_MODE",
    "STACK_INFORMATION",
    "ALLOCATION_INFORMATION",
    "METHOD_COUNTS",
    "COMPRESS",
    "ATTR_EXEC_DATA",
];

const MOST_WARNINGS: usize = 10;

impl Settings {
    /// Applies one option to the profilers that are chosen. `Ok(false)` if the key is unknown.
    pub fn set_option(&mut self, pair: &Pair) -> Result<bool, OptionError> {
        let key = pair.key.strip_prefix(CLIENT_KEY_PREFIX).unwrap_or(&pair.key).to_ascii_uppercase();
        let switch = match key.strip_prefix("SETOPTION_").unwrap_or(&key) {
            "CPU_TIME" | "ATTR_EXEC_CPU_TIME" => self.calls.as_mut().map(|calls| &mut calls.cpu_time),
            "ATTR_EXEC_FLOW" => self.calls.as_mut().map(|calls| &mut calls.exec_details),
            "ATTR_EXEC_OBJ_ALLOC_SITE" => self.heap.as_mut().map(|heap| &mut heap.alloc_sites),
            "ATTR_EXEC_CONTENTION_ANALYSIS" => self.threads.as_mut().map(|threads| &mut threads.contention),
            key => return Ok(WITHOUT_EFFECT.contains(&key)),
        };
        let value = pair.switch()?;
        if let Some(switch) = switch {
            *switch = value;
        }
        Ok(true)
    }

    /// Applies an options file: `KEY = value` lines. A comment starts with `#`, or is a line that starts with `*`.
    /// Returns warnings of unknown keys.
    pub fn read_options_file(&mut self, text: &str) -> Result<Vec<String>, OptionError> {
        let (mut warnings, mut unknown) = (Vec::new(), 0);
        for (line, text) in option_lines(text) {
            let in_file = |cause| OptionError::InFile { line, cause: Box::new(cause) };
            let pair = Pair::parse(text).map_err(in_file)?;
            if !self.set_option(&pair).map_err(in_file)? {
                unknown += 1;
                if unknown <= MOST_WARNINGS {
                    let key = pair.key.escape_debug().to_string();
                    warnings.push(format!("line {line}: ignoring the unknown option `{key:.100}`"));
                }
            }
        }
        warnings.extend((unknown > MOST_WARNINGS).then(|| format!("and {} more", unknown - MOST_WARNINGS)));
        Ok(warnings)
    }
}

/// The numbered lines of an options file, without comments.
pub(super) fn option_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = numbered_lines(text).filter(|(_, text)| !text.starts_with(['*', '#']));
    lines.map(|(line, text)| (line, text.split_once('#').map_or(text, |(setting, _)| setting.trim_end())))
}
