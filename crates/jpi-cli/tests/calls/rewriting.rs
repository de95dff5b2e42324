use std::path::Path;

use testkit::{Fixtures, finish, jdk, jdks, newest_jdk, system_jar};

use crate::{MODES, check_expectations, fixtures, jpi, profile_and_check, reasons};

/// `if (n == K) return K;`, in 11 bytes of bytecode.
fn returns(count: usize) -> String {
    (1000..1000 + count).map(|k| format!("if (n == {k}) return {k};")).collect()
}

/// Statements of exactly `bytes` bytes of bytecode.
fn filler(bytes: usize) -> String {
    "n++;".repeat(bytes / 3 - bytes % 3) + &"n = n * n;".repeat(bytes % 3)
}

fn large_methods(folder: &Path) -> Fixtures {
    let source = format!(
        "public class Large {{
            static int full(int n) {{ {} return n; }}
            static int justCompiled(int n) {{ {} return n; }}
            static int manyReturns(int n) {{ {} return n; }}
            static int longJumps(int n) {{ for (int i = 0; i < 2; i++) {{ if (n > 0) {{ {} }} }} return n; }}
            public static void main(String[] args) {{
                int sum = full(1) + longJumps(0) + longJumps(1) + longJumps(3500);
                for (int n = 0; n < 20000; n++) sum += justCompiled(n) + manyReturns(n);
                System.out.println(sum + \"\\nexpect Large.longJumps 3\\nexpect Large.manyReturns 20000\");
            }}
        }}",
        filler(65_530),
        filler(7995),
        returns(600),
        returns(2970),
    );
    std::fs::write(folder.join("Large.java"), source).unwrap();
    Fixtures::compile(folder.to_str().unwrap())
}

/// Whether `-XX:+PrintCompilation` shows both of HotSpot's compilers finishing the method.
fn is_compiled(log: &str, method: &str) -> bool {
    let lines: Vec<&str> = log.lines().filter(|line| line.contains(&format!("{method} ("))).collect();
    let at_level = |level| lines.iter().any(|line| line.contains(&format!(" {level}       {method}")));
    at_level(3) && at_level(4) && !lines.iter().any(|line| line.contains("SKIPPED"))
}

#[test]
fn large_methods_run_and_compile_as_before_and_those_left_alone_are_named() {
    let jpi = jpi();
    let large = large_methods(&jpi.path(""));
    for jdk in jdks() {
        let bare = finish(jpi.java(jdk).args(["-cp", large.class_path(), "Large"])).success();
        let run = profile_and_check(jdk, &large, &[], &["Large"]);
        assert_eq!(run.stdout, bare.stdout, "JDK {}", jdk.version);
        for (method, limit) in [("full", "65,535"), ("justCompiled", "8,000")] {
            let reasons = reasons(&run.report, "Large", method);
            assert!(reasons.len() == 1 && reasons[0].contains(limit), "JDK {} {method}: {reasons:?}", jdk.version);
        }
    }
    let log = jpi.profile(newest_jdk(), &large, &[], &["-Xbatch", "-XX:+PrintCompilation", "Large"]).stdout;
    for method in ["Large::justCompiled", "Large::manyReturns"] {
        assert!(log.contains(method), "{method} stayed in the interpreter");
    }
}

#[test]
fn methods_with_monitors_and_handlers_are_still_compiled() {
    for jdk in jdks() {
        let log = jpi().profile(jdk, &fixtures(), &[], &["-Xbatch", "-XX:+PrintCompilation", "Locking"]).stdout;
        for method in ["Locking::insideFinally", "Locking::aroundCatch"] {
            assert!(is_compiled(&log, method), "JDK {} {method}:\n{log}", jdk.version);
        }
    }
}

#[test]
fn old_classes_with_subroutines_are_counted() {
    let (Some(ecj), Some(jdk8)) = (system_jar("eclipse-jdt-core.jar"), jdk(8)) else { return };
    let jpi = jpi();
    let mut compile = newest_jdk().java();
    compile.arg("-cp").arg(ecj).args(["org.eclipse.jdt.internal.compiler.batch.Main", "-1.3", "-nowarn", "-d"]);
    compile.arg(jpi.path("")).arg("-bootclasspath").arg(jdk8.home.join("jre/lib/rt.jar")).arg("tests/calls/old");
    finish(&mut compile).success();
    let listing = finish(std::process::Command::new(jdk8.tool("javap")).arg("-c").arg(jpi.path("Subroutines.class")));
    assert!(listing.stdout.contains("jsr"));
    for jdk in jdks() {
        for mode in &MODES[..2] {
            profile_and_check(jdk, &Fixtures { classes: jpi.path("") }, mode, &["Subroutines"]);
        }
    }
}

/// Runs `LinkAll` with probes in everything, and returns how many classes passed the verifier.
fn link_all(jdk: &testkit::Jdk, class_path: &str, jars: &[&str]) -> usize {
    let modules: &[&str] = if jdk.version > 8 { &["--add-modules", "ALL-SYSTEM"] } else { &[] };
    let flags = ["-Xverify:all", "-XX:TieredStopAtLevel=1", "-cp", class_path, "LinkAll"];
    let run = jpi().profile(jdk, &fixtures(), &["--include", "*"], &[modules, &flags, jars].concat());
    let skipped = run.report.list("skipped");
    let unexplained: Vec<_> =
        skipped.iter().filter(|it| it["reason"].as_str().unwrap().contains("malformed")).collect();
    assert!(unexplained.is_empty() && !run.stderr.contains("not profiled"), "{unexplained:?}\n{}", run.stderr);
    assert!(run.report.calls("java.lang.Class.forName") > 0, "the JDK's classes have no probes");
    run.stdout.trim().parse().unwrap_or_else(|_| panic!("JDK {} refused:\n{}", jdk.version, run.stdout))
}

#[test]
fn every_class_of_the_jdk_verifies_with_probes() {
    for jdk in [8, 17, 25].into_iter().filter_map(jdk) {
        assert!(link_all(jdk, fixtures().class_path(), &[]) > 18_000, "JDK {}", jdk.version);
    }
}

#[test]
fn every_class_of_the_workloads_verifies_with_probes() {
    let names = ["h2", "js", "eclipse-jdt-core", "xalan2", "serializer", "xercesImpl", "lucene-core-8.7.0"];
    let Some(jars) = names.iter().map(|name| system_jar(&format!("{name}.jar"))).collect::<Option<Vec<_>>>() else {
        return;
    };
    let jars: Vec<&str> = jars.iter().map(|jar| jar.to_str().unwrap()).collect();
    assert!(link_all(newest_jdk(), &format!("{}:{}", fixtures().class_path(), jars.join(":")), &jars) > 7000);
}

#[test]
fn jacoco_and_jpi_both_work_in_either_order() {
    let Some(jacoco) = system_jar("org.jacoco.agent.jar") else { return };
    // This JaCoCo cannot read the classes of later JDKs.
    for jdk in [8, 11].into_iter().filter_map(jdk) {
        let jpi = jpi();
        finish(std::process::Command::new(jdk.tool("jar")).current_dir(jpi.path("")).arg("xf").arg(&jacoco)).success();
        let theirs = "-javaagent:jacocoagent.jar=includes=Shapes*,append=false".to_owned();
        let ours = format!("-agentpath:{}=JPIAgent:server=standalone;CGProf", jpi.agent_path().display());
        let run = |agents: &[&String]| {
            let run = finish(jpi.java(jdk).args(agents).args(["-cp", fixtures().class_path(), "Shapes"])).success();
            let coverage = std::fs::read(jpi.path("jacoco.exec")).unwrap();
            // What follows the first class's name is its checksum and its coverage; before it are times.
            let start = coverage.windows(6).position(|bytes| bytes == b"Shapes").unwrap();
            (run.stdout, coverage[start..].to_vec())
        };
        let alone = run(&[&theirs]);
        for agents in [[&theirs, &ours], [&ours, &theirs]] {
            assert_eq!(run(&agents), alone, "JDK {} {agents:?}", jdk.version);
            check_expectations(&alone.0, &jpi.report(&jpi.path("trace.trcxml")), &format!("JDK {}", jdk.version));
        }
    }
}
