//! `jpi convert`: a trace in the other format, or shrunk for Eclipse.

use std::cell::Cell;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use jpi_report::convert::{ConvertError, aggregate, convert};
use tptp_protocol::filter::Filters;
use tptp_protocol::trace::Format;

use crate::files;

/// Write a trace as XML or binary, or shrink it so that Eclipse can open it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  jpi convert app.trcbin app.trcxml
  jpi convert huge.trcbin small.trcxml --aggregate --include com.shop")]
pub struct Args {
    /// Any trace that jpi report reads; - for standard input
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// A .trcxml or .trcbin file; - for standard output
    #[arg(value_name = "OUT")]
    output: PathBuf,
    /// [default: by the extension of OUT]
    #[arg(short, long, ignore_case = true)]
    format: Option<FormatName>,
    /// Replace the single calls by totals for each calling context
    #[arg(long)]
    aggregate: bool,
    /// Keep only these classes or methods: a package, a.b.*, a.B#get*
    #[arg(long, value_name = "PATTERN", requires = "aggregate")]
    include: Vec<String>,
    /// Leave these out; their time goes to their callers
    #[arg(long, value_name = "PATTERN", requires = "aggregate")]
    exclude: Vec<String>,
    /// A TPTP filter file, applied after the patterns
    #[arg(long, value_name = "FILE", requires = "aggregate")]
    filters: Option<PathBuf>,
    /// If IN is damaged, convert the part before the damage
    #[arg(long)]
    salvage: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FormatName {
    Xml,
    Binary,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let format = match args.format {
        Some(FormatName::Xml) => Format::Xml,
        Some(FormatName::Binary) => Format::Binary,
        None => {
            Format::of_path(&args.output).context("name the output .trcxml or .trcbin, or give --format xml|binary")?
        }
    };
    files::refuse_to_overwrite(&args.input, Some(&args.output))?;
    let filters = match &args.filters {
        Some(path) => files::read_text(path)?.parse::<Filters>().with_context(|| path.display().to_string())?,
        None => Filters::default(),
    };
    let filters = filters.with_patterns(&args.include, &args.exclude);
    let keeps_any = Cell::new(filters.rules().is_empty());
    let keep = |class: &str, method: &str| {
        let is_kept = filters.includes(class, method);
        keeps_any.set(keeps_any.get() || is_kept);
        is_kept
    };
    let (input, name) = (files::open_trace(&args.input)?, args.input.display());
    files::write_private(&args.output, |out| {
        let outcome = match args.aggregate {
            true => aggregate(input, format, &keep, out),
            false => convert(input, format, out),
        };
        let reading = match outcome {
            Ok(reading) => reading,
            Err(ConvertError::Read(error)) => bail!("cannot read {name}: {error}"),
            Err(ConvertError::Write(error)) => bail!(error),
        };
        ensure!(keeps_any.get(), "the filters keep no method of {name}");
        match reading.cut {
            Some(why) if reading.damaged && !args.salvage => {
                bail!("cannot read all of {name}: {why}; --salvage converts what comes before")
            }
            Some(why) => files::warn(&format!("{name} is cut short ({why}); converted all that could be read")),
            None => {}
        }
        if !reading.ignored_attributes.is_empty() {
            files::warn(&format!(
                "left out unknown or malformed attributes: {}",
                reading.ignored_attributes.join(", ")
            ));
        }
        Ok(())
    })?;
    Ok(ExitCode::SUCCESS)
}
