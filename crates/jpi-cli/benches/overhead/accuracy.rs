//! How close reported shares of time are to those of the same program with no profiler.

use crate::harness::*;

/// Each mix's parts. A part is a method of `Mix` that the bare program times, and the method that does its work.
const MIXES: [&[(&str, &str)]; 3] = [
    &[("shuffles", "shuffle"), ("stirs", "stir"), ("roots", "root"), ("grind", "grind")],
    &[("parses", "parse"), ("searches", "search"), ("steps", "steps"), ("grind", "grind"), ("naps", "naps")],
    &[("bumps", "bump"), ("recurses", "fib"), ("grind", "grind")],
];

pub fn shares(bench: &Bench) {
    header("mix | method | ns a call, bare | share, bare | reported, with its loop | reported, self");
    for (number, mix) in (1..).zip(MIXES) {
        let program: Vec<&str> = ["Mix"].into_iter().chain(mix.iter().map(|&(part, _)| part)).collect();
        let bare = bench.run(jdk(25), BARE, &program);
        bench.run(jdk(25), DEFAULT, &program);
        let report = bench.jpi.report(&bench.trace());
        let reported = |method: &str, key| report.figure(&format!("Mix.{method}"), key) as f64;
        let bare_whole: f64 = mix.iter().map(|(part, _)| bare.number(part)).sum();
        let whole: f64 = mix.iter().map(|(part, _)| reported(part, "total_ns")).sum();
        for (part, method) in mix {
            let (each_ns, share) =
                (bare.number(part) / reported(method, "calls"), 100.0 * bare.number(part) / bare_whole);
            let [total, own] =
                [(part, "total_ns"), (method, "self_ns")].map(|(name, key)| 100.0 * reported(name, key) / whole);
            println!("| {number} | {method} | {each_ns:.1} | {share:.1} | {total:.1} | {own:.1} |");
        }
    }
}
