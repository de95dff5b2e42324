use std::process::Command;

use serde_json::{Value, json};
use testkit::{Eclipse, finish, jdks, newest_jdk};

use crate::{JAVA, assert_near, jpi, sum};

/// `-Xbatch` makes the program wait for the JIT. A thread's unused allocation buffer would count as freed bytes.
const JAVA_OPTIONS: [&str; 5] = ["-XX:-UseTLAB", "-Xmx256m", "-Xmn128m", "-XX:+UseSerialGC", "-Xbatch"];

#[test]
fn collections_classes_references_and_code_have_their_known_figures() {
    let jpi = jpi();
    let (library, headers) = (jpi.path("libkeep.so"), jdks()[0].home.join("include"));
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "tests/threads/keep.c", "-o"]).arg(&library);
    finish(cc.arg("-I").arg(&headers).arg("-I").arg(headers.join("linux"))).success();
    for jdk in jdks() {
        let arguments = [&JAVA_OPTIONS[..], &["-Xcheck:jni", "Machine", library.to_str().unwrap()]].concat();
        let run = jpi.profile(jdk, &JAVA, &["--profiler", "vm"], &arguments);
        let (report, what) = (&run.report, format!("JDK {}", jdk.version));
        // JDK 8 warns of its own `System.load`.
        assert!(run.stdout.matches("WARNING").count() <= usize::from(jdk.version == 8), "{what}: {}", run.stdout);

        let gc = &report.0["gc"];
        assert_eq!([&gc["collections"], &gc["collectors"]["MarkSweepCompact"]["measured"]], [3, 3], "{what}: {gc}");
        let freed = gc["freed_bytes"].as_i64().unwrap();
        assert!((60_000_000..80_000_000).contains(&freed), "{what}: {freed}");

        let guest = json!({"name": "Machine$Guest", "loader": "java.net.URLClassLoader"});
        assert_eq!(
            ["loads", "unloads"].map(|key| sum(report.list("class_loads"), key, guest.clone())),
            [2, 2],
            "{what}"
        );

        for (weak, expected) in [(false, [5, 3]), (true, [3, 2])] {
            let keep = json!({"method": "Machine.keep(Object)", "weak": weak});
            assert_eq!(
                ["made", "live"].map(|key| sum(report.list("jni_references"), key, keep.clone())),
                expected,
                "{what}"
            );
        }

        let forms = report.list("compiled_code").iter().filter(|code| code["method"] == "Machine.outer(int)");
        let has_inner = |code: &Value| {
            let is_inner = |range: &Value| {
                let [start, end, size] = [&range["start"], &range["end"], &code["size"]].map(|it| it.as_i64().unwrap());
                assert!(start <= end && end <= size, "{code}");
                start < end && range["stack"] == json!(["Machine.inner", "Machine.outer"])
            };
            code["inlined"].as_array().unwrap().iter().any(is_inner)
        };
        assert!(forms.clone().count() >= 2 && forms.clone().any(has_inner), "{what}");
        let guests = report.list("compiled_code").iter().filter(|code| code["method"] == "Machine$Guest.spin()");
        let lives: Vec<_> = guests.map(|code| [code["loaded_ns"].as_i64(), code["unloaded_ns"].as_i64()]).collect();
        let has_ended = |[loaded, unloaded]: &[Option<i64>; 2]| loaded.is_some() && loaded < unloaded;
        assert!(lives.len() >= 2 && lives.iter().all(has_ended), "{what}: {lives:?}");
        assert!(!report.0.to_string().contains("Jpi"), "{what}");
    }
}

#[test]
fn a_perf_map_names_compiled_code() {
    let run = jpi().profile(newest_jdk(), &JAVA, &["--perf-map"], &["-Xbatch", "Machine"]);
    let path = format!("/tmp/perf-{}.map", run.report.0["process"]["pid"]);
    let map = std::fs::read_to_string(&path).unwrap();
    std::fs::remove_file(path).unwrap();
    let code = run.report.list("compiled_code").iter().find(|code| code["method"] == "Machine.outer(int)").unwrap();
    let line =
        format!("{} {:x} Machine.outer(I)I", &code["address"].as_str().unwrap()[2..], code["size"].as_i64().unwrap());
    assert!(map.lines().any(|it| it == line) && map.contains(" Interpreter\n"), "no {line}");
}

#[test]
fn all_profilers_share_one_trace_that_eclipse_loads() {
    let (jpi, eclipse) = (jpi(), Eclipse::find());
    for (jdk, file) in [(newest_jdk(), "t.trcxml"), (&jdks()[0], "t.trcbin")] {
        let all = "CGProf;HeapProf;ThreadProf;VMProf;SampleProf";
        let line = format!("-agentpath:{}=JPIAgent:server=standalone,file={file};{all}", jpi.agent_path().display());
        for main in ["Machine", "Stalls"] {
            let run = finish(jpi.java(jdk).args(JAVA_OPTIONS).args([&line, "-cp", JAVA.class_path(), main])).success();
            let (report, model) = (jpi.report(&jpi.path(file)), eclipse.as_ref().map(|it| it.load(&jpi.path(file))));
            assert!(!report.0.to_string().contains("Jpi") && !run.stderr.contains("internal error"), "{file} {main}");
            if main == "Machine" {
                assert_eq!(report.calls("Machine.inner"), 2_000_000);
                assert!(report.0["gc"]["collections"].as_i64().unwrap() >= 3);
                // Eclipse lists each start and each finish.
                let events = 2 * report.0["gc"]["collections"].as_u64().unwrap() as usize;
                model.inspect(|model| assert_eq!(model["gc"].as_array().unwrap().len(), events));
            } else {
                let door = json!({"class": "Stalls$Door"});
                assert_eq!(sum(report.list("allocations"), "objects", door.clone()), 1);
                assert_near(
                    sum(report.list("monitors"), "blocked_ns", door),
                    crate::printed(&run.stdout, "monitor"),
                    5,
                    file,
                );
                let instances = |model: &Value| {
                    sum(model["classes"].as_array().unwrap(), "total_instances", json!({"name": "Stalls$Door"}))
                };
                model.inspect(|model| assert_eq!(instances(model), 1));
            }
        }
    }
}

#[test]
fn bytes_freed_by_g1_are_marked_as_low() {
    let jpi = jpi();
    for (collector, is_marked) in [("G1 Old Generation", true), ("MarkSweepCompact", false)] {
        let record = format!(r#"collector="{collector}" count="1" measured="1" usedBefore="9" usedAfter="2""#);
        std::fs::write(jpi.path("t.trcxml"), format!("<TRACE><jpiCollections {record}/></TRACE>")).unwrap();
        let text = finish(&mut jpi.command(&["report", "t.trcxml"])).success().stdout;
        assert!(text.contains("7 B"), "{text}");
        assert_eq!([text.contains("~7 B"), text.contains("freed bytes are low")], [is_marked; 2], "{text}");
    }
}
