//! The results, as a table and as JUnit XML.

use std::fmt::{self, Write};

use quick_xml::escape::escape;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Outcome {
    Passed,
    Failed(String),
    Skipped(String),
}

#[derive(Debug, Default)]
pub struct Report {
    /// Group, claim and outcome.
    pub rows: Vec<(&'static str, &'static str, Outcome)>,
}

impl Report {
    /// Returns whether the check passed.
    pub(crate) fn add(&mut self, group: &'static str, claim: &'static str, result: anyhow::Result<()>) -> bool {
        let passed = result.is_ok();
        // A peer's text must not reach a terminal or XML as control characters.
        let printable = |c: char| if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') { ' ' } else { c };
        let failed = |error| Outcome::Failed(format!("{error:#}").chars().map(printable).take(400).collect());
        self.rows.push((group, claim, result.map_or_else(failed, |()| Outcome::Passed)));
        passed
    }

    pub(crate) fn skip(&mut self, group: &'static str, claim: &'static str, why: &str) {
        self.rows.push((group, claim, Outcome::Skipped(why.to_owned())));
    }

    /// The claims that failed.
    pub fn failures(&self) -> Vec<&'static str> {
        self.rows.iter().filter(|row| matches!(row.2, Outcome::Failed(_))).map(|row| row.1).collect()
    }

    fn skipped(&self) -> usize {
        self.rows.iter().filter(|row| matches!(row.2, Outcome::Skipped(_))).count()
    }

    pub fn junit(&self) -> String {
        let (tests, failures, skipped) = (self.rows.len(), self.failures().len(), self.skipped());
        let mut xml = String::from("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
        let _ = writeln!(
            xml,
            r#"<testsuite name="conformance" tests="{tests}" failures="{failures}" skipped="{skipped}">"#
        );
        for (group, claim, outcome) in &self.rows {
            let detail = match outcome {
                Outcome::Passed => String::new(),
                Outcome::Failed(why) => format!(r#"<failure message="{}"/>"#, escape(why.as_str())),
                Outcome::Skipped(why) => format!(r#"<skipped message="{}"/>"#, escape(why.as_str())),
            };
            let _ = writeln!(xml, r#"  <testcase classname="{group}" name="{}">{detail}</testcase>"#, escape(*claim));
        }
        xml + "</testsuite>\n"
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (group, claim, outcome) in &self.rows {
            match outcome {
                Outcome::Passed => writeln!(out, "pass  {group:<14}  {claim}"),
                Outcome::Failed(why) => writeln!(out, "FAIL  {group:<14}  {claim}: {why}"),
                Outcome::Skipped(why) => writeln!(out, "skip  {group:<14}  {claim}: {why}"),
            }?;
        }
        let (failed, skipped) = (self.failures().len(), self.skipped());
        writeln!(out, "{} passed, {failed} failed, {skipped} skipped", self.rows.len() - failed - skipped)
    }
}
