use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Duration;

use nix::sys::signal::Signal;
use testkit::{Finished, Jdk, Jpi, finish, jdks, newest_jdk};

use crate::{Background, FIXTURES, Shop, jpi, wait_until};

fn check(jpi: &Jpi, jdk: &Jdk, rules: &str, options: &[&str], arguments: &[&str]) -> Finished {
    std::fs::write(jpi.path("limits.rules"), rules).unwrap();
    let options = [&["--rules", "limits.rules", "-o", "t.trcbin"], options].concat();
    finish(&mut jpi.run(
        jdk,
        &options,
        &[&["-Xverify:all", "-cp", FIXTURES.class_path(), "Limits"], arguments].concat(),
    ))
}

#[test]
fn each_kind_of_rule_is_breached_just_past_its_limit() {
    let rules = "\u{feff}# These are breached.\r
        Limits.slow takes over 200 ms\r
        Limits.big allocates over 5 MB\r
        Database.query runs over 59 times\r
        Order has over 499 live objects\r
        \r
        # These hold.\r
        Limits.slow takes over 5 min\r
        Limits.small allocates over 0 bytes\r
        Database.query runs over 60 times\r
        Order has over 1,000 live objects\r
        Limits.absent runs over 0 times";
    for jdk in jdks() {
        let jpi = jpi();
        let Finished { status, stdout, stderr } = check(&jpi, jdk, rules, &[], &[]);
        assert_eq!((status.code(), &*stdout), (Some(3), "500\n"), "JDK {}: {stderr}", jdk.version);
        assert!(
            stderr.contains("Limits.slow takes over 200 ms\n    at ") && stderr.contains("at Limits.slow"),
            "{stderr}"
        );
        assert!(stderr.contains("line 12 matches nothing"), "{stderr}");
        let report = jpi.report(&jpi.path("t.trcbin"));
        let figures = |key| report.list("rules").iter().map(|rule| rule[key].as_i64().unwrap()).collect::<Vec<_>>();
        assert_eq!(figures("breaches"), [1, 1, 1, 1, 0, 0, 0, 0, 0], "JDK {}: {stderr}", jdk.version);
        assert_eq!(figures("worst")[1..4], [6 * 1_000_016, 60, 500], "JDK {}", jdk.version);
        assert_eq!(report.list("breaches")[1]["stack"][0]["method"], "Limits$Database.query");
        assert!(report.list("methods").is_empty());
    }
}

#[test]
fn a_rule_says_held_only_of_what_it_has_checked() {
    let rules = [
        ("BREACHED", "Unjudged.main allocates over 9 MB"),
        ("held", "Unjudged.main allocates over 30 MB"),
        ("not checked", "Refused.-init- takes over 1 min"),
        ("not checked", "Refused.<init> allocates over 1 GB"),
        ("held where checked", "Unjudged.send runs over 5 times"),
        ("not checked", "Unjudged has over 10 live objects"),
        ("held", "Unjudged has over 11 live objects"),
    ];
    for jdk in jdks() {
        let jpi = jpi();
        std::fs::write(jpi.path("r"), rules.map(|(_, rule)| rule).join("\n")).unwrap();
        let program = ["-cp", FIXTURES.class_path(), "Unjudged"];
        let run = finish(&mut jpi.run(jdk, &["--rules", "r", "-o", "t.trcbin"], &program));
        assert!(run.status.code() == Some(3) && run.stderr.contains("since it is native"), "{run:?}");
        let table = finish(&mut jpi.command(&["report", "t.trcbin", "--table", "rules", "-f", "csv"])).stdout;
        let verdicts = Vec::from_iter(table.lines().skip(1).filter_map(|row| row.split(',').next()));
        assert_eq!(verdicts, rules.map(|(verdict, _)| verdict), "JDK {}: {table}", jdk.version);
    }
}

#[test]
fn neither_garbage_nor_the_rules_own_work_is_a_breach() {
    let rules = "Bustle has over 1,000 live objects
        Bustle.idle allocates over 0 B
        Bustle.make allocates over 16 B
        Bustle.fill allocates over 1016 B
        Bustle.overflow allocates over 1 MB
        Bustle.make takes over 1 min";
    for jdk in jdks() {
        let jpi = jpi();
        std::fs::write(jpi.path("r"), rules).unwrap();
        let program = ["-XX:+UseParallelGC", "-Xss256k", "-Xmn4m", "-cp", FIXTURES.class_path(), "Bustle"];
        finish(&mut jpi.run(jdk, &["--rules", "r", "--profiler", "cpu", "-o", "t.trcbin"], &program)).success();
        let report = jpi.report(&jpi.path("t.trcbin"));
        let measured = Vec::from_iter(report.list("rules").iter().map(|rule| rule["measured"].as_i64().unwrap()));
        assert!(!measured.contains(&0) && measured[1..4] == [100_000, 15_001, 100_000], "{}", report.0["rules"]);
        assert_eq!(measured[5], 15_001, "JDK {}", jdk.version);

        finish(&mut jpi.run(jdk, &["--profiler", "heap", "-o", "t.trcbin"], &program)).success();
        let report = jpi.report(&jpi.path("t.trcbin"));
        let in_heap = report.list("heap").iter().find(|row| row["class"] == "Bustle");
        assert!(in_heap.is_some_and(|row| row["objects"] == 1), "JDK {}: {in_heap:?}", jdk.version);
    }
}

#[test]
fn live_objects_are_those_that_survive_a_collection_whoever_makes_them() {
    let rules = ["Weak", "Soft", "Brief"].map(|class| format!("Kept${class} has over 1,000 live objects")).join("\n");
    for jdk in jdks() {
        let jpi = jpi();
        std::fs::write(jpi.path("r"), &rules).unwrap();
        let run =
            finish(&mut jpi.run(jdk, &["--rules", "r", "-o", "t.trcbin"], &["-cp", FIXTURES.class_path(), "Kept"]));
        let report = jpi.report(&jpi.path("t.trcbin"));
        let breaches = Vec::from_iter(report.list("rules").iter().map(|rule| rule["breaches"].as_i64()));
        assert_eq!(breaches, [0, 1, 1].map(Some), "JDK {}: {run:?}", jdk.version);
        assert!(run.stderr.contains(">=1,001 objects"), "{run:?}");
        // Each of the three threads stops in the constructor that passes the limit.
        assert!(report.list("rules")[2]["worst"].as_i64() <= Some(1003), "JDK {}: {run:?}", jdk.version);
    }
}

#[test]
fn a_rule_on_live_objects_blames_a_jvm_that_does_not_collect() {
    let jpi = jpi();
    std::fs::write(jpi.path("r"), "Order has over 499 live objects").unwrap();
    let program = ["-XX:+UnlockExperimentalVMOptions", "-XX:+UseEpsilonGC", "-cp", FIXTURES.class_path(), "Limits"];
    let Some(jdk) = testkit::jdk(17) else { return };
    let run = finish(&mut jpi.run(jdk, &["--rules", "r"], &program));
    assert!(run.stderr.contains("did not collect when asked") && run.stderr.contains("not checked"), "{run:?}");
}

#[test]
fn a_collection_is_said_to_have_run_only_if_a_full_one_has() {
    let Some(jdk) = testkit::jdk(17) else { return };
    for collector in ["-XX:+UseG1GC", "-XX:+UseEpsilonGC"] {
        let jpi = jpi();
        let agent = format!("-agentpath:{}=JPIAgent:server=standalone;HeapProf", jpi.agent_path().display());
        let mut java = jpi.java(jdk);
        java.args(["-XX:+UnlockExperimentalVMOptions", collector, "-Xmx2g", "-Xlog:gc:file=log", &agent]);
        java.args(["-cp", FIXTURES.class_path(), "Bustle", "wait"]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut jvm = Background::start(&mut java);
        BufReader::new(jvm.child.stdout.as_mut().unwrap()).lines().find(|line| line.as_ref().unwrap() == "waiting");
        let collect = |_: &usize| finish(&mut jpi.command(&["vm", &jvm.child.id().to_string(), "gc"])).status.success();
        let can_collect = collector.contains("G1");
        let successes = (0..if can_collect { 12 } else { 1 }).filter(collect).count();
        let logged = std::fs::read_to_string(jpi.path("log")).unwrap().matches("Pause Full (JvmtiEnv").count();
        assert_eq!((successes, successes > 0), (logged, can_collect), "{collector}");
    }
}

#[test]
fn a_call_from_before_an_attach_is_not_taken_for_checked() {
    let jpi = jpi();
    let shop = Shop::start(&jpi, newest_jdk(), &[]);
    std::fs::write(jpi.path("r"), "Shop.main takes over 1 ms").unwrap();
    let said = shop.run(&jpi, "attach", &["--rules", "r", "-d", "50ms"]).stderr;
    assert!(said.contains("a call was running before the rule began") && !said.contains("held"), "{said}");
}

#[test]
fn the_exit_code_is_the_programs_unless_only_a_rule_failed() {
    let (jpi, jdk) = (jpi(), newest_jdk());
    let held = check(&jpi, jdk, "Database.query runs over 60 times", &["-q"], &[]);
    assert_eq!((held.status.code(), &*held.stderr), (Some(0), ""));
    assert_eq!(check(&jpi, jdk, "Database.query runs over 1 time", &[], &["fail"]).status.code(), Some(1));
    let mistaken = check(&jpi, jdk, "\nDatabase.query is slow", &[], &[]);
    assert!(mistaken.stdout.is_empty() && mistaken.stderr.contains("limits.rules: line 2: expected"), "{mistaken:?}");
}

#[test]
fn a_snapshot_holds_the_profile_as_it_was_at_the_breach() {
    let (jpi, rule) = (jpi(), "Database.query runs over 9 times then snapshot");
    assert_eq!(check(&jpi, newest_jdk(), rule, &["--profiler", "cpu"], &[]).status.code(), Some(3));
    let orders_and_bigs =
        |trace| ["Limits$Order.<init>", "Limits.big"].map(|it| jpi.report(&jpi.path(trace)).calls(it));
    assert_eq!([orders_and_bigs("t.rule1.trcbin"), orders_and_bigs("t.trcbin")], [[2500, 0], [2500, 1]]);
    assert_is_a_snapshot(&jpi, "t.rule1.trcbin");
    finish(&mut jpi.command(&["diff", "t.trcbin", "t.rule1.trcbin", "--fail-above", "0", "--on", "calls"])).success();
    let arguments = ["-cp", FIXTURES.class_path(), "Limits"];
    finish(&mut jpi.run(newest_jdk(), &["--rules", "limits.rules", "--profiler", "cpu", "-o", "t.trcxml"], &arguments));
    assert_is_a_snapshot(&jpi, "t.rule1.trcxml");
}

fn assert_is_a_snapshot(jpi: &Jpi, name: &str) {
    let report = jpi.report(&jpi.path(name));
    assert!(report.0["cut"] == false && report.0["notes"].to_string().contains("is a snapshot"), "{}", report.0);
    if let Some(eclipse) = testkit::Eclipse::find() {
        assert_eq!(eclipse.load(&jpi.path(name))["methods"].as_array().unwrap().len(), report.list("methods").len());
    }
}

#[test]
fn attach_reports_a_breach_at_once_and_on_our_side() {
    let jpi = jpi();
    std::fs::write(jpi.path("r"), "Shop.price runs over 5 times then snapshot").unwrap();
    let mut shop = Shop::start(&jpi, newest_jdk(), &[]);
    let mut attached = shop.attach(&jpi, &["--rules", "r", "-o", "t.trcxml"]);
    shop.ask("work 3");
    wait_until(|| attached.stderr().contains("at Shop.checkout") && attached.stderr().contains("saved a snapshot"));
    attached.signal(Signal::SIGINT);
    assert_eq!(attached.wait().code(), Some(3));
    assert_eq!(jpi.report(&jpi.path("t.rule1.trcxml")).list("breaches").len(), 1);
    assert_is_a_snapshot(&jpi, "t.rule1.trcxml");
    shop.end();
}

#[test]
fn a_call_that_hangs_is_reported_while_it_does_and_counts_once() {
    for jdk in jdks() {
        let jpi = jpi();
        std::fs::write(jpi.path("r"), "Hang.act takes over 100 ms then snapshot\nHang.<init> takes over 2 s").unwrap();
        let mut shop = Shop::start(&jpi, jdk, &["-Xcheck:jni"]);
        let mut attached = shop.attach(&jpi, &["--rules", "r", "-o", "t.trcbin"]);
        shop.ask("hang");
        wait_until(|| attached.stderr().contains("saved a snapshot"));
        let said = attached.stderr();
        assert!(
            said.contains(" so far on thread stuck") && said.contains("at Hang.act"),
            "JDK {}: {said}",
            jdk.version
        );
        shop.ask("release");
        // This one never ends. Meanwhile the constructor that threw would seem overdue.
        shop.ask("hang");
        let waited = Duration::from_millis(if jdk.version == newest_jdk().version { 2100 } else { 300 });
        std::thread::sleep(waited);
        wait_until(|| shop.client(&jpi).report().unwrap().matches("Hang.act\"").count() == 2);
        attached.signal(Signal::SIGINT);
        assert_eq!(attached.wait().code(), Some(3));
        let report = jpi.report(&jpi.path("t.trcbin"));
        let [act, constructor] = report.list("rules") else { panic!("{}", report.0) };
        assert_eq!([&act["breaches"], &act["measured"], &constructor["breaches"]], [2, 2, 0], "JDK {}", jdk.version);
        assert!(act["worst"].as_u64().unwrap() > 100_000_000);
        assert!(report.list("breaches").iter().all(|breach| breach["running"] == true));
        shop.end();
    }
}

fn only_rule(rule: &str, program: &str) -> serde_json::Value {
    let jpi = jpi();
    std::fs::write(jpi.path("r"), rule).unwrap();
    let arguments = ["-cp", FIXTURES.class_path(), "Edges", program];
    finish(&mut jpi.run(newest_jdk(), &["--rules", "r", "-o", "t.trcbin"], &arguments));
    jpi.report(&jpi.path("t.trcbin")).list("rules")[0].clone()
}

#[test]
fn a_constructor_that_threw_unseen_does_not_pass_for_a_later_call() {
    let rule = only_rule("Edges$Sub#* takes over 1500 ms", "constructor");
    assert_eq!([&rule["measured"], &rule["breaches"]], [401, 0]);
}

#[test]
fn each_level_of_a_deep_recursion_that_stalls_is_one_breach() {
    assert_eq!(only_rule("Edges.down takes over 100 ms", "deep")["breaches"], 10_001);
}
