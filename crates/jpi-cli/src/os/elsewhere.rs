//! What stands in for the `linux` module on other systems.

use std::ffi::OsString;
use std::io;
use std::process::ExitCode;
use std::thread::{Builder, JoinHandle};

#[derive(clap::Subcommand)]
pub enum LinuxCommand {
    #[command(hide = true, disable_help_flag = true, aliases = ["ps", "top", "query", "vm", "controller", "install"])]
    Attach {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        _arguments: Vec<OsString>,
    },
}

impl LinuxCommand {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        anyhow::bail!("attaching and the controller need Linux; here, start the program with `jpi run`")
    }
}

pub fn spawn_without_signals(thread: Builder, work: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    thread.spawn(work)
}

/// No signal is passed on. Ctrl-C reaches the program by itself.
pub mod child {
    use std::io;
    use std::process::{Child, Command, ExitCode, ExitStatus};

    pub fn spawn(command: &mut Command) -> io::Result<Child> {
        command.spawn()
    }

    pub fn wait(child: &mut Child) -> io::Result<ExitStatus> {
        child.wait()
    }

    pub fn end_likewise(status: ExitStatus) -> ExitCode {
        status.code().and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from)
    }
}
