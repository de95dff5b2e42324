//! `jpi report`, `diff` and `convert`, as users run them.

use std::fs;
use std::io::{Read, Write};
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

/// A folder with a copy of the golden traces.
struct Folder(TempDir);

impl Folder {
    fn new() -> Folder {
        let folder = Folder(tempfile::tempdir().unwrap());
        for entry in
            fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../testkit/traces")).unwrap().map(Result::unwrap)
        {
            fs::copy(entry.path(), folder.0.path().join(entry.file_name())).unwrap();
        }
        folder
    }

    fn command(&self, line: &str) -> Command {
        let mut jpi = Command::new(env!("CARGO_BIN_EXE_jpi"));
        jpi.args(line.split(' ')).current_dir(&self.0).env_remove("NO_COLOR").env_remove("CLICOLOR_FORCE");
        jpi
    }

    /// The status, standard output and standard error.
    fn jpi(&self, line: &str) -> (i32, String, String) {
        let output = self.command(line).output().unwrap();
        (
            output.status.code().unwrap(),
            String::from_utf8(output.stdout).unwrap(),
            String::from_utf8(output.stderr).unwrap(),
        )
    }

    fn ok(&self, line: &str) -> String {
        let (status, stdout, stderr) = self.jpi(line);
        assert_eq!((status, stderr.as_str()), (0, ""), "jpi {line}");
        stdout
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }
}

#[test]
fn text_reports_read_as_they_did() {
    let folder = Folder::new();
    let lines = [
        "report calls.trcbin",
        "report calls.trcbin --sort calls --limit 1 --per-thread --table methods",
        "report aggregated.trcxml --tree --min-percent 10%",
        "report aggregated.trcxml --method fib",
        "report heap.trcxml",
        "report threads.trcxml",
        "report heap.trcxml --format csv --table sites",
        "report aggregated.trcxml --format collapsed --measure calls",
        "diff aggregated-replace.trcxml calls.trcxml",
    ];
    insta::assert_snapshot!(lines.map(|line| format!("$ jpi {line}\n{}", folder.ok(line))).join("\n"));
}

#[test]
fn mistakes_get_one_clear_message() {
    let folder = Folder::new();
    for (line, message) in [
        ("report nothing.trcxml", "cannot open nothing.trcxml"),
        ("report calls.expected.json", "cannot read calls.expected.json: this is not a trace"),
        ("report calls.trcxml -o ./calls.trcxml", "would overwrite calls.trcxml"),
        ("report calls.trcxml -o no/such.html", "cannot write no/such.html: its folder does not exist"),
        ("report calls.trcxml -o heap.trcbin", "`jpi convert` writes traces"),
        ("report calls.trcxml -o heap.TRCXML.gz", "`jpi convert` writes traces"),
        ("diff calls.trcxml calls.trcbin -o heap.trcbin", "`jpi convert` writes traces"),
        ("run -o app.html -- true", "app.html is a name for a report"),
        ("report calls.trcxml --thread mian", "no thread \"mian\""),
        ("report calls.trcxml --method fob", "\"fob\""),
        ("report calls.trcxml --table sites", "it has methods, threads"),
        ("report calls.trcxml --tree -f json", "go with --format text"),
        ("report aggregated.trcxml -f chrome", "execdetails=true"),
        ("convert calls.trcxml out.txt", "--format xml|binary"),
        ("convert calls.trcxml calls.trcxml", "would overwrite"),
        ("convert calls.trcxml out.trcxml --aggregate --include dmeo", "keep no method"),
        ("diff calls.trcxml heap.trcxml --fail-above 5% -o /dev/null", "the new trace has no time"),
        ("diff calls.trcxml calls.trcxml --fail-above 5% --on cals -o /dev/null", "no metric \"cals\""),
    ] {
        let (status, stdout, stderr) = folder.jpi(line);
        assert_eq!((status, stdout.as_str(), stderr.lines().count()), (1, "", 1), "jpi {line}: {stderr}");
        assert!(stderr.contains(message), "jpi {line}: {stderr}");
    }
}

#[test]
fn the_gate_fails_only_above_its_limit() {
    let folder = Folder::new();
    // 14 calls become 21.
    folder.write("more.trcxml", &folder.read("aggregated.trcxml").replace("count=\"3\"", "count=\"10\""));
    folder.write("cut.trcxml", &folder.read("aggregated.trcxml")[..2200]);
    for (rest, status) in [
        ("more.trcxml --fail-above 49.9%", 3),
        ("more.trcxml --fail-above 50", 0),
        ("more.trcxml --fail-above 0% --on time", 0),
        ("aggregated.trcbin --fail-above 0%", 0),
        ("cut.trcxml --fail-above 5%", 1),
        ("more.trcxml --fail-above lots", 2),
    ] {
        assert_eq!(folder.jpi(&format!("diff aggregated.trcxml {rest}")).0, status, "{rest}");
    }
}

#[test]
fn the_gate_cannot_judge_calls_if_a_method_has_lost_its_probes() {
    let folder = Folder::new();
    for (method, status) in [("fib", 1), ("neverCalled", 0)] {
        let skipped =
            format!(r#"<jpiSkipped class="demo.Main" method="{method}" signature="(I)J" reason="too long"/>"#);
        folder.write(
            "new.trcxml",
            &folder.read("aggregated.trcxml").replace("<traceEnd", &format!("{skipped}<traceEnd")),
        );
        assert_eq!(folder.jpi("diff aggregated.trcxml new.trcxml --fail-above 5% --on calls").0, status, "{method}");
    }
}

#[test]
fn the_gate_judges_loaded_classes_only_when_asked() {
    let folder = Folder::new();
    for (name, loads) in [("few.trcxml", 1), ("many.trcxml", 2)] {
        let loads = "<jpiClassLoad time=\"0\" name=\"a.B\"/>\n".repeat(loads);
        folder.write(name, &folder.read("aggregated.trcxml").replace("<traceEnd", &format!("{loads}<traceEnd")));
    }
    assert_eq!(folder.jpi("diff few.trcxml many.trcxml --fail-above 5%").0, 0);
    assert_eq!(folder.jpi("diff few.trcxml many.trcxml --fail-above 5% --on classes").0, 3);
}

#[test]
fn the_gate_tells_what_was_not_measured_from_what_was_zero() {
    let folder = Folder::new();
    let profiled = r#"<option key="jpi.shortestStallEvent" value="1"/>"#;
    let blocked = format!(r#"{profiled}<jpiStalls threadIdRef="1" kind="monitor" count="1" ns="9" class="a.B"/>"#);
    for (name, events) in [("cpu", ""), ("free", profiled), ("blocked", &blocked)] {
        folder.write(name, &folder.read("aggregated.trcxml").replace("<traceEnd", &format!("{events}<traceEnd")));
    }
    for (rest, status) in [
        ("blocked cpu --on blocked", 1),
        ("cpu blocked --on blocked", 1),
        ("blocked cpu", 1),
        ("blocked cpu --on calls", 0),
        ("cpu blocked", 0),
        ("blocked free --on blocked", 0),
        ("free free --on blocked", 0),
        ("free blocked", 3),
    ] {
        assert_eq!(folder.jpi(&format!("diff --fail-above 5% {rest}")).0, status, "{rest}");
    }
}

#[test]
fn a_failed_conversion_leaves_the_old_output() {
    let folder = Folder::new();
    folder.write("bad.trcxml", &folder.read("calls.trcxml").replace("<threadEnd ", "<threadEnd oops "));
    folder.write("out.trcbin", "precious");
    let files = || fs::read_dir(&folder.0).unwrap().count();
    let (before, (status, _, stderr)) = (files(), folder.jpi("convert bad.trcxml out.trcbin"));
    assert!(status == 1 && stderr.contains("malformed XML") && stderr.contains("--salvage"), "{stderr}");
    assert_eq!((folder.read("out.trcbin").as_str(), files()), ("precious", before));

    assert_eq!(folder.jpi("convert bad.trcxml out.trcbin --salvage").0, 0);
    assert!(folder.ok("report out.trcbin").contains("The trace is cut short"));
}

#[test]
fn aggregating_takes_patterns_and_filter_files() {
    let folder = Folder::new();
    folder.write("filters.txt", "\u{feff}demo.Main$* * exclude\r\n");
    folder.ok("convert calls.trcbin small.TRCXML --aggregate --exclude demo.Main#main --filters filters.txt");
    assert!(
        folder.read("small.TRCXML").contains("<agMethodEntry") && !folder.read("small.TRCXML").contains("<methodEntry")
    );
    folder.ok("report small.TRCXML -o small.json");
    let report: Value = serde_json::from_str(&folder.read("small.json")).unwrap();
    let methods: Vec<_> =
        report["methods"].as_array().unwrap().iter().map(|m| (m["name"].clone(), m["calls"].clone())).collect();
    assert_eq!(methods, [("fib".into(), 3.into())]);
}

#[test]
fn pipes_work_at_both_ends() {
    let folder = Folder::new();
    let mut jpi = folder
        .command("report - -f json")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let threads: String = (3..5000).map(|id| format!("<threadStart threadId='{id}' threadName='t'/>")).collect();
    let trace = folder.read("calls.trcxml").replace("<threadEnd", &format!("{threads}<threadEnd"));
    jpi.stdin.take().unwrap().write_all(trace.as_bytes()).unwrap();
    jpi.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
    let output = jpi.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));
}

#[test]
fn no_color_wins() {
    let folder = Folder::new();
    let is_styled = |variables: &[&str]| {
        folder
            .command("report calls.trcxml")
            .envs(variables.iter().map(|name| (name, "1")))
            .output()
            .unwrap()
            .stdout
            .contains(&0x1b)
    };
    assert_eq!(
        [is_styled(&[]), is_styled(&["CLICOLOR_FORCE"]), is_styled(&["CLICOLOR_FORCE", "NO_COLOR"])],
        [false, true, false]
    );
}

#[test]
fn completions_and_man_pages_know_the_options() {
    let folder = Folder::new();
    folder.write("jpi.bash", &folder.ok("completions bash"));
    let script = "source jpi.bash; COMP_WORDS=(jpi diff --fail); COMP_CWORD=2; _jpi jpi --fail diff; echo $COMPREPLY";
    assert_eq!(
        Command::new("bash").args(["-c", script]).current_dir(&folder.0).output().unwrap().stdout,
        b"--fail-above\n"
    );
    folder.ok("man pages");
    assert!(folder.read("pages/jpi-convert.1").contains(r"\-\-aggregate"));
}

#[test]
fn a_file_under_dev_is_replaced_and_a_stream_is_added_to() {
    let (folder, Ok(memory)) = (Folder::new(), tempfile::tempdir_in("/dev/shm")) else {
        return testkit::skip("it needs /dev/shm");
    };
    let (path, report) = (memory.path().join("report"), folder.ok("report calls.trcxml"));
    for _ in 0..2 {
        folder.ok(&format!("report calls.trcxml -o {}", path.display()));
        assert_eq!(fs::read_to_string(&path).unwrap(), report);
    }
    let log = fs::File::options().append(true).open(&path).unwrap();
    folder.command("report calls.trcxml -o /dev/stdout").stdout(log).status().unwrap();
    assert_eq!(fs::read_to_string(&path).unwrap(), report.repeat(2));
}

#[test]
fn standard_input_is_never_the_output() {
    let folder = Folder::new();
    folder.write("trace", &folder.read("calls.trcxml"));
    for line in ["report - -o trace", "convert - trace -f binary"] {
        let output =
            folder.command(line).stdin(fs::File::open(folder.0.path().join("trace")).unwrap()).output().unwrap();
        assert!(String::from_utf8(output.stderr).unwrap().contains("would overwrite trace"), "{line}");
    }
}

#[test]
fn a_method_can_be_named_as_in_a_filter() {
    let folder = Folder::new();
    assert_eq!(folder.ok("report calls.trcxml --method Main#fib"), folder.ok("report calls.trcxml --method Main.fib"));
}
