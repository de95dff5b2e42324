//! These compare figures within one run, so a busy machine does not upset them. Speed is the benchmark's business.

use testkit::{jdks, newest_jdk};

use crate::{MODES, fixtures, jpi};

#[test]
fn a_sleep_is_reported_at_the_length_that_the_program_measured() {
    for (jdk, mode) in jdks().iter().zip(MODES.iter().cycle()) {
        let run = jpi().profile(jdk, &fixtures(), &[mode, &["--exclude", "Sleeper#step"][..]].concat(), &["Sleeper"]);
        let measured_ns: i64 = run.stdout.lines().next().unwrap().parse().unwrap();
        let around_ns = run.report.figure("Sleeper.main", "total_ns") - run.report.figure("Sleeper.spin", "total_ns");
        for figure in ["self_ns", "total_ns", "min_ns", "max_ns"] {
            let reported_ns = run.report.figure("Sleeper.sleep", figure);
            assert!(
                (measured_ns - 1000..around_ns - 1_000_000).contains(&reported_ns),
                "{figure} {reported_ns} {mode:?}"
            );
        }
        assert_eq!(run.report.methods("Sleeper.sleep").next().unwrap()["estimated"], false);
    }
}

#[test]
fn a_hot_method_gets_its_time_by_sampling_and_is_marked() {
    let report = jpi().profile(newest_jdk(), &fixtures(), &["--cpu-time"], &["Sleeper", "parse"]).report;
    assert!(report.figure("Sleeper.parse", "self_ns") > report.figure("Sleeper.parseOften", "self_ns"));
    let step = report.methods("Sleeper.step").next().unwrap();
    assert!(step["estimated"] == true && step["min_ns"].is_null(), "{step}");
    assert!(report.figure("Sleeper.step", "self_ns") > 4 * report.figure("Sleeper.spin", "self_ns"));
    assert!(report.figure("Sleeper.spin", "total_ns") <= report.figure("Sleeper.spin", "max_ns"));
    assert!(report.figure("Sleeper.step", "cpu_ns") > 20 * report.figure("Sleeper.sleep", "cpu_ns"));
    assert!(report.figure("Sleeper.sleep", "cpu_ns") < report.figure("Sleeper.sleep", "self_ns") / 4);
}

#[test]
fn folding_keeps_the_total_of_a_long_call_and_invents_no_time() {
    let options = ["--exclude", "Maze#walk", "--contexts", "50"];
    let report = jpi().profile(newest_jdk(), &fixtures(), &options, &["Maze", "1"]).report;
    let self_ns: i64 = report.list("methods").iter().map(|method| method["self_ns"].as_i64().unwrap()).sum();
    let whole_ns = report.figure("Maze.main", "max_ns") + report.figure("Maze.<clinit>", "max_ns");
    assert!(self_ns <= whole_ns && self_ns > whole_ns / 2, "{self_ns} of {whole_ns}");
    assert_eq!(report.figure("Maze.main", "total_ns"), report.figure("Maze.main", "max_ns"));
}

#[test]
fn a_hot_method_keeps_its_time_in_threads_shorter_than_a_tick() {
    let report = jpi().profile(newest_jdk(), &fixtures(), &[], &["ShortThreads"]).report;
    let [hot, task] = ["ShortThreads.hot", "ShortThreads.task"].map(|method| report.figure(method, "total_ns"));
    assert!(hot * 3 > task, "{hot} of {task}");
}

#[test]
fn no_tick_goes_to_a_method_whose_calls_are_all_timed() {
    let report = jpi().profile(newest_jdk(), &fixtures(), &[], &["Descent"]).report;
    let descend = report.methods("Descent.descend").next().unwrap();
    assert!(descend["estimated"] == false && descend["self_ns"] == descend["total_ns"], "{descend}");
}
