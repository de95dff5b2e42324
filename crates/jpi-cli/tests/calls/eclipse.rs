use serde_json::Value;
use testkit::{Eclipse, finish, newest_jdk};

use crate::{fixtures, jpi};

pub fn eclipse_method<'a>(model: &'a Value, class: &str, name: &str) -> &'a Value {
    let methods = model["methods"].as_array().unwrap();
    methods.iter().find(|method| method["class"] == class && method["name"] == name).unwrap()
}

#[test]
fn eclipse_reads_both_modes_in_both_formats_and_after_conversion() {
    let Some(eclipse) = Eclipse::find() else { return };
    for (mode, kind) in [(&[][..], "EXEC_STATS"), (&["--exec-details"], "EXEC_FLOW")] {
        for (written, converted) in [("a.trcxml", "b.trcbin"), ("a.trcbin", "b.trcxml")] {
            let jpi = jpi();
            let program = ["-cp", &fixtures().classes.display().to_string(), "Fibs", "15", "2"];
            finish(&mut jpi.run(newest_jdk(), &[mode, &["-o", written]].concat(), &program)).success();
            finish(&mut jpi.command(&["convert", written, converted])).success();
            for trace in [written, converted] {
                let model = eclipse.load(&jpi.path(trace));
                let fib = eclipse_method(&model, "Fibs", "fib");
                assert_eq!(fib["calls"], 2 * 1973, "{trace} {mode:?}");
                assert_eq!(fib["callers"]["Fibs.fib"], 2 * 1972, "{trace} {mode:?}");
                assert_eq!(model["agent"]["profile_kind"], kind);
                let mut threads: Vec<&str> =
                    model["threads"].as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap()).collect();
                threads.sort_unstable();
                assert_eq!(threads, ["main", "wörker <0> & \"co\"", "wörker <1> & \"co\""]);
                let main_ns = eclipse_method(&model, "Fibs", "main")["base_ns"].as_i64().unwrap();
                assert!(main_ns.abs_diff(jpi.report(&jpi.path(trace)).figure("Fibs.main", "self_ns")) < 1000);
            }
        }
    }
}

#[test]
fn eclipse_sees_exact_callers_in_a_folded_tree() {
    let Some(eclipse) = Eclipse::find() else { return };
    let jpi = jpi();
    let run = jpi.profile(newest_jdk(), &fixtures(), &["--exclude", "Maze#walk", "--contexts", "500"], &["Maze", "1"]);
    let model = eclipse.load(&run.trace);
    for (caller, method) in [("Maze.m0", "m1"), ("Maze.m4", "m4"), ("Maze.m5", "m6")] {
        let (theirs, name) = (eclipse_method(&model, "Maze", method), format!("Maze.{method}"));
        assert_eq!(theirs["calls"], run.report.calls(&name));
        assert_eq!(theirs["callers"][caller], run.report.calls_from(caller, &name));
    }
}
