use std::fs::File;
use std::io::{Cursor, Write};

use jpi_report::Profile;
use serde_json::Value;
use tptp_protocol::trace::{Event, Format};

use crate::trace::Trace;
use crate::{json, load_bytes};

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    gzip.write_all(bytes).unwrap();
    gzip.finish().unwrap()
}

fn zip(bytes: &[u8]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    zip.start_file("ResourceContents", zip::write::SimpleFileOptions::default()).unwrap();
    zip.write_all(bytes).unwrap();
    zip.finish().unwrap().into_inner()
}

#[test]
fn packed_and_cut_traces_give_what_they_hold() {
    let mut trace = Trace::new();
    (0..2000).for_each(|at| _ = trace.call("T.f", at));
    let whole = json(&trace.profile());
    for plain in [trace.bytes(Format::Xml), trace.bytes(Format::Binary)] {
        for bytes in [gzip(&plain), zip(&plain), plain] {
            assert_eq!(json(&load_bytes(&bytes)), whole);
            let half = json(&load_bytes(&bytes[..bytes.len() / 2]));
            assert!((800..1200).contains(&half["methods"][0]["calls"].as_i64().unwrap()), "{}", half["methods"]);
            assert_eq!(half["cut"], true);
            assert!(half["warnings"][0].as_str().unwrap().contains("cut short"));
        }
    }
}

#[test]
fn a_well_formed_trace_with_no_end_record_is_cut() {
    let xml = String::from_utf8(Trace::new().bytes(Format::Xml)).unwrap();
    assert_eq!(json(&load_bytes(xml.replace("<traceEnd", "<other").as_bytes()))["cut"], true);
}

#[test]
fn what_is_no_trace_is_refused() {
    for (bytes, message) in [
        (&b""[..], "no trace events"),
        (b"<project><name>x</name></project>", "no trace events"),
        (b"name,calls\nf,3\n", "not a trace"),
        (br#"<H:TRCNode xmlns:H="http://www.eclipse.org/hyades/models/hierarchy.xmi"/>"#, "open the .trcaxmi"),
    ] {
        let error = Profile::new().load(Cursor::new(bytes)).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn a_saved_session_that_was_cut_gives_its_totals() {
    let xmi = r#"<?xml version="1.0"?>
        <H:TRCAgent xmlns:H="http://www.eclipse.org/hyades/models/hierarchy.xmi" startTime="1.3E9"><process pid="4">
        <packages name="a"><classes name="B">
        <methods name="B" signature="(int, java.lang.String[])" calls="3" baseTime="8.5E-5" cumulativeTime="0.5"/><meth"#;
    let report = json(&load_bytes(&zip(xmi.as_bytes())));
    assert_eq!(
        crate::pick(&report["methods"][0], &["class", "name", "signature", "calls", "self_ns", "total_ns"]),
        serde_json::json!(["a.B", "<init>", "(I[Ljava/lang/String;)V", 3, 85_000, 500_000_000])
    );
    assert_eq!(report["cut"], true);
}

#[test]
fn damaged_figures_never_panic() {
    let bytes = crate::trace::shop().bytes(Format::Binary);
    let mut loaded = 0;
    for (at, byte) in (12..bytes.len()).step_by(5).zip([0x7f, 0x80, 0xff].into_iter().cycle()) {
        let (mut damaged, mut profile) = (bytes.clone(), Profile::with_timeline(10));
        damaged[at] = byte;
        if profile.load(Cursor::new(damaged)).is_ok() {
            let view = jpi_report::View::new(&profile);
            loaded += usize::from(!view.tables().is_empty());
            _ = (view.findings(), view.timelines(), view.stacks());
        }
    }
    assert!(loaded > bytes.len() / 6);
}

#[test]
fn traces_of_format_version_1_open_whole() {
    for name in ["jpi-1.trcxml", "jpi-1.trcbin"] {
        let report = json(&crate::load(&crate::golden(name)));
        let keys = ["name", "calls", "self_ns", "total_ns", "cpu_ns", "estimated", "untimed", "total_is_lower_bound"];
        assert_eq!(
            crate::items(&report["methods"]).iter().map(|method| crate::pick(method, &keys)).collect::<Vec<_>>(),
            [
                serde_json::json!(["f", 2, 30, 31, 0, false, false, false]),
                serde_json::json!(["main", 1, 10, 40, 7, true, false, false]),
                serde_json::json!(["<init>", 5_000_000_000i64, 0, 0, 0, false, true, false]),
            ],
            "{name}"
        );
        assert_eq!(crate::items(&report["warnings"])[..2], ["Mind this.", "Not profiled (too long): T.big()V"]);
    }
}

/// Later releases may add to an object, but what it had stays.
#[track_caller]
fn assert_holds(now: &Value, then: &Value, place: &str) {
    match (now, then) {
        (_, Value::Object(fields)) => {
            fields.iter().for_each(|(key, then)| assert_holds(&now[key], then, &format!("{place}.{key}")));
        }
        (Value::Array(now), Value::Array(then)) => {
            assert_eq!(now.len(), then.len(), "{place}");
            now.iter().zip(then).for_each(|(now, then)| assert_holds(now, then, place));
        }
        _ => assert_eq!(now, then, "{place}"),
    }
}

/// Each was written by a release, with every profiler on, and lies beside that release's report of it.
#[test]
fn traces_of_each_release_give_the_figures_that_they_gave() {
    let files = crate::golden("../released").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let reports: Vec<_> = files.filter(|path| path.to_string_lossy().ends_with(".json.gz")).collect();
    assert!(reports.len() >= 4);
    for report in reports {
        let trace = report.with_extension("").with_extension("gz");
        let all_are_known =
            |event: &Event| assert!(!matches!(event, Event::Fragment(_) | Event::Opaque(_)), "{event:?}");
        let reading = jpi_report::read_events(File::open(&trace).unwrap(), all_are_known).unwrap();
        assert_eq!((reading.cut, reading.ignored_attributes), (None, Vec::new()));
        let then = serde_json::from_reader(flate2::read::GzDecoder::new(File::open(report).unwrap())).unwrap();
        assert_holds(&json(&crate::load(&trace)), &then, &trace.display().to_string());
    }
}

#[test]
fn a_trace_that_an_editor_saved_gives_the_same_report() {
    let mut trace = Trace::new();
    trace.call("Caf\u{e9}.f", 5);
    let xml = String::from_utf8(trace.bytes(Format::Xml)).unwrap();
    let in_utf16 = format!("\u{feff}{}", xml.replace("UTF-8", "UTF-16"));
    for (form, bytes) in [
        ("BOM and CRLF", format!("\u{feff}{}", xml.replace('\n', "\r\n")).into_bytes()),
        ("UTF-16", in_utf16.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("Latin-1", xml.replace("UTF-8", "ISO-8859-1").chars().map(|c| c as u8).collect()),
        ("an attribute a line", xml.replace("\" ", "\"\n\t\t").replace("/>", " />").replace("\n<", "\n  <").into()),
        ("apostrophes", xml.replace('"', "'").into()),
        ("comments", xml.replace("/>\n", "/><!-- <methodEntry/> -->\n").into()),
    ] {
        assert_eq!(json(&load_bytes(&bytes)), json(&trace.profile()), "{form}");
    }
}
