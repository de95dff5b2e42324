use std::io::Cursor;

use jpi_report::convert::{aggregate, convert};
use serde_json::json;
use testkit::Eclipse;
use tptp_protocol::trace::Format;

use crate::trace::shop;
use crate::{find, items, load_bytes, pick, written};

#[test]
fn there_and_back_loses_nothing() {
    for name in ["calls", "aggregated", "heap", "threads"] {
        for (extension, own, other) in
            [("trcxml", Format::Xml, Format::Binary), ("trcbin", Format::Binary, Format::Xml)]
        {
            let original = std::fs::read(crate::golden(&format!("{name}.{extension}"))).unwrap();
            let to = |format, bytes: &[u8]| written(|out| convert(Cursor::new(bytes), format, out));
            let events = |bytes: &[u8]| {
                let mut events = Vec::new();
                tptp_protocol::trace::read(bytes, |event| events.push(event)).unwrap();
                events
            };
            assert_eq!(events(&to(own, &to(other, &original))), events(&original), "{name}.{extension}");
        }
    }
}

#[test]
fn a_method_that_is_left_out_gives_its_time_to_its_caller() {
    let keep = |class: &str, method: &str| class != "shop.Cart" || method != "checkout";
    let small = written(|out| aggregate(Cursor::new(shop().bytes(Format::Xml)), Format::Binary, &keep, out));
    let report = crate::json(&load_bytes(&small));
    assert_eq!(items(&report["methods"]).len(), 4);
    assert_eq!(
        pick(find(&report["methods"], "name", "main"), &["self_ns", "total_ns"]),
        json!([13_000_000, 65_000_000])
    );
    assert_eq!(pick(&find(&report["methods"], "name", "run")["callers"][0], &["name", "calls"]), json!(["main", 8]));
    assert!(items(&report["allocations"]).iter().all(|class| class["class"] != "shop.Order"));
}

#[test]
fn aggregating_keeps_folded_calls_apart() {
    let trace = crate::calls::folded();
    let small = written(|out| aggregate(Cursor::new(trace.bytes(Format::Xml)), Format::Xml, &|_, _| true, out));
    assert_eq!(crate::json(&load_bytes(&small)), crate::json(&trace.profile()));
}

#[test]
fn eclipse_reads_an_aggregated_trace_as_we_read_the_original() {
    let Some(eclipse) = Eclipse::find() else { return };
    let steps: Vec<_> = (0..300).map(|at| (at % 2, at * at / 3 % 7, 1000 * at as i64)).collect();
    let trace = crate::calls::random_calls(&steps).0;
    for format in [Format::Xml, Format::Binary] {
        let mut small = tempfile::NamedTempFile::new().unwrap();
        aggregate(Cursor::new(trace.bytes(Format::Binary)), format, &|_, _| true, &mut small).unwrap();
        crate::golden::assert_agrees(&crate::json(&trace.profile()), &eclipse.load(small.path()), format.extension());
    }
}
