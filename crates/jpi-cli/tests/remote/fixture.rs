//! A controller and JVMs as processes. The benchmark uses them too.

use std::collections::{BTreeMap, HashMap};
use std::io::{BufRead, BufReader, Lines, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use ac_collector::client::{Client, Incoming};
use ac_collector::link::{PROFILER_NAME, SOCKET_VARIABLE};
use tempfile::TempDir;
use testkit::Jdk;
use tptp_protocol::trace::{self, Event};
use tptp_protocol::wire::AgentId;

pub const PATIENCE: Duration = Duration::from_secs(60);
/// Of `fib`, for the order 20.
pub const CALLS: i64 = 21891;
/// A client's filters that leave out the class `Other`, and the JDK.
pub const WITHOUT_OTHER: [[&str; 3]; 3] =
    [["SETFILTER", "*Other", "EXCLUDE"], ["SETFILTER", "java.*", "EXCLUDE"], ["SETFILTER", "sun.*", "EXCLUDE"]];

pub static CLASSES: LazyLock<PathBuf> = LazyLock::new(|| {
    testkit::jdks()[0].compile(&[concat!(env!("CARGO_MANIFEST_DIR"), "/tests/remote/Served.java")], &[])
});

pub fn jpi() -> Command {
    let mut jpi = Command::new(env!("CARGO_BIN_EXE_jpi"));
    jpi.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR")).env_remove("TPTP_AC_HOME").env_remove("TPTP_AC_CONFIG_HOME");
    jpi
}

static LIBRARY: LazyLock<String> =
    LazyLock::new(|| String::from_utf8(jpi().arg("agent-path").output().unwrap().stdout).unwrap().trim().to_owned());

/// A process that is killed when its test ends.
pub struct Owned(pub Child);

impl Drop for Owned {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A folder for a controller's socket, and for what JVMs keep.
#[derive(Clone)]
pub struct Place(pub Arc<TempDir>);

impl Place {
    pub fn new() -> Place {
        Place(Arc::new(tempfile::tempdir().unwrap()))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn enter<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env(SOCKET_VARIABLE, self.path("agents.sock")).env("TMPDIR", self.path("")).current_dir(self.path(""))
    }

    pub fn controller(&self, jdk: &Jdk, options: &[&str]) -> Controller {
        let mut command = jpi();
        command.args(["controller", "--port", "0"]).args(options).env("JAVA_HOME", &jdk.home);
        let mut process = Owned(self.enter(&mut command).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap());
        let mut log = BufReader::new(process.0.stderr.take().unwrap()).lines().map_while(Result::ok);
        let port = port_in(&log.next().unwrap());
        std::thread::spawn(move || log.for_each(drop));
        Controller { process, port }
    }

    /// Starts `Served` in application mode. `rest` follows that on the agent line.
    pub fn application(&self, jdk: &Jdk, rest: &str) -> Jvm {
        let jar = String::from_utf8(jpi().arg("api-jar").output().unwrap().stdout).unwrap();
        let options = [agent_option(&format!("application{rest}")), format!("-Xbootclasspath/a:{}", jar.trim())];
        Jvm::start(self.enter(jdk.java().args(options)))
    }

    /// Starts `Served` on its input. `line` follows `server=`.
    pub fn jvm(&self, jdk: &Jdk, line: &str) -> Jvm {
        Jvm::start(self.enter(jdk.java().arg(agent_option(line))))
    }
}

pub fn agent_option(line: &str) -> String {
    format!("-agentpath:{}=JPIAgent:server={line}", *LIBRARY)
}

pub fn port_in(log: &str) -> u16 {
    log.split_once("127.0.0.1:").and_then(|(_, rest)| rest.split(' ').next()?.parse().ok()).expect(log)
}

pub struct Controller {
    pub process: Owned,
    pub port: u16,
}

/// A client, once it can see the agent of `jvm` and that is free.
pub async fn client_of(port: u16, jvm: &Jvm) -> (Client, AgentId) {
    let mut client = Client::connect(&format!("127.0.0.1:{port}"), None, PATIENCE).await.unwrap();
    let id = AgentId { pid: jvm.process.0.id(), name: PROFILER_NAME.into() };
    let deadline = Instant::now() + PATIENCE;
    while !client.agents().await.unwrap().iter().any(|agent| agent.id() == id) || client.is_attached(&id).await.unwrap()
    {
        assert!(Instant::now() < deadline, "the agent did not register");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    (client, id)
}

/// Once this has come, calls are counted.
pub async fn first_data(client: &mut Client) -> Vec<u8> {
    loop {
        if let Incoming::Data { bytes, .. } = client.next().await.unwrap() {
            return bytes;
        }
    }
}

pub struct Jvm {
    pub process: Owned,
    output: Lines<BufReader<ChildStdout>>,
    has_started: bool,
}

impl Jvm {
    pub fn start(java: &mut Command) -> Jvm {
        java.args(["-Xverify:all", "-cp"]).arg(&*CLASSES).arg("served.Served");
        let mut process =
            Owned(java.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap());
        Jvm { output: BufReader::new(process.0.stdout.take().unwrap()).lines(), process, has_started: false }
    }

    /// Waits until `main` reads its input.
    pub fn started(&mut self) -> &mut Jvm {
        if !std::mem::replace(&mut self.has_started, true) {
            assert_eq!(self.output.next().unwrap().unwrap(), "0");
        }
        self
    }

    /// Returns when `fib(n)` has been computed, and rightly.
    pub fn fib(&mut self, n: u32) {
        writeln!(self.started().process.0.stdin.as_ref().unwrap(), "{n}").unwrap();
        let expected = (0..n).fold((0u64, 1), |(a, b), _| (b, a + b)).0 * 2;
        assert_eq!(self.output.next().unwrap().unwrap(), expected.to_string());
    }

    /// Returns when the program has called this method of its `Profiler`.
    pub fn control(&mut self, method: &str) {
        writeln!(self.started().process.0.stdin.as_ref().unwrap(), "{method}").unwrap();
        assert_eq!(self.output.next().unwrap().unwrap(), "done");
    }

    /// Lets the program end, and returns its stderr.
    pub fn finish(mut self) -> String {
        self.process.0.stdin.take();
        let mut stderr = String::new();
        self.process.0.stderr.take().unwrap().read_to_string(&mut stderr).unwrap();
        assert!(self.process.0.wait().unwrap().success(), "{stderr}");
        stderr
    }
}

/// Calls by method name, of a trace that must keep every rule of the format.
pub fn calls_in(trace: &[u8]) -> BTreeMap<String, i64> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, trace).unwrap();
    calls_in_file(file.path())
}

pub fn calls_in_file(path: &Path) -> BTreeMap<String, i64> {
    let mut report = conformance::Report::default();
    conformance::rules::check(path, "trace", &mut report);
    assert!(report.failures().is_empty(), "{report}");
    let (mut names, mut calls) = (HashMap::new(), BTreeMap::new());
    trace::read(std::fs::File::open(path).unwrap(), |event| match event {
        Event::MethodDef(method) => _ = names.insert(method.method, method.name),
        Event::MethodEntry(entry) => *calls.entry(names[&entry.method].clone()).or_default() += 1,
        Event::AgMethodEntry(entry) => {
            *calls.entry(names[&entry.method].clone()).or_default() += entry.count + entry.held_calls
        }
        _ => {}
    })
    .unwrap();
    calls
}
