use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use jpi_live::Query;
use jpi_live::protocol::Request;
use nix::sys::signal::Signal;
use testkit::{Jpi, finish, jdks, newest_jdk, skip};

use crate::{Background, Shop, jpi, wait_until};

/// Profiles `checkouts` of them, and ends with Ctrl-C.
fn profile_some(jpi: &Jpi, shop: &mut Shop, checkouts: i64, trace: &str) {
    profile_command(jpi, shop, &format!("work {checkouts}"), checkouts, trace);
}

fn profile_command(jpi: &Jpi, shop: &mut Shop, command: &str, checkouts: i64, trace: &str) {
    let mut attached = shop.attach(jpi, &["-o", trace]);
    shop.ask(command);
    attached.signal(Signal::SIGINT);
    assert!(attached.wait().success() && attached.stderr().contains("wrote"), "{}", attached.stderr());
    let report = jpi.report(&jpi.path(trace));
    assert_eq!((report.calls("Shop.checkout"), report.calls("Shop.price")), (checkouts, 2 * checkouts));
    assert_eq!(report.0["cut"], false);
}

/// Probes that had stayed in would count in any later session.
fn assert_has_no_probes(jpi: &Jpi, shop: &mut Shop) {
    let mut client = shop.client(jpi);
    wait_until(|| client.watch("JPIAgent:include=Other;CGProf").is_ok());
    assert_eq!([shop.ask("work 10"), shop.ask("other")], ["21", "touched"]);
    let answer = client.query(&Query::default()).unwrap();
    assert_eq!([answer.value(&["Other.touch()"], "calls"), answer.value(&["Shop.price(int)"], "calls")], [1, 0]);
    client.command(&Request::Stop).unwrap();
}

#[test]
fn a_bare_jvm_is_listed_profiled_again_and_again_and_left_clean() {
    for jdk in jdks() {
        let jpi = jpi();
        let mut shop = Shop::start(&jpi, jdk, &["-Xcheck:jni", "-Dpassword=secret"]);
        let listed = finish(&mut jpi.command(&["ps"])).success().stdout;
        let row = listed.lines().find(|row| row.starts_with(&format!("{} ", shop.pid))).unwrap();
        assert!(row.ends_with(" Shop") && !row.contains("secret") && !row.contains("loaded"), "{row}");

        shop.ask("work 5000");
        profile_some(&jpi, &mut shop, 30_000, "first.trcbin");
        profile_some(&jpi, &mut shop, 7, "second.trcxml");
        shop.run(&jpi, "attach", &["--duration", "100ms", "-q"]).success();
        assert_eq!(jpi.report(&jpi.path("jpi-1.trcbin")).calls("Shop.price"), 0);
        assert_has_no_probes(&jpi, &mut shop);
        shop.end();
    }
}

#[test]
fn the_probes_come_out_when_jpi_is_killed_or_stalls() {
    let jpi = jpi();
    let mut shop = Shop::start(&jpi, newest_jdk(), &[]);
    shop.attach(&jpi, &["-o", "killed.trcxml"]).signal(Signal::SIGKILL);
    assert_has_no_probes(&jpi, &mut shop);
    // As Eclipse needs it.
    tptp_protocol::text::parse_xml(&std::fs::read_to_string(jpi.path("killed.trcxml")).unwrap()).unwrap();

    let mut stalled = shop.attach(&jpi, &["--exec-details"]);
    stalled.signal(Signal::SIGSTOP);
    assert_eq!(shop.ask("work 100000"), "977785");
    assert_has_no_probes(&jpi, &mut shop);
    stalled.signal(Signal::SIGCONT);
    let status = stalled.wait();
    assert!(stalled.stderr().contains("ended before the trace did"), "{status}: {}", stalled.stderr());
    shop.end();
}

#[test]
fn a_jvm_that_ends_while_attached_leaves_a_whole_trace() {
    let jpi = jpi();
    let mut shop = Shop::start(&jpi, newest_jdk(), &[]);
    let mut attached = shop.attach(&jpi, &["-o", "t.trcxml"]);
    let busy = shop.run(&jpi, "attach", &["-o", "t.trcxml"]);
    assert!(!busy.status.success() && busy.stderr.contains("already running"), "{busy:?}");
    shop.ask("work 9");
    shop.end();
    assert!(attached.wait().success());
    let report = jpi.report(&jpi.path("t.trcxml"));
    assert_eq!((report.calls("Shop.checkout"), &report.0["cut"]), (9, &false.into()));
}

#[test]
fn a_class_that_refuses_is_named_and_the_rest_are_profiled() {
    for jdk in jdks() {
        let jpi = jpi();
        let mut shop = Shop::start(&jpi, jdk, &[]);
        assert_eq!([shop.ask("break"), shop.ask("unlinkable")], ["broken", "Unlinkable"]);
        let mut attached = shop.attach(&jpi, &["-o", "t.trcbin"]);
        shop.ask("work 4");
        attached.signal(Signal::SIGTERM);
        assert!(attached.wait().success());
        let (said, report) = (attached.stderr(), jpi.report(&jpi.path("t.trcbin")));
        for message in ["jpi: Broken is not profiled: it failed to initialize", "jpi: Unlinkable is not profiled: "] {
            assert_eq!(said.matches(message).count(), 1, "JDK {}: {said}", jdk.version);
        }
        assert!(!said.contains("the JVM answered"), "{said}");
        assert_eq!((report.calls("Shop.checkout"), report.list("skipped").len()), (4, 2));
        shop.end();
    }
}

#[test]
fn a_loop_that_is_left_in_the_interpreter_is_named() {
    for jdk in [&jdks()[0], newest_jdk()] {
        let jpi = jpi();
        let mut shop = Shop::start(&jpi, jdk, &[]);
        shop.ask("spin");
        for (excluded, warnings) in [("Spinner", 0), ("Other", 1)] {
            let said = shop.run(&jpi, "attach", &["--duration", "1ms", "--exclude", excluded]).success().stderr;
            assert_eq!(
                [said.matches("is busy in").count(), said.matches("call of Spinner.run").count()],
                [warnings; 2],
                "{said}"
            );
        }
        shop.end();
    }
}

#[test]
fn an_interface_with_no_code_is_not_retransformed() {
    let (jpi, jdk) = (jpi(), newest_jdk());
    if jdk.version == 8 {
        return skip("JDK 8 has no -Xlog");
    }
    let mut shop = Shop::start(&jpi, jdk, &["-Xlog:redefine+class+load:file=redefined"]);
    shop.ask("hang");
    shop.run(&jpi, "attach", &["--duration", "1ms", "-q"]).success();
    shop.end();
    let log = std::fs::read_to_string(jpi.path("redefined")).unwrap();
    assert!(log.contains("name=Hang,") && !log.contains("name=Plain"), "{log}");
}

#[test]
fn an_attach_that_will_be_slow_says_so_and_can_be_called_off() {
    let Some(jdk) = testkit::jdk(8) else { return skip("only JDK 8 is that slow") };
    let jpi = jpi();
    let mut shop = Shop::start(&jpi, jdk, &[]);
    assert_eq!(shop.ask("crowd 12000"), "12000");
    let mut attached = Background::start(&mut shop.command(&jpi, "attach", &["-o", "t.trcbin"]));
    wait_until(|| attached.stderr().contains("jpi: "));
    attached.signal(Signal::SIGINT);
    assert!(attached.wait().success());
    let said = attached.stderr();
    for words in ["JDK 8 needs about ", "--include", "profiling ended before "] {
        assert!(said.contains(words), "{said}");
    }
    assert_eq!(jpi.report(&jpi.path("t.trcbin")).0["cut"], false);
    let narrow = shop.run(&jpi, "attach", &["--include", "Shop", "--duration", "1ms"]).success();
    assert!(!narrow.stderr.contains("needs about"), "{narrow:?}");
    shop.end();
}

#[test]
fn a_class_that_is_being_loaded_gains_its_probes_or_loses_them() {
    for jdk in jdks() {
        let jpi = jpi();
        let mut shop = Shop::start(&jpi, jdk, &[]);
        for (earlier, later, calls) in [(None, "Late", 5), (Some("Late"), "Other", 0)] {
            let mut client = shop.client(&jpi);
            earlier.inspect(|class| client.watch(&format!("JPIAgent:include={class};CGProf")).unwrap());
            assert_eq!(shop.ask("begin-loading"), "stalled");
            client.command(&Request::Stop).unwrap();
            client.watch(&format!("JPIAgent:include={later};CGProf")).unwrap();
            assert_eq!(shop.ask("finish-loading 5"), "loaded");
            let answer = client.query(&Query::default()).unwrap();
            assert_eq!(answer.value(&["Late.call()"], "calls"), calls, "JDK {}", jdk.version);
            client.command(&Request::Stop).unwrap();
        }
        shop.end();
    }
}

#[test]
fn a_jvm_with_its_own_pids_and_files_is_reached() {
    let namespaces = ["--user", "--map-root-user", "--pid", "--mount", "--fork", "--mount-proc", "--kill-child"];
    if !Command::new("unshare").args(namespaces).arg("true").status().is_ok_and(|status| status.success()) {
        return skip("unshare cannot make namespaces here");
    }
    for jdk in [&jdks()[0], newest_jdk()] {
        let jpi = jpi();
        // It sees neither our /tmp, where the trace goes, nor the agent's library. The classes may be in /tmp too.
        let hide = r#"mount --bind "$3" /mnt && mount -t tmpfs none "$0" && mount -t tmpfs none /tmp && cd / &&
            exec "$1" -cp /mnt "$4""#;
        let mut container = Command::new("unshare");
        container.args(namespaces).args(["sh", "-c", hide]).arg(jpi.agent_path().parent().unwrap());
        let mut shop = Shop::start_with(container.arg(jdk.tool("java")));
        let listed = finish(&mut jpi.command(&["ps"])).success().stdout;
        assert!(listed.lines().any(|row| row.starts_with(&format!("{} ", shop.pid)) && row.contains(" yes ")));
        profile_some(&jpi, &mut shop, 100, "first.trcbin");
        profile_some(&jpi, &mut shop, 5, "second.trcbin");
        let left = std::fs::read_dir(format!("/proc/{}/root/tmp", shop.pid)).unwrap();
        let mut left: Vec<_> = left.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        left.retain(|name| !name.starts_with("hsperfdata"));
        assert_eq!(left, [".java_pid1"]);
        shop.end();
    }
}

#[test]
fn virtual_threads_that_outlive_a_session_are_counted_exactly_in_the_next() {
    for jdk in jdks().iter().filter(|jdk| jdk.version >= 21) {
        let jpi = jpi();
        let mut shop = Shop::start(&jpi, jdk, &["-Xcheck:jni", "-Djdk.virtualThreadScheduler.parallelism=8"]);
        for _ in 0..3 {
            profile_command(&jpi, &mut shop, "herd 5000", 5_000_000, "t.trcbin");
            assert_eq!(shop.ask("herd 3000"), "driven");
        }
        shop.end();
    }
}

#[test]
fn garbage_that_no_collection_has_met_is_not_live_at_a_detach() {
    for (jdk, options) in jdks().iter().zip([&[][..], &["--each-object"]].into_iter().cycle()) {
        let jpi = jpi();
        let mut shop = Shop::start(&jpi, jdk, &[]);
        let mut attached = shop.attach(&jpi, &[&["--profiler", "heap", "-o", "t.trcbin"], options].concat());
        shop.ask("litter 1000");
        attached.signal(Signal::SIGINT);
        assert!(attached.wait().success(), "{}", attached.stderr());
        let report = jpi.report(&jpi.path("t.trcbin"));
        let site = report.list("allocation_sites").iter().find(|site| site["method"]["name"] == "litter").unwrap();
        assert_eq!([&site["objects"], &site["live_objects"]], [1000, 1], "JDK {}", jdk.version);
        shop.end();
    }
}

#[test]
fn a_census_leaves_out_a_busy_threads_garbage_and_is_only_a_limit_for_the_sessions_objects() {
    for jdk in jdks() {
        let jpi = jpi();
        let mut shop = Shop::start(&jpi, jdk, &[]);
        shop.ask("hoard 50000");
        let mut attached = shop.attach(&jpi, &["--profiler", "heap", "-o", "t.trcbin"]);
        shop.ask("scrap");
        attached.signal(Signal::SIGINT);
        assert!(attached.wait().success(), "{}", attached.stderr());
        let report = jpi.report(&jpi.path("t.trcbin"));
        let scrap = |table| report.list(table).iter().find(|row| row["class"] == "Scrap").unwrap();
        let [in_heap, live] = [&scrap("heap")["objects"], &scrap("allocations")["live_objects"]].map(|it| it.as_i64());
        assert!((50_001..=50_003).contains(&in_heap.unwrap()), "JDK {}: {in_heap:?}", jdk.version);
        assert!(live.unwrap() < 50_000 || scrap("allocations")["live_estimated"] == true, "JDK {}", jdk.version);
        shop.end();
    }
}

#[test]
fn root_reaches_another_users_jvm() {
    if !nix::unistd::geteuid().is_root() {
        return skip("only root can start a JVM as another user");
    }
    for jdk in [&jdks()[0], newest_jdk()] {
        let jpi = jpi();
        // The JDK too may be in root's private home.
        for (original, copy) in [(&crate::FIXTURES.classes, "classes"), (&jdk.home, "jdk")] {
            finish(Command::new("cp").arg("-rH").arg(original).arg(jpi.path(copy))).success();
        }
        assert!(Command::new("chmod").args(["-R", "a+rX"]).arg(jpi.path("")).status().unwrap().success());
        let mut java = Command::new("sh");
        java.args(["-c", "exec jdk/bin/java -XX:-UsePerfData -cp classes Shop"]);
        let mut shop = Shop::start_with(java.current_dir(jpi.path("")).uid(65534).gid(65534));
        profile_some(&jpi, &mut shop, 12, "t.trcbin");
        shop.end();
    }
}

#[test]
fn what_cannot_be_attached_to_is_left_alone_and_no_trace_is_lost() {
    let jpi = jpi();
    let earlier = "<TRACE><traceStart/></TRACE>";
    std::fs::write(jpi.path("kept.trcbin"), earlier).unwrap();
    let mut sleeper = Background::start(Command::new("sleep").arg("600"));
    let mut closed = Shop::start(&jpi, newest_jdk(), &["-XX:+DisableAttachMechanism"]);
    for (pid, cause) in
        [(sleeper.child.id(), "is not a JVM"), (closed.pid, "DisableAttachMechanism"), (1 << 23, "no process")]
    {
        let refused = finish(&mut jpi.command(&["attach", &pid.to_string(), "-o", "kept.trcbin"]));
        assert!(refused.status.code() == Some(1) && refused.stderr.contains(cause), "{refused:?}");
    }
    assert!(sleeper.child.try_wait().unwrap().is_none());
    assert_eq!(closed.ask("other"), "touched");
    assert_eq!(std::fs::read_dir(jpi.path("")).unwrap().count(), 1);
    assert_eq!(std::fs::read_to_string(jpi.path("kept.trcbin")).unwrap(), earlier);
    closed.end();
}

/// The probes borrow the seed by which a skip list chooses its levels.
#[test]
fn a_call_that_outlives_the_profile_leaves_skip_lists_quick() {
    let jpi = jpi();
    let mut java = jpi.java(newest_jdk());
    java.args(["-cp", crate::FIXTURES.class_path(), "Edges", "outlive"]).stdout(Stdio::piped()).stderr(Stdio::null());
    let program = java.spawn().unwrap();
    wait_until(|| jpi_live::client::Jvm::find(program.id()).is_ok());
    let mut attached = Background::start(&mut jpi.command(&["attach", &program.id().to_string(), "-o", "t.trcbin"]));
    wait_until(|| attached.stderr().contains("Ctrl-C stops"));
    std::fs::write(jpi.path("attached"), "").unwrap();
    wait_until(|| jpi.path("entered").exists());
    attached.signal(Signal::SIGINT);
    assert!(attached.wait().success(), "{}", attached.stderr());
    std::fs::write(jpi.path("detached"), "").unwrap();
    let comparisons: u64 =
        String::from_utf8(program.wait_with_output().unwrap().stdout).unwrap().trim().parse().unwrap();
    assert!(comparisons < 1_000_000, "{comparisons}");
    assert_eq!(jpi.report(&jpi.path("t.trcbin")).calls("Edges.outlive"), 1);
}

#[test]
fn a_wrong_output_is_refused() {
    let jpi = jpi();
    let shop = Shop::start(&jpi, newest_jdk(), &[]);
    std::fs::write(jpi.path("notes"), "mine").unwrap();
    for (output, message) in [
        ("no/t.trcbin", "its folder does not exist"),
        ("t-%p.trcbin", "takes no %p"),
        ("t.json", "a name for a report"),
        ("notes", "is not a trace"),
    ] {
        let run = shop.run(&jpi, "attach", &["-d", "10ms", "-o", output]);
        assert!(run.status.code() == Some(1) && run.stderr.contains(message), "{run:?}");
    }
    shop.end();
}
