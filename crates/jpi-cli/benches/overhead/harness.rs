//! Compiles the workloads, runs them with and without a profiler, and reads what they print.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use testkit::{Jdk, Jpi, finish, system_jar};

const JARS: [&str; 7] = ["h2", "js", "eclipse-jdt-core", "xalan2", "serializer", "xercesImpl", "lucene-core-8.7.0"];
/// A fixed heap, so that no run differs from another by how the collector chose to grow it.
const HEAP: [&str; 2] = ["-Xms1g", "-Xmx1g"];

pub struct Workload {
    pub main: &'static str,
    pub rounds: u32,
    /// The oldest JDK that Debian's build of its library runs on.
    pub since: u32,
}

pub const FIB: Workload = Workload { main: "Fib", rounds: 8, since: 8 };
pub const COMPILE: Workload = Workload { main: "Compile", rounds: 16, since: 11 };
pub const REAL_PROGRAMS: [Workload; 5] = [
    Workload { main: "Script", rounds: 30, since: 8 },
    Workload { main: "Sql", rounds: 24, since: 11 },
    COMPILE,
    Workload { main: "Xslt", rounds: 30, since: 8 },
    Workload { main: "Search", rounds: 30, since: 8 },
];

/// How a workload is started.
#[derive(Clone, Copy)]
pub enum Launch<'a> {
    /// `java`, with these options.
    Java(&'a [&'a str]),
    /// `jpi run`, with these options and then these of the JVM's. The trace is [`Bench::trace`].
    Jpi(&'a [&'a str], &'a [&'a str]),
}

pub const BARE: Launch = Launch::Java(&[]);
pub const DEFAULT: Launch = Launch::Jpi(&[], &[]);

pub struct Run {
    pub stdout: String,
    pub wall_ms: f64,
    pub peak_rss_mib: f64,
}

impl Run {
    /// The value on the line `key=value`.
    pub fn value(&self, key: &str) -> &str {
        let found = self.stdout.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('='));
        found.unwrap_or_else(|| panic!("no {key} in:\n{}", self.stdout))
    }

    pub fn number(&self, key: &str) -> f64 {
        self.value(key).parse().expect("a number")
    }

    /// The median round of the later half.
    pub fn steady_ms(&self) -> f64 {
        self.number("steady_ms")
    }
}

pub struct Bench {
    pub jpi: Jpi,
    /// The class path and properties that every workload runs with.
    java_options: Vec<String>,
}

pub fn jdk(version: u32) -> &'static Jdk {
    testkit::jdk(version).unwrap_or_else(|| panic!("the benchmark needs JDK {version} in JPI_JDKS"))
}

impl Bench {
    /// Compiles `workloads/` and this benchmark's own `java/`.
    pub fn new() -> Bench {
        let jpi = Jpi::new(env!("CARGO_BIN_EXE_jpi"));
        let jar = |name| system_jar(&format!("{name}.jar")).expect("a workload's library").display().to_string();
        let api = finish(&mut jpi.command(&["api-jar"])).success().stdout;
        let jars = format!("{}:{}", JARS.map(jar).join(":"), api.trim_end());
        let entries = ["../../workloads", "benches/overhead/java"].map(|folder| Path::new(folder).read_dir().unwrap());
        let sources: Vec<PathBuf> = entries.into_iter().flatten().map(|entry| entry.unwrap().path()).collect();
        let classes = jdk(17).compile(&sources, &["--release", "8", "-cp", &jars]);
        let mut unpack = Command::new(jdk(8).tool("jar"));
        finish(unpack.current_dir(jpi.path("")).arg("xf").arg(jdk(8).home.join("src.zip")).arg("java/util")).success();
        let java_options = vec![
            "-cp".to_owned(),
            format!("{}:{jars}", classes.display()),
            format!("-Drt={}", jdk(8).home.join("jre/lib/rt.jar").display()),
            format!("-Dsources={}", jpi.path("java/util").display()),
        ];
        Bench { jpi, java_options }
    }

    pub fn trace(&self) -> PathBuf {
        self.jpi.path("bench.trcbin")
    }

    /// `java` with the workloads' class path, for a program that is to be steered.
    pub fn java(&self, jdk: &Jdk) -> Command {
        let mut java = self.jpi.java(jdk);
        java.args(&self.java_options).args(HEAP);
        java
    }

    /// Runs a main class with its arguments.
    pub fn run(&self, jdk: &Jdk, launch: Launch<'_>, program: &[&str]) -> Run {
        let mut java_arguments: Vec<&str> = self.java_options.iter().map(String::as_str).chain(HEAP).collect();
        let (Launch::Java(options) | Launch::Jpi(_, options)) = launch;
        java_arguments.extend(options.iter().chain(program));
        let mut command = Command::new("time");
        command.current_dir(self.jpi.path("")).args(["-f", "%M", "-o", "peak-rss"]);
        if let Launch::Jpi(options, _) = launch {
            command.args([env!("CARGO_BIN_EXE_jpi"), "run", "-q", "-o"]).arg(self.trace()).args(options).arg("--");
        }
        command.env("JPI_CONTROLLER_SOCKET", self.jpi.path("agents.sock"));
        let start = Instant::now();
        let output = command.arg(jdk.tool("java")).args(java_arguments).output().expect("GNU time is installed");
        let wall_ms = start.elapsed().as_secs_f64() * 1e3;
        assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
        let peak_kib: f64 = std::fs::read_to_string(self.jpi.path("peak-rss")).unwrap().trim().parse().unwrap();
        Run { stdout: String::from_utf8_lossy(&output.stdout).into_owned(), wall_ms, peak_rss_mib: peak_kib / 1024.0 }
    }

    pub fn workload(&self, jdk: &Jdk, launch: Launch<'_>, workload: &Workload) -> Run {
        self.run(jdk, launch, &[workload.main, &workload.rounds.to_string()])
    }

    /// As [`Self::workload`], and checks that it computes what `bare` did.
    pub fn beside(&self, bare: &Run, jdk: &Jdk, launch: Launch<'_>, workload: &Workload) -> Run {
        let run = self.workload(jdk, launch, workload);
        assert_eq!(run.value("checksum"), bare.value("checksum"), "{} computed something else", workload.main);
        run
    }
}

/// How often launches that are compared take turns. One JVM's steady time can differ from the next one's by half.
pub fn turns() -> usize {
    std::env::var("TURNS").map_or(3, |turns| turns.parse().expect("TURNS is a number"))
}

pub fn geometric_mean(values: &[f64]) -> f64 {
    (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp()
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Prints a table's header, given its columns with `|` between them.
pub fn header(columns: &str) {
    println!("| {columns} |\n|{}", "---|".repeat(columns.split('|').count()));
}
