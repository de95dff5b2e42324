//! The report for a terminal.

use std::collections::BTreeSet;
use std::fmt::Write;

use crate::sections::Section;
use crate::sections::calls;
use crate::table::{Cell, Mark, Table};
use crate::units::{self, counted};
use crate::{Profile, View};

#[derive(Clone, Debug, Default)]
pub struct TextOptions {
    /// The most rows that a table shows; `None` for all.
    pub limit: Option<usize>,
    /// Shows the callers and callees of the methods whose names contain this, in place of the tables.
    pub method: Option<String>,
    /// Shows the call tree in place of the tables, without the contexts below this percentage of all time.
    pub tree_min_percent: Option<f64>,
    /// Shows only the table of this id.
    pub table: Option<String>,
    /// Headings may be bold.
    pub color: bool,
}

pub fn report(view: &View, options: &TextOptions) -> String {
    let mut tables = Vec::new();
    tables.extend(options.method.iter().flat_map(|text| calls::neighbour_tables(view, text)));
    let mut page = TextPage::new(options);
    page.line(&view.profile.run.headline(view));
    if options.method.is_none() && options.tree_min_percent.is_none() {
        tables = view.tables();
        tables.retain(|table| options.table.as_ref().is_none_or(|id| id == table.id));
    }
    tables.iter().for_each(|table| page.table(table));
    if let Some(min_percent) = options.tree_min_percent {
        page.limit = usize::MAX;
        page.table(&calls::tree_table(view, min_percent));
    }
    page.finish(&view.warnings())
}

/// Tables of the caller's, with what their marks mean and `warnings` below them.
pub fn tables(tables: &[Table], warnings: &[String]) -> String {
    let mut page = TextPage::new(&TextOptions::default());
    tables.iter().for_each(|table| page.table(table));
    page.finish(warnings)
}

/// What the other profilers have to say first.
const LEADING_TABLES: [&str; 9] =
    ["plugins", "samples", "allocations", "leaks", "deadlocks", "blocking", "pinning", "waiting", "collectors"];
const LEADING_ROWS: usize = 5;

/// The few lines that `jpi run` prints: the `limit` methods with the most self time, the top of what other profilers
/// found, and any warnings.
pub fn hottest_methods(profile: &Profile, limit: usize) -> String {
    let (view, mut page) = (View::new(profile), TextPage::new(&TextOptions::default()));
    let stats = view.call_stats();
    let mut table = calls::brief_table(&view, &stats.methods[..limit.min(stats.methods.len())]);
    let (methods, calls) = (counted(stats.methods.len() as i64, "method"), counted(stats.calls, "call"));
    table.title = format!("Hottest of {methods} ({calls}, {})", units::duration(stats.self_ns));
    let mut others = [&profile.samples as &dyn Section, &profile.heap, &profile.threads, &profile.plugins, &profile.gc]
        .map(|it| it.tables(&view))
        .into_iter()
        .flatten()
        .collect::<Vec<_>>();
    others.retain(|table| LEADING_TABLES.contains(&table.id) && !table.rows.is_empty());
    match stats.methods.is_empty() {
        true if others.is_empty() => page.line("The trace holds no call of a profiled method."),
        true => {}
        false => page.table(&table),
    }
    for mut table in others {
        table.truncate(limit.min(LEADING_ROWS));
        page.table(&table);
    }
    page.finish(&view.warnings())
}

/// Names come from the profiled program, so they must not be able to steer the terminal.
pub fn printable(text: &str) -> String {
    let steers = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars().fold(String::with_capacity(text.len()), |mut shown, c| {
        if steers(c) {
            shown.extend(c.escape_default())
        } else {
            shown.push(c)
        }
        shown
    })
}

pub(crate) struct TextPage {
    text: String,
    limit: usize,
    color: bool,
    marks: BTreeSet<Mark>,
}

impl TextPage {
    pub(crate) fn new(options: &TextOptions) -> TextPage {
        let limit = options.limit.unwrap_or(usize::MAX);
        TextPage { text: String::new(), limit, color: options.color, marks: BTreeSet::new() }
    }

    pub(crate) fn line(&mut self, text: &str) {
        _ = writeln!(self.text, "{}", printable(text).trim_end());
    }

    fn gap(&mut self) {
        if !self.text.is_empty() {
            self.text.push('\n');
        }
    }

    pub(crate) fn table(&mut self, table: &Table) {
        let mut lines = vec![table.columns.iter().map(|column| column.name.to_owned()).collect::<Vec<_>>()];
        for row in table.rows.iter().take(self.limit) {
            let cells = row.iter().zip(&table.columns).map(|(cell, column)| match (cell, column.unit) {
                (&Cell::Number(value, mark), Some(unit)) => {
                    self.marks.insert(mark);
                    format!(
                        "{}{}{}",
                        mark.sign(),
                        if column.signed && value > 0 { "+" } else { "" },
                        unit.format(value)
                    )
                }
                (Cell::Text(text), _) => printable(text),
                _ => "-".into(),
            });
            lines.push(cells.collect());
        }
        let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0);
        let widths: Vec<usize> = (0..table.columns.len()).map(width).collect();
        self.gap();
        let (bold, plain) = if self.color { ("\x1b[1m", "\x1b[0m") } else { ("", "") };
        _ = writeln!(self.text, "{bold}{}{plain}", printable(&table.title));
        for line in &lines {
            for ((cell, column), width) in line.iter().zip(&table.columns).zip(&widths) {
                let padding = " ".repeat(width - cell.chars().count());
                let (left, right) = if column.unit.is_some() { (&padding, cell) } else { (cell, &padding) };
                _ = write!(self.text, "  {left}{right}");
            }
            self.text.truncate(self.text.trim_end_matches(' ').len());
            self.text.push('\n');
        }
        if let Some(more @ 1..) = table.rows.len().checked_sub(self.limit) {
            self.line(&format!("  ... and {} more; --limit 0 shows all", units::count(more as i64)));
        } else if table.left_out > 0 {
            self.line(&format!("  ... and {} more", units::count(table.left_out as i64)));
        }
    }

    pub(crate) fn finish(mut self, warnings: &[String]) -> String {
        let marks = Mark::MARKED.into_iter().filter(|mark| self.marks.contains(mark));
        let mut footer: Vec<String> = marks.map(|mark| format!("{:<2} {}", mark.sign(), mark.meaning())).collect();
        footer.extend(warnings.iter().map(|warning| format!("Note: {warning}")));
        if !footer.is_empty() {
            self.gap();
        }
        footer.iter().for_each(|line| self.line(line));
        self.text
    }
}
