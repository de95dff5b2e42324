//! A server, an OSGi framework, dynamic languages and a test suite print what they print unprofiled.

use std::path::Path;

use testkit::{Fixtures, Report, finish, jdk, jdks, newest_jdk, system_jar};

use crate::{ALL, JAVA, jpi, sum};

enum Code {
    /// Classes in `libraries/`.
    Java(&'static [&'static str]),
    /// A file in `scripts/`, which is the last argument.
    Script(&'static str),
}

struct Program {
    jars: &'static [&'static str],
    code: Code,
    arguments: &'static [&'static str],
    /// A method and its calls.
    calls: (&'static str, i64),
    /// A class and its instances.
    objects: (&'static str, i64),
}

const TOMCAT: Program = Program {
    jars: &[
        "tomcat9-catalina",
        "tomcat9-coyote",
        "tomcat9-api",
        "tomcat9-util",
        "tomcat9-util-scan",
        "tomcat9-juli",
        "tomcat9-jni",
        "tomcat9-servlet-api",
        "tomcat9-jaspic-api",
        "tomcat9-annotations-api",
    ],
    code: Code::Java(&["Server", "Loopback"]),
    arguments: &["Server"],
    calls: ("Server$Till.doGet", 600),
    objects: ("Server$Receipt", 600),
};
const FELIX: Program = Program {
    jars: &["org.apache.felix.framework"],
    code: Code::Java(&["Bundles"]),
    arguments: &["Bundles"],
    calls: ("Bundles$Activator.start", 20),
    objects: ("Bundles$Activator", 20),
};
const GUAVA: Program = Program {
    jars: &["guava", "guava-testlib", "junit4", "hamcrest"],
    code: Code::Java(&["Suite"]),
    arguments: &["Suite"],
    calls: ("Suite.main", 1),
    objects: ("Suite$Lists", 1),
};
const CLOJURE: Program = Program {
    jars: &["clojure", "spec.alpha", "core.specs.alpha"],
    code: Code::Script("classes.clj"),
    arguments: &["clojure.main"],
    calls: ("user$mint.invokeStatic", 40),
    objects: ("user.Coin", 40),
};
const GROOVY: Program = Program {
    jars: &["groovy-all"],
    code: Code::Script("classes.groovy"),
    arguments: &["groovy.ui.GroovyMain"],
    calls: ("Coin.getValue", 10),
    objects: ("Coin", 10),
};

/// A JDK, its option, and the profilers.
type Setup = (u32, &'static str, &'static str);

const G1: &str = "-XX:+UseG1GC";
const PARALLEL: &str = "-XX:+UseParallelGC";
const ZGC: &str = "-XX:+UseZGC";
const CHECK_JNI: &str = "-Xcheck:jni";

fn jars(names: &[&str]) -> Option<Vec<String>> {
    names.iter().map(|name| Some(system_jar(&format!("{name}.jar"))?.to_str()?.to_owned())).collect()
}

fn check(program: &Program, (release, option, profilers): Setup) -> Option<()> {
    let (jdk, mut class_path) = (jdk(release)?, jars(program.jars)?.join(":"));
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/real");
    let script = match program.code {
        Code::Script(name) => Some(folder.join("scripts").join(name)),
        Code::Java(names) => {
            let sources = Vec::from_iter(names.iter().map(|name| folder.join(format!("libraries/{name}.java"))));
            let classes = jdks()[0].compile(&sources, &["-Xlint:-classfile", "-cp", &class_path]);
            class_path += &format!(":{}", classes.display());
            None
        }
    };
    let mut arguments = [&["-Xmx256m", option], program.arguments].concat();
    arguments.extend(script.as_deref().and_then(Path::to_str));
    let what = format!("{arguments:?} on JDK {release} under {profilers}");

    let bare = finish(jpi().java(jdk).args(["-cp", &class_path]).args(&arguments)).success();
    let run = jpi().profile(jdk, &Fixtures { classes: class_path.into() }, &["--profiler", profilers], &arguments);
    assert_eq!(run.stdout, bare.stdout, "{what}");
    // Logs hold times, and warnings of what was slow.
    let troubles = |log: &str| ["jpi:", "Exception", "Error", "SEVERE"].map(|word| log.matches(word).count());
    assert_eq!(troubles(&run.stderr), troubles(&bare.stderr), "{what}: {}", run.stderr);
    profilers.split(',').for_each(|profiler| check_figures(program, profiler, &run.report, &what));
    let text = run.report.0.to_string();
    let own = ["\"jpi-", "java.lang.Jpi"].iter().find_map(|name| text.find(name));
    assert_eq!(own.map(|at| text[at..].chars().take(300).collect::<String>()), None, "{what}");
    Some(())
}

fn check_figures(program: &Program, profiler: &str, report: &Report, what: &str) {
    let ((method, calls), (class, objects)) = (program.calls, program.objects);
    match profiler {
        "cpu" => assert_eq!(report.calls(method), calls, "{what}"),
        "heap" => assert_eq!(sum(report.list("allocations"), "objects", ("class", class)), objects, "{what}"),
        "vm" => assert!(sum(report.list("class_loads"), "loads", ("name", class)) > 0, "{what}"),
        "thread" => assert!(report.list("deadlocks").is_empty() && !report.list("threads").is_empty(), "{what}"),
        _ => {
            assert!(report.0["samples"]["methods"].as_array().unwrap().iter().any(|it| it["name"] == "main"), "{what}")
        }
    }
}

#[test]
fn tomcat_serves_its_load() {
    check(&TOMCAT, (25, ZGC, ALL));
}

#[test]
fn felix_runs_its_bundles() {
    check(&FELIX, (17, CHECK_JNI, ALL));
}

#[test]
fn a_test_suite_passes() {
    check(&GUAVA, (8, G1, ALL));
}

#[test]
fn clojure_makes_classes() {
    check(&CLOJURE, (17, PARALLEL, ALL));
}

#[test]
fn groovy_makes_classes() {
    check(&GROOVY, (8, PARALLEL, ALL));
}

/// Each program meets each profiler, and all together on each JDK. Each profiler meets each JDK and each option.
#[test]
#[ignore = "takes minutes"]
fn each_program_runs_under_each_profiler() {
    let jvms = [(8, G1), (17, ZGC), (25, CHECK_JNI), (25, PARALLEL), (17, G1)];
    for (row, program) in [TOMCAT, FELIX, GUAVA, CLOJURE, GROOVY].iter().enumerate() {
        for (column, profiler) in ALL.split(',').enumerate() {
            let (release, option) = jvms[(row + column) % jvms.len()];
            check(program, (release, option, profiler));
        }
        for &(release, option) in &jvms[..3] {
            check(program, (release, option, ALL));
        }
    }
}

#[test]
fn bytecode_that_javac_never_makes_verifies_with_every_probe() {
    let Some(jars) = jars(&["groovy-all", "clojure", "scala-library"]) else { return };
    let link_all = jdks()[0].compile(&["tests/calls/java/LinkAll.java"], &[]);
    let class_path = format!("{}:{}", link_all.display(), jars.join(":"));
    let mut arguments = vec!["-XX:TieredStopAtLevel=1", "LinkAll"];
    arguments.extend(jars.iter().map(String::as_str));
    let options = ["--profiler", "cpu,heap,thread"];
    let run = jpi().profile(newest_jdk(), &Fixtures { classes: class_path.into() }, &options, &arguments);
    assert!(run.stdout.trim().parse().is_ok_and(|linked: u32| linked > 9000), "{}", run.stdout);
    assert!(!run.report.0["skipped"].to_string().contains("malformed"), "{}", run.report.0["skipped"]);
}

#[test]
fn a_jvm_that_inherits_the_options_has_a_trace_of_its_own() {
    let jpi = jpi();
    let options = ["-o", "t.trcbin", "--profiler", ALL];
    let run = finish(&mut jpi.run(newest_jdk(), &options, &["-cp", JAVA.class_path(), "Parent"])).success();
    let names = run.stderr.lines().filter_map(|line| line.split_once("See more with: jpi report "));
    let calls = |report: Report| ["Parent.inParent", "Parent.inChild"].map(|method| report.calls(method));
    let calls: Vec<_> = names.map(|(_, name)| calls(jpi.report(&jpi.path(name)))).collect();
    assert_eq!(calls, [[0, 1], [1, 0]], "{}", run.stderr);
}

#[test]
fn one_profiler_does_not_show_in_another() {
    // The JIT's threads come and go.
    let arguments = ["-Xint", "Parent", "child"];
    let run = |profilers| jpi().profile(newest_jdk(), &JAVA, &["--profiler", profilers], &arguments).report;
    let threads = |report: Report| sum(report.list("heap"), "objects", ("class", "java.lang.Thread"));
    assert_eq!(threads(run(ALL)), threads(run("heap")));
    let report = jpi().profile(newest_jdk(), &JAVA, &["--profiler", "heap,vm"], &["Parent"]).report;
    assert!(report.list("jni_references").iter().all(|it| it["weak"] == false), "{}", report.0["jni_references"]);
}
