//! A file system that is really full or read-only. Each script has a small one of its own at `disk`.

use testkit::{Finished, Jpi, finish};

use crate::{jpi, own_mounts, shell};

const FILL: &str = "cat /dev/zero > disk/filler 2> /dev/null || true";

/// `disk/old.trcxml` starts as a copy of `old.trcxml`. What is on the disk at the end is copied to `left`.
fn on_small_disk(jpi: &Jpi, script: &str) -> Option<Finished> {
    let script = format!(
        "jpi run -q -o old.trcxml -- java Busy > /dev/null
        agent=-agentpath:$(jpi agent-path)=JPIAgent:server=standalone
        mkdir disk; mount -t tmpfs -o size=2m none disk; cp old.trcxml disk
        {script}
        cp -r disk left"
    );
    Some(finish(&mut shell(jpi, own_mounts()?, &script)).success())
}

fn left(jpi: &Jpi) -> Vec<String> {
    let entries = jpi.path("left").read_dir().unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn on_a_full_disk_each_command_names_its_file_once_and_leaves_the_earlier_one() {
    let script = format!(
        r#"cp old.trcxml disk/old; {FILL}
        java "$agent,file=disk/old.trcxml;CGProf" Busy
        jpi run -o disk/old.trcxml -- java Busy
        for format in html text json pprof; do
            jpi report old.trcxml --format $format -o disk/old || echo $?
        done
        jpi convert old.trcxml disk/old --format xml || echo $?
        jpi report absent 2> disk/log || echo $?
        cmp old.trcxml disk/old.trcxml; cmp old.trcxml disk/old"#
    );
    let jpi = jpi();
    let Some(run) = on_small_disk(&jpi, &script) else { return };
    assert_eq!(run.stdout, "done\ndone\n1\n1\n1\n1\n1\n1\n");
    let lines: Vec<_> = run.stderr.lines().collect();
    assert!(
        lines[..2].iter().all(|it| it.contains("old.trcxml, which still holds an earlier run: No space")),
        "{run:?}"
    );
    assert_eq!(lines[2..], ["jpi: cannot write disk/old: No space left on device (os error 28)"; 5]);
    assert_eq!(left(&jpi), ["filler", "log", "old", "old.trcxml"]);
}

#[test]
fn an_attach_that_fills_the_disk_blames_the_disk() {
    let script = r#"touch on; java -XX:+IgnoreUnrecognizedVMOptions -XX:+EnableDynamicAgentLoading Busy on & jvm=$!
        until jpi ps | grep -qw $jvm; do kill -0 $jvm; done
        jpi attach $jvm -q --exec-details -o disk/t.trcxml || echo $?
        rm on; wait"#;
    let Some(run) = on_small_disk(&jpi(), script) else { return };
    assert!(run.stderr.contains("No space left") && !run.stderr.contains("killed"), "{run:?}");
}

#[test]
fn a_disk_that_fills_ends_the_trace_where_it_is() {
    let script = format!(
        r#"java "$agent,file=disk/each.trcxml;CGProf:execdetails=true" Busy
        mv disk/each.trcxml .
        touch on; java "$agent,file=disk/totals.trcbin;CGProf" Busy on 2> log &
        for _ in {{1..600}}; do [[ $(jpi report disk/totals.trcbin 2>&1) = *Busy.step* ]] && break; sleep 0.1; done
        {FILL}; rm on; wait $!; cat log >&2"#
    );
    let jpi = jpi();
    let Some(run) = on_small_disk(&jpi, &script) else { return };
    assert_eq!(run.stdout, "done\ndone\n");
    assert_eq!((run.stderr.lines().count(), run.stderr.matches("No space left").count()), (2, 2), "{run:?}");
    for trace in ["each.trcxml", "left/totals.trcbin"] {
        let report = jpi.report(&jpi.path(trace));
        assert!(report.0["cut"] == true && report.calls("Busy.step") > 1000, "{trace}: {}", report.0);
    }
    roxmltree::Document::parse(&std::fs::read_to_string(jpi.path("each.trcxml")).unwrap()).unwrap();
    assert_eq!(left(&jpi), ["filler", "old.trcxml", "totals.trcbin"]);
}

#[test]
fn a_read_only_installation_profiles_and_serves_but_takes_no_trace() {
    let script = r#"mount -o remount,size=1g disk; jpi install disk/home > /dev/null 2>&1; mount -o remount,ro disk
        agent=-agentpath:disk/home/lib/libJPIBootLoader.so=JPIAgent:server=standalone
        java "$agent;CGProf" Busy
        java "$agent,file=disk/t.trcxml;CGProf" Busy || echo $?
        export JPI_CONTROLLER_SOCKET=$PWD/private/socket
        TPTP_AC_HOME=$PWD/disk/home disk/home/bin/jpi controller --port 0 --background 2> log
        jpi controller stop; mount -t tmpfs none disk"#;
    let jpi = jpi();
    let Some(run) = on_small_disk(&jpi, script) else { return };
    assert_eq!(run.stdout, "done\n1\n");
    assert!(run.stderr.starts_with("jpi: cannot write the trace disk/t.trcxml: read-only"), "{run:?}");
    assert_eq!(jpi.report(&jpi.path("trace.trcxml")).calls("Busy.step"), 20_000);
}
