//! `jpi run --probe` and `ProbekitAgent`.

use std::fs;

use testkit::{Finished, Jdk, Jpi, finish, jdks, newest_jdk, system_jar};

use crate::{FIXTURES, jpi, probe};

/// What `methods.probe` makes `Shop` print.
pub const INSIDE_METHODS: &str = "\
class, Shop.java, 0, <init>(J)V+total(ID)D+check(C)Z+fail()V+toString()LString;+main([LString;)V, \
#5+1121,31,53#20+1321#26+11,4,5,423#44+12
entry, Shop.<init>(J)V, 0, null, [5]
exit, <init>, #1, shop, [5], null, null
entry, Shop.total(ID)D, 1, shop, [1, 0.5]
exit, total, #2, shop, [1, 0.5], 5.0, null
5.0
entry, Shop.check(C)Z, 2, null, [a]
unit, 0
entry, Shop.<init>(J)V, 0, null, [-1]
exit, <init>, #4, null, [-1], null, IllegalArgumentException: negative
catch, #3, negative, false, 2
unit, 2
unit, 3
unit, 4
entry, Shop.fail()V, 3, null, []
exit, fail, #5, null, [], null, IllegalStateException: closed
catch, #3, closed, true, 7
unit, 7
unit, 8
exit, check, #3, null, [a], null, IllegalStateException: closed
done
";

fn run(jpi: &Jpi, jdk: &Jdk, options: &[&str], java_arguments: &[&str]) -> Finished {
    finish(&mut jpi.run(jdk, options, &[&["-Xverify:all", "-cp", FIXTURES.class_path()], java_arguments].concat()))
}

#[test]
fn fragments_in_methods_get_their_data() {
    for jdk in jdks() {
        let jpi = jpi();
        let ran = run(&jpi, jdk, &["--probe", &probe("methods")], &["Shop"]).success();
        assert_eq!((&*ran.stdout, &*ran.stderr), (INSIDE_METHODS, ""), "JDK {}", jdk.version);
        assert_eq!(jpi.path("").read_dir().unwrap().count(), 0, "probes alone write no trace");
    }
}

#[test]
fn fragments_at_calls_get_their_data_also_when_the_call_throws() {
    let expected = "\
before <init> null
after <init> shop 5 null null
before total shop
after total shop 1 5.0 null
5.0
before check null
before <init> null
after <init> null -1 null negative
before fail null
after fail null none null closed
after check null a null closed
done
";
    assert_eq!(run(&jpi(), newest_jdk(), &["--probe", &probe("calls")], &["Shop"]).success().stdout, expected);
}

#[test]
fn probes_run_beside_a_profiler_and_each_other() {
    let options = ["--probe", &probe("methods"), "--probe", &probe("everything"), "--profiler", "cpu"];
    let profiled = jpi().profile(newest_jdk(), &FIXTURES, &options, &["-Xverify:all", "Shop"]);
    assert_eq!(profiled.stdout, INSIDE_METHODS);
    assert_eq!(profiled.report.calls("Shop.<init>"), 2);
    assert_eq!(profiled.report.calls_from("Shop.check", "Shop.fail"), 1);
    assert!(!profiled.report.0["methods"].to_string().contains("_probe$"));
}

#[test]
fn filters_narrow_where_probes_go() {
    let ran = run(&jpi(), newest_jdk(), &["--probe", &probe("calls"), "--include", "Shop#check"], &["Shop"]).success();
    let called: Vec<&str> = ran.stdout.lines().filter(|line| line.starts_with("before")).collect();
    assert_eq!(called, ["before <init> null", "before fail null"]);
}

#[test]
fn a_class_that_gains_an_initializer_keeps_its_serial_version() {
    let (jpi, jdk) = (jpi(), newest_jdk());
    let bare = finish(jpi.java(jdk).args(["-cp", FIXTURES.class_path(), "Saved"])).success();
    let probed = run(&jpi, jdk, &["--probe", &probe("everything")], &["Saved"]).success();
    assert_eq!((probed.stdout, &*probed.stderr), (bare.stdout, ""));
}

/// Both of HotSpot's compilers must take `Locked.hot`.
pub fn assert_compiled(jdk: &Jdk, options: &[&str]) {
    let flags = ["-Xbatch", "-XX:+PrintCompilation", "-XX:CompileCommand=compileonly,Locked::hot", "Locked"];
    let log = run(&jpi(), jdk, options, &flags).success().stdout;
    let hot: Vec<&str> = log.lines().filter(|line| line.contains("Locked::hot (")).collect();
    let reached = |tier| hot.iter().any(|line| line.split_whitespace().rev().nth(3) == Some(tier));
    assert!(reached("3") && reached("4") && !log.contains("SKIPPED"), "JDK {}:\n{log}", jdk.version);
    assert!(log.contains("sum 799280040"), "{log}");
}

#[test]
fn a_probed_method_with_monitors_is_still_compiled() {
    jdks().iter().for_each(|jdk| assert_compiled(jdk, &["--probe", &probe("everything")]));
}

#[test]
fn the_manuals_probe_runs() {
    let (jpi, manual) = (jpi(), include_str!("../../../../docs/probekit.md"));
    let source = manual.split_once("```xml").unwrap().1.split_once("```").unwrap().0;
    let for_shop = source.replace("com.acme*", ".").replace("find*", "total").replace(">= 100", ">= 0");
    fs::write(jpi.path("slow.probe"), for_shop).unwrap();
    let said = run(&jpi, newest_jdk(), &["--probe", "slow.probe"], &["Shop"]).success().stderr;
    assert!(said.starts_with("total[1, 0.5] took "), "{said}");
}

#[test]
fn every_class_of_a_real_library_verifies_with_every_fragment() {
    let Some(jar) = system_jar("js.jar") else { return };
    let jar = jar.to_str().unwrap();
    let class_path = format!("{}:{jar}", FIXTURES.class_path());
    let arguments = ["-XX:TieredStopAtLevel=1", "-cp", &class_path, "VerifyAll", jar];
    for jdk in [&jdks()[0], newest_jdk()] {
        let jpi = jpi();
        let bare = finish(jpi.java(jdk).args(arguments)).success();
        let probed = run(&jpi, jdk, &["--probe", &probe("everything")], &arguments).success();
        assert_eq!(probed.stdout, bare.stdout, "JDK {}", jdk.version);
        assert!(bare.stdout.trim().parse::<u32>().unwrap() > 400 && !probed.stderr.contains("no class got"));
    }
}

#[test]
fn a_compile_error_names_the_line_of_the_probe_file_and_stops_the_program() {
    let jpi = jpi();
    let source = "<probekit>\r\n<probe>\r\n<import text=\"no.Such\"/>\r\n<fragment type=\"entry\">\r\n\
                  <code>int a = 1;&#xD;&#xA;int b = 2;&#xD;\r\nShop known = null;\r\nunknown();</code>\r\n\
                  </fragment></probe></probekit>";
    fs::write(jpi.path("my first.probe"), source).unwrap();
    let ran = run(&jpi, &jdks()[0], &["--probe", "my first.probe"], &["Shop"]);
    assert_eq!((ran.status.code(), &*ran.stdout), (Some(1), ""));
    assert!(ran.stderr.contains("my first.probe:3: error: package no"), "{}", ran.stderr);

    fs::write(jpi.path("my first.probe"), source.replace("no.Such", "java.util.*")).unwrap();
    let said = run(&jpi, newest_jdk(), &["--probe", "my first.probe"], &["Shop"]).stderr;
    assert!(said.contains("my first.probe:7: error: cannot find symbol") && said.contains("1 error"), "{said}");
}

#[test]
fn a_loader_that_cannot_see_the_probes_runs_its_classes_unchanged_and_is_named() {
    let ran = run(&jpi(), newest_jdk(), &["--probe", &probe("methods")], &["Isolated"]).success();
    assert_eq!(ran.stdout, "5.0\ndone\n");
    assert!(ran.stderr.contains("java.net.URLClassLoader have no probes"), "{}", ran.stderr);
    assert!(ran.stderr.contains("no class got a probe"), "{}", ran.stderr);
}
