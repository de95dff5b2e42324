//! `jpi query`, and the tables that `jpi top` shows too.

use std::collections::BTreeSet;
use std::process::ExitCode;
use std::sync::Mutex;

use anyhow::{Result, bail, ensure};
use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use jpi_live::client::Jvm;
use jpi_live::{Answer, By, Listing, Query, Row};
use jpi_report::table::{Cell, Column, Mark, Table};
use jpi_report::text;
use serde_json::{Value, json};

use crate::files;

/// Print the figures of a JVM that is being profiled
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  jpi query 4242 --by type --statistic bytes
  jpi query 4242 --changes --statistic calls --above 1000 --format json")]
pub struct Args {
    /// The JVM, as `jpi ps` lists it
    pid: u32,

    #[command(flatten)]
    rows: Rows,

    /// Only what has changed since the last query with --changes. What is left out stays due
    #[arg(long)]
    changes: bool,

    /// Leave out the rows that are not above this, in nanoseconds, bytes or units of the statistic that sorts
    #[arg(long, value_name = "N")]
    above: Option<u64>,

    /// The most rows for each profiler; 0 for all [default: 20 in text, otherwise all]
    #[arg(short = 'n', long, value_name = "ROWS")]
    limit: Option<u32>,

    #[arg(short, long, default_value = "text", ignore_case = true)]
    format: Format,

    /// Print the whole profile so far, as `jpi report --format json` would
    #[arg(long, conflicts_with_all = ["by", "statistic", "per_thread", "changes", "above", "limit", "format"])]
    report: bool,
}

#[derive(clap::Args)]
#[group(skip)]
pub struct Rows {
    /// What each row stands for
    #[arg(long, default_value = "method", ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(By::ALL.map(By::name)).map(by_name))]
    by: By,

    /// Show the profiler that has this statistic, and sort by it: time, total, calls, bytes, objects, blocked, ...
    #[arg(short, long, value_name = "NAME")]
    statistic: Option<String>,

    /// Keep threads apart
    #[arg(long)]
    per_thread: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    Json,
}

fn by_name(name: String) -> By {
    By::ALL.into_iter().find(|by| by.name().eq_ignore_ascii_case(&name)).unwrap_or_default()
}

impl Rows {
    pub fn query(&self) -> Query {
        Query { by: self.by, per_thread: self.per_thread, statistic: self.statistic.clone(), ..Query::default() }
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    let jvm = Jvm::find(args.pid)?;
    ensure!(jvm.agent.is_some(), "JVM {} is not being profiled; `jpi top` and `jpi attach` start that", jvm.pid);
    let mut client = super::connect(&jvm)?;
    let text = if args.report {
        client.report()?
    } else {
        let limit = args.limit.or((args.format == Format::Text).then_some(20)).filter(|&limit| limit > 0);
        let query = Query { changes: args.changes, threshold: args.above, limit, ..args.rows.query() };
        let answer = client.query_shared(&query)?;
        check_statistic(&query, &answer)?;
        if let Some(gap) = not_measured(&query, &answer) {
            bail!("no {gap}");
        }
        match args.format {
            Format::Text => as_text(&query, &answer, usize::MAX),
            Format::Json => format!("{:#}\n", as_json(&answer)),
        }
    };
    files::write_output(None, |out| Ok(out.write_all(text.as_bytes())?))?;
    Ok(ExitCode::SUCCESS)
}

/// A name that matches nothing is a mistake, not an empty answer.
pub fn check_statistic(query: &Query, answer: &Answer) -> Result<()> {
    let Some(name) = &query.statistic else { return Ok(()) };
    let is_known = answer.all_statistics.iter().any(|known| known.eq_ignore_ascii_case(name));
    let offered = if answer.statistics.is_empty() { &answer.all_statistics } else { &answer.statistics };
    ensure!(is_known, "no profiler has the statistic \"{name}\"; there is {}", text::printable(&offered.join(", ")));
    Ok(())
}

/// What follows "no", if there are figures, but none of the statistic that was asked for.
fn not_measured(query: &Query, answer: &Answer) -> Option<String> {
    let name = query.statistic.as_ref().filter(|_| answer.listings.is_empty() && !answer.statistics.is_empty())?;
    let known = text::printable(&answer.statistics.join(", "));
    Some(format!("profiler has measured \"{name}\" by {}; there is {known}", query.by.name()))
}

fn as_json(answer: &Answer) -> Value {
    let row = |listing: &Listing, row: &Row| {
        let mut fields =
            json!({"path": listing.path(row), "estimated": row.estimated, "untimed": answer.is_untimed(listing, row)});
        listing.statistics.iter().zip(row.values).for_each(|(statistic, value)| fields[&statistic.name] = value.into());
        fields
    };
    let rows = answer.listings.iter().flat_map(|listing| listing.rows.iter().map(move |it| row(listing, it)));
    json!({"rows": rows.collect::<Value>(), "statistics": answer.statistics, "warnings": answer.warnings})
}

/// Each table has at most `rows`.
pub fn as_text(query: &Query, answer: &Answer, rows: usize) -> String {
    let listings = answer.listings.iter().zip(&answer.left_out).filter(|(listing, _)| !listing.rows.is_empty());
    let mut tables: Vec<Table> =
        listings.map(|(listing, &left_out)| Table { left_out, ..table(query, answer, listing) }).collect();
    tables.iter_mut().for_each(|table| table.truncate(rows));
    let nothing = if query.changes { "Nothing has changed.\n" } else { "Nothing to show yet.\n" };
    let nothing = not_measured(query, answer).map_or(nothing.to_owned(), |gap| format!("No {gap}.\n"));
    format!("{}{}", if tables.is_empty() { &nothing } else { "" }, text::tables(&tables, &answer.warnings))
}

fn table(query: &Query, answer: &Answer, listing: &Listing) -> Table {
    let figures = listing.statistics.iter().map(|statistic| Column::number(lasting(&statistic.name), statistic.unit));
    let row = |row: &Row| {
        let mark = if answer.is_untimed(listing, row) { Mark::Untimed } else { Mark::estimated_if(row.estimated) };
        let figures =
            listing.statistics.iter().zip(row.values).map(|(statistic, value)| {
                Cell::Number(value, if statistic.name == "calls" { Mark::Exact } else { mark })
            });
        // The innermost first, since a terminal cuts off the rest.
        let path: Vec<&str> = listing.path(row).into_iter().rev().collect();
        figures.chain([path.join(" < ").into()]).collect::<Vec<_>>()
    };
    let sorting =
        query.statistic.as_deref().or(listing.statistics.first().map(|first| &*first.name)).unwrap_or_default();
    let title =
        format!("{} by {}, most {sorting} first", if query.changes { "Changes" } else { "Totals" }, query.by.name());
    let columns: Vec<Column> = figures.chain([Column::text(query.by.name())]).collect();
    Table::new("live", title, columns).with_rows(listing.rows.iter().map(row))
}

/// A column's name must last for good. Each is kept once.
fn lasting(name: &str) -> &'static str {
    static NAMES: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
    let (mut names, name) = (NAMES.lock().expect("nothing panics under it"), text::printable(name));
    let kept = names.get(&*name).copied().unwrap_or_else(|| name.leak());
    names.insert(kept);
    kept
}
