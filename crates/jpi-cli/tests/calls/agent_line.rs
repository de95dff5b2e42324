use std::fs;

use testkit::{Finished, Jdk, Jpi, finish, jdks, newest_jdk};

use crate::{check_expectations, fixtures, jpi};

/// Runs a fixture with nothing but `-agentpath` and an empty environment.
fn run(jpi: &Jpi, jdk: &Jdk, line: &str, program: &[&str]) -> Finished {
    let agent = format!("-agentpath:{}={line}", jpi.agent_path().display());
    finish(jpi.java(jdk).env_clear().arg(agent).args(["-cp", fixtures().class_path()]).args(program))
}

#[test]
fn agentlib_works_with_files_as_windows_users_save_them() {
    for jdk in jdks() {
        let jpi = jpi();
        fs::write(jpi.path("f.txt"), "\u{feff}Shapes\tdense\texclude\r\n\r\n  Shapes*  *  Include\r\n* * EXCLUDE")
            .unwrap();
        fs::write(jpi.path("o.txt"), "* a comment\r\nCPU_TIME = TRUE\r\nTICKET=true\r\nSOMETHING = 1\r\n").unwrap();
        let line = "JPIAgent:server=standalone,file=log.trcxml,filters=f.txt,profile=o.txt,format=binary;CGProf:execdetails=true";
        let mut java = jpi.java(jdk);
        java.env("LD_LIBRARY_PATH", jpi.agent_path().parent().unwrap()).arg(format!("-agentlib:JPIBootLoader={line}"));
        let run = finish(java.args(["-Drounds=100", "-cp", fixtures().class_path(), "Shapes"])).success();
        assert_eq!(run.stderr, "jpi: o.txt, line 4: ignoring the unknown option `SOMETHING`\n");
        assert_eq!(&fs::read(jpi.path("log.trcxml")).unwrap()[1..4], b"TBF");
        let report = jpi.report(&jpi.path("log.trcxml"));
        assert_eq!(["Shapes.choose", "Shapes.dense", "Expect.rounds"].map(|it| report.calls(it)), [100, 0, 0]);
        assert!(report.figure("Shapes.main", "cpu_ns") > 0);
    }
}

#[test]
fn the_default_trace_is_private_xml() {
    use std::os::unix::fs::PermissionsExt;
    let jpi = jpi();
    let run = run(&jpi, newest_jdk(), "JPIAgent:server=standalone;CGProf", &["Shapes"]).success();
    let trace = jpi.path("trace.trcxml");
    assert!(fs::read_to_string(&trace).unwrap().ends_with("</TRACE>\n"));
    assert_eq!(trace.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    check_expectations(&run.stdout, &jpi.report(&trace), "defaults");
}

#[test]
fn a_mistake_gives_one_message_before_the_program_starts() {
    let jpi = jpi();
    fs::write(jpi.path("bad.txt"), "a.* * INCLUDE\n\nb.* EXCLUDE\n").unwrap();
    fs::write(jpi.path("options.txt"), "TICKET=true\nCPU_TIME=perhaps\n").unwrap();
    for (line, names) in [
        ("JPIAgent:server=standalone", "quote the line"),
        ("", "must start with `JPIAgent`"),
        ("JPIAgent:server=alone;CGProf", "`server` must be standalone, enabled"),
        ("JPIAgent:server=standalone,fiel=x;CGProf", "no option `fiel`"),
        ("JPIAgent:server=standalone;CGProf:execdetails", "found `execdetails`"),
        ("JPIAgent:server=standalone;CGProfiler", "unknown profiler `CGProfiler`"),
        ("JPIAgent:server=standalone,filters=absent.txt;CGProf", "filters=absent.txt: No such file"),
        ("JPIAgent:server=standalone,filters=/dev/zero;CGProf", "longer than 16 MiB"),
        ("JPIAgent:server=standalone,filters=bad.txt;CGProf", "bad.txt, line 3: "),
        ("JPIAgent:server=standalone,profile=options.txt;CGProf", "options.txt, line 2: option `CPU_TIME`"),
        ("JPIAgent:server=standalone,file=absent/t.trcxml;CGProf", "cannot write the trace absent/t.trcxml"),
    ] {
        let Finished { status, stdout, stderr } = run(&jpi, newest_jdk(), line, &["Shapes"]);
        assert!(status.code() == Some(1) && stdout.is_empty(), "{line}: {status} {stdout}");
        assert!(stderr.lines().count() == 1 && stderr.contains(names), "{line}: {stderr}");
    }
}

#[test]
fn a_run_that_fails_to_start_leaves_the_earlier_trace_and_nothing_else() {
    let jpi = jpi();
    fs::write(jpi.path("trace.trcxml"), "earlier").unwrap();
    for program in [&["NoSuchClass"][..], &["-XX:+NoSuchFlag", "Shapes"], &["-Xmx1k", "Shapes"]] {
        assert!(!run(&jpi, newest_jdk(), "JPIAgent:server=standalone;CGProf", program).status.success());
        assert_eq!(fs::read_to_string(jpi.path("trace.trcxml")).unwrap(), "earlier", "{program:?}");
        assert_eq!(fs::read_dir(jpi.path("")).unwrap().count(), 1, "{program:?}");
    }
}

#[test]
fn a_full_disk_gives_one_message_and_the_program_goes_on() {
    let line = "JPIAgent:server=standalone,file=/dev/full;CGProf:execdetails=true";
    let run = run(&jpi(), newest_jdk(), line, &["Shapes"]).success();
    assert!(run.stdout.contains("expect Shapes.main"));
    assert!(run.stderr.lines().count() == 1 && run.stderr.contains("No space left on device"), "{}", run.stderr);
}

#[test]
fn a_huge_trace_of_every_call_brings_a_hint_about_filters() {
    let line = "JPIAgent:server=standalone,file=/dev/null;CGProf:execdetails=true";
    let run = run(&jpi(), newest_jdk(), line, &["Fibs", "30", "1"]).success();
    assert!(run.stderr.lines().count() == 1 && run.stderr.contains("Filters"), "{}", run.stderr);
}

#[test]
fn the_trace_never_replaces_the_programs_own_output() {
    let jpi = jpi();
    let agent = format!("-agentpath:{}=JPIAgent:server=standalone,file=/dev/stdout;CGProf", jpi.agent_path().display());
    let run =
        jpi.java(newest_jdk()).args([&agent, "-version"]).stdout(fs::File::create(jpi.path("log")).unwrap()).output();
    assert!(String::from_utf8(run.unwrap().stderr).unwrap().contains("the program's own output"));
}
