use serde_json::json;
use testkit::{finish, jdks};

use crate::{JAVA, JAVA_21, jpi, sum};

const THREAD: &[&str] = &["--profiler", "thread"];

#[test]
fn monitors_have_their_owners_with_no_safepoint_and_threads_their_last_names() {
    let other_ways = [
        (21, "-XX:LockingMode=2"),
        (25, "-XX:LockingMode=1"),
        (25, "-XX:+UseZGC"),
        (25, "-XX:+UseCompactObjectHeaders"),
    ];
    let other_ways = other_ways.into_iter().filter_map(|(release, flag)| Some((testkit::jdk(release)?, flag)));
    for (jdk, flag) in jdks().iter().map(|jdk| (jdk, "-Xcheck:jni")).chain(other_ways) {
        let log = if jdk.version == 8 { "-XX:+PrintSafepointStatistics" } else { "-Xlog:safepoint" };
        let run = jpi().profile(jdk, &JAVA, THREAD, &["-XX:+UnlockExperimentalVMOptions", flag, log, "Relay"]);
        let what = format!("JDK {} {flag}", jdk.version);
        for (class, owner) in [("Relay$Left", "left"), ("Relay$Right", "right")] {
            let count = |owner: Option<&str>| {
                let fields = json!({"class": class, "thread": "wanting", "owner": owner, "owner_inferred": false});
                sum(run.report.list("stalls"), "count", fields)
            };
            // On a busy machine the owner is sometimes gone before the waiter gets to look.
            assert!((270..=300).contains(&count(Some(owner))), "{what}: {} by {owner}", count(Some(owner)));
            let mut stalls = run.report.list("stalls").iter().filter(|stall| stall["class"] == class);
            assert!(stalls.all(|stall| stall["owner"] == owner || stall["owner"].is_null()), "{what}");
        }
        assert!(run.stdout.matches("GetObjectMonitorUsage").count() < 30, "{what}: {}", run.stdout);
    }
}

#[test]
fn a_virtual_owner_is_not_taken_for_its_carrier() {
    let Some(java) = JAVA_21.as_ref() else { return };
    for jdk in jdks().iter().filter(|jdk| jdk.version >= 21) {
        let report = jpi().profile(jdk, java, THREAD, &["VirtualOwner"]).report;
        for class in ["VirtualOwner$Running", "VirtualOwner$Sleeping"] {
            let count = sum(report.list("stalls"), "count", json!({"class": class, "owner": "virtual threads"}));
            assert!((8..=10).contains(&count), "JDK {}: {count} of {class}", jdk.version);
        }
    }
}

#[test]
fn an_inferred_owner_is_marked() {
    let jpi = jpi();
    let stalls = r#"jpiStalls threadIdRef="1" kind="monitor" count="1" ns="9" maxNs="9" class="a.B" owner="2""#;
    let trace = format!(
        r#"<TRACE><option key="jpi.shortestStallEvent" value="0"/><threadStart threadId="2" threadName="holder"/>
        <{stalls}/><{stalls} ownerInferred="1"/></TRACE>"#
    );
    std::fs::write(jpi.path("t.trcxml"), trace).unwrap();
    let text = finish(&mut jpi.command(&["report", "t.trcxml"])).success().stdout;
    assert_eq!(text.matches("holder (inferred)").count(), 1, "{text}");
    let report = jpi.report(&jpi.path("t.trcxml"));
    let count = |is_inferred| sum(report.list("stalls"), "count", json!({"owner_inferred": is_inferred}));
    assert_eq!([false, true].map(count), [1, 1]);
}
