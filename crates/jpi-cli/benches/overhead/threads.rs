//! What the thread, sampling and VM profilers cost, beside JFR's `profile` settings.

use testkit::Fixtures;

use crate::harness::*;

const THREAD: Launch = Launch::Jpi(&["--profiler", "thread"], &[]);
const LAUNCHES: [Launch; 5] = [
    BARE,
    THREAD,
    Launch::Jpi(&["--profiler", "sample"], &[]),
    Launch::Jpi(&["--profiler", "vm"], &[]),
    Launch::Java(&["-XX:StartFlightRecording:settings=profile,filename=profile.jfr"]),
];
const HANDOFF: Workload = Workload { main: "Handoff", rounds: 20, since: 8 };

pub fn beside_jfr(bench: &Bench) {
    header("workload | bare ms | thread / bare | sample / bare | vm / bare | JFR profile / bare");
    let mut columns: [Vec<f64>; 4] = Default::default();
    for workload in REAL_PROGRAMS.iter().chain([&HANDOFF]) {
        let first = bench.workload(jdk(25), BARE, workload);
        let mut times: [Vec<f64>; 5] = Default::default();
        times[0].push(first.steady_ms());
        for (turn, &launch) in LAUNCHES.iter().cycle().take(turns() * LAUNCHES.len()).enumerate().skip(1) {
            times[turn % LAUNCHES.len()].push(bench.beside(&first, jdk(25), launch, workload).steady_ms());
        }
        let [bare, others @ ..] = times.map(median);
        println!("| {} | {bare:.0} | {} |", workload.main, others.map(|ms| format!("{:.3}", ms / bare)).join(" | "));
        columns.iter_mut().zip(others).for_each(|(column, ms)| column.push(ms / bare));
    }
    let means = columns.map(|column| format!("{:.3}", geometric_mean(&column[..REAL_PROGRAMS.len()])));
    println!("| real programs, geometric mean | | {} |", means.join(" | "));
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
