//! What the thread, sampling and VM profilers cost, beside JFR's `profile` settings.
//!
//! Two JVMs differ by more than these cost. So each is switched on and off in one warm JVM, in many short blocks.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Stdio};
use std::time::{Duration, Instant};

use jpi_live::client::{Client, Jvm};
use jpi_live::protocol::Request;
use testkit::Fixtures;

use crate::harness::*;

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Off,
    /// A section of an agent line.
    Jpi(&'static str),
    Jfr,
}

/// The profilers are compared with the mean of the first two. As a control, those are compared with each other.
const WAYS: [Way; 6] =
    [Way::Off, Way::Off, Way::Jpi("ThreadProf:events=long"), Way::Jpi("SampleProf"), Way::Jpi("VMProf"), Way::Jfr];
const WARM_UP_MS: u32 = 4000;
/// After each switch, the rounds of this long are not timed.
const SETTLING_MS: u32 = 60;
const BLOCK_MS: u32 = 200;
/// For each workload and turn.
const TURN: Duration = Duration::from_secs(24);

/// A JVM that runs `java/Blocks.java`.
struct Blocks {
    java: Child,
    answers: Lines<BufReader<ChildStdout>>,
    checksum: Option<String>,
}

impl Blocks {
    fn start(bench: &Bench, main: &str) -> Blocks {
        // A part of Compile's usual sources, for rounds that are as short as the others'.
        let sources = format!("-Dsources={}", bench.jpi.path("java/util/stream").display());
        let mut java = bench.java(jdk(25));
        java.args(["-XX:+EnableDynamicAgentLoading", "-XX:+AlwaysPreTouch", &sources, "Blocks", main]);
        let mut java = java.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Blocks { answers: BufReader::new(java.stdout.take().unwrap()).lines(), java, checksum: None }
    }

    fn ask(&mut self, command: &str) -> String {
        writeln!(self.java.stdin.as_ref().unwrap(), "{command}").unwrap();
        self.answers.next().expect("the workload has failed").unwrap()
    }

    /// Milliseconds a round.
    fn time(&mut self, for_ms: u32) -> f64 {
        let answer = self.ask(&for_ms.to_string());
        let (ms, checksum) = answer.split_once(' ').unwrap();
        assert_eq!(self.checksum.get_or_insert_with(|| checksum.to_owned()), checksum);
        ms.parse().unwrap()
    }

    fn block(&mut self, client: &mut Client, way: Way) -> f64 {
        match way {
            Way::Off => {}
            // With classes included, each start of the thread profiler would have the JIT begin again on them.
            Way::Jpi(profiler) => client.watch(&format!("JPIAgent:exclude=*;{profiler}")).unwrap(),
            Way::Jfr => _ = self.ask("start JFR"),
        }
        self.time(SETTLING_MS);
        let ms = self.time(BLOCK_MS);
        match way {
            Way::Off => {}
            Way::Jpi(_) => client.command(&Request::Stop).unwrap(),
            Way::Jfr => _ = self.ask("stop JFR"),
        }
        ms
    }
}

/// For each cycle, each way's milliseconds a round. A cycle takes the ways in a random order.
fn cycles(bench: &Bench, main: &str) -> Vec<[f64; WAYS.len()]> {
    let mut blocks = Blocks::start(bench, main);
    blocks.time(WARM_UP_MS);
    let mut client = Client::attach(&Jvm::find(blocks.java.id()).unwrap(), &bench.jpi.agent_path()).unwrap();
    // The first start of each loads classes, and throws compiled code away.
    WAYS.into_iter().for_each(|way| _ = blocks.block(&mut client, way));
    blocks.time(WARM_UP_MS);
    let (mut cycles, mut dice, start) = (Vec::new(), fastrand::Rng::with_seed(1), Instant::now());
    while start.elapsed() < TURN * turns() as u32 {
        let (mut order, mut times) = (Vec::from_iter(0..WAYS.len()), [0.0; WAYS.len()]);
        dice.shuffle(&mut order);
        order.into_iter().for_each(|way| times[way] = blocks.block(&mut client, WAYS[way]));
        cycles.push(times);
    }
    drop((client, blocks.java.stdin.take()));
    assert!(blocks.java.wait().unwrap().success());
    cycles
}

/// The logarithm of a ratio of times.
#[derive(Clone, Copy)]
struct Estimate {
    mean: f64,
    /// Of the mean.
    variance: f64,
    samples: usize,
}

impl Estimate {
    fn of(logarithms: Vec<f64>) -> Estimate {
        let count = logarithms.len() as f64;
        let mean = logarithms.iter().sum::<f64>() / count;
        let squares: f64 = logarithms.iter().map(|it| (it - mean).powi(2)).sum();
        Estimate { mean, variance: squares / (count - 1.0) / count, samples: logarithms.len() }
    }

    fn average(all: &[Estimate]) -> Estimate {
        let share = 1.0 / all.len() as f64;
        let sum = |part: fn(&Estimate) -> f64| all.iter().map(part).sum::<f64>() * share;
        let samples = all.iter().map(|it| it.samples).sum();
        Estimate { mean: sum(|it| it.mean), variance: sum(|it| it.variance) * share, samples }
    }

    /// With its 95% interval.
    fn added_percent(self) -> String {
        // Student's t, to within 2% from 8 samples on.
        let margin = (1.96 + 2.7 / (self.samples as f64 - 1.0)) * self.variance.sqrt();
        format!("{:+.1} ± {:.1}", self.mean.exp_m1() * 100.0, self.mean.exp() * margin * 100.0)
    }
}

pub fn beside_jfr(bench: &Bench) {
    header("workload | cycles | ms a round | off again, % added | thread | sample | vm | JFR profile");
    let row = |estimates: &[Estimate]| Vec::from_iter(estimates.iter().map(|it| it.added_percent())).join(" | ");
    let mut real_programs = Vec::new();
    // Handoff, the thread profiler's worst case, is run only when it is asked for.
    let mains = std::env::var("WORKLOAD").map_or(REAL_PROGRAMS.map(|it| it.main.to_owned()).into(), |main| vec![main]);
    for main in mains {
        let cycles = cycles(bench, &main);
        let off = |times: &[f64], way: usize| geometric_mean(&times[..way.min(2)]);
        let added = |way: usize| Estimate::of(cycles.iter().map(|times| (times[way] / off(times, way)).ln()).collect());
        let estimates: Vec<Estimate> = (1..WAYS.len()).map(added).collect();
        let off_ms = median(cycles.iter().map(|times| times[0]).collect());
        println!("| {main} | {} | {off_ms:.0} | {} |", cycles.len(), row(&estimates));
        real_programs.push(estimates);
    }
    let mean = |way: usize| Estimate::average(&Vec::from_iter(real_programs.iter().map(|it| it[way])));
    println!("| geometric mean | | | {} |", row(&Vec::from_iter((0..WAYS.len() - 1).map(mean))));
}

pub fn million_virtual_threads(bench: &Bench) {
    header("launch | seconds | RSS MiB after half a million | after a million");
    let classes = Fixtures::compile_for(21, "tests/threads/java21").expect("JDK 21 or later");
    let options = ["-XX:+AlwaysPreTouch", "-cp", classes.class_path()];
    for (name, launch) in
        [("bare", Launch::Java(&options)), ("thread", Launch::Jpi(&["--profiler", "thread"], &options))]
    {
        let run = bench.run(jdk(25), launch, &["Virtual", "1000000"]);
        let [half, end] = ["half_kb", "end_kb"].map(|key| run.number(key) / 1024.0);
        println!("| {name} | {:.1} | {half:.0} | {end:.0} |", run.wall_ms / 1e3);
    }
}
