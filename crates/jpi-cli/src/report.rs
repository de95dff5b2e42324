//! `jpi report`: a trace as text, JSON, HTML or another tool's format.

use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use clap::ValueEnum;
use clap::builder::{StringValueParser, TypedValueParser};
use jpi_report::export::{chrome, collapsed, csv, pprof, speedscope};
use jpi_report::push::Pusher;
use jpi_report::text::{self, TextOptions};
use jpi_report::{Profile, View, html, json};

use crate::files;

/// Show what a trace holds, or export it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  jpi report app.trcbin                   the hottest methods, and all else that was profiled
  jpi report app.trcbin -o app.html       flame graphs, tables and timelines in one file
  jpi report app.trcbin --method Cache.get
  jpi report app.trcbin --format json | jq '.methods[0]'")]
pub struct Args {
    /// A .trcxml, .trcbin or .trcaxmi file, plain, gzipped or zipped; - for standard input
    file: PathBuf,
    /// [default: by the output's extension, or text]
    #[arg(short, long, ignore_case = true)]
    format: Option<Format>,
    /// Write to this file, not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The order of the methods
    #[arg(long, default_value = "self", ignore_case = true)]
    sort: Sort,
    /// The most rows in a text table; 0 for all
    #[arg(short = 'n', long, default_value_t = 20, value_name = "ROWS")]
    limit: usize,
    /// Show the callers and callees of the methods whose names contain this, as Class.method or Class#method (text)
    #[arg(long, value_name = "TEXT", value_parser = StringValueParser::new().map(|text| text.replace('#', ".")))]
    method: Option<String>,
    /// Show the call tree (text)
    #[arg(long)]
    tree: bool,
    /// Leave out of the call tree what took less of the time than this
    #[arg(long, default_value_t = 0.5, value_name = "PERCENT", value_parser = crate::diff::parse_percent, requires = "tree")]
    min_percent: f64,
    /// Keep threads apart
    #[arg(long)]
    per_thread: bool,
    /// Show only the threads of this name
    #[arg(long, value_name = "NAME")]
    thread: Option<String>,
    /// Show only this table: methods, allocations, sites, monitors, threads, gc, ... (text, csv)
    #[arg(long, value_name = "NAME", conflicts_with_all = ["tree", "method"])]
    table: Option<String>,
    /// What weighs a stack: time, calls, cpu, bytes, objects, blocked, ... (collapsed)
    #[arg(long, value_name = "NAME")]
    measure: Option<String>,
    /// Send the profile to the Pyroscope server at this URL, and print no report
    #[arg(long, value_name = "URL", conflicts_with_all = ["format", "output", "thread", "per_thread", "tree", "method", "table", "measure"])]
    push: Option<String>,
    /// A label for the pushed profile, such as service_name=shop
    #[arg(long, value_name = "NAME=VALUE", requires = "push")]
    label: Vec<String>,
    /// The tenant of a multi-tenant Pyroscope
    #[arg(long, value_name = "ID", requires = "push")]
    tenant: Option<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Text,
    /// The stable form for scripts
    Json,
    /// One file that works offline
    Html,
    /// For go tool pprof, Pyroscope and Parca
    Pprof,
    /// For flame graph tools
    Collapsed,
    Speedscope,
    /// Trace events, for Perfetto
    #[value(alias = "perfetto")]
    Chrome,
    Csv,
}

#[derive(Clone, Copy, ValueEnum)]
enum Sort {
    #[value(name = "self")]
    Own,
    Total,
    Calls,
    Cpu,
    Name,
}

impl Format {
    pub fn of_path(path: &Path) -> Option<Format> {
        match files::extension(Some(path)).as_str() {
            "txt" => Some(Format::Text),
            "htm" => Some(Format::Html),
            "gz" | "pb" => Some(Format::Pprof),
            "folded" => Some(Format::Collapsed),
            other => Format::from_str(other, true).ok(),
        }
    }
}

impl Args {
    fn format(&self) -> Result<Format> {
        let format = self.format.or(self.output.as_deref().and_then(Format::of_path)).unwrap_or(Format::Text);
        ensure!(
            format == Format::Text || !(self.tree || self.method.is_some()),
            "--tree and --method go with --format text"
        );
        ensure!(
            matches!(format, Format::Text | Format::Csv) || self.table.is_none(),
            "--table goes with --format text or csv"
        );
        ensure!(format == Format::Collapsed || self.measure.is_none(), "--measure goes with --format collapsed");
        let is_on_screen = self.output.is_none() && std::io::stdout().is_terminal();
        ensure!(
            !is_on_screen || !matches!(format, Format::Html | Format::Pprof),
            "this format is not for a terminal; add -o FILE"
        );
        Ok(format)
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    if let Some(url) = &args.push {
        return push(&args, url);
    }
    let format = args.format()?;
    files::refuse_to_overwrite(&args.file, args.output.as_deref())?;
    files::refuse_trace_name(args.output.as_deref())?;
    let empty = match format {
        Format::Html => Profile::with_timeline(html::TIMELINE_CALLS),
        Format::Chrome => Profile::with_timeline(chrome::TIMELINE_CALLS),
        _ => Profile::new(),
    };
    let profile = files::load_trace(&args.file, empty)?;
    let sort = match args.sort {
        Sort::Own => jpi_report::Sort::SelfTime,
        Sort::Total => jpi_report::Sort::TotalTime,
        Sort::Calls => jpi_report::Sort::Calls,
        Sort::Cpu => jpi_report::Sort::Cpu,
        Sort::Name => jpi_report::Sort::Name,
    };
    let view = View::with(&profile, sort, args.per_thread, args.thread.clone());
    check_names(&args, &view)?;
    files::write_output(args.output.as_deref(), |out| write(&args, format, &view, out))?;
    if !matches!(format, Format::Text | Format::Json | Format::Html) {
        warn_of_what_exports_cannot_say(&view, format, args.measure.as_deref());
    }
    Ok(ExitCode::SUCCESS)
}

/// A name that matches nothing is a mistake, not an empty report.
fn check_names(args: &Args, view: &View) -> Result<()> {
    if let Some(name) = &args.thread {
        let is_known = view.symbols().threads.iter().any(|thread| thread.name == *name);
        ensure!(is_known, "the trace has no thread \"{name}\"; --table threads lists them");
    }
    if let Some(text) = &args.method {
        let is_known = view.call_stats().methods.iter().any(|stats| view.symbols().label(stats.method).contains(text));
        ensure!(is_known, "no method that was called has \"{text}\" in its name");
    }
    if let Some(id) = &args.table {
        csv::select(&view.tables(), id)?;
    }
    Ok(())
}

fn write(args: &Args, format: Format, view: &View, out: &mut dyn Write) -> Result<()> {
    match format {
        Format::Text => {
            let options = TextOptions {
                limit: (args.limit > 0).then_some(args.limit),
                method: args.method.clone(),
                tree_min_percent: args.tree.then_some(args.min_percent),
                table: args.table.clone(),
                color: files::wants_color(args.output.as_deref()),
            };
            out.write_all(text::report(view, &options).as_bytes())?;
        }
        Format::Json => json::write(view, out)?,
        Format::Html => html::write(view, out)?,
        Format::Pprof => pprof::write(view, out)?,
        Format::Collapsed => collapsed::write(view, args.measure.as_deref(), out)?,
        Format::Speedscope => speedscope::write(view, out)?,
        Format::Chrome => chrome::write(view, out)?,
        Format::Csv => csv::write(&view.tables(), args.table.as_deref(), out)?,
    }
    Ok(())
}

fn warn_of_what_exports_cannot_say(view: &View, format: Format, measure: Option<&str>) {
    view.warnings().iter().for_each(|warning| files::warn(warning));
    if format == Format::Chrome {
        view.timelines()
            .iter()
            .filter_map(|timeline| timeline.omission.as_ref())
            .for_each(|omission| files::warn(omission));
    } else if format != Format::Csv {
        let all = view.stacks();
        let only =
            measure.or(all.first().map(|stacks| stacks.measures[0].name)).filter(|_| format == Format::Collapsed);
        let mut names: Vec<&str> = all.iter().flat_map(|stacks| stacks.estimated_measures()).collect();
        names.retain(|name| only.is_none_or(|only| only == *name));
        if !names.is_empty() {
            files::warn(&format!("Estimated from sampling, which this format cannot mark: {}.", names.join(", ")));
        }
    }
}

fn push(args: &Args, url: &str) -> Result<ExitCode> {
    let pusher = Pusher::new(url, &args.label, args.tenant.clone())?;
    let profile = files::load_trace(&args.file, Profile::new())?;
    let view = View::new(&profile);
    ensure!(!view.stacks().is_empty(), "{} holds nothing to push", args.file.display());
    let time = |ns: i64| SystemTime::UNIX_EPOCH + Duration::from_nanos(ns.max(0) as u64);
    pusher.push(&profile, time(profile.start_ns())..time(profile.end_ns()))?;
    warn_of_what_exports_cannot_say(&view, Format::Pprof, None);
    Ok(ExitCode::SUCCESS)
}
