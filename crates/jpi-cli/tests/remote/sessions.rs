use std::collections::BTreeMap;

use ac_collector::client::{Client, Incoming};
use ac_collector::link::PROFILER_NAME;
use conformance::Target;
use testkit::{jdks, newest_jdk};
use tptp_protocol::wire::{AgentId, Body};

use crate::fixture::*;

fn counts<const N: usize>(expected: [(&str, i64); N]) -> BTreeMap<String, i64> {
    expected.map(|(name, calls)| (name.to_owned(), calls)).into()
}

/// Returns once the agent has obeyed all that was sent before.
pub async fn settle(client: &mut Client, agent: &AgentId) {
    let context = client.custom(agent, "PING").await.unwrap();
    client.reply(context).await.unwrap();
}

#[tokio::test]
async fn an_enabled_jvm_is_profiled_again_and_again_with_each_clients_own_filters() {
    for jdk in jdks() {
        let place = Place::new();
        // The JVM is first, so it must find the controller, and its classes are loaded before any attach.
        let mut jvm = place.jvm(jdk, "enabled;CGProf");
        jvm.fib(20);
        let controller = place.controller(jdk, &[]);
        let flow = ["SETOPTION", "org.eclipse.tptp.platform.jvmti.client.ATTR_EXEC_FLOW", "true"];
        for (pairs, expected) in [
            (&[][..], counts([("fib", CALLS), ("obey", 1), ("twice", 1)])),
            (&[["SETFILTER", "*Other", "INCLUDE"], ["SETFILTER", "*", "EXCLUDE"]], counts([("twice", 1)])),
            (
                &[flow, ["SETMETHODFILTER", "served.*", "fib INCLUDE"], ["SETFILTER", "*", "EXCLUDE"]],
                counts([("fib", CALLS)]),
            ),
        ] {
            let (mut client, agent) = client_of(controller.port, &jvm).await;
            client.profile(&agent, pairs).await.unwrap();
            let mut trace = first_data(&mut client).await;
            jvm.fib(20);
            client.detach(&agent).await.unwrap();
            trace.extend(client.data_to_end().await.unwrap());
            assert_eq!(calls_in(&trace), expected, "JDK {} with {pairs:?}", jdk.version);
        }
        let stderr = jvm.finish();
        assert!(!stderr.contains("detached") && !stderr.contains("missed"), "JDK {}: {stderr}", jdk.version);
    }
}

#[tokio::test]
async fn snapshots_pauses_and_new_filters_count_each_recorded_call_once() {
    for (line, options) in [
        ("controlled;CGProf", &[][..]),
        ("controlled,format=binary;CGProf", &["--multiplexed"]),
        ("controlled;CGProf:execdetails=true", &[]),
    ] {
        let place = Place::new();
        let controller = place.controller(newest_jdk(), options);
        let mut jvm = place.jvm(newest_jdk(), line);
        let (mut client, agent) = client_of(controller.port, &jvm).await;
        client.profile(&agent, &[]).await.unwrap();
        for word in ["SNAPSHOT", "RUNGC"] {
            jvm.fib(10);
            client.custom(&agent, word).await.unwrap();
        }
        client.send(Body::StopMonitor { agent: agent.clone() }).await.unwrap();
        client.start_monitoring(&agent).await.unwrap();
        settle(&mut client, &agent).await;
        jvm.fib(10);
        client.profile(&agent, &WITHOUT_OTHER).await.unwrap();
        settle(&mut client, &agent).await;
        jvm.fib(10);
        jvm.finish();
        let trace = client.data_to_end().await.unwrap();
        assert_eq!(calls_in(&trace), counts([("main", 1), ("obey", 5), ("fib", 1 + 4 * 177), ("twice", 4)]), "{line}");
        client.wait_for(|event| *event == Body::ProcessExited { pid: agent.pid }).await.unwrap();
    }
}

#[tokio::test]
async fn totals_come_unasked_while_the_program_runs_and_a_kill_brings_the_rest() {
    let place = Place::new();
    let controller = place.controller(newest_jdk(), &[]);
    let mut jvm = place.jvm(newest_jdk(), "controlled;CGProf");
    let (mut client, agent) = client_of(controller.port, &jvm).await;
    let polling = [["SETOPTION", "ATTR_EXEC_AUTO_POLLING", "true"], ["SETOPTION", "ATTR_EXEC_POLLING_TIME", "1"]];
    client.profile(&agent, &polling).await.unwrap();
    jvm.fib(20);
    let mut trace = Vec::new();
    while !String::from_utf8_lossy(&trace).contains("<agMethodEntry") {
        if let Incoming::Data { bytes, .. } = client.next().await.unwrap() {
            trace.extend(bytes);
        }
    }
    jvm.fib(20);
    client.send(Body::KillProcess { pid: agent.pid }).await.unwrap();
    trace.extend(client.data_to_end().await.unwrap());
    assert_eq!(calls_in(&trace)["fib"], 1 + 2 * CALLS);
}

#[tokio::test]
async fn the_controller_and_the_agent_conform() {
    let place = Place::new();
    let controller = place.controller(newest_jdk(), &[]);
    let mut jvm = place.jvm(newest_jdk(), "enabled;CGProf");
    let pid = client_of(controller.port, jvm.started()).await.1.pid;
    let arguments = format!(
        "-agentlib:JPIBootLoader=JPIAgent;CGProf:execdetails=true -cp '{}' served.Served 15",
        CLASSES.display()
    );
    let target = Target {
        address: format!("127.0.0.1:{}", controller.port),
        credentials: None,
        launch: Some(("java.exe".into(), arguments)),
        attach: Some(pid),
        agent_name: PROFILER_NAME.into(),
        patience: PATIENCE,
    };
    let report = target.check().await;
    assert!(report.failures().is_empty() && report.rows.len() > 30, "{report}");
}
