use std::path::PathBuf;
use std::sync::LazyLock;

use testkit::{Eclipse, Finished, Jdk, Jpi, finish, jdks, newest_jdk, skip};
use tptp_protocol::trace::{self, Event};

use crate::jpi;

static JAR: LazyLock<String> =
    LazyLock::new(|| finish(&mut jpi().command(&["api-jar"])).success().stdout.trim().into());
static CLASSES: LazyLock<PathBuf> = LazyLock::new(|| {
    let oldest = &jdks()[0];
    let release: &[&str] = if oldest.version == 8 { &[] } else { &["--release", "8"] };
    let sources = ["Stretches", "Older", "OlderPerTask", "Spans"].map(|name| format!("tests/live/api/{name}.java"));
    oldest.compile(&sources, &[&["-cp", &JAR], release].concat())
});

fn java(jpi: &Jpi, jdk: &Jdk, jar: &str, arguments: &[&str]) -> Finished {
    let mut java = jpi.java(jdk);
    java.env("LD_LIBRARY_PATH", jpi.path("home/lib")).arg("-cp").arg(format!("{}:{jar}", CLASSES.display()));
    finish(java.args(arguments)).success()
}

fn stretches(jpi: &Jpi, jdk: &Jdk, line: &str, arguments: &[&str]) -> Finished {
    let agent = format!("-agentpath:{}=JPIAgent:{line}", jpi.agent_path().display());
    let finished = java(jpi, jdk, &JAR, &[&["-Xcheck:jni", &agent, "Stretches"], arguments].concat());
    // JDK 8's launcher earns a warning for each of the program's arguments, with or without an agent.
    let warnings = if jdk.version == 8 { arguments.len() } else { 0 };
    assert!(finished.stdout.lines().count() <= warnings && !finished.stderr.contains("internal error"), "{finished:?}");
    finished
}

fn events(path: PathBuf) -> Vec<Event> {
    let mut events = Vec::new();
    trace::read(std::fs::File::open(path).unwrap(), |event| events.push(event)).unwrap();
    events
}

fn fragments(events: &[Event]) -> Vec<&str> {
    events.iter().filter_map(|event| if let Event::Fragment(it) = event { Some(it.xml.trim()) } else { None }).collect()
}

fn assert_is_balanced(events: &[Event]) {
    let mut depths = std::collections::HashMap::<i32, i64>::new();
    for event in events {
        match event {
            Event::MethodEntry(entry) => *depths.entry(entry.thread).or_default() += 1,
            Event::MethodExit(exit) => *depths.entry(exit.thread).or_default() -= 1,
            _ => {}
        }
        assert!(depths.values().all(|&depth| depth >= 0));
    }
    assert!(depths.values().all(|&depth| depth == 0));
}

#[test]
fn only_the_stretches_that_the_program_chose_are_in_the_trace() {
    let eclipse = Eclipse::find();
    let cases = [("flow", "Off", "trace.trcxml"), ("totals", "TRUE", "trace.trcbin")];
    for (jdk, (mode, binary, trace)) in jdks().iter().flat_map(|jdk| cases.map(|case| (jdk, case))) {
        let jpi = jpi();
        stretches(&jpi, jdk, "server=application", &["parts", mode, binary]);
        let (report, events) = (jpi.report(&jpi.path(trace)), events(jpi.path(trace)));
        let calls = ["leaf", "work", "around", "main"].map(|name| report.calls(&format!("Stretches.{name}")));
        assert_eq!(calls, [1203, 5, 2, 0], "JDK {} {mode}", jdk.version);
        assert!(report.list("methods").iter().all(|method| method["class"] == "Stretches"));
        assert_eq!(events.iter().any(|event| matches!(event, Event::MethodEntry(_))), mode == "flow");
        assert_eq!(fragments(&events), ["<phase name='grün &amp; blau'/>"]);
        assert_is_balanced(&events);
        if let Some(eclipse) = eclipse.as_ref().filter(|_| jdk.version == newest_jdk().version) {
            let model = testkit::Report(eclipse.load(&jpi.path(trace)));
            assert_eq!(model.calls("Stretches.leaf"), 1203, "{mode}");
        }
    }
}

#[test]
fn mistakes_are_refused_and_change_nothing() {
    let jpi = jpi();
    let said = stretches(&jpi, newest_jdk(), "server=application,file=t.trcxml;CGProf", &["mistakes"]).stderr;
    assert_eq!(said.matches("runGC is refused").count(), 1, "{said}");
    assert_eq!(jpi.report(&jpi.path("t.trcxml")).calls("Stretches.leaf"), 3);
}

#[test]
fn a_security_manager_need_grant_nothing() {
    // JDK 24 has none.
    for jdk in jdks().iter().filter(|jdk| jdk.version < 24) {
        let jpi = jpi();
        let agent = format!("-agentpath:{}=JPIAgent:server=application", jpi.agent_path().display());
        let said = java(&jpi, jdk, &JAR, &["-Djava.security.manager", &agent, "Stretches", "guarded"]).stderr;
        assert!(!said.contains("jpi"), "JDK {}: {said}", jdk.version);
        assert_eq!(jpi.report(&jpi.path("trace.trcxml")).calls("Stretches.leaf"), 300);
    }
}

#[test]
fn a_loop_that_is_left_in_the_interpreter_is_named() {
    let said = stretches(&jpi(), newest_jdk(), "server=application", &["loop"]).stderr;
    assert!(said.contains("is busy in a call of Stretches.spin"), "{said}");
}

#[test]
fn new_settings_let_no_call_into_a_pause() {
    let jpi = jpi();
    stretches(&jpi, newest_jdk(), "server=application", &["pause"]);
    assert_eq!(jpi.report(&jpi.path("trace.trcxml")).calls("Stretches.leaf"), 3);
}

#[test]
fn the_program_queries_its_own_profile() {
    for jdk in jdks() {
        stretches(&jpi(), jdk, "server=application", &["queries"]);
    }
}

#[test]
fn heap_modes_hold_back_frees_while_collection_is_disabled() {
    for jdk in [&jdks()[0], newest_jdk()] {
        stretches(&jpi(), jdk, "server=application", &["objects"]);
    }
}

#[test]
fn cycles_under_load_change_no_result_and_count_exactly() {
    for jdk in [&jdks()[0], newest_jdk()] {
        let jpi = jpi();
        stretches(&jpi, jdk, "server=application,format=binary", &["cycles", "40"]);
        assert_eq!(jpi.report(&jpi.path("trace.trcbin")).calls("Stretches.counted"), 40);
        assert_is_balanced(&events(jpi.path("trace.trcbin")));
    }
}

#[test]
fn without_application_mode_both_classes_say_so() {
    let (jpi, jdk) = (jpi(), newest_jdk());
    java(&jpi, jdk, &JAR, &["Stretches", "absent", "agent is not loaded"]);
    stretches(&jpi, jdk, "server=standalone;CGProf", &["absent", "not in application mode"]);
    assert!(java(&jpi, jdk, &JAR, &["Older"]).stdout.contains("agent is not loaded"));
    assert!(std::path::Path::new(&JAR.replace(".jar", "-javadoc.jar")).is_file());
}

#[test]
fn a_thread_that_asks_for_its_own_calls_is_never_in_a_crowd() {
    let jpi = jpi();
    finish(&mut jpi.command(&["install", "home"])).success();
    java(&jpi, newest_jdk(), &JAR, &["-XrunpiAgent:server=application", "OlderPerTask"]);
    assert_eq!(jpi.report(&jpi.path("trace.trcxml")).calls("Older.leaf"), 120);
}

#[test]
fn a_program_for_tptps_older_class_runs_with_either_jar() {
    let jars = std::env::var_os("TPTP_JARS").into_iter().flat_map(|folder| std::fs::read_dir(folder).unwrap());
    let eclipses =
        jars.map(|entry| entry.unwrap().path().display().to_string()).find(|jar| jar.ends_with("hcframe.jar"));
    if eclipses.is_none() {
        skip("TPTP_JARS has no hcframe.jar");
    }
    let jpi = jpi();
    finish(&mut jpi.command(&["install", "home"])).success();
    for (jdk, jar) in
        [&jdks()[0], newest_jdk()].into_iter().flat_map(|jdk| eclipses.iter().chain([&*JAR]).map(move |jar| (jdk, jar)))
    {
        let finished = java(&jpi, jdk, jar, &["-XrunpiAgent:server=application", "Older", "3"]);
        assert_eq!(finished.stdout, "0 2 true true\n", "JDK {} {jar}: {finished:?}", jdk.version);
        let (report, events) = (jpi.report(&jpi.path("trace.trcxml")), events(jpi.path("trace.trcxml")));
        assert_eq!((report.calls("Older.leaf"), fragments(&events)), (210, vec!["<older/>"]));
        let parcels = report.list("allocations").iter().find(|it| it["class"] == "Older$Parcel").unwrap();
        assert_eq!([&parcels["objects"], &parcels["live_objects"]], [3, 1]);
        assert!(events.iter().any(|it| matches!(it, Event::HeapDumpDef(it) if it.name == "packed" && it.base_ns > 0)));
    }
    // Eclipse's class loads the library itself, so here it is there and never started.
    eclipses.inspect(|jar| assert!(java(&jpi, newest_jdk(), jar, &["Older"]).stdout.contains("server=application")));
}

#[test]
fn a_rule_judges_a_call_that_is_cut_through_or_says_that_it_could_not() {
    let (jpi, jdk) = (jpi(), newest_jdk());
    std::fs::write(jpi.path("r"), "Spans.ruled takes over 1 h\nSpans.ruled allocates over 1 MB").unwrap();
    let agent = format!("-agentpath:{}=JPIAgent:server=application,rules=r,file=t.trcbin", jpi.agent_path().display());
    let results = |scenario| {
        java(&jpi, jdk, &JAR, &["-Xss512k", &agent, "Spans", scenario]);
        let rules = jpi.report(&jpi.path("t.trcbin")).list("rules").to_vec();
        assert!(rules.len() == 2 && rules.iter().all(|rule| rule["breaches"] == 0), "{scenario}: {rules:?}");
        rules
    };
    results("pauses");
    results("overflow");
    assert!(results("end").iter().all(|rule| rule["measured"] == 2 && rule["gap"].is_null()));
    let gaps = [("pause", "when a pause began"), ("deep", "was running before"), ("virtual", "a virtual thread")];
    for (scenario, gap) in gaps.into_iter().filter(|&(scenario, _)| scenario != "virtual" || jdk.version >= 21) {
        let rules = results(scenario);
        assert!(rules.iter().all(|rule| rule["gap"].to_string().contains(gap)), "{scenario}: {rules:?}");
    }
}
