use testkit::{Fixtures, jdks, newest_jdk};

use crate::{fixtures, jpi, profile_and_check, reasons};

#[test]
fn a_loader_that_delegates_only_java_packages_is_profiled() {
    for jdk in jdks() {
        let run = profile_and_check(jdk, &fixtures(), &[], &["Isolated", r"java\..*"]);
        assert_eq!(run.report.calls("Isolated$Bundle.run"), 1000, "JDK {}", jdk.version);
    }
}

#[test]
fn a_loader_that_hides_the_probes_runs_unprofiled_and_is_named() {
    for jdk in jdks() {
        let run = profile_and_check(jdk, &fixtures(), &[], &["Isolated", r"java\.lang\.(Object|Runnable)"]);
        assert!(reasons(&run.report, "Isolated$Bundle", "")[0].contains("class loader"), "JDK {}", jdk.version);
    }
}

#[test]
fn the_whole_jdk_can_be_profiled_without_our_own_calls_showing() {
    for jdk in jdks() {
        for mode in [&[][..], &["--exec-details"]] {
            let options = [&["--include", "*"], mode].concat();
            let run = profile_and_check(jdk, &fixtures(), &options, &["-Xcheck:jni", "-Drounds=5000", "UsesJdk"]);
            assert!(run.stdout.starts_with("332833500\n") && run.stderr.is_empty(), "{}{}", run.stdout, run.stderr);
            assert!(!run.report.0["methods"].to_string().contains("Jpi"), "JDK {}", jdk.version);
            // The agent asks each class's loader for the probes through this method.
            assert_eq!(run.report.calls_from("java.lang.ClassLoader.defineClass", "java.lang.Class.forName"), 0);
            assert!(reasons(&run.report, "java.lang.Math", "max")[0].contains("JIT"), "JDK {}", jdk.version);
        }
    }
}

#[test]
fn the_jdk_is_left_out_unless_named_and_naming_it_keeps_the_application() {
    for jdk in jdks() {
        let plain = jpi().profile(jdk, &fixtures(), &[], &["UsesJdk"]).report;
        let classes = plain.list("methods").iter().map(|method| method["class"].as_str().unwrap());
        assert!(classes.clone().all(|class| ["UsesJdk", "Expect"].contains(&class)), "{:?}", Vec::from_iter(classes));
    }
    let added = jpi().profile(newest_jdk(), &fixtures(), &["--include", "java.util.BitSet"], &["UsesJdk"]).report;
    assert_eq!(added.calls_from("UsesJdk.work", "java.util.BitSet.flip"), 30_000);
    assert_eq!(added.calls("java.util.TreeMap.put"), 0);
}

#[test]
fn a_named_module_is_profiled() {
    let modular = jdks().iter().filter(|jdk| jdk.version > 8);
    let Some(oldest) = modular.clone().next() else { return testkit::skip("modules need JDK 9") };
    let sources = ["module-info.java", "demo/Till.java"].map(|file| format!("tests/calls/modular/shop/{file}"));
    let module = Fixtures { classes: oldest.compile(&sources, &[]) };
    for jdk in modular {
        profile_and_check(jdk, &module, &[], &["-p", module.class_path(), "-m", "shop/demo.Till"]);
    }
}

#[test]
fn a_filter_that_matches_nothing_or_only_the_launcher_is_explained() {
    for (pattern, probed) in [("com.acme", 0), ("Shapes#main", 1)] {
        let run = jpi().profile(newest_jdk(), &fixtures(), &["--include", pattern], &["Shapes"]);
        let line = format!(
            "classes seen outside the JDK: 4, probed: {probed}; including only `{pattern}` left out {}",
            4 - probed
        );
        assert_eq!(run.stderr, format!("jpi: {line}\n"));
        assert_eq!(run.report.list("notes"), [line]);
    }
}
