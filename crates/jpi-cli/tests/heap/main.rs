//! The heap profiler, end to end on real JVMs.

mod counting;
mod eclipse;
mod living;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde_json::Value;
use testkit::{Fixtures, Jpi, Profiled, Report, finish};

static FIXTURES: LazyLock<Fixtures> = LazyLock::new(|| Fixtures::compile("tests/heap/java"));
const HEAP: &[&str] = &["--profiler", "heap"];
const EACH_OBJECT: &[&str] = &["--profiler", "heap", "--each-object"];

fn jpi() -> Jpi {
    Jpi::new(env!("CARGO_BIN_EXE_jpi"))
}

#[track_caller]
fn row<'a>(report: &'a Report, list: &str, class: &str) -> &'a Value {
    let found = report.list(list).iter().find(|row| row["class"] == class);
    found.unwrap_or_else(|| panic!("no {class} in {list}: {}", report.0[list]))
}

/// The objects of a class that are charged to a method.
fn objects_at(report: &Report, method: &str, class: &str) -> i64 {
    let sites = report.list("allocation_sites").iter();
    let wanted = sites.filter(|site| site["method"]["name"] == method && site["class"] == class);
    wanted.map(|site| site["objects"].as_i64().unwrap()).sum()
}

/// Each stack, with the class as its last frame, and its figure.
fn stacks(jpi: &Jpi, run: &Profiled, measure: &str) -> BTreeMap<String, i64> {
    let mut report = jpi.command(&["report", "--format", "collapsed", "--measure", measure]);
    let text = finish(report.arg(&run.trace)).success().stdout;
    let lines = text.lines().filter_map(|line| line.rsplit_once(' '));
    lines.map(|(stack, figure)| (stack.to_owned(), figure.parse().unwrap())).collect()
}
