use std::process::Command;

use testkit::{Fixtures, finish, jdks, newest_jdk};

use crate::{EACH_OBJECT, FIXTURES, HEAP, jpi, objects_at, row, stacks};

const CALLS: i64 = 30_000;

#[test]
fn every_way_to_allocate_counts_as_the_jvm_counts_it_after_warm_up() {
    let odd_layout = ["-XX:-UseCompressedOops", "-XX:ObjectAlignmentInBytes=32"];
    let runs = jdks().iter().map(|jdk| (jdk, &[][..])).chain([(newest_jdk(), &odd_layout[..])]);
    for (jdk, flags) in runs {
        let jpi = jpi();
        let run = jpi.profile(jdk, &FIXTURES, HEAP, &[flags, &["-Xbatch", "-XX:-TieredCompilation", "Kinds"]].concat());
        let bytes = stacks(&jpi, &run, "bytes");
        let kinds: Vec<(&str, &str)> = run.stdout.lines().filter_map(|line| line.split_once(' ')).collect();
        assert_eq!(kinds.len(), 22, "{}", run.stdout);
        let wrong = kinds.iter().filter_map(|&(kind, expected)| {
            let within = bytes.iter().filter(|(stack, _)| stack.contains(&format!(";Kinds.{kind}(int);")));
            let (counted, expected): (i64, i64) = (within.map(|(_, bytes)| bytes).sum(), expected.parse().unwrap());
            // The first call loads and links. One object missed in each compiled call would be twice this.
            ((counted - expected).abs() > 5 * CALLS).then_some((kind, counted, expected))
        });
        assert_eq!(wrong.collect::<Vec<_>>(), [], "JDK {} {flags:?}", jdk.version);

        let is_marked = run.report.0["warnings"].to_string().contains("were counted only at first");
        assert_eq!(is_marked, jdk.version >= 20, "JDK {}", jdk.version);
        for (method, class, objects) in [
            ("plain", "Kinds$Item", CALLS),
            ("inherited", "Kinds$Grandchild", CALLS),
            ("<init>", "int[]", CALLS),
            ("unescaped", "Kinds$Item", CALLS),
            ("ranks", "Kinds$Item[]", 6 * CALLS),
            ("ranks", "Kinds$Item[][]", 2 * CALLS),
            ("arrayClone", "Kinds$Item[]", CALLS),
            ("copy", "Kinds$Item", CALLS),
            ("copy", "Kinds$Overriding", 0),
            ("clone", "Kinds$Overriding", CALLS),
            ("copyOf", "Kinds$Item[]", CALLS),
            ("reflectedArray", "Kinds$Item[]", CALLS),
            ("reflected", "Kinds$Item", 2 * CALLS),
            ("boxed", "java.lang.Integer", CALLS),
            ("builder", "java.lang.StringBuilder", CALLS),
            ("refused", "Kinds$Refusing", CALLS),
            ("collections", "java.util.HashMap$Node", 14 * CALLS),
        ] {
            assert_eq!(objects_at(&run.report, method, class), objects, "JDK {}: {class} in {method}", jdk.version);
        }
    }
}

#[test]
fn classes_with_one_identity_hash_are_told_apart() {
    let headers = [(newest_jdk(), "-XX:+UseCompactObjectHeaders"), (newest_jdk(), "-XX:-UseCompressedClassPointers")];
    for (jdk, flag) in jdks().iter().map(|jdk| (jdk, "-showversion")).chain(headers) {
        let one_hash = ["-XX:+IgnoreUnrecognizedVMOptions", "-XX:+UnlockExperimentalVMOptions", "-XX:hashCode=2"];
        let run = jpi().profile(jdk, &FIXTURES, HEAP, &[&one_hash[..], &[flag, "Mixed"]].concat());
        let counts = ["Mixed", "Mixed[]", "short[]"].map(|class| objects_at(&run.report, "make", class));
        assert_eq!(counts, [CALLS; 3], "JDK {} {flag}", jdk.version);
    }
}

#[test]
fn what_native_code_and_the_jvm_make_counts_once() {
    let (jpi, include) = (jpi(), newest_jdk().home.join("include"));
    let library = jpi.path("libnatives.so");
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "tests/heap/native/natives.c", "-o"]).arg(&library);
    finish(cc.arg("-I").arg(&include).arg("-I").arg(include.join("linux"))).success();
    for jdk in jdks() {
        let run = jpi.profile(jdk, &FIXTURES, EACH_OBJECT, &["-Xcheck:jni", "Natives", library.to_str().unwrap()]);
        // JDK 8's launcher earns one warning by itself.
        assert!(run.stdout.lines().count() <= usize::from(jdk.version == 8), "JDK {}: {}", jdk.version, run.stdout);
        let objects = |method, class| objects_at(&run.report, method, class);
        let made = ["Natives$Made", "Natives$Made[]", "float[]"].map(|class| objects("fromNative", class));
        assert_eq!(made, [200, 100, 100], "JDK {}", jdk.version);
        // Linking the native method makes strings too.
        assert!((100..200).contains(&objects("fromNative", "java.lang.String")), "JDK {}", jdk.version);
        assert_eq!(objects("fromVm", "java.lang.ArithmeticException"), 100, "JDK {}", jdk.version);
        assert!(objects("fromVm", "java.lang.reflect.Constructor") >= 2, "JDK {}", jdk.version);
    }
}

#[test]
fn an_excluded_method_is_charged_to_its_nearest_included_caller() {
    let options = [HEAP, &["--exclude", "Shop#order"]].concat();
    let run = jpi().profile(newest_jdk(), &FIXTURES, &options, &["Shop", "100"]);
    let objects = ["order", "buy", "browse"].map(|method| objects_at(&run.report, method, "Shop$Order"));
    assert_eq!(objects, [0, 100, 300]);
}

#[test]
fn an_included_class_that_excluded_code_makes_is_charged_to_its_constructor() {
    let options = [HEAP, &["--include", "Shop$Order"]].concat();
    let run = jpi().profile(newest_jdk(), &FIXTURES, &options, &["Shop", "100"]);
    assert_eq!(objects_at(&run.report, "<init>", "Shop$Order"), 400);
    assert_eq!(run.report.list("allocations").len(), 1);
    assert!(run.report.0["allocations_outside"]["objects"].as_i64().unwrap() > 0);
}

#[test]
fn a_method_with_no_room_for_its_lines_is_charged_as_a_whole() {
    let (jpi, lines) = (jpi(), "sink = new Long();\n".repeat(600));
    let source = format!("class Long {{ static Object sink; public static void main(String[] none) {{ {lines} }} }}");
    std::fs::write(jpi.path("Long.java"), source).unwrap();
    let fixtures = Fixtures::compile(jpi.path("").to_str().unwrap());
    let report = jpi.profile(newest_jdk(), &fixtures, HEAP, &["Long"]).report;
    let site = row(&report, "allocation_sites", "Long");
    assert_eq!((site["line"].as_i64(), site["objects"].as_i64()), (Some(0), Some(600)));
    assert_eq!(report.list("warnings").len(), 0);
}

#[test]
fn ninety_thousand_contexts_of_one_site_stay_apart() {
    let each = |text: &str| (0..300).map(|index| text.replace('#', &index.to_string())).collect::<String>();
    let source = format!(
        "class Fan {{ static Object sink; static void leaf() {{ sink = new Fan(); }} {} static void all() {{ {} }}
        public static void main(String[] none) {{ {} }} }}",
        each("static void a#() { all(); } static void b#() { leaf(); }\n"),
        each("b#();"),
        each("a#();"),
    );
    let jpi = jpi();
    std::fs::write(jpi.path("Fan.java"), source).unwrap();
    let run = jpi.profile(newest_jdk(), &Fixtures::compile(jpi.path("").to_str().unwrap()), HEAP, &["Fan"]);
    let mut leaves = stacks(&jpi, &run, "objects");
    leaves.retain(|stack, &mut objects| stack.ends_with(";Fan.leaf();Fan") && objects == 1);
    assert_eq!(leaves.len(), 90_000);
}

#[test]
fn deep_contexts_through_constructors_and_the_jdk_are_the_programs_own_stacks() {
    for jdk in [&jdks()[0], newest_jdk()] {
        let jpi = jpi();
        let run = jpi.profile(jdk, &FIXTURES, HEAP, &["Maze"]);
        let mut leaves = stacks(&jpi, &run, "objects");
        leaves.retain(|stack, _| [";Maze$Leaf", ";Maze$Twig", ";Maze$Node"].iter().any(|it| stack.ends_with(it)));
        let found: String = leaves.iter().map(|(stack, objects)| format!("{stack} {objects}\n")).collect();
        assert!(leaves.len() > 1000 && found == run.stdout, "JDK {}: {} stacks", jdk.version, leaves.len());
    }
}

#[test]
fn past_the_limit_contexts_fold_and_sites_stay_exact() {
    let jpi = jpi();
    let run = jpi.profile(newest_jdk(), &FIXTURES, HEAP, &["Sprawl"]);
    assert_eq!(objects_at(&run.report, "step", "Sprawl$Leaf"), (1 << 18) + 1);
    assert!(run.report.0["warnings"].to_string().contains("[folded]"));
    assert!(stacks(&jpi, &run, "objects").len() < 110_000);
}

#[test]
fn virtual_threads_keep_their_own_contexts() {
    let Some(fixtures) = Fixtures::compile_for(21, "tests/heap/java21") else { return };
    for jdk in jdks().iter().filter(|jdk| jdk.version >= 21) {
        let jpi = jpi();
        let run = jpi.profile(jdk, &fixtures, HEAP, &["-Djdk.tracePinnedThreads=short", "Crowd", "20000"]);
        for class in ["Crowd$Before", "Crowd$After"] {
            assert_eq!(objects_at(&run.report, "visit", class), 20_000, "JDK {}", jdk.version);
            assert_eq!(row(&run.report, "allocations", class)["objects"], 20_000, "JDK {}", jdk.version);
        }
        assert!(objects_at(&run.report, "concatenate", "byte[]") >= 20_000, "JDK {}", jdk.version);
        let threads: Vec<_> = run.report.list("allocation_threads").iter().map(|it| it["thread"].clone()).collect();
        assert!(threads.len() == 2 && threads.contains(&"virtual threads".into()), "{threads:?}");
    }
}
