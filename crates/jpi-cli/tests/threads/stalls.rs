use serde_json::{Value, json};
use testkit::{Eclipse, Report, finish, jdks, newest_jdk};
use tptp_protocol::trace::{Event, STALL_EVENTS_KEY};

use crate::{JAVA, JAVA_21, assert_near, jpi, printed, sum};

fn check_known_answers(report: &Report, stdout: &str, what: &str) {
    let total = |key, fields| sum(report.list("stalls"), key, fields);
    let door = json!({"kind": "monitor", "class": "Stalls$Door", "thread": "visitor", "owner": "main"});
    let lock = json!({"kind": "lock", "thread": "locker", "owner": "main"});
    let sleep = json!({"kind": "sleep", "thread": "main"});
    for (name, fields, count) in [("monitor", door, 3), ("lock", lock, 1), ("sleep", sleep, 5)] {
        assert_eq!(total("count", fields.clone()), count, "{what}: {name}");
        assert_near(total("ns", fields), printed(stdout, name), 5, &format!("{what}: {name}"));
    }
    for (fields, count) in [
        (json!({"kind": "wait", "class": "Stalls$Bell"}), 1),
        (json!({"kind": "notify", "class": "Stalls$Bell", "thread": "main"}), 1),
        (json!({"kind": "sleep", "thread": "dozer"}), 1),
        (json!({"kind": "interrupt", "thread": "main"}), 1),
        (json!({"kind": "start", "thread": "main", "class": "java.lang.Thread"}), 7),
    ] {
        assert_eq!(total("count", fields.clone()), count, "{what}: {fields}");
    }
    assert!(total("ns", json!({"kind": "join", "thread": "main"})) >= 30_000_000, "{what}");
    assert_eq!(sum(report.list("monitors"), "contended", json!({"class": "Stalls$Door"})), 3, "{what}");
    let blocked = report.list("stalls").iter().find(|stall| stall["class"] == "Stalls$Door").unwrap();
    assert!(blocked["stack"][0].as_str().unwrap().starts_with("Stalls.enterDoor:3"), "{what}: {blocked}");
    let text = report.0.to_string();
    assert!(!text.contains("jpi-") && !text.contains("Jpi"), "{what}: the profiler shows itself");
    assert_eq!(["interrupted", "refused", "threads"].map(|name| printed(stdout, name)), [1; 3], "{what}");
}

#[test]
fn each_kind_of_stall_has_its_count_time_owner_and_stack() {
    for jdk in jdks() {
        let run = jpi().profile(jdk, &JAVA, &["--profiler", "thread"], &["-Xverify:all", "-Xcheck:jni", "Stalls"]);
        check_known_answers(&run.report, &run.stdout, &format!("JDK {}", jdk.version));
        assert!(!run.stdout.contains("WARNING") && !run.stdout.contains("warning"), "{}", run.stdout);
        assert_eq!(run.report.0["allocations"], json!([]));
    }
}

#[test]
fn the_call_profiler_beside_it_changes_nothing() {
    let run = jpi().profile(newest_jdk(), &JAVA, &["--profiler", "cpu,thread"], &["-Xverify:all", "Stalls"]);
    check_known_answers(&run.report, &run.stdout, "with cpu");
    assert_eq!(run.report.calls("Stalls.enterDoor"), 3);
}

#[test]
fn eclipse_shows_the_events_of_a_tptp_line() {
    let (jpi, eclipse) = (jpi(), Eclipse::find());
    for (jdk, file) in [(&jdks()[0], "t.trcxml"), (newest_jdk(), "t.trcbin")] {
        let line = format!(
            "-agentpath:{}=JPIAgent:server=standalone,file={file};ThreadProf:contention=true",
            jpi.agent_path().display()
        );
        let run = finish(jpi.java(jdk).args([&line, "-cp", JAVA.class_path(), "Stalls"])).success();
        check_known_answers(&jpi.report(&jpi.path(file)), &run.stdout, file);
        let Some(model) = eclipse.as_ref().map(|eclipse| eclipse.load(&jpi.path(file))) else { continue };
        assert_eq!(model["agent"]["profile_kind"], "THREAD_CONTENTION");
        // Each event of a type, with the time to the thread's next one.
        let events = |name: &str, kind: &str| -> Vec<(Value, i64)> {
            let threads = model["threads"].as_array().unwrap().iter().filter(|thread| thread["name"] == name);
            let pairs = threads.flat_map(|thread| thread["events"].as_array().unwrap().windows(2));
            let time = |event: &Value| event["time_ns"].as_i64().unwrap();
            pairs
                .filter(|pair| pair[0]["type"] == kind)
                .map(|pair| (pair[0].clone(), time(&pair[1]) - time(&pair[0])))
                .collect()
        };
        let says = |event: &Value, key: &str, start: &str| event[key].as_str().is_some_and(|it| it.starts_with(start));
        let mut door = events("visitor", "WaitingForLock");
        door.retain(|(event, _)| says(event, "lockedObject", "Stalls$Door#") && event["lockingThread"] == "main");
        assert_eq!(door.len(), 3, "{file}: {model}");
        assert_eq!(door[0].0["callStackDumpMethods"][0], "Stalls.enterDoor");
        assert_near(door.iter().map(|(_, ns)| ns).sum(), printed(&run.stdout, "monitor"), 5, file);
        assert_near(events("locker", "WaitingForLock")[0].1, printed(&run.stdout, "lock"), 5, file);
        assert!(says(&events("listener", "WaitingForObject")[0].0, "objectWaitingFor", "Stalls$Bell#"));
        assert_eq!(events("main", "NotifyAll")[0].0["wakes"], json!(["listener"]), "{file}");
        assert_eq!(events("main", "Sleeping").len(), 5, "{file}");
        assert_eq!(events("main", "StartThread").last().unwrap().0["startedThread"], "joined", "{file}");
        assert_eq!(events("main", "InterruptThread").len(), 1, "{file}");
        assert!(events("main", "WaitingForObject").last().unwrap().1 >= 30_000_000, "{file}: the join is lost");
    }
}

#[test]
fn a_storm_of_contention_is_counted_and_changes_no_result() {
    for jdk in jdks() {
        let run =
            jpi().profile(jdk, &JAVA, &["--profiler", "thread", "--exec-details", "--exclude", "Storm"], &["Storm"]);
        assert_eq!(printed(&run.stdout, "total"), 80_200);
        assert_eq!(sum(run.report.list("monitors"), "notifies", json!({"class": "Storm (class)"})), 80_200);
        assert_eq!(sum(run.report.list("stalls"), "count", json!({"kind": "start", "class": "java.lang.Thread"})), 208);
        assert_eq!(run.report.0["deadlocks"], json!([]));
    }
}

#[test]
fn virtual_threads_are_summed_in_bounded_memory_and_pinning_is_found() {
    let Some(java) = JAVA_21.as_ref() else { return };
    for jdk in jdks().iter().filter(|jdk| jdk.version >= 21) {
        let arguments = ["-Xms48m", "-Xmx48m", "-XX:+AlwaysPreTouch", "-XX:TieredStopAtLevel=1", "Virtual", "100000"];
        let run = jpi().profile(jdk, java, &["--profiler", "thread"], &arguments);
        let (stalls, what) = (run.report.list("stalls"), format!("JDK {}", jdk.version));
        let sleeps = |pinned| json!({"kind": "sleep", "thread": "virtual threads", "pinned": pinned});
        assert_eq!([false, true].map(|pinned| sum(stalls, "count", sleeps(pinned))), [100_000, 1], "{what}");
        assert!(sum(stalls, "ns", sleeps(true)) >= 100_000_000, "{what}");
        assert_eq!(sum(stalls, "count", json!({"kind": "start", "class": "java.lang.VirtualThread"})), 100_001);
        assert!(printed(&run.stdout, "end_kb") - printed(&run.stdout, "half_kb") < 4000, "{what}: {}", run.stdout);
        assert!(run.report.list("threads").len() < 100, "{what}");
    }
}

#[test]
fn idle_threads_do_not_fill_the_trace_and_the_totals_keep_every_stall() {
    let jpi = jpi();
    let run = jpi.profile(testkit::newest_jdk(), &JAVA, &["--profiler", "thread"], &["Pool"]);
    let (mut events, mut parks, mut shortest_ns) = (0, 0, 0);
    tptp_protocol::trace::read(std::fs::File::open(&run.trace).unwrap(), |event| match event {
        Event::MonWait(_) => events += 1,
        Event::Stalls(stalls) if stalls.kind == "park" && stalls.class == "java.lang.Object" => parks += stalls.count,
        Event::TraceOption(option) if option.key == STALL_EVENTS_KEY => shortest_ns = option.value.parse().unwrap(),
        _ => {}
    })
    .unwrap();
    assert_eq!(parks, 10_000);
    assert!((1000..6000).contains(&events), "{events}");
    assert_eq!(shortest_ns, 10_000_000 << (events / 1000));
}
