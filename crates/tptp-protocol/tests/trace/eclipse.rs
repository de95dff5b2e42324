use serde_json::Value;
use testkit::Eclipse;
use tptp_protocol::trace::*;

use crate::{FORMATS, GOLDEN, encode, golden, golden_events};

fn load(eclipse: &Eclipse, format: Format, events: &[Event]) -> Value {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, encode(format, events)).unwrap();
    eclipse.load(file.path())
}

#[test]
fn eclipse_builds_the_golden_models_from_our_bytes() {
    let Some(eclipse) = Eclipse::find() else { return };
    for name in GOLDEN {
        let expected = std::fs::read(golden(&format!("{name}.expected.json"))).unwrap();
        let mut events = golden_events(&format!("{name}.trcxml"));
        for event in &mut events {
            // The shortest form of an exit.
            if let Event::MethodExit(exit) = event {
                (exit.method, exit.class, exit.ticket) = (0, 0, 0);
            }
        }
        for format in FORMATS {
            let model = load(&eclipse, format, &events);
            assert_eq!(model, serde_json::from_slice::<Value>(&expected).unwrap(), "{name} {format:?}");
        }
    }
}

#[test]
fn what_eclipse_cannot_hold_is_capped_or_hidden() {
    let Some(eclipse) = Eclipse::find() else { return };
    let mut events = golden_events("aggregated.trcxml");
    events.truncate(events.iter().position(|event| matches!(event, Event::AgMethodEntry(_))).unwrap());
    let time_ns = 1_700_000_001_000_000_000;
    for (method, count) in [(2, 2_000_000_000), (2, 5_000_000_000), (2, 5_000_000_000), (1, 7)] {
        let node = AgMethodEntry { thread: 1, method, count, base_ns: 1000, ..Default::default() };
        events.push(AgMethodEntry { estimated: true, cpu_ns: 5, held_ns: -3, folded_ns: 9, ..node }.into());
        events.push(AgMethodExit { thread: 1, method }.into());
    }
    for object in 1..4 {
        events.push(ObjAlloc { thread: 1, time_ns, object, class: 2, size: 1 << 30, ..Default::default() }.into());
    }
    events.extend([
        ThreadStart { thread: 2, time_ns, name: "a\0\u{1}\u{ffff}".into(), ..Default::default() }.into(),
        ThreadStart { thread: 3, time_ns, ..Default::default() }.into(),
        ClassDef { thread: 1, class: 3, name: "demo.A$$Lambda/0x01".into(), ..Default::default() }.into(),
        MethodDef {
            method: 4,
            class: 3,
            name: "f".into(),
            signature: "()V".into(),
            untimed: true,
            ..Default::default()
        }
        .into(),
        MonWait {
            thread: 1,
            time_ns,
            object: 1,
            stack: vec![Frame { method: "f".into(), line: 1 }; 200],
            ..Default::default()
        }
        .into(),
        Fragment { xml: "<a b='1' b='2'/>".into() }.into(),
        Opaque { id: 1041, body: vec![1] }.into(),
        Note { text: "last".into() }.into(),
    ]);
    for format in FORMATS {
        let model = load(&eclipse, format, &events);
        let named = |list: &str, name: &str| {
            model[list].as_array().unwrap().iter().find(|item| item["name"] == name).expect(name).clone()
        };
        assert!((2_130_000_000..=i64::from(i32::MAX)).contains(&named("methods", "fib")["calls"].as_i64().unwrap()));
        assert_eq!(named("methods", "fib")["base_ns"], 3000);
        assert_eq!(named("methods", "main")["calls"], 7);
        assert_eq!(named("methods", "f")["class"], "demo.A$$Lambda_0x01");
        assert_eq!(named("classes", "demo.Main$Node")["total_bytes"], i32::MAX);
        assert_eq!(named("threads", "thread #3")["id"], 3);
        assert_eq!(named("threads", "main")["events"][1]["callStackDumpMethods"].as_array().unwrap().len(), 127);
    }
}
