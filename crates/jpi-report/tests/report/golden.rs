//! The report agrees with the models that Eclipse's loaders build.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use testkit::Eclipse;

use crate::{find, golden, items, load, pick};

const GOLDEN: [&str; 5] = ["calls", "aggregated", "aggregated-replace", "heap", "threads"];

pub fn assert_agrees(report: &Value, model: &Value, case: &str) {
    let jvm_name = |name: &Value| name.as_str().unwrap().replace("-init-", "<init>");
    let called: Vec<&Value> = items(&model["methods"]).iter().filter(|method| method["calls"] != 0).collect();
    assert_eq!(items(&report["methods"]).len(), called.len(), "{case}");
    for theirs in called {
        let is_it = |ours: &&Value| ours["class"] == theirs["class"] && ours["name"] == jvm_name(&theirs["name"]);
        let ours = items(&report["methods"]).iter().find(is_it).unwrap();
        assert_eq!(
            pick(ours, &["signature", "calls", "self_ns", "total_ns", "cpu_ns"]),
            pick(theirs, &["signature", "calls", "base_ns", "cumulative_ns", "cpu_ns"]),
            "{case}: {theirs}"
        );
        let caller = |edge: &Value| {
            (format!("{}.{}", edge["class"].as_str().unwrap(), jvm_name(&edge["name"])), edge["calls"].clone())
        };
        let callers: BTreeMap<String, Value> = items(&ours["callers"]).iter().map(caller).collect();
        let expected = theirs["callers"].as_object().unwrap().iter().filter(|(name, _)| !name.is_empty());
        assert_eq!(callers, expected.map(|(name, calls)| (jvm_name(&json!(name)), calls.clone())).collect(), "{case}");
    }
    if model["agent"]["profile_kind"] != "THREAD_CONTENTION" {
        for theirs in items(&model["classes"]).iter().filter(|class| class["total_instances"] != 0) {
            assert_eq!(
                pick(
                    find(&report["allocations"], "class", theirs["name"].as_str().unwrap()),
                    &["objects", "live_objects", "bytes", "live_bytes"]
                ),
                pick(theirs, &["total_instances", "live_instances", "total_bytes", "live_bytes"]),
                "{case}"
            );
            for site in items(&theirs["sites"]) {
                let is_it = |ours: &&Value| ours["class"] == theirs["name"] && ours["line"] == site["line"];
                assert_eq!(
                    items(&report["allocation_sites"]).iter().find(is_it).unwrap()["objects"],
                    site["objects"],
                    "{case}"
                );
            }
        }
    }
    for theirs in items(&model["threads"]) {
        assert_eq!(
            find(&report["threads"], "name", theirs["name"].as_str().unwrap())["start_ns"],
            theirs["start_ns"],
            "{case}"
        );
    }
    assert_eq!(report["gc"]["collections"], items(&model["gc"]).len() / 2, "{case}");
}

fn expected(name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(golden(&format!("{name}.expected.json"))).unwrap()).unwrap()
}

#[test]
fn golden_traces_give_what_eclipse_gave() {
    for name in GOLDEN {
        for file in [format!("{name}.trcxml"), format!("{name}.trcbin")] {
            let report = crate::json(&load(&golden(&file)));
            assert_agrees(&report, &expected(name), &file);
            assert_eq!(report["cut"], false);
        }
    }
}

#[test]
fn the_golden_thread_trace_gives_its_stalls() {
    let report = crate::json(&load(&golden("threads.trcxml")));
    let lock = find(&report["monitors"], "class", "demo.Lock");
    assert_eq!(pick(lock, &["contended", "blocked_ns", "waits", "waited_ns"]), json!([1, 31_250_000, 1, 46_875_000]));
    assert_eq!(find(&report["threads"], "name", "worker")["slept_ns"], 125_000_000);
    assert_eq!(report["allocations"], json!([]), "its objects only name monitors");
}

#[test]
fn sessions_that_eclipse_saves_give_the_same_figures() {
    let Some(eclipse) = Eclipse::find() else { return };
    let saved = tempfile::NamedTempFile::new().unwrap();
    // Mode 3 keeps totals only, and mode 0 no objects.
    for (name, mode) in
        [("calls", "2"), ("calls", "3"), ("aggregated", "2"), ("heap", "2"), ("heap", "0"), ("threads", "2")]
    {
        let trace = golden(&format!("{name}.trcxml"));
        let run = eclipse
            .driver("LoadTrace")
            .args(["--mode", mode, "--save"])
            .arg(saved.path())
            .arg(&trace)
            .output()
            .unwrap();
        let model: Value = serde_json::from_slice(&run.stdout).unwrap();
        assert_eq!(model["errors"], json!([]));
        let report = crate::json(&load(saved.path()));
        assert_agrees(&report, &model, &format!("{name} in mode {mode}"));
        assert_eq!(report["monitors"], crate::json(&load(&trace))["monitors"]);
    }
}

#[test]
fn a_calls_overhead_includes_that_of_its_callees() {
    let Some(eclipse) = Eclipse::find() else { return };
    let mut xml = std::fs::read_to_string(golden("calls.trcxml")).unwrap();
    for (exit_time, overhead) in [("046875000", "0.001000000"), ("250000000", "0.020000000")] {
        let time = format!("time=\"1700000000.{exit_time}\"");
        xml = xml.replace(&time, &format!("{time} overhead=\"{overhead}\""));
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, xml).unwrap();
    let report = crate::json(&load(file.path()));
    assert_eq!(report["methods"][0]["self_ns"], 121_625_000);
    assert_agrees(&report, &eclipse.load(file.path()), "overhead");
}
