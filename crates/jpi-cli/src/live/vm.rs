//! `jpi vm`: commands to a running JVM.

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use jpi_live::client::{Error, Jvm};
use jpi_live::protocol::{Request, Status};

/// Collect, suspend, resume, hold or end a running JVM
#[derive(clap::Args)]
pub struct Args {
    /// The JVM, as `jpi ps` lists it
    pid: u32,

    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print whether it is running, suspended or held, and whether it is being profiled
    Status,
    /// Make live queries count from now. The trace loses nothing
    Reset,
    /// Run a full collection
    Gc,
    /// Suspend the program's threads
    Suspend,
    /// Resume them
    Resume,
    /// Make the JVM wait when the program ends, so that its final figures can be queried
    Hold,
    /// Let it end after all
    Release,
    /// End the JVM as System.exit does
    Exit {
        #[arg(default_value_t = 0)]
        status: u8,
    },
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut client = super::connect(&Jvm::find(args.pid)?)?;
    let request = match args.action {
        Action::Status => {
            writeln!(std::io::stdout(), "{}", describe(client.status()?))?;
            return Ok(ExitCode::SUCCESS);
        }
        Action::Reset => Request::Reset,
        Action::Gc => Request::CollectGarbage,
        Action::Suspend => Request::Suspend,
        Action::Resume => Request::Resume,
        Action::Hold => Request::HoldAtShutdown(true),
        Action::Release => Request::HoldAtShutdown(false),
        Action::Exit { status } => Request::Exit(status.into()),
    };
    match client.command(&request) {
        // It may be gone before it can reply.
        Err(Error::Ended) if matches!(args.action, Action::Resume | Action::Release | Action::Exit { .. }) => {}
        outcome => outcome?,
    }
    Ok(ExitCode::SUCCESS)
}

pub fn describe(status: Status) -> String {
    let state = match status {
        Status { is_held: true, .. } => "held at shutdown",
        Status { is_suspended: true, .. } => "suspended",
        _ => "running",
    };
    format!("{state}, {}", if status.is_profiled { "profiled" } else { "not profiled" })
}
