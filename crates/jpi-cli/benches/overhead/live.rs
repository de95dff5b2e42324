//! Attaching, live queries and application mode. `java/Live.java` has the programs.

use crate::harness::{BARE, Bench, FIB, Launch, REAL_PROGRAMS, header, jdk, median};

const JPI: &str = env!("CARGO_BIN_EXE_jpi");

fn application_mode(bench: &Bench) -> String {
    format!(
        "-agentpath:{}=JPIAgent:server=application,file={}",
        bench.jpi.agent_path().display(),
        bench.trace().display()
    )
}

/// Steady speed once a second of profiling near the start is over, as a multiple of the bare program's.
pub fn speed_afterwards(bench: &Bench) {
    let agent = application_mode(bench);
    header("workload | bare, ms | bare again | after a detach | after stopProfiling");
    for workload in [&FIB, &REAL_PROGRAMS[0]] {
        // The later half of the rounds is measured, and profiling must have ended well before it.
        let rounds = (workload.rounds * if workload.main == FIB.main { 20 } else { 2 }).to_string();
        let ways = [("bare", BARE), ("bare", BARE), (JPI, BARE), ("stop", Launch::Java(&[&agent]))];
        let run = |(how, launch)| bench.run(jdk(25), launch, &["Live", "after", how, workload.main, &rounds]);
        let turns = [(); 3].map(|()| ways.map(run));
        assert!(turns.iter().flatten().all(|run| run.value("checksum") == turns[0][0].value("checksum")));
        let [bare, rest @ ..] =
            [0, 1, 2, 3].map(|way| median(turns.iter().map(|turn| turn[way].steady_ms()).collect()));
        println!("| {} | {bare:.1} | {} |", workload.main, rest.map(|ms| format!("{:.3}", ms / bare)).join(" | "));
    }
}

/// The JVM's own account of how long it stopped its threads, from the attach to the end of the detach.
pub fn attach_pause(bench: &Bench) {
    header("JDK | classes | all pauses, ms | longest, ms");
    for version in [8, 11, 17, 21, 25] {
        let log = if version == 8 { "-XX:+PrintGCApplicationStoppedTime" } else { "-Xlog:safepoint" };
        let run = bench.run(jdk(version), Launch::Java(&[log]), &["Live", "classes", JPI]);
        let after = |line: &str, text: &str| line.split_once(text)?.1.split(' ').next()?.parse::<f64>().ok();
        let pause_ms =
            |line| after(line, "were stopped: ").map(|s| s * 1e3).or(after(line, "Total: ").map(|ns| ns / 1e6));
        let pauses: Vec<f64> =
            run.stdout.lines().skip_while(|line| *line != "attaching").filter_map(pause_ms).collect();
        assert!(pauses.len() >= 2, "{}", run.stdout);
        let (all, longest) = (pauses.iter().sum::<f64>(), pauses.iter().copied().fold(0.0, f64::max));
        println!("| {version} | {} | {all:.0} | {longest:.0} |", run.value("classes"));
    }
}

/// From Java, with the snapshot and the decoding of the answer.
pub fn query(bench: &Bench) {
    let run = bench.run(
        jdk(25),
        Launch::Java(&[&(application_mode(bench) + ";CGProf:contexts=800000")]),
        &["Live", "queries"],
    );
    header("query of 100,350 contexts that have all changed | rows | median, ms");
    for (kind, name) in ["totals by method", "totals by stack", "changes by stack"].into_iter().enumerate() {
        println!("| {name} | {} | {:.1} |", run.value(&format!("rows{kind}")), run.number(&format!("ms{kind}")));
    }
}

/// 1,000 starts and stops, while another thread runs the same methods and checks their results.
pub fn cycles(bench: &Bench) {
    header("JDK | after cycle | anonymous memory, MiB | threads | open files");
    for version in [8, 25] {
        let run = bench.run(jdk(version), Launch::Java(&[&application_mode(bench)]), &["Live", "cycles"]);
        assert_eq!(bench.jpi.report(&bench.trace()).calls("Live.viaAnother"), 1000);
        for cycle in [200, 600, 1000] {
            let [kib, threads, files] = ["RssAnon", "Threads", "Files"].map(|key| run.number(&format!("{key}{cycle}")));
            println!("| {version} | {cycle} | {:.1} | {threads} | {files} |", kib / 1024.0);
        }
    }
}
