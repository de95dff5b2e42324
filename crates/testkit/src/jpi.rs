//! Runs the `jpi` command on Java programs, as a user would, in a folder of its own.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

use crate::{Jdk, jdks, skip};

/// Far more than any test needs: it is there to turn a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(150);

/// Keeps a test's agents away from the user's own controller.
const CONTROLLER_SOCKET: &str = "JPI_CONTROLLER_SOCKET";

/// Compiled Java programs.
pub struct Fixtures {
    pub classes: PathBuf,
}

impl Fixtures {
    /// Compiles the `.java` files in a folder, given from the root of the crate under test, for every JDK.
    pub fn compile(folder: &str) -> Fixtures {
        Fixtures::compile_for(8, folder).expect("every JDK can compile for release 8")
    }

    /// For programs that need a later release. `None` if no JDK is that new.
    pub fn compile_for(release: u32, folder: &str) -> Option<Fixtures> {
        let Some(jdk) = jdks().iter().find(|jdk| jdk.version >= release) else {
            skip(&format!("{folder} needs JDK {release}"));
            return None;
        };
        let entries = std::fs::read_dir(folder).unwrap_or_else(|error| panic!("{folder}: {error}"));
        let mut sources: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
        sources.retain(|path| path.extension().is_some_and(|extension| extension == "java"));
        sources.sort();
        let release = release.to_string();
        let options: &[&str] = if jdk.version == 8 { &[] } else { &["--release", &release] };
        Some(Fixtures { classes: jdk.compile(&sources, options) })
    }

    pub fn class_path(&self) -> &str {
        self.classes.to_str().expect("the target folder's name is text")
    }
}

/// How a command ended.
#[derive(Debug)]
pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    #[track_caller]
    pub fn success(self) -> Finished {
        assert!(self.status.success(), "{}\n{}\n{}", self.status, self.stdout, self.stderr);
        self
    }
}

/// Runs a command to its end. Panics if it hangs.
pub fn finish(command: &mut Command) -> Finished {
    let [stdout, stderr] = [(); 2].map(|()| tempfile::tempfile().expect("there is a folder for temporary files"));
    command.stdout(stdout.try_clone().unwrap()).stderr(stderr.try_clone().unwrap());
    let mut child = command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let text = |mut file: File| {
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
        String::from_utf8_lossy(&bytes).into_owned()
    };
    let started = Instant::now();
    loop {
        if let Some(status) = child.try_wait().unwrap() {
            return Finished { status, stdout: text(stdout), stderr: text(stderr) };
        }
        if started.elapsed() > PATIENCE {
            child.kill().and_then(|()| child.wait()).unwrap();
            panic!("{command:?} hangs\n{}\n{}", text(stdout), text(stderr));
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}

pub struct Jpi {
    executable: PathBuf,
    folder: TempDir,
}

/// A profiled run that succeeded.
pub struct Profiled {
    pub stdout: String,
    pub stderr: String,
    pub trace: PathBuf,
    pub report: Report,
}

impl Jpi {
    /// Give it `env!("CARGO_BIN_EXE_jpi")`.
    pub fn new(executable: &str) -> Jpi {
        Jpi {
            executable: executable.into(),
            folder: tempfile::tempdir().expect("there is a folder for temporary files"),
        }
    }

    /// A file in the working folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.executable);
        command.args(arguments).current_dir(&self.folder).stdin(Stdio::null());
        command.env("XDG_CACHE_HOME", self.executable.with_file_name("cache"));
        command.env(CONTROLLER_SOCKET, self.path("agents.sock"));
        command
    }

    /// `java` in the working folder, with no agent.
    pub fn java(&self, jdk: &Jdk) -> Command {
        let mut java = jdk.java();
        java.current_dir(&self.folder).stdin(Stdio::null()).env(CONTROLLER_SOCKET, self.path("agents.sock"));
        java
    }

    /// A bash script in the working folder, with this `jpi` and the JDK first on `PATH`. `wrapper` starts the shell.
    pub fn shell(&self, jdk: &Jdk, wrapper: &[&str], script: &str) -> Command {
        let tools = [self.executable.with_file_name(""), jdk.home.join("bin")];
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let search = std::env::join_paths(tools.into_iter().chain(std::env::split_paths(&inherited))).unwrap();
        let mut shell = Command::new("env");
        shell.args(wrapper).args(["bash", "-euo", "pipefail", "-c", script]);
        shell.current_dir(&self.folder).stdin(Stdio::null()).env("PATH", search).env("JAVA_HOME", &jdk.home);
        shell.env("XDG_CACHE_HOME", self.executable.with_file_name("cache"));
        shell
    }

    pub fn agent_path(&self) -> PathBuf {
        finish(&mut self.command(&["agent-path"])).success().stdout.trim_end().into()
    }

    /// `jpi run OPTIONS -- java ARGUMENTS`.
    pub fn run(&self, jdk: &Jdk, options: &[&str], java_arguments: &[&str]) -> Command {
        let mut command = self.command(&["run"]);
        command.args(options).arg("--").arg(jdk.tool("java")).args(java_arguments);
        command
    }

    /// Profiles a fixture. `java_arguments` are JVM options, the main class and its arguments.
    #[track_caller]
    pub fn profile(&self, jdk: &Jdk, fixtures: &Fixtures, options: &[&str], java_arguments: &[&str]) -> Profiled {
        let options = [&["--quiet", "-o", "trace.trcbin"], options].concat();
        let java_arguments = [&["-cp", fixtures.class_path()], java_arguments].concat();
        let Finished { status, stdout, stderr } = finish(&mut self.run(jdk, &options, &java_arguments));
        let is_clean = status.success() && !stderr.contains("internal error");
        assert!(is_clean, "JDK {} {java_arguments:?}: {status}\n{stdout}\n{stderr}", jdk.version);
        let trace = self.path("trace.trcbin");
        Profiled { stdout, stderr, report: self.report(&trace), trace }
    }

    pub fn report(&self, trace: &Path) -> Report {
        let json = finish(self.command(&["report", "--format", "json"]).arg(trace)).success().stdout;
        Report(serde_json::from_str(&json).expect("the report is JSON"))
    }
}

/// What `jpi report --format json` printed. Methods are named as `a.B.f`; overloads count together.
pub struct Report(pub Value);

fn is_named(method: &Value, name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(class, name)| method["class"] == class && method["name"] == name)
}

impl Report {
    pub fn list(&self, key: &str) -> &[Value] {
        self.0[key].as_array().unwrap_or_else(|| panic!("the report has no list `{key}`"))
    }

    pub fn methods(&self, name: &str) -> impl Iterator<Item = &Value> {
        self.list("methods").iter().filter(move |method| is_named(method, name))
    }

    /// One of a method's numbers, such as `self_ns`; 0 if it never ran.
    pub fn figure(&self, method: &str, key: &str) -> i64 {
        self.methods(method).map(|method| method[key].as_i64().expect("a number")).sum()
    }

    pub fn calls(&self, method: &str) -> i64 {
        self.figure(method, "calls")
    }

    pub fn calls_from(&self, caller: &str, method: &str) -> i64 {
        let callers = self.methods(method).flat_map(|method| method["callers"].as_array().expect("a list"));
        callers.filter(|it| is_named(it, caller)).map(|it| it["calls"].as_i64().expect("a number")).sum()
    }
}
