use std::io::{Cursor, Write};

use jpi_report::Profile;
use tptp_protocol::trace::Format;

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
