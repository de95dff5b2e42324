//! Attaching, live queries and application mode. `java/Live.java` has the programs.

use std::process::Command;
use std::time::{Duration, Instant};

use jpi_live::protocol::Request;
use testkit::finish;

use crate::blocks::{Blocks, Estimate};
use crate::harness::{Bench, Launch, header, jdk, turns};

const JPI: &str = env!("CARGO_BIN_EXE_jpi");

fn application_mode(bench: &Bench) -> String {
    format!(
        "-agentpath:{}=JPIAgent:server=application,file={}",
        bench.jpi.agent_path().display(),
        bench.trace().display()
    )
}

/// The jar of an agent that has `class` retransform classes with no change, in place of profiling them.
pub fn doing_nothing(bench: &Bench, class: &str) -> String {
    let manifest = format!("Premain-Class: {class}\nAgent-Class: {class}\nCan-Retransform-Classes: true\n");
    std::fs::write(bench.jpi.path("manifest"), manifest).unwrap();
    let mut jar = Command::new(jdk(8).tool("jar"));
    finish(jar.current_dir(bench.jpi.path("")).args(["cfm", "nothing.jar", "manifest"])).success();
    bench.jpi.path("nothing.jar").display().to_string()
}

/// Lets the JIT settle, and returns the lower quartile of each JVM's rounds, since noise only adds time. They take turns
/// round by round, so the machine's moods touch all alike.
fn steady_ms(jvms: &mut [Blocks; 3], settling_ms: u32) -> [f64; 3] {
    const ROUNDS: usize = 16;
    std::thread::scope(|scope| jvms.iter_mut().for_each(|jvm| _ = scope.spawn(move || jvm.time(settling_ms))));
    let rounds = [(); ROUNDS].map(|()| jvms.each_mut().map(|jvm| jvm.time(1)));
    [0, 1, 2].map(|at| {
        let mut times = rounds.map(|round| round[at]);
        times.sort_by(f64::total_cmp);
        times[ROUNDS / 4]
    })
}

/// Steady time after half a second of profiling, against the same JVM's before it. A JVM that is left alone is the
/// control. The JIT's second attempt differs from its first by chance, so new JVMs follow until the time is up.
pub fn speed_afterwards(bench: &Bench) {
    const PROFILED_MS: u32 = 500;
    let agent = application_mode(bench);
    header("workload | JVMs each | left alone, % added | after a detach | after stopProfiling");
    let only = std::env::var("WORKLOAD").ok();
    for (workload, settling_ms, seconds) in [("Fib", 200, 12), ("Xslt", 6000, 75)] {
        if only.as_ref().is_some_and(|only| only != workload) {
            continue;
        }
        let (end, mut changes) =
            (Instant::now() + Duration::from_secs(seconds * turns() as u64), [const { Vec::new() }; 3]);
        while changes[0].len() < 2 || Instant::now() < end {
            let mut jvms = [&[][..], &[], &[&*agent]].map(|options| Blocks::start(bench, workload, options));
            let before = steady_ms(&mut jvms, settling_ms);
            let [alone, attached, application] = &mut jvms;
            let mut client = attached.attach(bench);
            client.watch("JPIAgent;CGProf").unwrap();
            application.ask("startProfiling");
            [alone, attached, application].into_iter().for_each(|jvm| _ = jvm.time(PROFILED_MS));
            client.command(&Request::Stop).unwrap();
            drop(client);
            jvms[2].ask("stopProfiling");
            let after = steady_ms(&mut jvms, settling_ms);
            (0..).zip(&mut changes).for_each(|(at, changes)| changes.push((after[at] / before[at]).ln()));
            jvms.into_iter().for_each(Blocks::finish);
        }
        let (count, added) = (changes[0].len(), changes.map(|it| Estimate::of(it).added_percent()));
        println!("| {workload} | {count} | {} |", added.join(" | "));
    }
}

/// The JVM's own account of how long it stopped its threads. Beside it stand the same classes retransformed twice with no
/// change, each time in one batch, which shows what the JVM itself spends.
pub fn attach_pause(bench: &Bench) {
    let nothing = doing_nothing(bench, "Live");
    header("JDK | attach, ms | detach, ms | longest pause, ms | with no change, ms | and again, ms");
    for version in [8, 11, 17, 21, 25] {
        let log = if version == 8 { "-XX:+PrintGCApplicationStoppedTime" } else { "-Xlog:safepoint" };
        let pauses = |agent: &str| {
            let run = bench.run(jdk(version), Launch::Java(&[log]), &["Live", "classes", agent]);
            assert_eq!(run.value("classes"), "10000");
            let after = |line: &str, text: &str| line.split_once(text)?.1.split(' ').next()?.parse::<f64>().ok();
            let pause_ms =
                |line| after(line, "were stopped: ").map(|s| s * 1e3).or(after(line, "Total: ").map(|ns| ns / 1e6));
            let halves = run.stdout.split_once("attaching").and_then(|(_, rest)| rest.split_once("detaching"));
            let halves = <[&str; 2]>::from(halves.expect(&run.stdout));
            let pauses = halves.map(|half| half.lines().filter_map(pause_ms).collect::<Vec<f64>>());
            assert!(pauses.iter().all(|half| !half.is_empty()), "{}", run.stdout);
            pauses
        };
        let (ours, least) = (pauses(JPI), pauses(&nothing));
        let longest = ours.iter().flatten().copied().fold(0.0, f64::max);
        let [ours, least] =
            [ours, least].map(|it| it.map(|half| format!("{:.0}", half.iter().sum::<f64>())).join(" | "));
        println!("| {version} | {ours} | {longest:.0} | {least} |");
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

/// 1,000 starts and stops, while another thread runs the same methods and checks their results. Beside them stand as many
/// retransformations with no change, since the JVM keeps something of each.
pub fn cycles(bench: &Bench) {
    // A heap that is resident from the start cannot pass for growth.
    const HEAP: [&str; 3] = ["-Xms32m", "-Xmx32m", "-XX:+AlwaysPreTouch"];
    header(
        "JDK | cycles of | seconds | anonymous memory at cycle 200, 600, 1,000, MiB | the JVM's classes and code, MiB | threads | open files",
    );
    for version in [8, 25] {
        for (name, option) in [
            ("profiling", application_mode(bench)),
            ("no change", format!("-javaagent:{}", doing_nothing(bench, "Live"))),
        ] {
            let run = bench.run(jdk(version), Launch::Java(&[&HEAP[..], &[&option]].concat()), &["Live", "cycles"]);
            assert_eq!(bench.jpi.report(&bench.trace()).calls("Live.viaAnother"), 1000);
            let course = |(key, unit, digits): (&str, f64, usize)| {
                [200, 600, 1000]
                    .map(|cycle| format!("{:.digits$}", run.number(&format!("{key}{cycle}")) / unit))
                    .join(", ")
            };
            let figures = [("RssAnon", 1024.0, 1), ("NonHeap", 1024.0, 1), ("Threads", 1.0, 0), ("Files", 1.0, 0)];
            println!("| {version} | {name} | {:.0} | {} |", run.wall_ms / 1e3, figures.map(course).join(" | "));
        }
    }
}
