//! `commands.json` holds messages written by the serializer of Eclipse's client (org.eclipse.hyades.execution 4.5.400).

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::Value;
use tptp_protocol::wire::{self, AgentDetails, AgentId, Body, Data, Launch, WireError, split_arguments};

/// Between a controller and its agents or a peer machine; jpi has no use for them.
const UNUSED_TAGS: std::ops::RangeInclusive<u64> = 0x31..=0x66;

fn unhex(hex: &str) -> Vec<u8> {
    (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect()
}

fn golden() -> Vec<(Value, Vec<u8>)> {
    let cases: Vec<Value> = serde_json::from_str(include_str!("commands.json")).unwrap();
    let used = cases.into_iter().filter(|case| !UNUSED_TAGS.contains(&case["commands"][0]["tag"].as_u64().unwrap()));
    used.map(|case| (case.clone(), unhex(case["hex"].as_str().unwrap()))).collect()
}

#[test]
fn the_real_clients_messages_decode_and_encode_to_the_same_bytes() {
    assert_eq!(golden().len(), 40);
    for (case, bytes) in golden() {
        let name = &case["name"];
        let (commands, len) = wire::decode(&bytes).unwrap().unwrap();
        assert_eq!(len, bytes.len(), "{name}");
        for (command, expected) in commands.iter().zip(case["commands"].as_array().unwrap()) {
            assert_eq!(command.body.tag(), expected["tag"], "{name}");
            assert_eq!(command.context, expected["context"].as_u64().unwrap_or(0) as u32, "{name}");
        }
        if name != "authenticate" {
            assert_eq!(wire::encode(&commands), bytes, "{name}");
        }
        for cut in 0..bytes.len() {
            assert_eq!(wire::decode(&bytes[..cut]), Ok(None), "{name} cut at {cut}");
        }
    }
}

#[test]
fn fields_land_under_their_names() {
    let agent = AgentId { pid: 4242, name: "Java Profiling Agent".into() };
    let launch = Launch {
        console_ip: 0x7f00_0001,
        console_port: 40001,
        executable: "java.exe".into(),
        arguments: "-cp . Fib 30".into(),
        directory: "/srv/app".into(),
        environment: vec!["A=b".into(), "GREETING=grüß €".into()],
        agents: vec![agent.name.clone()],
    };
    let details = AgentDetails {
        pid: 4242,
        process_uuid: "UUID-p1".into(),
        name: agent.name.clone(),
        uuid: "UUID-a".into(),
        kind: "Profiler".into(),
    };
    for (name, expected) in [
        ("authenticate", Body::Authenticate { user: "alice".into(), password: "example".into() }),
        ("launch_process", Body::LaunchProcess { launch }),
        ("agent_active", Body::AgentActive { details }),
        ("error", Body::error(AgentId::default(), "RAC002", "No such application")),
        (
            "set_nv_pair",
            Body::SetNvPair { agent, kind: "SETOPTION".into(), name: "FILTERS".into(), value: "true".into() },
        ),
    ] {
        let (_, bytes) = golden().into_iter().find(|(case, _)| case["name"] == name).unwrap();
        assert_eq!(wire::decode(&bytes).unwrap().unwrap().0[0].body, expected);
    }
}

#[test]
fn a_data_message_has_the_real_clients_layout() {
    let bytes = unhex("826567800000000007003c54524143453e");
    let data = Data::decode(&bytes).unwrap().unwrap();
    assert_eq!(data, Data { kind: Data::BYTES, payload: b"<TRACE>" });
    assert_eq!([&data.header(), data.payload].concat(), bytes);
}

#[test]
fn foreign_and_oversized_messages_are_refused_before_they_are_whole() {
    assert_eq!(wire::decode(b"P"), Err(WireError::Foreign));
    let huge = unhex("82656780000001000000000100000000ffffffff");
    assert!(matches!(wire::decode(&huge), Err(WireError::TooLong { .. })));
    assert!(matches!(Data::decode(&unhex("8265678000ffffffff00")), Err(WireError::TooLong { .. })));
}

#[test]
fn arguments_split_as_eclipse_users_expect() {
    for (line, expected) in [
        ("-Da=1\r\n-Xmx1g", &["-Da=1", "-Xmx1g"][..]),
        (r#"-cp "a b":c '' #1 x;y $HOME"#, &["-cp", "a b:c", "", "#1", "x;y", "$HOME"]),
        (r#""say \"hi\" C:\t" a\ b"#, &[r#"say "hi" C:\t"#, "a b"]),
    ] {
        assert_eq!(split_arguments(line).unwrap(), expected, "{line}");
    }
    assert!(split_arguments("a \"b").is_err());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn damaged_messages_are_refused_or_decode_to_what_encodes_back(
        (_, mut bytes) in proptest::sample::select(golden()),
        damage in proptest::collection::vec(any::<(proptest::sample::Index, u8)>(), 1..4),
    ) {
        for (at, byte) in damage {
            *at.get_mut(&mut bytes) = byte;
        }
        if let Ok(Some((commands, len))) = wire::decode(&bytes) {
            prop_assert!(len <= bytes.len());
            prop_assert_eq!(&wire::decode(&wire::encode(&commands)).unwrap().unwrap().0, &commands);
        }
    }

    #[test]
    fn any_text_survives(name in ".*", text in ".*", context: u32) {
        let commands = vec![Body::Custom { agent: AgentId { pid: 1, name }, text }.with_context(context); 2];
        let bytes = wire::encode(&commands);
        prop_assert_eq!(wire::decode(&bytes), Ok(Some((commands, bytes.len()))));
    }
}
