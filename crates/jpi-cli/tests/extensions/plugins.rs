//! `jpi run --plugin`, and plug-ins on the agent line.

use std::fs;
use std::sync::LazyLock;

use testkit::{Jpi, Report, finish, jdks, newest_jdk};

use crate::builds::{self, in_repository};
use crate::probes::assert_compiled;
use crate::{FIXTURES, jpi};

const RUST_EXAMPLE: &str = "examples/method-watch";
const C_EXAMPLE: &str = "examples/call-count/call_count.c";
const FIB_25_CALLS: i64 = 242_785;

static METHOD_WATCH: LazyLock<String> = LazyLock::new(|| builds::rust(RUST_EXAMPLE));
pub static WITNESS: LazyLock<String> = LazyLock::new(|| builds::rust("crates/jpi-cli/tests/extensions/witness"));

fn call_count(jpi: &Jpi) -> String {
    builds::c(&in_repository(C_EXAMPLE), &jpi.path("libcall_count.so"))
}

pub fn figure(report: &Report, subject: &str, name: &str) -> i64 {
    let rows = report.list("plugins").iter().filter(|row| row["subject"] == subject);
    rows.filter_map(|row| row["figures"][name].as_i64()).sum()
}

#[test]
fn both_examples_count_exactly_beside_each_other_and_a_built_in_profiler() {
    let jpi = jpi();
    let in_c = format!("{}:threads=worker*", call_count(&jpi));
    for jdk in jdks() {
        let options = ["--plugin", &METHOD_WATCH, "--plugin", &in_c, "--profiler", "cpu"];
        let report = jpi.profile(jdk, &FIXTURES, &options, &["-Xverify:all", "Crowd"]).report;
        for (subject, name, expected) in [
            ("Crowd.fib", "calls", 4 * FIB_25_CALLS),
            ("Crowd.make", "objects", 200_000),
            ("Crowd.make", "bytes", 200_000 * 64),
            ("Crowd.main", "objects", 12),
            ("worker 0", "calls", FIB_25_CALLS + 2),
            ("worker 3", "calls", FIB_25_CALLS + 2),
            ("worker 3", "depth", 26),
            ("main", "calls", 0),
        ] {
            assert_eq!(figure(&report, subject, name), expected, "JDK {}: {name} of {subject}", jdk.version);
        }
        assert_eq!(report.calls("Crowd.fib"), 4 * FIB_25_CALLS);
        // Its call is still open as the JVM ends.
        assert!((1..240_000_000_000).contains(&figure(&report, "Crowd.main", "self_ns")));
    }
    let text = finish(&mut jpi.command(&["report", "trace.trcbin"])).success().stdout;
    assert!(text.contains("Plug-in method_watch") && text.contains("Plug-in call_count"), "{text}");
}

#[test]
fn a_real_library_verifies_under_two_plugins_and_every_probing_profiler() {
    let Some(jar) = testkit::system_jar("js.jar") else { return };
    let (jpi, jar) = (jpi(), jar.to_str().unwrap());
    let class_path = format!("{}:{jar}", FIXTURES.class_path());
    let arguments = ["-Xverify:all", "-XX:TieredStopAtLevel=1", "-cp", &class_path, "VerifyAll", jar];
    let second = format!("{}:only=org.mozilla", *METHOD_WATCH);
    let options = ["--plugin", &METHOD_WATCH, "--plugin", &second, "--profiler", "cpu,heap,thread"];
    let bare = finish(jpi.java(newest_jdk()).args(arguments)).success();
    assert_eq!(jpi.profile(newest_jdk(), &FIXTURES, &options, &arguments).stdout, bare.stdout);
}

#[test]
fn the_summary_has_a_lone_plug_ins_figures() {
    let jpi = jpi();
    let mut command = jpi.run(newest_jdk(), &["--plugin", &call_count(&jpi)], &["-cp", FIXTURES.class_path(), "Crowd"]);
    let run = finish(&mut command).success();
    assert!(run.stderr.contains("worker 0"), "{run:?}");
}

#[test]
fn a_method_with_monitors_is_still_compiled() {
    for jdk in [&jdks()[0], newest_jdk()] {
        assert_compiled(jdk, &["--plugin", &METHOD_WATCH]);
    }
}

#[test]
fn the_examples_are_short() {
    for source in [&format!("{RUST_EXAMPLE}/src/lib.rs"), C_EXAMPLE] {
        assert!(fs::read_to_string(in_repository(source)).unwrap().lines().count() < 80, "{source}");
    }
}

#[test]
fn virtual_threads_lose_no_call() {
    let Some(jdk) = testkit::jdk(25) else { return };
    let plugin = format!("{}:only=Crowd#fib", *METHOD_WATCH);
    let report = jpi().profile(jdk, &FIXTURES, &["--plugin", &plugin], &["Crowd", "virtual"]).report;
    assert_eq!(figure(&report, "Crowd.fib", "calls"), 4 * FIB_25_CALLS + 2000 * 2 * 15);
    assert_eq!(report.list("plugins").len(), 1);
}

#[test]
fn a_threads_events_come_in_order_with_their_details() {
    let groups = ["Calls", "Allocations", "ThreadStart", "ThreadEnd", "MonitorWait", "ClassPrepare", "GcFinish"];
    let plugin = format!("{}:threads=tell*,want={}", *WITNESS, groups.join(",want="));
    // The first nap turns calls off, which ends the open ones; the second turns them on again.
    let expected = " [start teller] Story.run( [Story$Base] [Story$Derived] Story$Derived.<init>( Story$Base.<init>( \
                    +java.lang.IllegalStateException:SIZE!)!) Story.tick() +[[I:24 +[I:32 +[I:32 Story.nap( \
                    [wait 2 on java.lang.String at nap:23])) [wait 3 on java.lang.String at nap:23] Story.tick() [end]\n";
    for jdk in [&jdks()[0], newest_jdk()] {
        let profiled =
            jpi().profile(jdk, &FIXTURES, &["--plugin", &plugin], &["-Xverify:all", "-Xcheck:jni", "-Xmx64m", "Story"]);
        assert_eq!(profiled.stdout, expected.replace("SIZE", if jdk.version == 8 { "32" } else { "40" }));
        assert!(figure(&profiled.report, "JVM", "collections") >= 1);
        assert!(profiled.report.list("warnings").contains(&"witness: started".into()));
    }
}

#[test]
fn a_plugin_that_panics_is_turned_off_and_the_rest_goes_on() {
    let broken = format!("{}:want=Calls,panic=batch", *WITNESS);
    let profiled =
        jpi().profile(newest_jdk(), &FIXTURES, &["--plugin", &broken, "--plugin", &METHOD_WATCH], &["Crowd"]);
    let complaint = "the plug-in witness is turned off, and its figures are incomplete: it panicked";
    assert_eq!(profiled.stderr.matches(complaint).count(), 1, "{}", profiled.stderr);
    assert!(profiled.report.list("warnings").iter().any(|it| it.as_str().unwrap().contains(complaint)));
    assert_eq!(figure(&profiled.report, "Crowd.fib", "calls"), 4 * FIB_25_CALLS);
}

#[test]
fn a_plugin_is_found_by_its_name_on_the_agent_line() {
    let jpi = jpi();
    call_count(&jpi);
    let agent = format!("-agentpath:{}=JPIAgent:server=standalone;call_count:threads=main", jpi.agent_path().display());
    let mut java = jpi.java(newest_jdk());
    finish(java.env("LD_LIBRARY_PATH", jpi.path("")).args([&agent, "-cp", FIXTURES.class_path(), "Shop"])).success();
    assert_eq!(figure(&jpi.report(&jpi.path("trace.trcxml")), "main", "calls"), 6);
}

#[test]
fn a_plugin_that_cannot_start_stops_the_program_and_says_why() {
    let jpi = jpi();
    let from_c = |name: &str, code: &str| {
        fs::write(jpi.path("plugin.c"), code).unwrap();
        builds::c(&jpi.path("plugin.c"), &jpi.path(name))
    };
    let newer = from_c("libnewer.so", "const void *jpi_plugin(void) { static const unsigned v = 99; return &v; }");
    for (section, complaint) in [
        ("CGProff".to_owned(), "unknown profiler `CGProff`: it is none of CGProf"),
        ("A:library=absent.so".to_owned(), "cannot load the plug-in A: ./absent.so: cannot open"),
        (format!("A:library={}", from_c("libother.so", "int other;")), "has no function `jpi_plugin`"),
        (format!("A:library={newer}"), "built for version 99 of the plug-in ABI, and this jpi has version 1"),
        (format!("A:library={},x=1", call_count(&jpi)), "A refuses to start: its only option is threads=PATTERN"),
        (format!("A:library={},x=1", *METHOD_WATCH), "no use for the option `x`; it takes only"),
        (format!("A:library={},panic=create", *WITNESS), "A refuses to start: it panicked"),
    ] {
        let agent = format!("-agentpath:{}=JPIAgent:server=standalone;{section}", jpi.agent_path().display());
        let ran = finish(jpi.java(newest_jdk()).args([&agent, "-cp", FIXTURES.class_path(), "Shop"]));
        assert_eq!((ran.status.code(), &*ran.stdout), (Some(1), ""), "{section}");
        assert!(ran.stderr.contains(complaint), "{section}: {}", ran.stderr);
    }
}
