use std::path::Path;
use std::process::Command;

use jpi_report::export::{chrome, collapsed, csv, pprof, speedscope};
use jpi_report::{Sort, View};
use serde_json::{Value, json};

use crate::browser::Browser;
use crate::trace::{HOSTILE, shop};
use crate::{find, is_installed, items, pick, written};

/// The flat figure of each function, as Google's pprof reads it.
pub fn pprof_top(profile: &[u8], sample_type: &str, unit: &str) -> Option<Vec<(String, String)>> {
    is_installed("go", "version").then(|| {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, profile).unwrap();
        let mut go = Command::new("go");
        let output = go
            .args(["tool", "pprof", "-top", "-unit", unit, "-sample_index", sample_type])
            .arg(file.path())
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let text = String::from_utf8(output.stdout).unwrap();
        let rows = text
            .lines()
            .skip_while(|line| !line.contains("flat%"))
            .skip(1)
            .map(|line| line.split_whitespace().collect::<Vec<_>>());
        rows.filter(|row| row.len() > 5).map(|row| (row[5].to_owned(), row[0].to_owned())).collect()
    })
}

#[test]
fn pprof_reads_every_measure() {
    let bytes = written(|out| pprof::write(&View::new(&shop().profile()), out));
    for (sample_type, unit, name, flat) in [
        ("wall", "ms", "db.Query.run()", "48ms"),
        ("wall", "ms", "shop.Cart.<init>()", "4ms"),
        ("calls", "count", "db.Query.run()", "8"),
        ("alloc_space", "B", "byte[]", "1200B"),
        ("delay", "ms", "shop.Stock", "29ms"),
    ] {
        let Some(top) = pprof_top(&bytes, sample_type, unit) else { return };
        assert!(top.contains(&(name.into(), flat.into())), "{sample_type}: {top:?}");
    }
}

#[test]
fn inferno_draws_the_collapsed_stacks() {
    let profile = shop().profile();
    let view = View::with(&profile, Sort::default(), true, None);
    let lines = String::from_utf8(written(|out| collapsed::write(&view, None, out))).unwrap();
    assert!(lines.contains("\nmain;shop.Main.main();shop.Cart.checkout();db.Query.run() 40000000\n"), "{lines}");
    let svg = written(|out| inferno::flamegraph::from_lines(&mut Default::default(), lines.lines(), out));
    assert!(String::from_utf8(svg).unwrap().contains("all (71,000,000 samples, 100%)"));
    let error = collapsed::write(&view, Some("cpu"), &mut Vec::new()).unwrap_err().to_string();
    assert_eq!(
        error,
        "the trace has no measure \"cpu\"; it has time, calls, bytes, objects, live-bytes, live-objects, blocked, contended"
    );
}

#[test]
fn csv_has_raw_figures_marks_and_no_formula() {
    let mut trace = crate::calls::folded();
    trace.node("=A.b,\"c\"", crate::trace::figures(1, 1));
    let bytes = written(|out| csv::write(&View::new(&trace.profile()).tables(), None, out));
    let rows: Vec<Vec<String>> = ::csv::ReaderBuilder::new()
        .has_headers(false)
        .from_reader(&bytes[..])
        .deserialize()
        .map(Result::unwrap)
        .collect();
    assert_eq!(rows[0], ["self_ns", "self_percent", "total_ns", "calls", "method", "marks"]);
    assert_eq!(rows[1][..5], ["60", "59.41", "90", "3", "T.f()"]);
    assert!(rows[1][5].starts_with("self_ns: estimated") && rows[1][5].contains("total_ns: a lower bound"));
    assert_eq!(rows[4][4], "'=A.b,\"c\"()");
}

#[test]
fn chrome_events_nest_and_name_their_threads() {
    let trace: Value =
        serde_json::from_slice(&written(|out| chrome::write(&View::new(&shop().profile()), out))).unwrap();
    let events = &trace["traceEvents"];
    assert_eq!(items(events).iter().filter(|event| event["cat"] == "call").count(), 18);
    assert_eq!(
        pick(find(events, "name", "shop.Cart.checkout()"), &["ph", "ts", "dur"]),
        json!(["X", 1000.0, 13_000.0])
    );
    assert_eq!(pick(find(events, "name", "db.Query.run()"), &["ph", "ts", "dur"]), json!(["X", 3000.0, 10_000.0]));
    assert!(items(events).iter().any(|event| event["name"] == "thread_name" && event["args"]["name"] == HOSTILE));
}

/// `SPEEDSCOPE_DIR` is the folder of npm's `speedscope` package.
#[test]
fn speedscope_opens_four_formats() {
    let Some(package) = std::env::var_os("SPEEDSCOPE_DIR") else { return testkit::skip("SPEEDSCOPE_DIR is not set") };
    let Some(browser) = Browser::start() else { return };
    let profile = shop().profile();
    let view = View::new(&profile);
    for (name, bytes, figure) in [
        ("a.speedscope.json", written(|out| speedscope::write(&view, out)), "48.00ms"),
        ("a.txt", written(|out| collapsed::write(&view, None, out)), "48,000,000"),
        ("a.pb.gz", written(|out| pprof::write(&view, out)), "48.00ms"),
        ("a.json", written(|out| chrome::write(&view, out)), "48.00ms"),
    ] {
        browser.go(&format!("file://{}", Path::new(&package).join("dist/release/index.html").display()));
        browser.upload("input[type=file]", &browser.file(name, &bytes));
        browser.wait_for("document.body.innerText.includes('Sandwich')");
        browser.press("3");
        browser.wait_for(&format!("/{figure}[^a-z]*db.Query.run/.test(document.body.innerText)"));
    }
}
