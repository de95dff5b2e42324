//! Attaching, live queries and application mode. `java/Live.java` has the programs.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use testkit::finish;

use crate::harness::{Bench, Launch, header, jdk};

const JPI: &str = env!("CARGO_BIN_EXE_jpi");

fn application_mode(bench: &Bench) -> String {
    format!(
        "-agentpath:{}=JPIAgent:server=application,file={}",
        bench.jpi.agent_path().display(),
        bench.trace().display()
    )
}

/// The jar of an agent that has `Live` retransform its classes with no change, in place of profiling them.
fn doing_nothing(bench: &Bench) -> String {
    std::fs::write(
        bench.jpi.path("manifest"),
        "Premain-Class: Live\nAgent-Class: Live\nCan-Retransform-Classes: true\n",
    )
    .unwrap();
    let mut jar = Command::new(jdk(8).tool("jar"));
    finish(jar.current_dir(bench.jpi.path("")).args(["cfm", "nothing.jar", "manifest"])).success();
    bench.jpi.path("nothing.jar").display().to_string()
}

/// A JVM that runs a round of its workload when told to.
struct Player {
    process: Child,
    answers: Lines<BufReader<ChildStdout>>,
}

impl Player {
    fn start(bench: &Bench, workload: &str, option: Option<&str>) -> Player {
        let mut java = bench.java(jdk(25));
        java.args(option).args(["-XX:+EnableDynamicAgentLoading", "Live", "after", JPI, workload]);
        let mut process = java.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Player { answers: BufReader::new(process.stdout.take().unwrap()).lines(), process }
    }

    fn order(&self, order: &str) {
        writeln!(self.process.stdin.as_ref().unwrap(), "{order}").unwrap();
    }

    /// The round's checksum and milliseconds.
    fn result(&mut self) -> (String, f64) {
        let line = self.answers.next().expect("the JVM ended").unwrap();
        line.split_once(' ').map(|(checksum, ms)| (checksum.to_owned(), ms.parse().unwrap())).expect(&line)
    }
}

impl Drop for Player {
    fn drop(&mut self) {
        let _ = self.process.wait();
    }
}

/// Lets the JIT settle, and returns each player's lower quartile of the rounds, since noise only adds time. They take
/// turns round by round, so the machine's moods touch all alike.
fn play(players: &mut [Player; 3], (settling, measured): (usize, usize)) -> [f64; 3] {
    for player in &mut *players {
        (0..settling).for_each(|_| player.order("round"));
    }
    for player in &mut *players {
        (0..settling).for_each(|_| drop(player.result()));
    }
    let mut turn = |_| {
        let results = players.each_mut().map(|player| (player.order("round"), player.result()).1);
        assert!(results.iter().all(|result| result.0 == results[0].0), "a result has changed");
        results.map(|result| result.1)
    };
    let turns: Vec<[f64; 3]> = (0..measured).map(&mut turn).collect();
    [0, 1, 2].map(|at| {
        let mut times: Vec<f64> = turns.iter().map(|turn| turn[at]).collect();
        times.sort_by(f64::total_cmp);
        times[measured / 4]
    })
}

/// The geometric mean, and its 95% interval by Student's t.
fn with_interval(ratios: &[f64]) -> String {
    const T: [f64; 10] = [12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26, 2.23];
    let (logs, count) = (ratios.iter().map(|ratio| ratio.ln()), ratios.len() as f64);
    let mean = logs.clone().sum::<f64>() / count;
    let variance = logs.map(|log| (log - mean).powi(2)).sum::<f64>() / (count - 1.0);
    let reach = T[(ratios.len() - 2).min(T.len() - 1)] * (variance / count).sqrt();
    format!("{:.3} ({:.3} to {:.3})", mean.exp(), (mean - reach).exp(), (mean + reach).exp())
}

/// Steady time after a second of profiling, as a multiple of the same JVM's before it. A JVM that is left alone is the
/// control. The JIT's second attempt differs from its first by chance, so new JVMs follow until the time is up.
pub fn speed_afterwards(bench: &Bench) {
    let agent = application_mode(bench);
    header("workload | JVMs each | left alone (95% interval) | after a detach | after stopProfiling");
    for (workload, rounds, seconds) in [("Fib", (5, 21), 30), ("Xslt", (30, 15), 230)] {
        let (end, mut ratios) = (Instant::now() + Duration::from_secs(seconds), [const { Vec::new() }; 3]);
        while ratios[0].len() < 2 || Instant::now() < end {
            let mut players = [None, None, Some(&*agent)].map(|option| Player::start(bench, workload, option));
            let before = play(&mut players, rounds);
            players.iter().zip(["round", "attach", "start"]).for_each(|(player, order)| player.order(order));
            players.iter_mut().for_each(|player| drop(player.result()));
            let after = play(&mut players, rounds);
            (0..).zip(&mut ratios).for_each(|(at, ratios)| ratios.push(after[at] / before[at]));
        }
        println!("| {workload} | {} | {} |", ratios[0].len(), ratios.map(|ratios| with_interval(&ratios)).join(" | "));
    }
}

/// The JVM's own account of how long it stopped its threads. Beside it stand the same classes retransformed twice with no
/// change, each time in one batch: the least that any agent can cost.
pub fn attach_pause(bench: &Bench) {
    let nothing = doing_nothing(bench);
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
        for (name, option) in
            [("profiling", application_mode(bench)), ("no change", format!("-javaagent:{}", doing_nothing(bench)))]
        {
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
