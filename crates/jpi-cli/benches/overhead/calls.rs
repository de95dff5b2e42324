//! The call-graph profiler's cost in time and memory.

use std::collections::BTreeSet;
use std::process::Command;
use std::time::Instant;

use testkit::{Report, finish};

use crate::harness::*;

pub const FIB_CALLS: f64 = 29_860_703.0;
/// The peer takes seconds a round, nearly all of it in its own probes, so its second round is steady enough.
const PEER_ROUNDS: u32 = 2;

/// JFR's method timing, on the classes that ran under jpi.
fn run_peer(bench: &Bench, bare: &Run, workload: &Workload, report: &Report) -> Run {
    let classes: BTreeSet<&str> = report.list("methods").iter().map(|it| it["class"].as_str().unwrap()).collect();
    let filter = Vec::from_iter(classes).join(";");
    let event = format!(
        "<setting name='enabled'>true</setting><setting name='period'>endChunk</setting>\
         <setting name='filter'>{filter}</setting>"
    );
    let settings =
        format!("<configuration version='2.0'><event name='jdk.MethodTiming'>{event}</event></configuration>");
    std::fs::write(bench.jpi.path("timing.jfc"), settings).unwrap();
    let launch = Launch::Java(&["-XX:StartFlightRecording:settings=timing.jfc,filename=timing.jfr"]);
    let run = bench.beside(bare, jdk(25), launch, &Workload { rounds: PEER_ROUNDS, ..*workload });
    let summary = finish(Command::new(jdk(25).tool("jfr")).arg("summary").arg(bench.jpi.path("timing.jfr"))).stdout;
    let row =
        summary.lines().find_map(|line| line.trim().strip_prefix("jdk.MethodTiming")).expect("JFR lists the event");
    assert_ne!(row.split_whitespace().next(), Some("0"), "JFR timed no method of {}", workload.main);
    run
}

fn calls_a_round(report: &Report, workload: &Workload) -> f64 {
    report.list("methods").iter().map(|it| it["calls"].as_f64().unwrap()).sum::<f64>() / f64::from(workload.rounds)
}

/// The bare and the profiled run with the median steady time, of several in turn.
fn median_runs(bench: &Bench, version: u32, workload: &Workload) -> (Run, Run) {
    let turn = |_| {
        let bare = bench.workload(jdk(version), BARE, workload);
        let ours = bench.beside(&bare, jdk(version), DEFAULT, workload);
        eprintln!(
            "{} on JDK {version}: {:.0} ms bare, {:.0} ms profiled",
            workload.main,
            bare.steady_ms(),
            ours.steady_ms()
        );
        (bare, ours)
    };
    let middle = |mut runs: Vec<Run>| {
        runs.sort_by(|one, other| one.steady_ms().total_cmp(&other.steady_ms()));
        runs.swap_remove(runs.len() / 2)
    };
    let (bare, ours) = (0..turns()).map(turn).unzip();
    (middle(bare), middle(ours))
}

pub fn beside_jfr(bench: &Bench) {
    header(
        "workload | million calls a round | bare ms | jpi ms | JFR ms | jpi / bare | added, jpi / JFR | ns a call | first round ms: bare, jpi, JFR",
    );
    let (mut slowdowns, mut fractions) = (Vec::new(), Vec::new());
    // For tuning. The means are then of what was run.
    let only = std::env::var("WORKLOAD").ok();
    let is_wanted = |workload: &&Workload| only.as_ref().is_none_or(|only| only == workload.main);
    for workload in [&FIB].into_iter().chain(REAL_PROGRAMS.iter().filter(is_wanted)) {
        let (bare, ours) = median_runs(bench, 25, workload);
        let report = bench.jpi.report(&bench.trace());
        let peer = run_peer(bench, &bare, workload, &report);
        let calls = calls_a_round(&report, workload);
        let first = [&bare, &ours, &peer].map(|run| format!("{:.0}", run.number("first_ms"))).join(", ");
        let [bare, ours, peer] = [bare, ours, peer].map(|run| run.steady_ms());
        let (slowdown, fraction, each_ns) = (ours / bare, (ours - bare) / (peer - bare), (ours - bare) * 1e6 / calls);
        let (name, millions) = (workload.main, calls / 1e6);
        println!(
            "| {name} | {millions:.0} | {bare:.0} | {ours:.0} | {peer:.0} | {slowdown:.2} | {fraction:.3} | {each_ns:.1} | {first} |"
        );
        slowdowns.push(slowdown);
        fractions.push(fraction);
    }
    let (slowdown, fraction) = (geometric_mean(&slowdowns[1..]), geometric_mean(&fractions));
    println!(
        "\nGeometric means: real programs at {slowdown:.2}x their bare time; {fraction:.3}x the time that JFR adds."
    );
}

pub fn on_older_jdks(bench: &Bench) {
    header("JDK | workload | bare ms | jpi ms | jpi / bare | first round ms: bare, jpi");
    for version in [8, 17] {
        let mut slowdowns = Vec::new();
        for workload in [&FIB].into_iter().chain(&REAL_PROGRAMS).filter(|workload| workload.since <= version) {
            let (bare, ours) = median_runs(bench, version, workload);
            let first = format!("{:.0}, {:.0}", bare.number("first_ms"), ours.number("first_ms"));
            let (bare, ours) = (bare.steady_ms(), ours.steady_ms());
            println!("| {version} | {} | {bare:.0} | {ours:.0} | {:.2} | {first} |", workload.main, ours / bare);
            slowdowns.push(ours / bare);
        }
        println!("| {version} | real programs, geometric mean | | | {:.2} | |", geometric_mean(&slowdowns[1..]));
    }
}

pub fn on_two_threads(bench: &Bench) {
    header("JDK | ns a call, one thread | ns a call, two threads");
    for version in [8, 17, 25] {
        let [one, two] = ["1", "2"].map(|threads| {
            let [bare, ours] =
                [BARE, DEFAULT].map(|launch| bench.run(jdk(version), launch, &["ParallelFib", "12", threads]));
            (ours.steady_ms() - bare.steady_ms()) * 1e6 / FIB_CALLS
        });
        println!("| {version} | {one:.2} | {two:.2} |");
    }
}

pub fn of_tasks(bench: &Bench) {
    header("threads | alive at once | bare ms | jpi ms | jpi / bare | trace MB");
    for (kind, at_once) in [("pool", "200"), ("platform", "10"), ("virtual", "100"), ("virtual", "5000")] {
        let turn = |_| [BARE, DEFAULT].map(|launch| bench.run(jdk(25), launch, &["Tasks", kind, at_once]));
        let runs: Vec<[Run; 2]> = (0..turns()).map(turn).collect();
        assert!(runs.iter().all(|[bare, ours]| bare.value("checksum") == ours.value("checksum")));
        let [bare, ours] = [0, 1].map(|side| median(runs.iter().map(|pair| pair[side].steady_ms()).collect()));
        let megabytes = bench.trace().metadata().unwrap().len() as f64 / 1e6;
        println!("| {kind} | {at_once} | {bare:.0} | {ours:.0} | {:.2} | {megabytes:.1} |", ours / bare);
    }
}

pub fn every_call(bench: &Bench) {
    header("mode | million calls a second, whole run | trace MB | calls in the trace");
    for options in [&["--exec-details"][..], &["--timing", "exact"]] {
        let run = bench.run(jdk(25), Launch::Jpi(options, &[]), &["Fib", "1"]);
        let (calls, megabytes) =
            (bench.jpi.report(&bench.trace()).calls("Fib.fib"), bench.trace().metadata().unwrap().len() / 1_000_000);
        assert_eq!(calls as f64, FIB_CALLS);
        println!("| {} | {:.1} | {megabytes} | {calls} |", options.join(" "), FIB_CALLS / run.wall_ms / 1e3);
        std::fs::remove_file(bench.trace()).unwrap();
    }
}

pub fn start_up(bench: &Bench) {
    header("JDK | bare ms | added by the agent | added by `jpi run`, with its summary");
    let classes = jdk(8).compile(&["benches/overhead/java/Hello.java"], &[]);
    let program = ["-cp", classes.to_str().unwrap(), "Hello"];
    let agent = format!("-agentpath:{}=JPIAgent:server=standalone;CGProf", bench.jpi.agent_path().display());
    for version in [8, 11, 17, 21, 25] {
        let java = || bench.jpi.java(jdk(version));
        let mut commands = [java(), java(), bench.jpi.run(jdk(version), &["-o", "hello.trcbin"], &program)];
        commands[0].args(program);
        commands[1].arg(&agent).args(program);
        let mut times: [Vec<f64>; 3] = Default::default();
        for turn in 0..3 * 15 {
            let start = Instant::now();
            assert!(commands[turn % 3].output().unwrap().status.success());
            times[turn % 3].push(start.elapsed().as_secs_f64() * 1e3);
        }
        let [bare, agent, command] = times.map(median);
        println!("| {version} | {bare:.0} | {:.1} | {:.1} |", agent - bare, command - bare);
    }
}

pub fn memory(bench: &Bench) {
    header("Compile, rounds | bare peak RSS MiB | added by jpi");
    // With the whole heap resident from the start, the difference is the profiler's and the JIT's.
    let resident = ["-XX:+AlwaysPreTouch"];
    for rounds in [5, 50] {
        let workload = Workload { rounds, ..COMPILE };
        let bare = bench.workload(jdk(25), Launch::Java(&resident), &workload);
        let ours = bench.beside(&bare, jdk(25), Launch::Jpi(&[], &resident), &workload);
        println!("| {rounds} | {:.0} | {:.0} |", bare.peak_rss_mib, ours.peak_rss_mib - bare.peak_rss_mib);
    }
}
