//! What the thread, sampling and VM profilers cost, beside JFR's `profile` settings.
//!
//! Two JVMs differ by more than these cost. So each is switched on and off in one warm JVM, in many short blocks.

use std::time::{Duration, Instant};

use jpi_live::client::Client;
use jpi_live::protocol::Request;
use testkit::Fixtures;

use crate::blocks::{Blocks, Estimate};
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
/// After each switch, the rounds of this long are not timed.
const SETTLING_MS: u32 = 60;
const BLOCK_MS: u32 = 200;
/// For each workload and turn, warming up included.
const TURN: Duration = Duration::from_secs(29);
const FEWEST_CYCLES: usize = 10;

impl Blocks {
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
    let (start, mut blocks) = (Instant::now(), Blocks::start(bench, main, &[]));
    blocks.time(BLOCK_MS);
    let mut client = blocks.attach(bench);
    // The first start of each loads classes, and throws compiled code away.
    WAYS.into_iter().for_each(|way| _ = blocks.block(&mut client, way));
    blocks.ask("warm up");
    let (mut cycles, mut dice) = (Vec::new(), fastrand::Rng::with_seed(1));
    while start.elapsed() < TURN * turns() as u32 || cycles.len() < FEWEST_CYCLES {
        let (mut order, mut times) = (Vec::from_iter(0..WAYS.len()), [0.0; WAYS.len()]);
        dice.shuffle(&mut order);
        order.into_iter().for_each(|way| times[way] = blocks.block(&mut client, WAYS[way]));
        cycles.push(times);
    }
    drop(client);
    blocks.finish();
    cycles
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
        let added =
            |way: usize| Estimate::trimmed(cycles.iter().map(|times| (times[way] / off(times, way)).ln()).collect());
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

pub fn each_event(bench: &Bench) {
    header("event | bare ns | added ns");
    for event in ["notify", "notify-new", "interrupt", "park"] {
        let [bare, ours] = [BARE, Launch::Jpi(&["--profiler", "thread"], &[])].map(|launch| {
            let run = bench.run(jdk(25), launch, &["Signals", "12", event]);
            run.steady_ms() * 1e6 / run.number("checksum")
        });
        println!("| {event} | {bare:.0} | {:.0} |", ours - bare);
    }
}
