//! The `jpi` command: one module for each subcommand, which turns arguments into calls to the other crates.

mod agent;
mod controller;
mod convert;
mod diff;
mod extensions;
mod files;
mod install;
mod instrument;
mod live;
mod manual;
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
    Attach(live::attach::Attach),
    /// List the JVMs that are running
    Ps,
    Top(live::top::Top),
    Query(live::query::Args),
    Vm(live::vm::Args),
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
    Controller(controller::Serve),
    Install(install::Install),
}

fn main() -> ExitCode {
    let outcome: anyhow::Result<ExitCode> = match Cli::parse().command {
        Command::Run(run) => run.run(),
        Command::Attach(attach) => attach.run(),
        Command::Ps => live::ps::run(),
        Command::Top(top) => top.run(),
        Command::Query(args) => live::query::run(args),
        Command::Vm(args) => live::vm::run(args),
        Command::ApiJar => agent::print_api_jar(),
        Command::Report(args) => report::run(args),
        Command::Diff(args) => diff::run(args),
        Command::Convert(args) => convert::run(args),
        Command::Instrument(args) => instrument::run(args),
        Command::Completions(args) => manual::completions(args),
        Command::Man(args) => manual::man(args),
        Command::Controller(controller) => controller.run(),
        Command::Install(install) => install.run(),
        Command::AgentPath => agent::print_path(),
    };
    outcome.unwrap_or_else(|error| {
        run::tell(&format!("jpi: {error:#}\n"));
        ExitCode::FAILURE
    })
}
