use testkit::{Report, finish, jdks, newest_jdk};

use crate::{JAVA, assert_near, jpi, printed};

fn sampled(report: &Report, method: &str, part: &str, key: &str) -> i64 {
    let methods = report.0["samples"]["methods"].as_array().unwrap().iter();
    methods.filter(|it| it["class"] == "Shares" && it["name"] == method).map(|it| it[part][key].as_i64().unwrap()).sum()
}

#[test]
fn samples_find_inlined_loops_and_sleeps_in_their_true_shares() {
    for jdk in jdks() {
        let run = jpi().profile(jdk, &JAVA, &["--profiler", "sample", "--sample-interval", "2"], &["Shares"]);
        let (report, what) = (&run.report, format!("JDK {}", jdk.version));
        let work_ns = printed(&run.stdout, "work");
        assert_eq!(report.0["samples"]["safepoint_biased"], false, "{what}");
        assert_near(sampled(report, "work", "total", "cpu_ns"), work_ns, 10, &what);
        assert_near(sampled(report, "heavy", "self", "cpu_ns"), work_ns * 3 / 4, 15, &what);
        assert_near(sampled(report, "light", "self", "cpu_ns"), work_ns / 4, 40, &what);
        assert_near(sampled(report, "rest", "total", "wall_ns"), printed(&run.stdout, "rest"), 15, &what);
        assert!(sampled(report, "rest", "total", "cpu_ns") < 50_000_000, "{what}");
        assert!(!report.0["samples"].to_string().contains("jpi"), "{what}");
        assert_eq!(report.list("methods").len(), 0);
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn samples_in_stubs_and_string_comparisons_have_their_stacks() {
    for jdk in jdks().iter().filter(|jdk| jdk.version >= 11) {
        let options = ["--profiler", "sample", "--sample-interval", "1"];
        let report = jpi().profile(jdk, &JAVA, &options, &["-Xbatch", "Awkward"]).report;
        let methods = report.0["samples"]["methods"].as_array().unwrap();
        let samples = |name: &str| {
            let named = methods.iter().filter(|method| method["name"] == name);
            named.map(|method| method["total"]["cpu_samples"].as_i64().unwrap()).sum::<i64>()
        };
        let (lost, found) = (samples("[Java code that cannot be walked]"), ["compare", "raise"].map(samples));
        assert!(found.iter().all(|&found| found > 3 * lost), "JDK {}: {lost} beside {found:?}", jdk.version);
    }
}

#[test]
fn samples_at_safepoints_are_marked_and_reach_the_exports() {
    let jpi = jpi();
    let run = jpi.profile(newest_jdk(), &JAVA, &["--profiler", "sample", "--sample-at-safepoints"], &["Shares"]);
    assert_eq!(run.report.0["samples"]["safepoint_biased"], true);
    assert!(run.report.0["warnings"][0].as_str().unwrap().contains("at safepoints"));
    assert_near(sampled(&run.report, "main", "total", "cpu_ns"), printed(&run.stdout, "work"), 20, "CPU");
    assert_near(sampled(&run.report, "rest", "total", "wall_ns"), printed(&run.stdout, "rest"), 15, "wall");
    let export =
        |options: &[&str]| finish(jpi.command(&["report", "--format"]).args(options).arg(&run.trace)).success().stdout;
    assert!(export(&["collapsed"]).contains("Shares.main(String[]);Shares.work()"));
    assert!(export(&["collapsed", "--measure", "wall-sampled"]).contains("Shares.rest();java.lang.Thread.sleep"));
    assert!(export(&["speedscope"]).contains("Shares.work()"));
}
