//! The probes keep the current context in a field of `Thread` that others use too.

use testkit::{Fixtures, Jdk, Profiled, jdks};

use crate::jpi;

const ROUNDS: i64 = 200_000;

fn profile(jdk: &Jdk, how: &str) -> Profiled {
    // Without the flag, javac warns of `Unsafe` in a way that nothing else silences.
    let options = ["-XDignore.symbol.file", "-XDsuppressNotes", "-Xlint:-removal,-deprecation"];
    let classes =
        jdks()[0].compile(&["tests/calls/seeds/Seeds.java"], &options[..2 + usize::from(jdks()[0].version > 8)]);
    jpi().profile(jdk, &Fixtures { classes }, &[], &["Seeds", how])
}

fn has_note(run: &Profiled) -> bool {
    run.report.0["notes"].to_string().contains("threadLocalRandomSecondarySeed")
}

#[test]
fn the_jdk_and_copies_of_its_code_keep_their_seeds_and_disturb_no_caller() {
    for jdk in jdks() {
        for (how, seeds) in [("jdk", 0), ("copy", ROUNDS)] {
            let run = profile(jdk, how);
            assert_eq!(run.stdout, format!("seeds {seeds}\n"), "JDK {}", jdk.version);
            assert_eq!(run.report.calls_from("Seeds.step", "Seeds.after"), ROUNDS, "JDK {} {how}", jdk.version);
            assert!(!has_note(&run), "JDK {} {how}", jdk.version);
        }
    }
}

#[test]
fn a_program_that_overwrites_the_field_runs_on_and_is_counted_and_told_of() {
    for jdk in jdks() {
        let run = profile(jdk, "own");
        assert_eq!(["Seeds.step", "Seeds.after"].map(|it| run.report.calls(it)), [ROUNDS; 2], "JDK {}", jdk.version);
        assert!(has_note(&run), "JDK {}", jdk.version);
    }
}
