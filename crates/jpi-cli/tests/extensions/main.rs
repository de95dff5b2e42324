//! Users' own code in a profiled JVM: Probekit's probes, and plug-ins.

mod ahead_of_time;
mod builds;
mod plugins;
mod probes;

use std::sync::LazyLock;

use testkit::{Fixtures, Jpi};

static FIXTURES: LazyLock<Fixtures> = LazyLock::new(|| Fixtures::compile("tests/extensions/java"));

fn jpi() -> Jpi {
    Jpi::new(env!("CARGO_BIN_EXE_jpi"))
}

fn probe(name: &str) -> String {
    format!("{}/tests/extensions/probes/{name}.probe", env!("CARGO_MANIFEST_DIR"))
}
