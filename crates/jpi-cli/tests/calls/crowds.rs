//! Programs that start a thread for each task.

use testkit::{Eclipse, jdks, newest_jdk};

use crate::{MODES, fixtures, profile_and_check};

const CROWD: &str = "task-* (all later threads)";
const WITH_HEAP: [&str; 4] = ["--profiler", "cpu", "--profiler", "heap"];
/// Of `Crowd 100`, with the last one.
const TASKS: i64 = 99 * 4 + 300 + 1;

#[test]
fn threads_after_the_first_hundred_of_a_name_count_as_one() {
    for jdk in jdks() {
        let report = profile_and_check(jdk, &fixtures(), &WITH_HEAP, &["Crowd", "100"]).report;
        let calls = |name: &str| {
            let threads = report.list("threads").iter().filter(|it| it["name"].as_str().unwrap().starts_with(name));
            threads.map(|it| it["calls"].as_i64().unwrap()).collect::<Vec<_>>()
        };
        // The lambda, the task, and 50 of `wrap` and of the constructor.
        assert_eq!((calls(CROWD), calls("report-1")), (vec![102 * (TASKS - 101)], vec![102]), "JDK {}", jdk.version);
        assert_eq!(calls("task-").len(), 101, "JDK {}", jdk.version);
        let parcels = report.list("allocations").iter().find(|row| row["class"] == "Crowd$Parcel").unwrap();
        assert_eq!(parcels["objects"], 50 * TASKS, "JDK {}", jdk.version);
    }
}

#[test]
fn a_crowd_is_counted_exactly_in_each_mode_and_when_it_folds() {
    for options in MODES.into_iter().chain([&["--contexts", "8"][..]]) {
        let report = profile_and_check(newest_jdk(), &fixtures(), options, &["Crowd", "100"]).report;
        let has_crowd = report.list("threads").iter().any(|it| it["name"] == CROWD);
        assert_eq!(has_crowd, options != ["--exec-details"], "{options:?}");
    }
}

#[test]
fn a_trace_does_not_grow_with_the_number_of_tasks_even_after_another_crowd() {
    let jpi = crate::jpi();
    let trace_len = |waves| {
        jpi.profile(newest_jdk(), &fixtures(), &WITH_HEAP, &["Crowd", waves, "start-up-"])
            .trace
            .metadata()
            .unwrap()
            .len()
    };
    let [few, many] = ["50", "3000"].map(trace_len);
    assert!(many < 2 * few, "{few} and {many} bytes");
}

#[test]
fn eclipse_reads_a_crowd() {
    let Some(eclipse) = Eclipse::find() else { return };
    let (jpi, options) = (crate::jpi(), [&WITH_HEAP[..], &["--profiler", "thread"]].concat());
    let model = eclipse.load(&jpi.profile(newest_jdk(), &fixtures(), &options, &["Crowd", "100"]).trace);
    assert_eq!(crate::eclipse::eclipse_method(&model, "Crowd", "wrap")["callers"]["Crowd.task"], 50 * TASKS);
    assert!(model["threads"].as_array().unwrap().iter().any(|it| it["name"] == CROWD));
}
