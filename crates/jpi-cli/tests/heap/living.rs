use serde_json::json;
use testkit::{jdks, newest_jdk};

use crate::{EACH_OBJECT, FIXTURES, HEAP, jpi, row, stacks};

#[test]
fn figures_are_exact_by_class_site_context_and_thread() {
    let with_calls = ["--profiler", "heap,cpu,thread"];
    for (jdk, options) in jdks().iter().flat_map(|jdk| [(jdk, EACH_OBJECT), (jdk, &with_calls)]) {
        let (jpi, case) = (jpi(), format!("JDK {} {options:?}", jdk.version));
        let run = jpi.profile(jdk, &FIXTURES, options, &["-Xverify:all", "Shop", "200"]);
        assert_eq!((run.stdout.as_str(), run.stderr.as_str()), ("200\n", ""), "{case}");
        assert_eq!(run.report.0["warnings"], json!([]), "{case}");
        let order = row(&run.report, "allocation_sites", "Shop$Order");
        let figures =
            ["line", "objects", "bytes", "live_objects", "live_bytes"].map(|key| order[key].as_i64().unwrap());
        assert_eq!(figures, [20, 800, 800 * 24, 200, 200 * 24], "{case}");
        assert_eq!(order["live_estimated"], false, "{case}");
        assert_eq!(row(&run.report, "allocations", "Shop$Receipt")["mean_age"], 3.0, "{case}");

        let bought = "Shop.main(String[]);Shop.buy(int);Shop.order(int);Shop$Order";
        let browsed = "Shop.lambda$main$0(int);Shop.browse(int);Shop.order(int);Shop$Order";
        let (objects, live) = (stacks(&jpi, &run, "objects"), stacks(&jpi, &run, "live-objects"));
        assert_eq!((objects[bought], objects[browsed]), (200, 600), "{case}");
        assert_eq!((live[bought], live.get(browsed)), (200, None), "{case}");
        let threads: Vec<_> = run.report.list("allocation_threads").iter().map(|it| it["thread"].clone()).collect();
        assert!(threads.len() == 2 && threads.contains(&"visitor".into()), "{case}: {threads:?}");
        assert!(!run.report.0.to_string().contains("Jpi"), "{case}");
        assert_eq!(run.report.calls("Shop.order"), if options == EACH_OBJECT { 0 } else { 800 }, "{case}");
    }
}

#[test]
fn when_objects_are_sampled_classes_stay_exact_and_sites_are_marked() {
    let collectors = ["-XX:+UseSerialGC", "-XX:+UseParallelGC", "-XX:+UseZGC"];
    let newest = collectors.into_iter().filter(|_| newest_jdk().version >= 17).map(|flag| (newest_jdk(), flag));
    for (jdk, collector) in jdks().iter().map(|jdk| (jdk, "-XX:+UseG1GC")).chain(newest) {
        let case = format!("JDK {} {collector}", jdk.version);
        let report = jpi().profile(jdk, &FIXTURES, HEAP, &[collector, "Shop", "300000"]).report;
        let (class, site) = (row(&report, "allocations", "Shop$Order"), row(&report, "allocation_sites", "Shop$Order"));
        assert_eq!((&class["objects"], &class["live_objects"]), (&json!(1_200_000), &json!(300_000)), "{case}");
        assert_eq!((&class["live_estimated"], &site["live_estimated"]), (&json!(false), &json!(true)), "{case}");
        // Some 70 samples are live, so this is five standard deviations.
        assert!((120_000..480_000).contains(&site["live_objects"].as_i64().unwrap()), "{case}: {site}");
        assert_eq!(row(&report, "heap", "Shop$Order")["objects"], 300_000, "{case}");
    }
}

#[test]
fn the_heap_table_has_nothing_that_the_other_profilers_made() {
    for jdk in jdks() {
        let report = jpi().profile(jdk, &FIXTURES, &["--profiler", "heap,vm,thread,sample"], &["Shop", "200"]).report;
        assert!(report.0["gc"]["collectors"] != json!({}), "JDK {}: nothing was asked", jdk.version);
        assert_eq!(row(&report, "heap", "Shop$Order")["objects"], 200, "JDK {}", jdk.version);
        let classes = report.list("heap").iter().map(|it| it["class"].as_str().unwrap());
        let ours: Vec<_> = classes.filter(|class| class.contains(".management.")).collect();
        assert_eq!(ours, [""; 0], "JDK {}", jdk.version);
    }
}

#[test]
fn a_leak_is_named_with_the_path_that_holds_it() {
    for (jdk, options) in jdks().iter().map(|jdk| (jdk, HEAP)).chain([(newest_jdk(), EACH_OBJECT)]) {
        let report = jpi().profile(jdk, &FIXTURES, options, &["Leaky"]).report;
        let path = [
            "static Leaky.REGISTRY",
            "Leaky$Registry.sessions",
            "java.util.HashMap.table",
            "java.util.HashMap$Node[]",
            "java.util.HashMap$Node.value",
        ];
        assert_eq!(row(&report, "leaks", "Leaky$Session")["path"], json!(path), "JDK {}", jdk.version);
        assert_eq!(row(&report, "leaks", "Leaky$Link")["path"], json!(["static Leaky.chain", "Leaky$Link.next"]));
        let is_innocent = |leak: &serde_json::Value| leak["class"] == "Leaky$Cached" || leak["class"] == "long[]";
        assert!(!report.list("leaks").iter().any(is_innocent), "JDK {}: {}", jdk.version, report.0["leaks"]);
    }
}
