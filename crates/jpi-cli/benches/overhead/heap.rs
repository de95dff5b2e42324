//! The heap profiler's cost for each object, beside its peers, and on real programs.

use std::process::Command;

use testkit::{finish, system_jar};

use crate::harness::*;

const TOTALS: &[&str] = &["--profiler", "heap"];
const EACH_OBJECT: &[&str] = &["--profiler", "heap", "--each-object"];
const ROUNDS: u32 = 8;
/// So that even the shortest run collects many times.
const YOUNG: &str = "-Xmn16m";

/// Nanoseconds an object, collection included. `objects` are made in each round.
fn allocate(bench: &Bench, version: u32, launch: Launch<'_>, main: &str, objects: u32) -> (f64, Run) {
    let size = format!("-Dobjects={objects}");
    let run = bench.run(jdk(version), launch, &[YOUNG, &size, main, &ROUNDS.to_string()]);
    (run.steady_ms() * 1e6 / f64::from(objects), run)
}

fn ours(bench: &Bench, version: u32, options: &[&str], objects: u32) -> f64 {
    let (each_ns, _) = allocate(bench, version, Launch::Jpi(options, &[]), "Allocate", objects);
    let report = bench.jpi.report(&bench.trace());
    let points = report.list("allocations").iter().find(|row| row["class"] == "Allocate$Point").unwrap();
    assert_eq!(points["objects"], objects / 4 * 3 * ROUNDS, "jpi miscounted");
    each_ns
}

/// Debian's build of Google's allocation instrumenter cannot read the classes of JDK 11 or later.
fn google(bench: &Bench) -> f64 {
    const OBJECTS: u32 = 2_000_000;
    let jar = system_jar("java-allocation-instrumenter.jar").expect("the peer").display().to_string();
    let sources =
        ["benches/overhead/peers/Counted.java", "benches/overhead/java/Allocate.java", "../../workloads/Rounds.java"];
    let classes = jdk(8).compile(&sources, &["-cp", &jar]).display().to_string();
    let options = [&format!("-javaagent:{jar}"), "-cp", &classes];
    let (each_ns, run) = allocate(bench, 8, Launch::Java(&options), "Counted", OBJECTS);
    assert!(run.number("seen") >= f64::from(OBJECTS * ROUNDS), "the peer missed objects");
    each_ns
}

pub fn counting(bench: &Bench) {
    const OBJECTS: u32 = 20_000_000;
    header("JDK | bare, ns an object | jpi adds | Google's instrumenter adds | jpi / Google");
    for version in [8, 17, 25] {
        let bare = allocate(bench, version, BARE, "Allocate", OBJECTS).0;
        let added = ours(bench, version, TOTALS, OBJECTS) - bare;
        let peer = (version == 8).then(|| google(bench) - bare);
        let peer = peer.map_or("does not run | ".to_owned(), |peer| format!("{peer:.1} | {:.2}", added / peer));
        println!("| {version} | {bare:.1} | {added:.1} | {peer} |");
    }
}

pub fn each_object(bench: &Bench) {
    const OBJECTS: u32 = 500_000;
    let (library, include) = (bench.jpi.path("libtags.so"), jdk(17).home.join("include"));
    let mut cc = Command::new("cc");
    cc.args(["-O2", "-shared", "-fPIC", "benches/overhead/peers/tags.c", "-o"]).arg(&library);
    finish(cc.arg("-I").arg(&include).arg("-I").arg(include.join("linux"))).success();
    let tags = [&format!("-agentpath:{}", library.display()), "-Dpeer=tags"];
    // The peer writes nothing, so the like measure is of events that are encoded and then thrown away.
    let line = "JPIAgent:server=standalone,format=binary,file=/dev/null;HeapProf:allocsites=true";
    let no_file = format!("-agentpath:{}={line}", bench.jpi.agent_path().display());
    header(
        "JDK | bare, ns an object | jpi adds | SetTag and ObjectFree add | jpi / tags | jpi adds, with a file | that / tags",
    );
    for version in [8, 17, 25] {
        let bare = allocate(bench, version, BARE, "Allocate", 20 * OBJECTS).0;
        let added = allocate(bench, version, Launch::Java(&[&no_file]), "Allocate", OBJECTS).0 - bare;
        let with_file = ours(bench, version, EACH_OBJECT, OBJECTS) - bare;
        let (peer, run) = allocate(bench, version, Launch::Java(&tags), "Allocate", OBJECTS);
        assert!(run.number("seen") > 0.0, "the peer saw no object freed");
        let peer = peer - bare;
        let (share, with_file_share) = (added / peer, with_file / peer);
        println!(
            "| {version} | {bare:.1} | {added:.0} | {peer:.0} | {share:.2} | {with_file:.0} | {with_file_share:.2} |"
        );
    }
}

pub fn real_programs(bench: &Bench) {
    header(
        "workload | million objects a round | bare ms | jpi ms | jpi / bare | first round ms: bare, jpi | peak MiB: bare, jpi",
    );
    let only = std::env::var("WORKLOAD").ok();
    for workload in REAL_PROGRAMS.iter().filter(|it| only.as_ref().is_none_or(|only| only == it.main)) {
        let bare = bench.workload(jdk(25), BARE, workload);
        let ours = bench.beside(&bare, jdk(25), Launch::Jpi(TOTALS, &[]), workload);
        let report = bench.jpi.report(&bench.trace());
        let objects: f64 = report.list("allocations").iter().map(|row| row["objects"].as_f64().unwrap()).sum();
        let (name, millions) = (workload.main, objects / 1e6 / f64::from(workload.rounds));
        let both = |figure: fn(&Run) -> f64| format!("{:.0}, {:.0}", figure(&bare), figure(&ours));
        let (first, peak) = (both(|run| run.number("first_ms")), both(|run| run.peak_rss_mib));
        let [bare, ours] = [bare, ours].map(|run| run.steady_ms());
        println!("| {name} | {millions:.1} | {bare:.0} | {ours:.0} | {:.2} | {first} | {peak} |", ours / bare);
    }
}
