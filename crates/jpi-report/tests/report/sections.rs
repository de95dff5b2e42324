use jpi_report::View;
use jpi_report::diff::Diff;
use jpi_report::text::{self, TextOptions};
use jpi_report::timeline::Longest;
use serde_json::json;
use tptp_protocol::trace::{ClassCensus, HeapCensus};

use crate::trace::{HOSTILE, Trace, shop};
use crate::{find, items, pick};

#[test]
fn only_a_site_that_keeps_growing_is_a_leak() {
    let report = crate::json(&shop().profile());
    let leaks: Vec<_> = items(&report["leaks"]).iter().map(|leak| pick(leak, &["class", "live_bytes"])).collect();
    assert_eq!(leaks, [json!(["shop.Order", 400])]);
    assert_eq!(pick(find(&report["allocations"], "class", "byte[]"), &["bytes", "live_objects"]), json!([1200, 0]));
    assert_eq!(pick(&report["gc"], &["collections", "pause_ns"]), json!([4, 4_000_000]));
}

#[test]
fn a_deadlock_is_named_and_its_blocking_counts_to_the_end() {
    let profile = shop().profile();
    let report = crate::json(&profile);
    assert_eq!(
        report["deadlocks"],
        json!([[
            {"thread": "main", "wants": "shop.Stock#1", "held_by": HOSTILE, "at": "shop.Stock.take:9"},
            {"thread": HOSTILE, "wants": "shop.Till#2", "held_by": "main", "at": "shop.Stock.take:9"},
        ]])
    );
    assert_eq!(
        pick(&report["monitors"][0], &["class", "contended", "blocked_ns"]),
        json!(["shop.Stock", 2, 29_000_000])
    );
    let text = text::report(&View::new(&profile), &TextOptions::default());
    assert!(text.contains(r"</script><b>=x;\n\u{1b}[2J") && !text.contains('\u{1b}'), "{text}");
}

#[test]
fn a_monitor_that_changed_hands_makes_no_deadlock() {
    let mut trace = Trace::new();
    trace.start_thread(2, "b").start_thread(3, "c");
    // Thread 2 gives monitor 1 to thread 3, and only then wants what thread 1 holds.
    trace.block(1, 1, 2).block(3, 1, 2).unblock(3, 1).block(2, 2, 1);
    assert_eq!(crate::json(&trace.profile())["deadlocks"], json!([]));
}

#[test]
fn a_timeline_keeps_the_longest_and_says_so() {
    let mut longest = Longest::new(100);
    (0..10_000).for_each(|at| longest.offer(at * 7919 % 10_000, ()));
    let mut kept: Vec<i64> = longest.kept().iter().map(|kept| kept.0).collect();
    kept.sort();
    assert!((70..=100).contains(&kept.len()));
    assert_eq!(kept, Vec::from_iter(10_000 - kept.len() as i64..10_000));
    assert!(longest.omission("call").unwrap().contains(&format!("leaves out 9,{} calls", 1000 - kept.len())));
}

#[test]
fn a_diff_matches_rows_by_name() {
    let (old, mut new) = (shop(), Trace::new());
    new.call("db.Query.run", 50_000_000).call("shop.Cache.fill", 1).allocate(1, "[B", "db.Query.run", 1300);
    let profiles = [old.profile(), new.profile()];
    let views = [View::new(&profiles[0]), View::new(&profiles[1])];
    let diff = Diff::new(&views[0], &views[1]);
    let report: serde_json::Value = serde_json::from_slice(&crate::written(|out| diff.write_json(out))).unwrap();
    let change =
        |metric, name| pick(find(&find(&report["metrics"], "name", metric)["changes"], "name", name), &["old", "new"]);
    assert_eq!(change("time", "db.Query.run()"), json!([48_000_000, 50_000_000]));
    assert_eq!(change("calls", "shop.Cache.fill()"), json!([0, 1]));
    assert_eq!(change("bytes", "byte[]"), json!([1200, 1300]));
    assert_eq!(report["warnings"][0], "Left out, as only the old trace measured it: blocked.");
}

fn diff_text(old: &Trace, new: &Trace) -> String {
    let profiles = [old.profile(), new.profile()];
    Diff::new(&View::new(&profiles[0]), &View::new(&profiles[1])).text(&TextOptions::default())
}

#[test]
fn a_diff_compares_allocations_by_class_whatever_their_age() {
    let text = diff_text(Trace::new().sampled_site("[B", 10, 1, 20), Trace::new().sampled_site("[B", 15, 1, 70));
    assert!(text.contains("+50 B    +50.0%  100 B  150 B  byte[]\n"), "{text}");
}

#[test]
fn a_diff_ignores_the_addresses_of_hidden_classes() {
    for names in [
        ["a.B$$Lambda.0x00007f9edc005000", "a.B$$Lambda.0x00007f11aa005a10"],
        ["a.B$$Lambda$14.0x0000000800060840", "a.B$$Lambda$15.0x0000000800061c40"],
        ["a.B$$Lambda$1.834600351", "a.B$$Lambda$2.42"],
        ["a.LambdaForm$MH.0x00007f9edc000400", "a.LambdaForm$MH.0x00007f9edc00c800"],
    ] {
        let [old, new] = names.map(|class| Trace::new().call(&format!("{class}.accept"), 5).clone());
        let text = diff_text(&old, &new);
        assert!(text.contains("No change in time, calls"), "{text}");
    }
}

#[test]
fn a_diff_marks_an_estimated_total() {
    let text = diff_text(&crate::calls::folded(), Trace::new().call("a.B.f", 5));
    assert!(text.contains("time: ~100 ns -> ~5 ns") && !text.contains("calls: ~"), "{text}");
}

#[test]
fn the_jdks_own_objects_do_not_pass_for_the_programs() {
    let mut trace = Trace::new();
    for name in ["java.lang.String", "[B", "shop.Order"] {
        let class = trace.sampled_site(name, 90_000, 3, 0).class(name);
        trace.add(ClassCensus { class, objects: 8000, bytes: 80_000 });
    }
    let report = crate::json(&trace.add(HeapCensus::default()).profile());
    let live = |class| pick(find(&report["allocations"], "class", class), &["live_objects", "live_estimated"]);
    assert_eq!(["java.lang.String", "byte[]"].map(live), [json!([3, true]), json!([3, true])]);
    assert_eq!(live("shop.Order"), json!([8000, false]));
}

#[test]
fn only_the_live_measures_of_a_sampled_site_are_estimates() {
    let profile = Trace::new().sampled_site("[B", 10, 1, 20).profile();
    let all = View::new(&profile).stacks();
    assert_eq!(Vec::from_iter(all.iter().flat_map(|it| it.estimated_measures())), ["live-bytes", "live-objects"]);
}

#[test]
fn the_summary_of_a_run_names_a_leak() {
    assert!(text::hottest_methods(&shop().profile(), 5).contains("Possible leaks"));
}
