use std::io::{Read, Write};
use std::time::Duration;

use jpi_live::protocol::Request;
use jpi_live::{By, Query};
use serde_json::Value;
use testkit::{Jpi, jdks, newest_jdk};

use crate::{Background, Shop, jpi, wait_until};

const PRICE: &str = "Shop.price(int)";

fn calls(jpi: &Jpi, shop: &Shop, options: &[&str], path: &[&str]) -> i64 {
    let json = shop.run(jpi, "query", &[options, &["--format", "json"]].concat()).success().stdout;
    let answer: Value = serde_json::from_str(&json).unwrap();
    let row = answer["rows"].as_array().unwrap().iter().find(|row| row["path"] == serde_json::json!(path));
    row.map_or(0, |row| row["calls"].as_i64().unwrap())
}

#[test]
fn a_query_that_comes_late_sees_all_and_takes_nothing_from_the_trace() {
    for trace in ["t.trcxml", "t.trcbin"] {
        let jpi = jpi();
        let mut shop = Shop::start_with(&mut jpi.run(newest_jdk(), &["-q", "-o", trace], &[]));
        shop.ask("thread 100");
        shop.ask("work 10");
        assert_eq!(calls(&jpi, &shop, &[], &[PRICE]), 220);
        assert_eq!(calls(&jpi, &shop, &["--per-thread"], &["worker", PRICE]), 200);
        assert_eq!(calls(&jpi, &shop, &["--by", "thread"], &["worker"]), 302);
        assert_eq!(calls(&jpi, &shop, &["--changes"], &[PRICE]), 220);
        shop.ask("work 1");
        assert_eq!(calls(&jpi, &shop, &["--changes", "-s", "calls", "--above", "2"], &[PRICE]), 0);
        shop.ask("work 1");
        assert_eq!(calls(&jpi, &shop, &["--changes", "-s", "calls", "--above", "2"], &[PRICE]), 4);
        shop.run(&jpi, "vm", &["reset"]).success();
        shop.ask("other");
        assert_eq!(calls(&jpi, &shop, &["--by", "type"], &["Other"]), 1);
        assert_eq!(calls(&jpi, &shop, &[], &[PRICE]), 0);
        assert!(shop.run(&jpi, "query", &["-s", "colour"]).stderr.contains("there is time, total, calls"));
        let report = testkit::Report(serde_json::from_str(&shop.run(&jpi, "query", &["--report"]).stdout).unwrap());
        assert_eq!(report.calls("Shop.price"), 224);
        shop.end();
        assert_eq!(jpi.report(&jpi.path(trace)).calls("Shop.price"), 224);
    }
}

#[test]
fn changes_under_load_add_up_to_the_totals() {
    let jpi = jpi();
    let mut shop = Shop::start(&jpi, newest_jdk(), &[]);
    let mut client = shop.client(&jpi);
    client.watch("JPIAgent;CGProf").unwrap();
    let (totals, mut sums, mut moves) = (Query { by: By::Stack, ..Query::default() }, [0; 2], 0);
    let path = ["Shop.obey(String, int)", "Shop.work(int)", "Shop.checkout(int)", PRICE];
    let mut add_changes = |client: &mut jpi_live::client::Client| {
        let answer = client.query(&Query { changes: true, ..totals.clone() }).unwrap();
        sums = [sums[0] + answer.value(&path, "calls"), sums[1] + answer.value(&path, "time")];
        moves += i32::from(answer.value(&path, "calls") > 0);
        sums
    };
    shop.send("work 20000000");
    wait_until(|| add_changes(&mut client)[0] == 40_000_000);
    shop.answer();
    let (sums, answer) = (add_changes(&mut client), client.query(&totals).unwrap());
    assert_eq!(sums, [answer.value(&path, "calls"), answer.value(&path, "time")]);
    assert!(moves > 1);
}

#[test]
fn the_vm_is_suspended_resumed_ended_and_held() {
    for jdk in jdks() {
        let jpi = jpi();
        let mut shop = Shop::start_with(&mut jpi.run(jdk, &["-q", "-o", "t.trcbin"], &[]));
        let vm = |shop: &Shop, words: &[&str]| shop.run(&jpi, "vm", words).success().stdout;
        vm(&shop, &["suspend"]);
        shop.send("work 3");
        std::thread::sleep(Duration::from_millis(100));
        vm(&shop, &["gc"]);
        assert_eq!((calls(&jpi, &shop, &[], &[PRICE]), &*vm(&shop, &["status"])), (0, "suspended, profiled\n"));
        vm(&shop, &["resume"]);
        assert_eq!(shop.answer(), "6");

        vm(&shop, &["hold"]);
        vm(&shop, &["suspend"]);
        vm(&shop, &["exit", "7"]);
        wait_until(|| vm(&shop, &["status"]).starts_with("held"));
        assert_eq!(calls(&jpi, &shop, &[], &[PRICE]), 6);
        vm(&shop, &["release"]);
        assert_eq!(shop.process.wait().code(), Some(7), "JDK {}", jdk.version);
        assert_eq!(jpi.report(&jpi.path("t.trcbin")).calls("Shop.main"), 1);
    }
}

/// A thread is suspended at a call into the JVM, so it must make none while it holds a lock that a query needs.
#[test]
fn a_query_is_answered_while_threads_are_suspended_at_their_end() {
    for jdk in jdks().iter().filter(|jdk| jdk.version >= 21) {
        let jpi = jpi();
        let mut shop = Shop::start_with(&mut jpi.run(jdk, &["-q", "-o", "t.trcbin"], &[]));
        (0..16).for_each(|_| assert_eq!(shop.ask("churn"), "churning"));
        let mut client = shop.client(&jpi);
        let counts = [(); 1000].map(|()| {
            client.command(&Request::Suspend).unwrap();
            let count = client.query(&Query::default()).unwrap().value(&[PRICE], "calls");
            client.command(&Request::Resume).unwrap();
            count
        });
        assert!(counts.is_sorted() && counts[0] < counts[999], "{counts:?}");
        shop.end();
    }
}

#[test]
fn a_program_that_returns_from_main_is_held_for_its_client() {
    for jdk in jdks() {
        let jpi = jpi();
        let mut shop = Shop::start(&jpi, jdk, &[]);
        assert!(shop.run(&jpi, "query", &[]).stderr.contains("not being profiled"));
        let mut client = shop.client(&jpi);
        client.watch("JPIAgent;CGProf").unwrap();
        client.command(&Request::HoldAtShutdown(true)).unwrap();
        shop.ask("work 8");
        shop.process.child.stdin = None;
        wait_until(|| client.status().unwrap().is_held);
        assert_eq!(client.query(&Query::default()).unwrap().value(&[PRICE], "calls"), 16);
        shop.run(&jpi, "vm", &["release"]).success();
        assert!(shop.process.wait().success());
    }
}

#[test]
fn top_profiles_for_as_long_as_it_runs_and_obeys_keys() {
    let jpi = jpi();
    let mut shop = Shop::start(&jpi, newest_jdk(), &[]);
    let batch = shop.run(&jpi, "top", &["-n", "2", "-d", "50ms"]).success().stdout;
    assert_eq!(batch.matches(&format!("Shop (pid {}): running, profiled", shop.pid)).count(), 2, "{batch}");

    let terminal = nix::pty::openpty(None, None).unwrap();
    let modes = || nix::sys::termios::tcgetattr(&terminal.slave).unwrap().local_flags;
    let (mut user, earlier) = (std::fs::File::from(terminal.master), modes());
    let side = || terminal.slave.try_clone().unwrap();
    let mut top = Background::start(shop.command(&jpi, "top", &["-d", "100ms"]).stdin(side()).stdout(side()));
    let mut screen = user.try_clone().unwrap();
    let mut expect = |text: &str| {
        let (mut shown, mut bytes) = (String::new(), [0; 4096]);
        wait_until(|| {
            let len = screen.read(&mut bytes).unwrap();
            shown += &String::from_utf8_lossy(&bytes[..len]);
            shown.contains(text)
        });
    };
    expect("Nothing to show yet");
    shop.ask("work 617");
    expect("1,234  Shop.price(int)");
    user.write_all(b"t").unwrap();
    expect("Totals by type");
    user.write_all(b"q").unwrap();
    assert!(top.wait().success() && modes() == earlier);
    assert_eq!(shop.run(&jpi, "vm", &["status"]).stdout, "running, not profiled\n");
    shop.end();
}

#[test]
fn the_java_api_refuses_a_statistic_that_no_profiler_has() {
    let (jpi, jdk) = (jpi(), newest_jdk());
    let jar = testkit::finish(&mut jpi.command(&["api-jar"])).success().stdout;
    let classes = jdk.compile(&["tests/live/api/Typos.java"], &["-cp", jar.trim()]);
    let class_path = format!("{}:{}", classes.display(), jar.trim());
    let arguments = ["-cp", &class_path, "Typos", "call", "calls", "total", "live-bytes", "waited", "samples"];
    assert_eq!(testkit::finish(&mut jpi.run(jdk, &["-q"], &arguments)).success().stdout, "300000");
}

#[test]
fn top_and_query_say_what_they_leave_out_and_what_is_only_counted() {
    let jpi = jpi();
    let mut shop = Shop::start_with(&mut jpi.run(newest_jdk(), &["-q", "--profiler", "cpu,heap,sample"], &[]));
    ["thread 5", "work 5", "trivial"].iter().for_each(|command| _ = shop.ask(command));
    let top = |options: &[&str]| shop.run(&jpi, "top", &[&["-n", "1", "-d", "10ms"], options].concat());
    let shown = top(&["--profiler", "thread"]).success();
    assert!(shown.stderr.contains("have no effect"), "{shown:?}");
    let last = shown.stdout.lines().find(|line| line.ends_with("Other.same(int)")).expect(&shown.stdout);
    assert!(last.contains("*0 ns") && shown.stdout.contains("*  only counted"), "{shown:?}");
    assert!(top(&["-s", "blocked"]).success().stdout.contains("No profiler has measured \"blocked\""));
    assert_eq!(top(&["-s", "call"]).status.code(), Some(1));

    let query = |options: &[&str]| shop.run(&jpi, "query", &[&["-s", "calls"], options].concat()).success().stdout;
    assert!(query(&["--by", "type"]).contains("*0 ns"));
    let json: Value = serde_json::from_str(&query(&["-f", "json"])).unwrap();
    let rows = json["rows"].as_array().unwrap();
    assert_eq!(rows.iter().filter(|row| row["untimed"] == true).count(), 1);
    assert!(query(&["-n", "2"]).contains(&format!("... and {} more\n", rows.len() - 2)));
    shop.end();
}
