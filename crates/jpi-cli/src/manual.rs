//! `jpi completions` and `jpi man`, both made from the argument parser.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::CommandFactory;

use crate::{Cli, files};

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = "Example:\n  source <(jpi completions bash)")]
pub struct CompletionsArgs {
    shell: clap_complete::Shell,
}

/// Write a man page for jpi and for each of its commands
#[derive(clap::Args)]
#[command(after_help = "Example:\n  jpi man ~/.local/share/man/man1")]
pub struct ManArgs {
    /// The folder for the pages
    dir: PathBuf,
}

pub fn completions(args: CompletionsArgs) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "jpi", &mut script);
    files::write_output(None, |out| Ok(out.write_all(&script)?))?;
    Ok(ExitCode::SUCCESS)
}

pub fn man(args: ManArgs) -> Result<ExitCode> {
    let written = std::fs::create_dir_all(&args.dir).and_then(|()| clap_mangen::generate_to(Cli::command(), &args.dir));
    written.with_context(|| format!("cannot write to {}", args.dir.display()))?;
    Ok(ExitCode::SUCCESS)
}
