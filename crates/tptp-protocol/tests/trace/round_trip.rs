use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tptp_protocol::trace::*;

use crate::{FORMATS, GOLDEN, decode, encode, golden, golden_events};

fn text() -> impl Strategy<Value = String> + Clone {
    "[a-c<>&\"';%3B25: \t\r\n\\]ö😀]{0,8}"
}

fn number() -> impl Strategy<Value = i64> + Clone {
    prop_oneof![Just(0), 0..100i64, any::<i64>()]
}

fn event() -> impl Strategy<Value = Event> {
    let frames = vec((text(), number()).prop_map(|(method, line)| Frame { method, line }), 0..3);
    (0..12, vec(number(), 7), vec(text(), 3), frames, any::<bool>()).prop_map(|(kind, n, s, stack, flag)| {
        let (thread, method, time_ns) = (1, n[6].rem_euclid(3) as i32, n[0]);
        let [a, b, c] = s.clone().try_into().unwrap();
        let strings = if flag { s } else { vec![] };
        match kind {
            0 => ClassDef { class: 1, name: a, source: b, time_ns, ..Default::default() }.into(),
            1 => {
                MethodDef { method, class: 1, name: "<init>".into(), signature: a, untimed: flag, ..Default::default() }
                    .into()
            }
            2 => MethodEntry { thread, time_ns, method, depth: n[1], parameters: strings, ..Default::default() }.into(),
            3 => MethodExit {
                thread,
                time_ns,
                cpu_ns: n[1],
                overhead_ns: n[2],
                return_values: strings,
                ..Default::default()
            }
            .into(),
            4 => AgMethodEntry {
                thread,
                method,
                count: n[0],
                base_ns: n[1],
                held_calls: n[2],
                held_ns: n[3],
                cpu_ns: n[4],
                folded_ns: n[5],
                estimated: flag,
                ..Default::default()
            }
            .into(),
            5 => ObjAlloc { class: 1, object: n[1], size: n[2], ..Default::default() }.into(),
            6 => {
                let stack = stack.iter().cycle().take(if flag { 130 } else { 2 }).cloned().collect();
                MonWait { thread, time_ns, stack, ..Default::default() }.into()
            }
            7 => MonWaited { thread, time_ns, stack, timed_out: flag, ..Default::default() }.into(),
            8 => Skipped { class: a, method: b, signature: String::new(), reason: c }.into(),
            9 => Fragment { xml: if flag { "<mine a='1'><b/>x</mine>".into() } else { format!("<open>{a}") } }.into(),
            10 => Opaque { id: if flag { 1020 } else { 1041 }, body: a.into_bytes() }.into(),
            _ => Note { text: a }.into(),
        }
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn events_come_back_however_the_bytes_are_split(events in vec(event(), 0..12), step in 1..200usize) {
        for format in FORMATS {
            let (mut decoder, mut read) = (Decoder::new(), Vec::new());
            for chunk in encode(format, &events).chunks(step) {
                decoder.feed(chunk, |event| read.push(event)).unwrap();
            }
            prop_assert_eq!(&read, &events);
            prop_assert_eq!((decoder.ending(), decoder.version()), (Ending::Whole, Some(1)));
        }
    }

    #[test]
    fn a_cut_trace_gives_the_events_before_the_cut(events in vec(event(), 1..8), cut: prop::sample::Index) {
        for format in FORMATS {
            let bytes = encode(format, &events);
            let mut read = Vec::new();
            let kept = cut.index(bytes.len());
            tptp_protocol::trace::read(&bytes[..kept], |event| read.push(event)).unwrap();
            prop_assert_eq!(&read, &events[..read.len()]);
            if let Some(more) = events.get(..=read.len()) {
                prop_assert!(encode(format, more).len() - Encoder::new(format).end_bytes().len() > kept);
            }
        }
    }

    #[test]
    fn damage_never_panics(events in vec(event(), 1..8), hits in vec(any::<(prop::sample::Index, u8)>(), 1..6)) {
        for format in FORMATS {
            let mut bytes = encode(format, &events);
            for (at, byte) in &hits {
                *at.get_mut(&mut bytes) = *byte;
            }
            let mut read = Vec::new();
            _ = tptp_protocol::trace::read(&bytes[..], |event| read.push(event));
            prop_assert!(is_well_formed(String::from_utf8(encode(Format::Xml, &read)).unwrap().split_once("?>").unwrap().1));
        }
    }
}

#[test]
fn golden_traces_hold_the_same_events_in_both_formats() {
    let standard = |name: String| {
        let mut events = golden_events(&name);
        events.retain(|event| !event.element().starts_with("jpi"));
        events
    };
    for name in GOLDEN {
        assert_eq!(standard(format!("{name}.trcxml")), standard(format!("{name}.trcbin")), "{name}");
    }
    assert_eq!(golden_events("threads.be.trcbin"), golden_events("threads.trcbin"));
}

#[test]
fn xml_reads_the_same_however_it_was_saved() {
    let text = std::fs::read_to_string(golden("calls.trcxml")).unwrap();
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1 = text.replace("UTF-8", "ISO-8859-1").chars().map(|c| c as u8).collect();
    for (form, bytes) in [
        ("CRLF", text.replace('\n', "\r\n").into_bytes()),
        ("BOM", format!("\u{feff}{text}").into_bytes()),
        ("end tags", text.replace(r#"stackDepth="1"/>"#, "stackDepth = '1'\n></methodEntry >").into_bytes()),
        ("comments", text.replace("<threadEnd", "<!-- <a> --><threadEnd").into_bytes()),
        ("another root", text.replace("TRACE>", "trace>").into_bytes()),
        ("UTF-16", utf16),
        ("Latin-1", latin1),
    ] {
        assert_eq!(decode(&bytes), golden_events("calls.trcxml"), "{form}");
    }
}

#[test]
fn bad_input_names_its_fault() {
    for (input, message) in [
        (&b"hello, world"[..], "not a trace"),
        (b"<TRACE><threadEnd time=1/></TRACE>", "malformed XML near byte 7"),
        (b"<TRACE><monWait></monWaited></TRACE>", "malformed XML near byte 7"),
        (b"<TRACE><jpiFormat version='2'/></TRACE>", "format version 2"),
        (b"0TBF\x01\0\x01\0\x0c\0\0\0\xf6\x03\xff\xff\xff\x7f", "byte 12 is longer than 16 MiB"),
    ] {
        let error = read(input, drop).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn seconds_are_read_in_any_spelling() {
    for (text, ns) in [
        ("1700000000.000000001", Some(1_700_000_000_000_000_001)),
        ("0.5", Some(500_000_000)),
        ("12", Some(12_000_000_000)),
        ("8.5E-5", Some(85_000)),
        ("-0.000000002", Some(-2)),
        ("NaN", None),
        ("", None),
    ] {
        assert_eq!(parse_seconds(text), ns, "{text}");
    }
}
