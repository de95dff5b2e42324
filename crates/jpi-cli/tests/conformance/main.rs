//! Each check must fail on the fault that it is for.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use conformance::{Report, rules};
use tptp_protocol::wire::{self, AgentDetails, AgentId, Body, Command as Message, Data, Property};

const TRACE: &str = r#"<TRACE><node nodeId="n"/><processCreate processId="p"/><agentCreate agentId="a"/><traceStart traceId="t"/>
<threadStart threadId="1" threadName="main"/><classDef classId="1" name="A"/>
<methodDef methodId="1" classIdRef="1" name="f" signature="([La/B;I)V"/>
<methodEntry threadIdRef="1" methodIdRef="1" classIdRef="1" stackDepth="1" time="1.000000000"/>
<methodEntry threadIdRef="1" methodIdRef="1" classIdRef="1" stackDepth="2" time="2.000000000"/>
<methodExit threadIdRef="1" time="3.000000000"/><methodExit threadIdRef="1" time="4.000000000"/>
<traceEnd traceIdRef="t"/></TRACE>"#;

#[test]
fn each_broken_trace_fails_its_own_rule() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for (good, bad, rule) in [
        ("", "", None),
        (r#"name="A"/>"#, r#"name=A/>"#, Some(rules::DECODES)),
        ("</TRACE>", "", Some(rules::ENDS)),
        (r#"<methodExit threadIdRef="1" time="4.000000000"/>"#, "", Some(rules::ENDS)),
        (r#"<node nodeId="n"/>"#, "", Some(rules::HEADER)),
        (r#"methodId="1""#, r#"methodId="2""#, Some(rules::DEFINED)),
        ("<methodDef", r#"<classDef classId="1" name="B"/><methodDef"#, Some(rules::DEFINED)),
        (r#"stackDepth="2""#, r#"stackDepth="1""#, Some(rules::NESTS)),
        ("<traceEnd", r#"<agMethodExit threadIdRef="1"/><traceEnd"#, Some(rules::NESTS)),
        ("3.000000000", "1.500000000", Some(rules::TIME_RISES)),
        ("3.000000000", "3.5", Some(rules::SPELLING)),
        ("La/B;", "La/B", Some(rules::SPELLING)),
    ] {
        std::fs::write(&file, TRACE.replacen(good, bad, 1)).unwrap();
        let mut report = Report::default();
        rules::check(file.path(), "trace", &mut report);
        assert_eq!(report.failures(), Vec::from_iter(rule), "{good} as {bad}:\n{report}");
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Fault {
    None,
    Silent,
    Acknowledges,
    PadsMessages,
    OldVersion,
    AnswersOneCommand,
    WrongErrorId,
    ExitsBeforeData,
    IgnoresKill,
    UndefinedMethod,
}

/// A controller with one made-up program, and no file server.
fn mock(fault: Fault) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        listener.incoming().for_each(|socket| _ = std::thread::spawn(move || serve(socket?, fault)))
    });
    address
}

fn serve(mut socket: TcpStream, fault: Fault) -> std::io::Result<()> {
    if fault != Fault::Silent {
        socket.write_all(&wire::encode(&[Body::AuthenticationSuccessful { key: "key".into() }.with_context(0)]))?;
    }
    let mut received = Vec::new();
    loop {
        let mut byte = [0];
        socket.read_exact(&mut byte)?;
        received.extend(byte);
        let Ok(Some((commands, _))) = wire::decode(&received) else { continue };
        received.clear();
        for Message { context, body } in
            commands.into_iter().take(if fault == Fault::AnswersOneCommand { 1 } else { 2 })
        {
            for answer in answers(body, socket.local_addr()?.port(), fault) {
                let mut bytes = wire::encode(&[answer.with_context(context)]);
                match fault {
                    Fault::Acknowledges => socket.write_all(&[&bytes[..8], &[0; 8]].concat())?,
                    Fault::PadsMessages => {
                        bytes.extend([0; 4]);
                        bytes[19] += 4;
                    }
                    _ => {}
                }
                socket.write_all(&bytes)?;
            }
        }
    }
}

fn answers(request: Body, port: u16, fault: Fault) -> Vec<Body> {
    let details = AgentDetails { pid: 7, name: "agent".into(), ..AgentDetails::default() };
    let multiplexed = |bytes: Vec<u8>| Body::BinaryCustom { agent: details.id(), bytes: bytes.into() };
    vec![match request {
        Body::QueryProcessList => Body::ProcessList { pids: Vec::new() },
        Body::QueryAgentList { pid } => Body::AgentList { pid, process_name: String::new(), agents: Vec::new() },
        Body::QueryAgentDetails { .. } => Body::AgentDetails { details },
        Body::AgentQueryState { agent } => Body::AgentDetached { agent },
        Body::ManageFile { .. } => Body::ResourceLocation { port: port.into(), job_key: String::new() },
        Body::GetPropertyList { name, kind, .. } => {
            let value = if fault == Fault::OldVersion { "4.0.9" } else { "4.11" }.into();
            Body::PropertyList { properties: vec![Property { name, kind, value }] }
        }
        Body::LaunchProcess { launch } if launch.executable == "java" => {
            let (uuid, executable, arguments, environment) = Default::default();
            return vec![
                Body::ProcessLaunched { pid: 7, uuid, executable, arguments, environment },
                Body::AgentActive { details },
            ];
        }
        Body::LaunchProcess { .. } => {
            Body::error(AgentId::default(), if fault == Fault::WrongErrorId { "<\u{1}" } else { "RAC002" }, "")
        }
        Body::KillProcess { pid } if fault != Fault::IgnoresKill => Body::ProcessExited { pid },
        Body::Custom { text, .. } if text == "RESUME" => {
            let trace = if fault == Fault::UndefinedMethod {
                TRACE.replace("methodId=\"1", "methodId=\"2")
            } else {
                TRACE.into()
            };
            let data = Data { kind: Data::BYTES, payload: trace.as_bytes() };
            let data = multiplexed([&wire::MULTIPLEXED_DATA[..], &data.header(), data.payload].concat());
            let end = multiplexed(wire::MULTIPLEXED_END.into());
            let mut sequence = vec![data, end, Body::AgentInactive { details }, Body::ProcessExited { pid: 7 }];
            sequence.rotate_right(usize::from(fault == Fault::ExitsBeforeData));
            return sequence;
        }
        _ => return Vec::new(),
    }]
}

#[test]
fn each_broken_controller_fails_its_own_check() {
    const NO_FILE_SERVER: &str = "has a file server that answers the step before a launch";
    let failures = |fault| {
        let folder = tempfile::tempdir().unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_conformance"));
        command.args(["controller", &mock(fault), "--launch", "java", "-x", "--agent", "agent", "--timeout", "2"]);
        let output =
            command.arg("--junit").arg(folder.path().join("out.xml")).env_remove("TPTP_JARS").output().unwrap();
        assert_eq!(output.status.code(), Some(1), "{output:?}");
        let junit = std::fs::read_to_string(folder.path().join("out.xml")).unwrap();
        let junit = roxmltree::Document::parse(&junit).unwrap();
        let failed = junit.descendants().filter(|node| node.has_tag_name("failure"));
        let names: Vec<String> =
            failed.map(|failure| failure.parent().unwrap().attribute("name").unwrap().into()).collect();
        assert_eq!(String::from_utf8(output.stdout).unwrap().matches("FAIL ").count(), names.len());
        names
    };
    assert_eq!(failures(Fault::None), [NO_FILE_SERVER]);
    for (fault, claim) in [
        (Fault::Silent, "speaks first"),
        (Fault::Acknowledges, "answers the real client's queries"),
        (Fault::PadsMessages, "answers the real client's queries"),
        (Fault::OldVersion, "states a version"),
        (Fault::AnswersOneCommand, "answers two commands"),
        (Fault::WrongErrorId, "refuses a missing program"),
        (Fault::ExitsBeforeData, "runs a program"),
        (Fault::IgnoresKill, "kills a program"),
        (Fault::UndefinedMethod, rules::DEFINED),
    ] {
        let failed = failures(fault);
        assert!(failed.iter().any(|name| name.starts_with(claim)), "{fault:?}: {failed:?}");
    }
}
