//! The `jpi` command: one module for each subcommand, which turns arguments into calls to the other crates.

mod agent;
#[cfg(target_os = "linux")]
mod controller;
mod convert;
mod diff;
mod durations;
mod extensions;
mod files;
#[cfg(target_os = "linux")]
mod install;
mod instrument;
#[cfg(target_os = "linux")]
mod live;
mod manual;
mod os;
mod profiling;
mod push;
mod report;
mod rules;
mod run;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// A Java profiler with exact counts, for JDK 8 to 25. It replaces Eclipse TPTP's profiler and Agent Controller.
#[derive(Parser)]
#[command(name = "jpi", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Run),
    #[command(flatten)]
    Linux(os::LinuxCommand),
    Report(report::Args),
    Diff(diff::Args),
    Convert(convert::Args),
    Instrument(instrument::Args),
    Completions(manual::CompletionsArgs),
    Man(manual::ManArgs),
    /// Print the path of the agent library, for -agentpath
    AgentPath,
    /// Print the path of the Java API's jar. Its Javadoc and sources lie beside it
    ApiJar,
}

fn main() -> ExitCode {
    let outcome: anyhow::Result<ExitCode> = match Cli::parse().command {
        Command::Run(run) => run.run(),
        Command::Linux(command) => command.run(),
        Command::ApiJar => agent::print_api_jar(),
        Command::Report(args) => report::run(args),
        Command::Diff(args) => diff::run(args),
        Command::Convert(args) => convert::run(args),
        Command::Instrument(args) => instrument::run(args),
        Command::Completions(args) => manual::completions(args),
        Command::Man(args) => manual::man(args),
        Command::AgentPath => agent::print_path(),
    };
    outcome.unwrap_or_else(|error| {
        run::tell(&format!("jpi: {error:#}\n"));
        ExitCode::FAILURE
    })
}
