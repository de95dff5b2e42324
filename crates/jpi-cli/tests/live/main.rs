//! Attaching, live queries, application mode, rules and pushing, on real JVMs that the tests start.

mod application;
mod attach;
mod push;
mod queries;
mod rules;
mod swaps;

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use jpi_live::client::{Client, Jvm};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use testkit::{Finished, Fixtures, Jdk, Jpi, finish};

static FIXTURES: LazyLock<Fixtures> = LazyLock::new(|| Fixtures::compile("tests/live/java"));

fn jpi() -> Jpi {
    Jpi::new(env!("CARGO_BIN_EXE_jpi"))
}

#[track_caller]
fn wait_until(mut is_so: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_so() {
        assert!(started.elapsed() < Duration::from_secs(120), "it never came about");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// A process of ours, which is killed if the test fails. Its stderr is in a file.
struct Background {
    child: Child,
    stderr: tempfile::NamedTempFile,
}

impl Background {
    fn start(command: &mut Command) -> Background {
        let stderr = tempfile::NamedTempFile::new().unwrap();
        Background { child: command.stderr(File::create(&stderr).unwrap()).spawn().unwrap(), stderr }
    }

    fn stderr(&self) -> String {
        std::fs::read_to_string(&self.stderr).unwrap()
    }

    fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id().cast_signed()), signal).unwrap();
    }

    fn wait(&mut self) -> ExitStatus {
        wait_until(|| self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

/// `Shop.java`, waiting for commands.
struct Shop {
    process: Background,
    answers: BufReader<ChildStdout>,
    pid: u32,
}

impl Shop {
    fn start(jpi: &Jpi, jdk: &Jdk, options: &[&str]) -> Shop {
        Shop::start_with(jpi.java(jdk).args(options))
    }

    /// `java` is a command that ends in `java` and its options.
    fn start_with(java: &mut Command) -> Shop {
        java.args(["-cp", FIXTURES.class_path(), "Shop"]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = Background::start(java);
        let (answers, mut pid) = (BufReader::new(process.child.stdout.take().unwrap()), process.child.id());
        let mut shop = Shop { process, answers, pid };
        assert_eq!(shop.answer(), "ready", "{}", shop.process.stderr());
        while Jvm::find(pid).is_err() {
            pid = std::fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap().trim().parse().unwrap();
        }
        Shop { pid, ..shop }
    }

    fn send(&mut self, command: &str) {
        writeln!(self.process.child.stdin.as_ref().unwrap(), "{command}").unwrap();
    }

    fn answer(&mut self) -> String {
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        line.trim_end().to_owned()
    }

    fn ask(&mut self, command: &str) -> String {
        self.send(command);
        self.answer()
    }

    fn client(&self, jpi: &Jpi) -> Client {
        Client::attach(&Jvm::find(self.pid).unwrap(), &jpi.agent_path()).unwrap()
    }

    /// `jpi COMMAND PID ARGUMENTS`.
    fn command(&self, jpi: &Jpi, command: &str, arguments: &[&str]) -> Command {
        jpi.command(&[&[command, &self.pid.to_string()], arguments].concat())
    }

    fn run(&self, jpi: &Jpi, command: &str, arguments: &[&str]) -> Finished {
        finish(&mut self.command(jpi, command, arguments))
    }

    /// Returns once `jpi attach` has put the probes in.
    fn attach(&self, jpi: &Jpi, arguments: &[&str]) -> Background {
        let mut attached = Background::start(&mut self.command(jpi, "attach", arguments));
        wait_until(|| attached.stderr().contains("Ctrl-C stops") || attached.child.try_wait().unwrap().is_some());
        assert!(attached.stderr().contains("Ctrl-C stops"), "{}", attached.stderr());
        attached
    }

    /// Lets the program end, and checks that it has written nothing more, and heard nothing from us.
    fn end(mut self) {
        self.process.child.stdin = None;
        assert_eq!(self.answer(), "");
        assert!(self.process.wait().success() && !self.process.stderr().contains("jpi:"), "{}", self.process.stderr());
    }
}
