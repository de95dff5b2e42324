//! Real programs, and faults, under every profiler. `cargo test --test real -- --ignored` tries many more setups.

mod faults;
mod programs;

use std::sync::LazyLock;

use serde_json::Value;
use testkit::{Fixtures, Jpi};

static JAVA: LazyLock<Fixtures> = LazyLock::new(|| Fixtures::compile("tests/real/java"));
const ALL: &str = "cpu,heap,thread,vm,sample";

fn jpi() -> Jpi {
    Jpi::new(env!("CARGO_BIN_EXE_jpi"))
}

/// The sum of `key` over the rows whose `field` is `value`.
fn sum(rows: &[Value], key: &str, (field, value): (&str, &str)) -> i64 {
    rows.iter().filter(|row| row[field] == value).map(|row| row[key].as_i64().unwrap()).sum()
}
