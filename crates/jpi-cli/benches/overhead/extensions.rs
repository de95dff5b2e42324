//! What users' own additions cost: a Probekit probe, plug-ins and rules.

#[path = "../../tests/extensions/builds.rs"]
mod builds;

use std::fs;

use crate::calls::FIB_CALLS;
use crate::harness::*;

const COUNTING_PROBE: &str = r#"<probekit><probe>
  <target className="Fib" method="fib" type="include"/> <target type="exclude"/>
  <fragmentAtClassScope>
    static long calls;
    static { Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.println("calls=" + calls))); }
  </fragmentAtClassScope>
  <fragment type="entry"><code>calls++;</code></fragment>
</probe></probekit>"#;

pub fn on_fib(bench: &Bench) {
    fs::write(bench.jpi.path("count.probe"), COUNTING_PROBE).unwrap();
    let source = builds::in_repository("examples/call-count/call_count.c");
    let call_count = builds::c(&source, &bench.jpi.path("libcall_count.so"));
    let method_watch = builds::rust("examples/method-watch");
    let no_calls = format!("{}:want=ThreadEnd", builds::rust("crates/jpi-cli/tests/extensions/witness"));
    let all_calls = FIB_CALLS * f64::from(FIB.rounds);
    header("JDK | with | bare ms | ms | ns added a call | million calls a second");
    for version in [8, 25] {
        let bare = bench.workload(jdk(version), BARE, &FIB);
        let row = |what: &str, options: &[&str], rounds: u32| {
            let run = bench.beside(&bare, jdk(version), Launch::Jpi(options, &[]), &Workload { rounds, ..FIB });
            let (bare, ours) = (bare.steady_ms(), run.steady_ms());
            let (each_ns, rate) = ((ours - bare) * 1e6 / FIB_CALLS, FIB_CALLS / ours / 1e3);
            println!("| {version} | {what} | {bare:.0} | {ours:.0} | {each_ns:.1} | {rate:.0} |");
            run
        };
        assert_eq!(row("a counting entry probe", &["--probe", "count.probe"], FIB.rounds).number("calls"), all_calls);
        row("call_count: entries and exits", &["--plugin", &call_count, "--include", "Fib#fib"], FIB.rounds);
        assert_eq!(bench.jpi.report(&bench.trace()).list("plugins")[0]["figures"]["calls"].as_f64(), Some(all_calls));
        row("method_watch: with their times", &["--plugin", &method_watch], 2);
        row("a plug-in that wants no calls", &["--plugin", &no_calls], FIB.rounds);
    }
}

pub fn rules(bench: &Bench) {
    header("rule | ns added a call, one thread | two threads");
    for rule in [
        "Ruled.call runs over 1,000,000,000 times",
        "Ruled.call takes over 1 min",
        "Ruled.call allocates over 1 MB",
        "Ruled$Item has over 100,000 live objects",
    ] {
        fs::write(bench.jpi.path("bench.rules"), rule).unwrap();
        let [one, two] = ["1", "2"].map(|threads| {
            let launches = [BARE, Launch::Jpi(&["--rules", "bench.rules"], &[])];
            let [bare, ours] = launches.map(|launch| bench.run(jdk(25), launch, &["Ruled", "6", threads]));
            (ours.steady_ms() - bare.steady_ms()) * 1e6 / bare.number("checksum")
        });
        println!("| {rule} | {one:.0} | {two:.0} |");
    }
}
