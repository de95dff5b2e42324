//! `jpi diff`: what changed between two traces, and a gate for CI.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use clap::ValueEnum;
use jpi_report::diff::{Diff, Metric};
use jpi_report::text::{TextOptions, printable};
use jpi_report::{Profile, View};
use tptp_protocol::trace::Skipped;

use crate::files;

/// Apart from 1, which is any error, and 2, which is bad usage.
const REGRESSION: u8 = 3;
/// These differ between two runs of one program, with no harm done.
const UP_TO_THE_JVM: [&str; 2] = ["classes", "code"];
const NEED_CALL_PROBES: [&str; 3] = ["calls", "time", "cpu"];

/// Show what changed in calls, time, allocation and blocking between two traces
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  jpi diff old.trcbin new.trcbin -o diff.html            with a differential flame graph
  jpi diff old.trcbin new.trcbin --fail-above 5% --on calls,bytes")]
pub struct Args {
    old: PathBuf,
    new: PathBuf,
    /// [default: by the output's extension, or text]
    #[arg(short, long, ignore_case = true)]
    format: Option<Format>,
    /// Write to this file, not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The most rows in a text table; 0 for all
    #[arg(short = 'n', long, default_value_t = 10, value_name = "ROWS")]
    limit: usize,
    /// Exit with status 3 if a metric's total rose by more than this
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    fail_above: Option<f64>,
    /// The metrics that --fail-above checks: time, calls, cpu, cpu-sampled, bytes, objects, blocked, classes, code
    /// [default: all but classes and code]
    #[arg(long, value_name = "METRICS", value_delimiter = ',', requires = "fail_above")]
    on: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
    #[value(alias = "htm")]
    Html,
}

pub fn parse_percent(text: &str) -> Result<f64, String> {
    let percent = text.trim().trim_end_matches('%').trim_end().parse::<f64>().ok();
    percent
        .filter(|percent| percent.is_finite() && *percent >= 0.0)
        .ok_or("write a percentage, such as 5% or 0.5%".into())
}

pub fn run(args: Args) -> Result<ExitCode> {
    let output = args.output.as_deref();
    files::refuse_to_overwrite(&args.old, output)?;
    files::refuse_to_overwrite(&args.new, output)?;
    files::refuse_trace_name(output)?;
    let (old, new) = (files::load_trace(&args.old, Profile::new())?, files::load_trace(&args.new, Profile::new())?);
    let views = [View::new(&old), View::new(&new)];
    let diff = Diff::new(&views[0], &views[1]);
    let format = args.format.or(Format::from_str(&files::extension(output), true).ok());
    let options = TextOptions {
        limit: (args.limit > 0).then_some(args.limit),
        color: files::wants_color(output),
        ..Default::default()
    };
    files::write_output(output, |out| {
        Ok(match format.unwrap_or(Format::Text) {
            Format::Text => out.write_all(diff.text(&options).as_bytes()),
            Format::Json => diff.write_json(out),
            Format::Html => diff.write_html(out),
        }?)
    })?;
    let Some(limit) = args.fail_above else { return Ok(ExitCode::SUCCESS) };
    for (path, profile) in [(&args.old, &old), (&args.new, &new)] {
        ensure!(profile.run.cut.is_none(), "--fail-above cannot judge {}, which is cut short", path.display());
    }
    let judged = judged(&diff, &args.on)?;
    if judged.iter().any(|metric| NEED_CALL_PROBES.contains(&metric.name)) {
        refuse_lost_probes(&views[0], &new)?;
    }
    let mut code = ExitCode::SUCCESS;
    for metric in judged.into_iter().filter(|metric| metric.rose_above(limit)) {
        files::warn(&format!("rose by more than {limit}%: {}", metric.describe()));
        code = ExitCode::from(REGRESSION);
    }
    Ok(code)
}

/// A method that has grown too large for probes would seem to make no calls.
fn refuse_lost_probes(old: &View, new: &Profile) -> Result<()> {
    for stats in old.call_stats().methods.iter().filter(|stats| stats.own.calls > 0) {
        let method = old.symbols().method(stats.method);
        let is_it = |it: &&Skipped| {
            it.class == method.class
                && (it.method.is_empty() || it.method == method.name && it.signature == method.signature)
        };
        if let Some(Skipped { reason, .. }) = new.run.skipped.iter().find(is_it) {
            let label = printable(&method.label());
            bail!("--fail-above cannot judge calls or time, since the new trace lacks {label}: {}", printable(reason));
        }
    }
    Ok(())
}

/// A gate must not pass for want of data.
fn judged<'a>(diff: &'a Diff, names: &[String]) -> Result<Vec<&'a Metric>> {
    let known: Vec<&str> = diff.metrics.iter().map(|metric| metric.name).collect();
    let is_named = |metric: &str, name: &String| name.trim().eq_ignore_ascii_case(metric);
    let is_judged = |metric: &str| match names {
        [] => !UP_TO_THE_JVM.contains(&metric),
        _ => names.iter().any(|name| is_named(metric, name)),
    };
    let [only_old, only_new] = diff.left_out.each_ref().map(|metrics| metrics.iter().find(|metric| is_judged(metric)));
    if let Some((side, metric)) =
        only_old.map(|it| ("new", it)).or(only_new.filter(|_| !names.is_empty()).map(|it| ("old", it)))
    {
        bail!("the {side} trace has no {metric} to compare; profile both runs alike, or choose metrics with --on");
    }
    ensure!(!known.is_empty(), "--fail-above has nothing to judge: the traces have no metric in common");
    if let Some(name) = names.iter().find(|name| !known.iter().any(|metric| is_named(metric, name))) {
        bail!("the traces have no metric \"{name}\"; they have {}", known.join(", "));
    }
    let judged: Vec<&Metric> = diff.metrics.iter().filter(|metric| is_judged(metric.name)).collect();
    ensure!(!judged.is_empty(), "--fail-above judges {} only if --on names it", known.join(" or "));
    Ok(judged)
}
