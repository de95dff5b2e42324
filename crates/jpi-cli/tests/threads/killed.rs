//! The files of JVMs that never end by themselves.

use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::json;
use testkit::{Eclipse, Jpi, Report, newest_jdk};

use crate::{JAVA, jpi, sum};

/// Kills the program with SIGKILL once its file `is_ready`, and returns what that then holds.
fn killed(jpi: &Jpi, file: &str, profilers: &str, main: &str, is_ready: impl Fn(&Report) -> bool) -> Report {
    let line = format!("-agentpath:{}=JPIAgent:server=standalone,file={file};{profilers}", jpi.agent_path().display());
    let mut java = jpi.java(newest_jdk());
    java.args([&line, "-cp", JAVA.class_path(), main]).stdout(Stdio::null()).stderr(Stdio::null());
    let (mut child, deadline) = (java.spawn().unwrap(), Instant::now() + Duration::from_secs(60));
    while Instant::now() < deadline && !(jpi.path(file).exists() && is_ready(&jpi.report(&jpi.path(file)))) {
        std::thread::sleep(Duration::from_millis(500));
    }
    child.kill().and_then(|()| child.wait()).unwrap();
    let report = jpi.report(&jpi.path(file));
    assert!(is_ready(&report) && report.0["cut"] == true, "{file}: {}", report.0);
    report
}

#[test]
fn eclipse_loads_the_objects_and_threads_of_a_killed_jvm() {
    let Some(eclipse) = Eclipse::find() else { return };
    let (jpi, fork) = (jpi(), json!({"class": "Deadlock$Fork"}));
    for file in ["t.trcxml", "t.trcbin"] {
        killed(&jpi, file, "HeapProf:allocsites=true;ThreadProf", "Deadlock", |report| {
            report.list("deadlocks").len() == 1 && sum(report.list("allocations"), "objects", fork.clone()) == 1
        });
        let model = eclipse.load(&jpi.path(file));
        let classes = model["classes"].as_array().unwrap();
        assert_eq!(sum(classes, "live_instances", json!({"name": "Deadlock$Fork"})), 1, "{file}");
        for (name, owner) in [("left", "right"), ("right", "left")] {
            let thread = model["threads"].as_array().unwrap().iter().find(|thread| thread["name"] == name).unwrap();
            let last = thread["events"].as_array().unwrap().last().unwrap();
            assert_eq!([&last["type"], &last["lockingThread"]], ["WaitingForLock", owner], "{file}: {thread}");
        }
    }
}

#[test]
fn a_file_does_not_grow_while_a_program_repeats_itself() {
    let (jpi, sleeps) = (jpi(), json!({"kind": "sleep", "thread": "main"}));
    let report = killed(&jpi, "t.trcxml", "ThreadProf:events=long;SampleProf", "Idle", |report| {
        sum(report.list("stalls"), "ns", sleeps.clone()) > 4_000_000_000
    });
    let slept_ns = sum(report.list("stalls"), "ns", sleeps);
    let sampled = report.0["samples"]["threads"].as_array().unwrap().iter().find(|it| it["name"] == "main").unwrap();
    crate::assert_near(sampled["total"]["wall_ns"].as_i64().unwrap(), slept_ns, 35, "wall-clock samples");
    let trace = std::fs::read_to_string(jpi.path("t.trcxml")).unwrap();
    assert_eq!(trace.matches("<jpiStalls").count(), report.list("stalls").len());
    let samples = trace.lines().filter(|line| line.starts_with("<jpiSamples"));
    let mut places: Vec<&str> = samples.filter_map(|line| line.split(" wallNs").next()).collect();
    places.sort();
    assert!(!places.is_empty() && places.windows(2).all(|pair| pair[0] != pair[1]), "{places:?}");
}
