use std::collections::BTreeMap;

use jpi_report::text::{self, TextOptions};
use jpi_report::{Profile, Sort, View};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use tptp_protocol::trace::*;

use crate::trace::{Trace, figures};
use crate::{find, items, pick, view_json, written};

/// By method: calls, self time, total time, and calls by caller.
type Expected = BTreeMap<String, (i64, i64, i64, BTreeMap<String, i64>)>;

/// Plays steps on two threads, and keeps count in the plainest way.
pub fn random_calls(steps: &[(usize, usize, i64)]) -> (Trace, Expected) {
    let (mut trace, mut expected, mut stacks) = (Trace::new(), Expected::new(), [vec![], vec![]]);
    trace.start_thread(2, "other");
    let unwinding = (0..steps.len() * 2).map(|at| (at % 2, usize::MAX, 1));
    for (thread, action, ns) in steps.iter().copied().chain(unwinding) {
        trace.thread = thread as i32 + 1;
        let stack: &mut Vec<String> = &mut stacks[thread];
        if let Some(name) = ["a", "b", "c", "d"].get(action) {
            trace.enter(&format!("T.{name}"));
            let (calls, _, _, callers) = expected.entry(name.to_string()).or_default();
            *calls += 1;
            stack.last().inspect(|&caller| *callers.entry(caller.clone()).or_default() += 1);
            stack.push(name.to_string());
        } else if stack.pop().is_some() {
            trace.exit();
        }
        trace.pass(ns);
        for (name, (_, self_ns, total_ns, _)) in &mut expected {
            *self_ns += ns * stacks.iter().filter(|stack| stack.last() == Some(name)).count() as i64;
            *total_ns += ns * stacks.iter().filter(|stack| stack.contains(name)).count() as i64;
        }
    }
    (trace, expected)
}

fn reported(report: &Value) -> Expected {
    let (name, number) =
        (|item: &Value| item["name"].as_str().unwrap().to_owned(), |value: &Value| value.as_i64().unwrap());
    let method = |m: &Value| {
        let callers = items(&m["callers"]).iter().map(|edge| (name(edge), number(&edge["calls"]))).collect();
        (name(m), (number(&m["calls"]), number(&m["self_ns"]), number(&m["total_ns"]), callers))
    };
    items(&report["methods"]).iter().map(method).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn figures_are_exact_however_few_contexts_fit(
        steps in prop::collection::vec((0..2usize, 0..7usize, 0..50i64), 0..80),
        contexts in prop_oneof![0..20usize, Just(1000)],
    ) {
        let (trace, expected) = random_calls(&steps);
        let mut profile = Profile::new();
        profile.calls.limit_contexts(contexts);
        trace.events.iter().for_each(|event| profile.apply(event));
        prop_assert_eq!(reported(&crate::json(&profile)), expected);
    }

    #[test]
    fn aggregating_keeps_the_figures(steps in prop::collection::vec((0..2usize, 0..7usize, 0..50i64), 0..80)) {
        let (trace, expected) = random_calls(&steps);
        let input = std::io::Cursor::new(trace.bytes(Format::Binary));
        let small = written(|out| jpi_report::convert::aggregate(input, Format::Xml, &|_, _| true, out));
        let report = crate::json(&crate::load_bytes(&small));
        prop_assert_eq!(reported(&report), expected);
        prop_assert_eq!(report, crate::json(&trace.profile()));
    }
}

#[test]
fn held_calls_and_time_count_once() {
    let mut trace = Trace::new();
    trace.node("T.main", AgMethodEntry { held_calls: 1, held_ns: 40, ..figures(0, 0) });
    let main = |trace: &Trace| pick(&crate::json(&trace.profile())["methods"][0], &["calls", "self_ns", "min_ns"]);
    assert_eq!(main(&trace), json!([1, 40, null]));
    trace.node("T.main", AgMethodEntry { held_calls: -1, held_ns: -40, min_ns: 50, max_ns: 50, ..figures(1, 50) });
    assert_eq!(main(&trace), json!([1, 50, 50]));
}

/// `main` calls `f` once in a real context. Two more calls of `f`, and three of `g` by `f`, were folded.
pub fn folded() -> Trace {
    let mut trace = Trace::new();
    trace.node("T.main", AgMethodEntry { folded_ns: 50, ..figures(1, 10) });
    trace.node("T.main T.f", AgMethodEntry { estimated: true, ..figures(1, 40) });
    trace.node("T.main T.getX", figures(5_000_000_000, 0));
    trace.node("jpi.[folded] T.main T.f", figures(2, 20)).node("jpi.[folded] T.f T.g", figures(3, 30));
    trace
}

#[test]
fn folded_calls_keep_counts_and_give_lower_bounds() {
    let mut trace = folded();
    let keys = ["calls", "self_ns", "total_ns", "total_is_lower_bound", "folded_calls"];
    let report = crate::json(&trace.profile());
    assert_eq!((items(&report["methods"]).len(), &report["folded_calls"]), (4, &json!(5)));
    assert_eq!(pick(find(&report["methods"], "name", "main"), &keys), json!([1, 10, 100, false, 0]));
    assert_eq!(pick(find(&report["methods"], "name", "f"), &keys), json!([3, 60, 90, true, 2]));
    let callers = &find(&report["methods"], "name", "f")["callers"];
    assert_eq!(*callers, json!([{"class": "T", "name": "main", "signature": "()V", "calls": 3, "total_ns": 60}]));

    let method = trace.method("T.g");
    trace.add(MethodTotal { method, total_ns: 20 }).add(MethodTotal { method, total_ns: 15 });
    trace.add(Note { text: "Mind this.".into() });
    for method in ["a", "b", "c", "d"] {
        trace.add(Skipped {
            class: "Big".into(),
            method: method.into(),
            signature: "()V".into(),
            reason: "too long".into(),
        });
    }
    assert_eq!(
        text::hottest_methods(&trace.profile(), 10),
        "\
Hottest of 4 methods (5,000,000,007 calls, 100 ns)
    self  self %    total          calls  method
  ~60 ns   60.0%  >=90 ns              3  T.f()
   30 ns   30.0%    35 ns              3  T.g()
   10 ns   10.0%  ~100 ns              1  T.main()
   *0 ns    0.0%    *0 ns  5,000,000,000  T.getX()

~  estimated, partly from sampling
>= a lower bound, since some calls were folded
*  only counted; its time is in its caller's self time
Note: Mind this.
Note: Not profiled (too long): Big.a()V, Big.b()V, Big.c()V and 1 more
Note: The call tree grew too large, so 5 calls were folded: they keep their caller but not their whole stack. \
Counts and self times are unaffected; in a stack, the callers above them lack their time.
"
    );
}

#[test]
fn threads_can_be_kept_apart_or_picked() {
    let mut trace = Trace::new();
    trace.call("T.f", 10).start_thread(2, "other").call("T.f", 5).call("T.g", 1).call("T.g", 2);
    let profile = trace.profile();
    let apart = view_json(&View::with(&profile, Sort::Calls, true, None));
    let keys = ["name", "calls", "self_ns", "min_ns", "max_ns"];
    assert_eq!(pick(&find(&apart["threads"], "name", "other")["methods"][0], &keys), json!(["g", 2, 3, 1, 2]));
    assert_eq!(pick(&apart["methods"][0], &keys), json!(["f", 2, 15, 5, 10]));
    let picked = view_json(&View::with(&profile, Sort::Name, false, Some("main".into())));
    assert_eq!(
        items(&picked["methods"]).iter().map(|m| pick(m, &keys)).collect::<Vec<_>>(),
        [json!(["f", 1, 10, 10, 10])]
    );
}

#[test]
fn a_call_that_never_ends_keeps_the_time_it_used() {
    let mut trace = Trace::new();
    trace.enter("T.main").pass(7).call("T.f", 3);
    assert_eq!(
        pick(&crate::json(&trace.profile())["methods"][0], &["name", "self_ns", "total_ns"]),
        json!(["main", 7, 10])
    );
}

#[test]
fn a_tree_100_000_deep_renders_in_every_format() {
    let mut trace = Trace::new();
    (0..100_000).for_each(|_| _ = trace.enter("T.f").pass(1));
    (0..100_000).for_each(|_| _ = trace.exit());
    let profile = trace.profile();
    let view = View::new(&profile);
    let report = view_json(&view);
    assert_eq!(pick(&report["methods"][0], &["calls", "total_ns"]), json!([100_000, 100_000]));
    assert_eq!(pick(&report["tree"][99_999], &["parent", "method", "total_ns"]), json!([99_998, 0, 1]));
    assert!(
        text::report(&view, &TextOptions { tree_min_percent: Some(99.0), ..Default::default() })
            .contains("[1000] T.f()")
    );
    let collapsed = String::from_utf8(written(|out| jpi_report::export::collapsed::write(&view, None, out))).unwrap();
    assert!(collapsed.ends_with(&format!("T.f();[deeper frames];T.f() {}\n", 100_000 - 2048)));
    assert!(written(|out| jpi_report::export::pprof::write(&view, out)).len() < 200_000);
    assert!(written(|out| jpi_report::html::write(&view, out)).len() < 1_000_000);
}
