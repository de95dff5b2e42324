use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

use testkit::{finish, jdks, newest_jdk};

use crate::{MODES, fixtures, jpi};

#[test]
fn the_program_keeps_its_streams_and_the_summary_goes_to_stderr() {
    let jpi = jpi();
    std::fs::write(jpi.path("input"), "hello\n").unwrap();
    for trace in ["jpi-1.trcbin", "jpi-2.trcbin"] {
        let mut command = jpi.run(newest_jdk(), &[], &["-cp", fixtures().class_path(), "Ending", "echo"]);
        let run = finish(command.stdin(std::fs::File::open(jpi.path("input")).unwrap())).success();
        assert_eq!(run.stdout, "hello\n");
        assert!(
            run.stderr.contains("Ending.main") && run.stderr.contains(&format!("jpi report {trace}")),
            "{}",
            run.stderr
        );
    }
}

#[test]
fn every_way_of_ending_keeps_its_exit_code_and_a_whole_trace() {
    for (jdk, mode) in jdks().iter().zip(MODES.iter().cycle()) {
        for (ending, code, hooks) in [("return", 0, 1), ("exit", 7, 1), ("halt", 8, 0), ("throw", 1, 1)] {
            let (jpi, case) = (jpi(), format!("JDK {} {mode:?} {ending}", jdk.version));
            let program = ["-cp", &fixtures().classes.display().to_string(), "Ending", ending];
            let run = finish(&mut jpi.run(jdk, &[mode, &["-q"][..]].concat(), &program));
            assert!(run.status.code() == Some(code) && !run.stderr.contains("jpi"), "{case}: {run:?}");
            let report = jpi.report(&jpi.path("jpi-1.trcbin"));
            assert_eq!(report.0["cut"], false, "{case}");
            assert_eq!(
                ["Ending.main", "Ending.before", "Ending.inHook"].map(|it| report.calls(it)),
                [1, 1, hooks],
                "{case}"
            );
        }
    }
}

#[test]
fn signals_reach_the_program() {
    for (signal, code) in [("-TERM", Some(143)), ("-HUP", Some(129)), ("-KILL", None)] {
        let jpi = jpi();
        let mut command = jpi.run(newest_jdk(), &["-q"], &["-cp", fixtures().class_path(), "Ending", "wait"]);
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        assert_eq!(lines.next().unwrap().unwrap(), "ready");
        finish(Command::new("sh").args(["-c", &format!("kill {signal} {}", child.id())])).success();
        assert!(lines.next().is_none(), "the program's stdout stays open after {signal}");
        assert_eq!(child.wait().unwrap().code(), code);
        if code.is_some() {
            assert_eq!(jpi.report(&jpi.path("jpi-1.trcbin")).calls("Ending.inHook"), 1, "{signal}");
        }
    }
}

#[test]
fn a_kill_9_leaves_a_trace_with_all_but_the_last_moments() {
    let eclipse = testkit::Eclipse::find();
    for (mode, name) in [(MODES[0], "t.trcxml"), (MODES[0], "t.trcbin"), (MODES[2], "t.trcxml")] {
        let jpi = jpi();
        let options = [mode, &["-q", "-o", name, "--include", "Ending#before", "--include", "Ending#main"]].concat();
        let mut command = jpi.run(newest_jdk(), &options, &["-cp", fixtures().class_path(), "Ending", "wait"]);
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        lines.next().unwrap().unwrap();
        let has_the_call = || jpi.path(name).exists() && jpi.report(&jpi.path(name)).calls("Ending.before") == 1;
        let is_saved = (0..300).any(|_| {
            std::thread::sleep(std::time::Duration::from_millis(200));
            has_the_call()
        });
        child.kill().and_then(|()| child.wait()).unwrap();
        assert!(is_saved && lines.next().is_none(), "{mode:?} {name}");
        let report = jpi.report(&jpi.path(name));
        assert!(report.0["cut"] == true && report.calls("Ending.main") == 1, "{mode:?} {name}");
        if let Some(eclipse) = &eclipse {
            let model = eclipse.load(&jpi.path(name));
            assert!(model["methods"].as_array().unwrap().iter().map(|method| &method["calls"]).eq([1, 1].iter()));
        }
    }
}

#[test]
fn a_program_that_is_killed_or_missing_ends_jpi_as_it_would_a_shell() {
    let killed = finish(&mut jpi().command(&["run", "--", "sh", "-c", "kill -9 $$"]));
    assert_eq!(killed.status.signal(), Some(9));
    let missing = finish(&mut jpi().command(&["run", "--", "no-such-program"]));
    assert!(missing.status.code() == Some(127) && missing.stderr.contains("no-such-program"));
}

#[test]
fn each_jvm_of_a_script_gets_a_trace_whatever_the_file_is_called() {
    let jpi = jpi();
    let java = format!("{} -cp {} Fibs", newest_jdk().tool("java").display(), fixtures().class_path());
    let name = "a b,c;d='%20\".trcxml";
    finish(&mut jpi.command(&["run", "-o", name, "--", "sh", "-c", &format!("{java} 5 1")])).success();
    assert_eq!(jpi.report(&jpi.path(name)).calls("Fibs.fib"), 15);

    let run = finish(&mut jpi.command(&["run", "--", "sh", "-c", &format!("{java} 5 1; {java} 6 1")])).success();
    let traces = run.stderr.lines().filter_map(|line| line.split_once("jpi report ")).map(|(_, name)| jpi.path(name));
    let mut calls: Vec<i64> = traces.map(|trace| jpi.report(&trace).calls("Fibs.fib")).collect();
    calls.sort_unstable();
    assert_eq!(calls, [15, 25]);
}

#[test]
fn the_agent_is_unpacked_elsewhere_when_there_is_no_home() {
    let jpi = jpi();
    let mut command = jpi.command(&["agent-path"]);
    command.env_clear().env("HOME", "/dev/null").env("TMPDIR", jpi.path(""));
    let path = finish(&mut command).success().stdout;
    assert!(path.starts_with(jpi.path("").to_str().unwrap()) && std::path::Path::new(path.trim()).is_file());
}
