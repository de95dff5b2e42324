//! The thread, VM and sampling profilers, on real JVMs.

mod deadlocks;
mod killed;
mod owners;
mod samples;
mod stalls;
mod vm;

use std::sync::LazyLock;

use serde_json::Value;
use testkit::{Fixtures, Jpi};

static JAVA: LazyLock<Fixtures> = LazyLock::new(|| Fixtures::compile("tests/threads/java"));
static JAVA_21: LazyLock<Option<Fixtures>> = LazyLock::new(|| Fixtures::compile_for(21, "tests/threads/java21"));

fn jpi() -> Jpi {
    Jpi::new(env!("CARGO_BIN_EXE_jpi"))
}

/// The number on the program's line `name=number`.
fn printed(stdout: &str, name: &str) -> i64 {
    let value = stdout.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('=')?.parse().ok());
    value.unwrap_or_else(|| panic!("no {name} in {stdout}"))
}

/// The sum of `key` over the items that have all of `fields`.
fn sum(items: &[Value], key: &str, fields: Value) -> i64 {
    let matches = |item: &&Value| fields.as_object().unwrap().iter().all(|(name, value)| item[name] == *value);
    items.iter().filter(matches).map(|item| item[key].as_i64().unwrap()).sum()
}

#[track_caller]
fn assert_near(found: i64, expected: i64, percent: i64, what: &str) {
    assert!((found - expected).abs() <= expected * percent / 100, "{what}: {found} is not near {expected}");
}
