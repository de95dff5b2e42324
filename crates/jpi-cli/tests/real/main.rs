//! Real programs, and faults, under every profiler. `cargo test --test real -- --ignored` tries many more setups.

mod faults;
mod full_disk;
mod limits;
mod outputs;
mod programs;

use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;
use testkit::{Fixtures, Jpi, finish, newest_jdk, skip};

static JAVA: LazyLock<Fixtures> = LazyLock::new(|| Fixtures::compile("tests/real/java"));
const ALL: &str = "cpu,heap,thread,vm,sample";

fn jpi() -> Jpi {
    Jpi::new(env!("CARGO_BIN_EXE_jpi"))
}

/// Runs `script` in the working folder, where `jpi` and `java` are ours and the fixtures are on the class path.
fn shell(jpi: &Jpi, wrapper: &[&str], script: &str) -> Command {
    let mut shell = jpi.shell(newest_jdk(), wrapper, script);
    shell.env("CLASSPATH", JAVA.class_path());
    shell
}

/// The command that gives a script mounts of its own, if this system allows that.
fn own_mounts() -> Option<&'static [&'static str]> {
    let wrapper = &["unshare", "--map-root-user", "--mount"];
    let is_allowed = finish(Command::new("env").args(wrapper).arg("true")).status.success();
    if !is_allowed {
        skip("it needs a mount namespace");
    }
    is_allowed.then_some(wrapper)
}

/// The sum of `key` over the rows whose `field` is `value`.
fn sum(rows: &[Value], key: &str, (field, value): (&str, &str)) -> i64 {
    rows.iter().filter(|row| row[field] == value).map(|row| row[key].as_i64().unwrap()).sum()
}
