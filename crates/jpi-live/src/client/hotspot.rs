//! HotSpot's attach protocol, as far as loading an agent.
//!
//! A JVM that gets SIGQUIT while `.attach_pidN` is in its `/tmp` starts to listen on `.java_pidN` there. A request is
//! five strings that each end in NUL, and the reply starts with a line that holds a status.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::fs::{Gid, OFlags, StatVfsMountFlags, Uid};
use rustix::process::{Pid, Signal};

use super::{Error, Jvm};
use crate::protocol::SOCKET_OPTION;

pub(super) const PATIENCE: Duration = Duration::from_secs(20);
/// A JVM that is still starting ignores the signal. One that is listening already would print its threads.
const SIGNAL_AGAIN_AFTER: Duration = Duration::from_secs(2);

/// Has the JVM load `library`, unless it has our agent already, and returns the agent's connection to us.
pub fn connect(jvm: &Jvm, library: &Path) -> Result<UnixStream, Error> {
    if !jvm.is_hotspot {
        return Err(Error::NotHotSpot(jvm.pid));
    } else if jvm.is_stopped {
        return Err(Error::Stopped(jvm.pid));
    } else if jvm.forbids_attaching() {
        return Err(Error::Disabled(jvm.pid));
    }
    let tmp = jvm.open("/tmp".as_ref(), OFlags::DIRECTORY).map_err(|cause| Error::Tmp { pid: jvm.pid, cause })?;
    let copied = File::open(library)?;
    // On Linux a thread has a user of its own. As the JVM's, we make files that it can use, and no others.
    let as_its_user = || {
        if (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw()) != (jvm.uid, jvm.gid) {
            let (uid, gid) = (Uid::from_raw(jvm.uid), Gid::from_raw(jvm.gid));
            let changed = rustix::thread::set_thread_res_gid(None, gid, None)
                .and_then(|()| rustix::thread::set_thread_res_uid(None, uid, None));
            changed.map_err(|_| Error::NotOurs(jvm.pid))?;
        }
        Attempt { jvm, tmp: format!("/proc/self/fd/{}", tmp.as_raw_fd()).into() }.connect(library, copied)
    };
    std::thread::scope(|scope| scope.spawn(as_its_user).join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

struct Attempt<'a> {
    jvm: &'a Jvm,
    /// Our way to its `/tmp`.
    tmp: PathBuf,
}

impl Attempt<'_> {
    fn connect(&self, library: &Path, mut copied: File) -> Result<UnixStream, Error> {
        let in_tmp = |cause: io::Error| Error::Tmp { pid: self.jvm.pid, cause: cause.kind().into() };
        let mut private = tempfile::Builder::new();
        let folder = private.prefix(".jpi-").permissions(Permissions::from_mode(0o700)).tempdir_in(&self.tmp);
        let folder = folder.map_err(in_tmp)?;
        let its_folder = Path::new("/tmp").join(folder.path().file_name().unwrap_or_default());
        let listener = UnixListener::bind(folder.path().join("socket")).map_err(in_tmp)?;
        let is_noexec = rustix::fs::statvfs(&self.tmp).is_ok_and(|tmp| tmp.f_flag.contains(StatVfsMountFlags::NOEXEC));
        // The loader knows a library by its path even after the file has gone, so the copy need not stay.
        let library = match &self.jvm.agent {
            Some(loaded) => loaded.clone(),
            None if is_noexec => library.to_owned(),
            None => {
                let name = "libJPIBootLoader.so";
                let copy = File::create_new(folder.path().join(name));
                copy.and_then(|mut copy| io::copy(&mut copied, &mut copy)).map_err(in_tmp)?;
                its_folder.join(name)
            }
        };
        self.load(&library, &format!("{SOCKET_OPTION}{}", its_folder.join("socket").display()))?;
        // The agent connects before it lets the JVM reply.
        listener.set_nonblocking(true)?;
        let agent = listener.accept().ok().map(|(agent, _)| agent).filter(|agent| self.is_the_jvm(agent));
        agent.ok_or_else(|| Error::NotLoaded { pid: self.jvm.pid, reason: "the agent did not call back".into() })
    }

    fn is_the_jvm(&self, socket: &UnixStream) -> bool {
        let peer = rustix::net::sockopt::socket_peercred(socket);
        peer.is_ok_and(|peer| peer.pid.as_raw_pid().cast_unsigned() == self.jvm.pid)
    }

    fn load(&self, library: &Path, options: &str) -> Result<(), Error> {
        let (mut socket, mut reply) = (self.listening_socket()?, Vec::new());
        let words: [&[u8]; 6] = [b"1", b"load", library.as_os_str().as_bytes(), b"true", options.as_bytes(), b""];
        socket.set_read_timeout(Some(PATIENCE))?;
        socket.write_all(&words.join(&0))?;
        socket.take(1 << 16).read_to_end(&mut reply).map_err(|_| Error::NoAnswer(self.jvm.pid))?;
        let reply = String::from_utf8_lossy(&reply);
        // JDK 8 gives the agent's result bare. From 21 on the status is 0 even if the library was not loaded.
        match reply.trim().split_once('\n') {
            Some(("0", "0" | "return code: 0")) => Ok(()),
            other => {
                let reason = other.map_or("it gave no reason", |(_, reason)| reason).replace('\n', "; ");
                Err(Error::NotLoaded { pid: self.jvm.pid, reason: jpi_report::text::printable(&reason) })
            }
        }
    }

    fn listening_socket(&self) -> Result<UnixStream, Error> {
        let Jvm { pid, own_pid, .. } = *self.jvm;
        // A JVM that was killed leaves its socket behind, and another may have its pid.
        let connect = || {
            let socket = UnixStream::connect(self.tmp.join(format!(".java_pid{own_pid}")));
            socket.ok().filter(|socket| self.is_the_jvm(socket))
        };
        if let Some(socket) = connect() {
            return Ok(socket);
        }
        let trigger = self.tmp.join(format!(".attach_pid{own_pid}"));
        // If it is there, another client is attaching too, and will send the signal.
        let is_first = File::create_new(&trigger).is_ok();
        let started = Instant::now();
        let mut next_signal = if is_first { started } else { started + SIGNAL_AGAIN_AFTER };
        let outcome = loop {
            if let Some(socket) = connect() {
                break Ok(socket);
            } else if started.elapsed() > PATIENCE {
                break Err(Error::NoAnswer(pid));
            } else if Instant::now() >= next_signal {
                // SIGQUIT kills a process that does not catch it.
                match Jvm::find(pid).map(|now| now.catches_sigquit) {
                    Ok(true) => {
                        Pid::from_raw(pid.cast_signed()).map(|pid| rustix::process::kill_process(pid, Signal::QUIT));
                        next_signal = Instant::now() + SIGNAL_AGAIN_AFTER + started.elapsed();
                    }
                    Ok(false) => {}
                    Err(error) => break Err(error),
                }
            }
            std::thread::sleep(Duration::from_millis(5));
        };
        let _ = fs::remove_file(trigger);
        outcome
    }
}
