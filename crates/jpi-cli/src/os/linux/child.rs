//! Runs the program as if we were not in between: it has our streams, gets our signals, and its end is ours.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitCode, ExitStatus};

use nix::sys::signal::{self, SigHandler, SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::Pid;

const FORWARDED: [Signal; 6] =
    [Signal::SIGHUP, Signal::SIGINT, Signal::SIGQUIT, Signal::SIGTERM, Signal::SIGUSR1, Signal::SIGUSR2];

fn awaited() -> SigSet {
    FORWARDED.into_iter().chain([Signal::SIGCHLD]).collect()
}

pub fn spawn(command: &mut Command) -> io::Result<Child> {
    // From here on a signal waits for `wait` to pass it on.
    let inherited = awaited().thread_swap_mask(signal::SigmaskHow::SIG_BLOCK)?;
    let prepare = move || {
        // SIGKILL cannot be forwarded, so the kernel passes it on.
        nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?;
        Ok(inherited.thread_set_mask()?)
    };
    // SAFETY: the closure makes two system calls and allocates nothing, as code between fork and exec must.
    unsafe { command.pre_exec(prepare) }.spawn()
}

/// Waits for the child, passing on the signals that we are sent.
pub fn wait(child: &mut Child) -> io::Result<ExitStatus> {
    let awaited = awaited();
    let signals = SignalFd::with_flags(&awaited, SfdFlags::SFD_CLOEXEC)?;
    loop {
        if let Some(status) = child.try_wait()? {
            // A Ctrl-C that ended the program must not end us before the report; a later one may.
            let pending = SignalFd::with_flags(&awaited, SfdFlags::SFD_NONBLOCK)?;
            while pending.read_signal()?.is_some() {}
            awaited.thread_unblock()?;
            return Ok(status);
        }
        let Some(received) = signals.read_signal()? else { continue };
        let signal = Signal::try_from(received.ssi_signo.cast_signed())?;
        // What the terminal sends has no sender, and reaches the child by itself.
        if signal != Signal::SIGCHLD && received.ssi_pid != 0 {
            signal::kill(Pid::from_raw(child.id().cast_signed()), signal)?;
        }
    }
}

/// Ends as the child did: with its exit code, or by the signal that killed it.
pub fn end_likewise(status: ExitStatus) -> ExitCode {
    // A core dump of ours would only mislead.
    if let Some(killer) = status.signal().filter(|_| !status.core_dumped()).and_then(|it| Signal::try_from(it).ok()) {
        // SAFETY: the default action runs no code of ours.
        let _ = unsafe { signal::signal(killer, SigHandler::SigDfl) };
        let _ = signal::raise(killer);
    }
    ExitCode::from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}
