//! The program goes on, or ends, as it would have, and the trace holds what it can.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;

use testkit::{Report, finish, jdk, newest_jdk};

use crate::{ALL, JAVA, jpi, shell, sum};

#[test]
fn a_kill_9_leaves_every_profilers_totals() {
    for (profilers, name) in [(ALL, "t.trcbin"), ("heap,thread,vm,sample", "t.trcxml")] {
        let jpi = jpi();
        let options = ["-q", "-o", name, "--profiler", profilers];
        let mut command = jpi.run(newest_jdk(), &options, &["-cp", JAVA.class_path(), "Hung", "500"]);
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let pid = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let figures = |report: &Report| {
            [
                sum(report.list("allocations"), "objects", ("class", "Hung$Crumb")) == 5000,
                sum(report.list("stalls"), "ns", ("thread", "blocked")) > 1_000_000_000,
                report.0["gc"]["collections"].as_i64() > Some(0),
                report.0["samples"].to_string().contains("\"blocked\""),
            ]
        };
        let _ = (0..30).any(|_| {
            std::thread::sleep(Duration::from_millis(500));
            jpi.path(name).exists() && figures(&jpi.report(&jpi.path(name))) == [true; 4]
        });
        finish(Command::new("sh").args(["-c", &format!("kill -9 {pid}")])).success();
        child.wait().unwrap();
        let report = jpi.report(&jpi.path(name));
        assert_eq!((figures(&report), &report.0["cut"]), ([true; 4], &true.into()), "{profilers}");
    }
}

#[test]
fn a_killed_run_lasts_until_its_totals_were_saved() {
    let script = r#"java "-agentpath:$(jpi agent-path)=JPIAgent:server=standalone,file=t.trcxml;CGProf" Hung 0 &
        sleep 3; kill -9 $!; wait"#;
    let jpi = jpi();
    finish(&mut shell(&jpi, &[], script)).success();
    let report = jpi.report(&jpi.path("t.trcxml"));
    assert!(report.0["duration_ns"].as_i64() >= Some(report.figure("Hung.main", "total_ns")), "{}", report.0);
}

#[test]
fn a_full_heap_is_the_programs_own_affair() {
    for (release, collector) in [(8, "-XX:+UseSerialGC"), (25, "-XX:+UseG1GC")] {
        let Some(jdk) = jdk(release) else { continue };
        let run = jpi().profile(jdk, &JAVA, &["--profiler", ALL], &["-Xmx16m", collector, "Exhausted"]);
        assert_eq!((&*run.stdout, &*run.stderr), ("recovered\n", ""), "JDK {release}");
        assert_eq!(run.report.calls("Exhausted.stall"), 3, "JDK {release}");
        assert_eq!(sum(run.report.list("stalls"), "count", ("class", "Exhausted (class)")), 6, "JDK {release}");
    }
}

#[test]
fn a_program_that_ends_with_a_full_heap_leaves_what_filled_it() {
    let deaths =
        [(25, "Serial"), (17, "Z"), (8, "G1"), (25, "G1")].map(|(release, collector)| (release, collector, "die"));
    for (release, collector, ending) in deaths.into_iter().chain([(17, "Z", "exit"), (8, "G1", "exit")]) {
        let (jpi, Some(jdk), collector) = (jpi(), jdk(release), format!("-XX:+Use{collector}GC")) else { continue };
        let arguments = ["-Xmx24m", &collector, "-cp", JAVA.class_path(), "Exhausted", ending];
        let run = finish(&mut jpi.run(jdk, &["-q", "-o", "t.trcbin", "--profiler", ALL], &arguments));
        assert!(run.status.code() == Some(1) && !run.stderr.contains("jpi:"), "{arguments:?}: {run:?}");
        let report = jpi.report(&jpi.path("t.trcbin"));
        let live_bytes = sum(report.list("allocations"), "live_bytes", ("class", "long[]"));
        assert!((10 << 20..30 << 20).contains(&live_bytes), "{arguments:?}: {live_bytes}");
        if collector.contains("G1") && ending == "die" {
            assert!(sum(report.list("heap"), "bytes", ("class", "long[]")) > 10 << 20, "{arguments:?}");
        }
    }
}

#[test]
fn a_breach_outlives_a_full_heap() {
    let jpi = jpi();
    std::fs::write(jpi.path("r"), "Hoard.add runs over 1 time").unwrap();
    let arguments = ["-Xmx16m", "-XX:+UseG1GC", "-cp", JAVA.class_path(), "Hoard"];
    finish(&mut jpi.run(newest_jdk(), &["--rules", "r", "-o", "t.trcbin"], &arguments));
    assert_eq!(jpi.report(&jpi.path("t.trcbin")).list("breaches").len(), 1);
}

#[test]
fn profiling_goes_on_if_the_heap_was_full_only_until_main_ended() {
    let jpi = jpi();
    let arguments = ["-Xmx16m", "-XX:+UseG1GC", "-cp", JAVA.class_path(), "Exhausted", "free"];
    finish(&mut jpi.run(newest_jdk(), &["-q", "-o", "t.trcbin"], &arguments));
    let report = jpi.report(&jpi.path("t.trcbin"));
    assert!(report.0["notes"].to_string().contains("the heap was full"), "{}", report.0["notes"]);
    assert_eq!((report.calls("Exhausted.farewell"), &report.0["cut"]), (1, &false.into()));
}

#[test]
fn measuring_collections_does_not_keep_a_full_heap_collecting() {
    let arguments = ["-Xmx16m", "-XX:+UseSerialGC", "-verbose:gc", "-cp", JAVA.class_path(), "Exhausted", "exit"];
    let Some(jdk) = jdk(17) else { return };
    let log = finish(&mut jpi().run(jdk, &["-q", "--profiler", "vm"], &arguments)).stdout;
    let (_, while_asleep) = log.split_once("System.gc()").expect(&log);
    assert!(while_asleep.matches("Pause Full").count() < 20, "{while_asleep}");
}

#[test]
fn a_full_disk_is_told_once_and_the_program_goes_on() {
    let arguments = ["-Xmx16m", "-cp", JAVA.class_path(), "Exhausted"];
    let options = ["-q", "-o", "/dev/full", "--profiler", ALL, "--each-object", "--exec-details"];
    let run = finish(&mut jpi().run(newest_jdk(), &options, &arguments));
    assert_eq!((&*run.stdout, run.status.code()), ("recovered\n", Some(0)), "{run:?}");
    assert_eq!(run.stderr.matches("No space left").count(), 1, "{}", run.stderr);
}

#[test]
fn a_kill_9_amid_a_flood_of_calls_leaves_a_trace_that_eclipse_loads() {
    let eclipse = testkit::Eclipse::find();
    for name in ["t.trcxml", "t.trcbin"] {
        let script = format!(
            r#"java "-agentpath:$(jpi agent-path)=JPIAgent:server=standalone,file={name};CGProf:execdetails=true" Busy . &
            for _ in {{1..9000}}; do [[ $(stat -c %s {name} 2> /dev/null) -gt 500000 ]] && break; done
            kill -9 $!; wait"#
        );
        let jpi = jpi();
        finish(&mut shell(&jpi, &[], &script)).success();
        assert!(jpi.report(&jpi.path(name)).calls("Busy.step") > 100, "{name}");
        // Eclipse passes over half a binary message in silence, but our driver does not.
        eclipse.as_ref().filter(|_| name.ends_with("xml")).map(|eclipse| eclipse.load(&jpi.path(name)));
    }
}

#[test]
fn a_jvm_that_outlives_the_command_is_named_and_keeps_its_trace() {
    let script = "touch on
        jpi run -q -o t.trcbin -- sh -c 'java Busy on & until [ -e t.$!.trcbin ]; do sleep 0.1; done' 2> log | {
            until grep -qs 'jpi: ' log; do sleep 0.1; done; rm on; cat
        }
        cat log; ls *.trcbin | wc -l";
    let run = finish(&mut shell(&jpi(), &[], script)).success();
    assert!(run.stdout.contains("left a JVM running") && run.stdout.ends_with("\n1\n"), "{run:?}");
}

#[test]
fn what_jpi_leaves_on_disk_is_private_whatever_the_umask() {
    let script = r#"umask 0; export XDG_CACHE_HOME=$PWD/cache JPI_CONTROLLER_SOCKET=$PWD/private/socket
        jpi run -q -o t.trcbin -- java Busy > /dev/null
        jpi convert t.trcbin t.trcxml
        jpi controller --port 0 --background; jpi controller stop
        stat -c %a t.trcbin t.trcxml "$(jpi agent-path)" cache/jpi private"#;
    assert_eq!(finish(&mut shell(&jpi(), &[], script)).success().stdout, "600\n600\n600\n700\n700\n");
}

#[test]
fn a_jvm_that_exits_while_its_classes_are_retransformed_keeps_its_exit_code() {
    let script = r#"touch on; java -Xcheck:jni -XX:+IgnoreUnrecognizedVMOptions -XX:+EnableDynamicAgentLoading Busy on & jvm=$!
        until jpi ps | grep -qw $jvm; do kill -0 $jvm; done
        jpi attach $jvm --include '*' -q -o t.trcbin 2> log &
        until grep -q JPIBootLoader /proc/$jvm/maps; do kill -0 $! || { rm on; cat log; exit 1; }; done
        sleep 0.1; rm on; wait $jvm; wait"#;
    let jpi = jpi();
    let run = finish(&mut shell(&jpi, &[], script)).success();
    assert_eq!((&*run.stdout, &*run.stderr), ("done\n", ""));
    // The JVM may have ended before the trace began.
    if jpi.path("t.trcbin").exists() {
        jpi.report(&jpi.path("t.trcbin"));
    }
}

#[test]
fn a_reader_that_stalls_costs_no_memory_however_many_calls_wait() {
    let script = r#"touch on; mkfifo pipe; exec 3<> pipe
        java "-agentpath:$(jpi agent-path)=JPIAgent:server=standalone,file=pipe;CGProf:execdetails=true" Busy on &
        trap "kill -9 $!" EXIT
        head -c 1000000 <&3 > /dev/null
        for _ in 1 2; do sleep 1; awk '/VmRSS/ { print $2 }' /proc/$!/status; done"#;
    let run = finish(&mut shell(&jpi(), &[], script)).success();
    let kib: Vec<i64> = run.stdout.lines().map(|line| line.parse().unwrap()).collect();
    assert!(kib[1] < 150 << 10 && kib[1] - kib[0] < 20 << 10, "{kib:?}");
}
