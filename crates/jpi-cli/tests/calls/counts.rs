use testkit::{Fixtures, finish, jdks, newest_jdk};

use crate::{MODES, fixtures, jpi, profile_and_check, reasons};

#[test]
fn fib_35_is_counted_exactly_on_one_thread_and_on_eight() {
    for jdk in jdks() {
        for threads in [1, 8] {
            let run = jpi().profile(jdk, &fixtures(), &[], &["Fibs", "35", &threads.to_string()]);
            assert_eq!(run.report.calls("Fibs.fib"), 29_860_703 * threads, "JDK {}", jdk.version);
            assert_eq!(run.report.calls_from("Fibs.fib", "Fibs.fib"), 29_860_702 * threads, "JDK {}", jdk.version);
            let workers = run.report.list("threads").iter().filter(|thread| thread["calls"] == 29_860_704);
            assert_eq!(workers.count() as i64, threads, "JDK {}", jdk.version);
        }
    }
}

#[test]
fn every_shape_of_method_is_counted_and_behaves_as_without_probes() {
    for jdk in jdks() {
        let bare = finish(jpi().java(jdk).args(["-cp", fixtures().class_path(), "Shapes"])).success();
        for mode in MODES {
            let run = profile_and_check(jdk, &fixtures(), mode, &["-Xcheck:jni", "Shapes"]);
            assert_eq!((&run.stdout, &run.stderr), (&bare.stdout, &bare.stderr), "JDK {} {mode:?}", jdk.version);
            assert!(reasons(&run.report, "Shapes", "unbound")[0].contains("native"));
            assert!(reasons(&run.report, "Shapes$Box", "finalize")[0].contains("empty"));
        }
    }
}

#[test]
fn calls_after_a_constructor_throws_keep_their_true_callers() {
    for jdk in jdks() {
        for mode in MODES {
            profile_and_check(jdk, &fixtures(), mode, &["-Drounds=8000", "Constructors"]);
        }
    }
    profile_and_check(newest_jdk(), &fixtures(), &["--contexts", "1"], &["-Drounds=8000", "Constructors"]);
}

#[test]
fn callers_stay_exact_in_a_random_call_graph_whether_or_not_contexts_fold() {
    for (seed, jdk) in jdks().iter().enumerate() {
        for (contexts, folds) in [("2000000", false), ("3000", true)] {
            let options = ["--exclude", "Maze#walk", "--contexts", contexts];
            let run = profile_and_check(jdk, &fixtures(), &options, &["Maze", &seed.to_string()]);
            assert_eq!(run.report.0["folded_calls"] != 0, folds, "JDK {} with {contexts} contexts", jdk.version);
        }
    }
}

#[test]
fn a_stack_overflow_leaves_counts_and_callers_right() {
    for jdk in jdks() {
        for mode in MODES {
            profile_and_check(jdk, &fixtures(), mode, &["-Xss400k", "Overflow"]);
        }
    }
}

#[test]
fn each_virtual_thread_keeps_its_own_stack() {
    let Some(fixtures) = Fixtures::compile_for(21, "tests/calls/java21") else { return };
    for jdk in jdks().iter().filter(|jdk| jdk.version >= 21) {
        let with_scheduler = ["--include", "java.*", "--include", "jdk.*"];
        for options in [&[][..], &["--exec-details"], &with_scheduler] {
            profile_and_check(jdk, &fixtures, options, &["Virtuals", "2000", "2"]);
        }
    }
}

#[test]
fn virtual_threads_that_share_a_tree_lose_no_call() {
    let Some(fixtures) = Fixtures::compile_for(21, "tests/calls/java21") else { return };
    for jdk in jdks().iter().filter(|jdk| jdk.version >= 21) {
        for options in [&[][..], &["--include", "java.*"]] {
            profile_and_check(jdk, &fixtures, options, &["-Djdk.virtualThreadScheduler.parallelism=8", "Turns"]);
        }
    }
}

#[test]
fn threads_whose_ids_collide_are_counted_apart() {
    let Some(fixtures) = Fixtures::compile_for(21, "tests/calls/java21") else { return };
    let run = profile_and_check(newest_jdk(), &fixtures, &[], &["Virtuals", "70000", "1"]);
    assert_eq!(run.report.calls("Virtuals.main"), 1);
}

#[test]
fn finished_virtual_threads_leave_nothing_behind() {
    let Some(fixtures) = Fixtures::compile_for(21, "tests/calls/java21") else { return };
    let jpi = jpi();
    let trace_len = |waves| {
        let run = jpi.profile(newest_jdk(), &fixtures, &[], &["Virtuals", "100", waves]);
        run.trace.metadata().unwrap().len()
    };
    assert!(trace_len("500") < 2 * trace_len("5"));
}
