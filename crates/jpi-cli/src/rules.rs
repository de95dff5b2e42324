//! `--rules`: a mistake in the file stops us before the program starts, and a breach sets the exit code.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jpi_report::sections::Section;
use jpi_report::{Profile, View, read_events, text};
use tptp_protocol::trace::Event;

use crate::files;
use crate::run::tell;
use crate::run::traces::is_being_written;

/// The exit code if the program succeeded and a rule did not hold.
pub const BREACHED: u8 = 3;

pub fn check_file(path: &Path) -> Result<()> {
    tptp_protocol::rules::parse(&files::read_text(path)?).with_context(|| path.display().to_string())?;
    // The agent reads it again.
    ensure!(path.is_file(), "{} is a pipe; the rules must be in a file", path.display());
    Ok(())
}

/// Prints each rule's verdict over all the traces. A trace with no verdicts is an error, so that nothing passes unchecked.
pub fn have_held(traces: &[PathBuf], is_quiet: bool) -> Result<bool> {
    ensure!(!traces.is_empty(), "the rules' verdicts are in the trace, and there is none to read");
    let mut verdicts = Profile::new();
    for path in traces {
        let (mut has_verdicts, is_running) = (false, is_being_written(path));
        let gather = |event: &Event| {
            if matches!(event, Event::RuleResult(_)) {
                has_verdicts = true;
                verdicts.apply(event);
            }
        };
        read_events(files::open_trace(path)?, gather).with_context(|| format!("cannot read {}", path.display()))?;
        ensure!(
            has_verdicts || !is_running,
            "the rules' verdicts are not in yet; {} gets them when its JVM ends",
            path.display()
        );
        ensure!(
            has_verdicts,
            "{} ends before the rules' verdicts; was the JVM killed, or its heap full?",
            path.display()
        );
    }
    let have_held = verdicts.rules.results.values().all(|result| result.breaches == 0);
    if !is_quiet || !have_held {
        tell(&format!("\n{}", text::tables(&verdicts.rules.tables(&View::new(&verdicts))[..1], &[])));
    }
    Ok(have_held)
}
