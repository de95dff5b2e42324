//! Signals, and the commands that reach other processes.

pub mod child;

use std::io;
use std::process::ExitCode;
use std::thread::{Builder, JoinHandle};

use nix::sys::signal::{SigSet, SigmaskHow};

use crate::{controller, install, live};

#[derive(clap::Subcommand)]
pub enum LinuxCommand {
    Attach(live::attach::Attach),
    /// List the JVMs that are running
    Ps,
    Top(live::top::Top),
    Query(live::query::Args),
    Vm(live::vm::Args),
    Controller(controller::Serve),
    Install(install::Install),
}

impl LinuxCommand {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Attach(attach) => attach.run(),
            Self::Ps => live::ps::run(),
            Self::Top(top) => top.run(),
            Self::Query(args) => live::query::run(args),
            Self::Vm(args) => live::vm::run(args),
            Self::Controller(controller) => controller.run(),
            Self::Install(install) => install.run(),
        }
    }
}

/// The new thread inherits the mask, and so takes none of the signals that this one waits for.
pub fn spawn_without_signals(thread: Builder, work: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    let thread = thread.spawn(work);
    mask.thread_set_mask()?;
    thread
}
