//! The call-graph profiler, on real JVMs. Most fixtures print the counts that their profile must show.

mod agent_line;
mod borrowed_field;
mod command;
mod counts;
mod crowds;
mod eclipse;
mod loading;
mod rewriting;
mod timing;

use serde_json::Value;
use testkit::{Fixtures, Jdk, Jpi, Profiled, Report};

/// The ways that probes can work.
const MODES: [&[&str]; 3] = [&[], &["--timing", "exact"], &["--exec-details"]];

fn jpi() -> Jpi {
    Jpi::new(env!("CARGO_BIN_EXE_jpi"))
}

fn fixtures() -> Fixtures {
    Fixtures::compile("tests/calls/java")
}

/// Checks each `expect [CALLER] METHOD CALLS` line.
#[track_caller]
fn check_expectations(stdout: &str, report: &Report, case: &str) {
    let expectations: Vec<&str> = stdout.lines().filter_map(|line| line.strip_prefix("expect ")).collect();
    assert!(!expectations.is_empty(), "{case}: the fixture expects nothing:\n{stdout}");
    for expectation in expectations {
        let (found, expected) = match expectation.split(' ').collect::<Vec<_>>()[..] {
            [method, calls] => (report.calls(method), calls),
            [caller, method, calls] => (report.calls_from(caller, method), calls),
            _ => panic!("{case}: bad expectation {expectation}"),
        };
        assert_eq!(found.to_string(), expected, "{case}: {expectation}");
    }
}

#[track_caller]
fn profile_and_check(jdk: &Jdk, fixtures: &Fixtures, options: &[&str], java_arguments: &[&str]) -> Profiled {
    let run = jpi().profile(jdk, fixtures, options, java_arguments);
    check_expectations(&run.stdout, &run.report, &format!("JDK {} {options:?} {java_arguments:?}", jdk.version));
    run
}

/// Why a method, or with an empty name a class, got no probes: once for each time that the report names it.
fn reasons<'a>(report: &'a Report, class: &str, method: &str) -> Vec<&'a str> {
    let is_it = |skipped: &&Value| skipped["class"] == class && skipped["method"].as_str().unwrap_or("") == method;
    report.list("skipped").iter().filter(is_it).map(|skipped| skipped["reason"].as_str().unwrap()).collect()
}
