//! An hour of Tomcat under load, in four JVMs: bare, profiled throughout, attached to every minute, and as often
//! retransformed with no change, which shows what the JVM itself keeps of that.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use testkit::finish;

use crate::harness::{Bench, header, jdk};
use crate::native_memory::NativeMemory;

const PROFILERS: [&str; 2] = ["--profiler", "cpu,heap,thread,vm,sample"];
const REQUEST: &str = "Busy$Till.doGet";
/// The heap is resident from the start, so growth is the JVM's own or the profiler's.
const HEAP: [&str; 3] = ["-Xms128m", "-Xmx128m", "-XX:+AlwaysPreTouch"];
const OPTIONS: [&str; 2] = ["-XX:+EnableDynamicAgentLoading", "-XX:NativeMemoryTracking=summary"];

struct Server {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
    pid: String,
}

impl Server {
    fn start(command: &mut Command) -> Server {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("java starts");
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut server = Server { child, lines, pid: String::new() };
        server.pid = server.next_value("pid=");
        server
    }

    fn next_value(&mut self, key: &str) -> String {
        self.lines.find_map(|line| Some(line.unwrap().strip_prefix(key)?.to_owned())).expect("the server is running")
    }

    fn retransform(&self) {
        self.child.stdin.as_ref().unwrap().write_all(b"\n").expect("the server is running");
    }

    /// Anonymous memory in MiB, two parts of it, threads and open files.
    fn usage(&self) -> String {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.pid)).expect("the server is running");
        let field = |name| status.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()).unwrap();
        let files = std::fs::read_dir(format!("/proc/{}/fd", self.pid)).unwrap().count();
        let (resident, threads) = (field("RssAnon:").parse::<u64>().unwrap() / 1024, field("Threads:"));
        let NativeMemory { class_records, outside_hotspot } = NativeMemory::of(&self.pid);
        format!("{resident}, {class_records:.0}, {outside_hotspot:.1}, {threads}, {files}")
    }

    /// Returns how many requests it served.
    fn stop(mut self) -> i64 {
        drop(self.child.stdin.take());
        let served = self.next_value("served=").parse().unwrap();
        assert!(self.child.wait().unwrap().success());
        served
    }
}

pub fn an_hour(bench: &Bench) {
    let minutes: u32 = std::env::var("MINUTES").map_or(60, |minutes| minutes.parse().expect("MINUTES is a number"));
    let jars = std::fs::read_dir("/usr/share/java").unwrap().map(|entry| entry.unwrap().path().display().to_string());
    let jars = Vec::from_iter(jars.filter(|jar| jar.contains("/tomcat9-") && !jar.contains("embed"))).join(":");
    let sources = ["benches/overhead/tomcat/Busy.java", "tests/real/libraries/Loopback.java"];
    let classes = jdk(25).compile(&sources, &["-Xlint:-classfile", "-cp", &jars]);
    let class_path = format!("{}:{jars}", classes.display());
    let program = [&HEAP[..], &OPTIONS, &["-cp", &class_path, "Busy"]].concat();
    let java = |options: &[&str]| Server::start(bench.jpi.java(jdk(25)).args(options).args(&program));
    let control = format!("-javaagent:{}", crate::live::doing_nothing(bench, "Busy"));
    let options = [&PROFILERS[..], &["-q", "-o", "hour.trcbin"]].concat();
    let servers =
        [java(&[]), Server::start(&mut bench.jpi.run(jdk(25), &options, &program)), java(&[]), java(&[&control])];

    header(
        "minute | bare: MiB, of that class records, outside HotSpot, threads, files | profiled throughout | its trace, MB | attached to for 40 s a minute | retransformed twice a minute",
    );
    let start = Instant::now();
    for minute in 1..=minutes {
        let attach = ["attach", &servers[2].pid, "-q", "-d", "40s", "-o", "minute.trcbin"];
        servers[3].retransform();
        finish(bench.jpi.command(&attach).args(PROFILERS)).success();
        servers[3].retransform();
        assert!(bench.jpi.report(&bench.jpi.path("minute.trcbin")).calls(REQUEST) > 0);
        std::thread::sleep((Duration::from_secs(60) * minute).saturating_sub(start.elapsed()));
        if minute % 5 == 0 {
            let [bare, profiled, attached, control] = servers.each_ref().map(Server::usage);
            let megabytes = bench.jpi.path("hour.trcbin").metadata().unwrap().len() as f64 / 1e6;
            println!("| {minute} | {bare} | {profiled} | {megabytes:.1} | {attached} | {control} |");
        }
    }
    let served = servers.map(Server::stop);
    assert_eq!(bench.jpi.report(&bench.jpi.path("hour.trcbin")).calls(REQUEST), served[1]);
    println!("\nRequests served, each reply checked: {served:?}. The hour's trace counts them exactly.");
}
