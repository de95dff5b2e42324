//! The thread, VM and sampling profilers, started late by a client.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use ac_collector::client::Client;
use ac_collector::link::PROFILER_NAME;
use testkit::{Fixtures, Jpi, jdks};
use tptp_protocol::wire::{AgentId, Body};

use crate::fixture::*;

#[tokio::test]
async fn a_late_client_gets_earlier_code_and_running_threads_each_time() {
    let jpi = Jpi::new(env!("CARGO_BIN_EXE_jpi"));
    for jdk in jdks() {
        let place = Place::new();
        let mut jvm = place.jvm(jdk, "enabled;ThreadProf;VMProf;SampleProf:interval=1");
        jvm.fib(35);
        let controller = place.controller(jdk, &[]);
        for _ in 0..2 {
            let (mut client, agent) = client_of(controller.port, &jvm).await;
            client.profile(&agent, &[]).await.unwrap();
            client.send(Body::StopMonitor { agent: agent.clone() }).await.unwrap();
            client.start_monitoring(&agent).await.unwrap();
            let ping = client.custom(&agent, "PING").await.unwrap();
            client.reply(ping).await.unwrap();
            jvm.fib(37);
            client.detach(&agent).await.unwrap();
            std::fs::write(jpi.path("trace"), client.data_to_end().await.unwrap()).unwrap();
            calls_in_file(&jpi.path("trace"));
            let report = jpi.report(&jpi.path("trace"));
            let is_replayed_fib = |code: &serde_json::Value| {
                code["method"].as_str().unwrap().contains(".fib(") && code["loaded_ns"].is_null()
            };
            assert!(report.list("compiled_code").iter().any(is_replayed_fib), "JDK {}", jdk.version);
            let samples = &report.0["samples"];
            assert_eq!([&samples["methods"][0]["name"], &samples["threads"][0]["name"]], ["fib", "main"], "{samples}");
        }
        assert!(!jvm.finish().contains("internal error"));
    }
}

#[tokio::test]
async fn a_deadlock_that_came_before_the_client_is_found() {
    let (jpi, java) = (Jpi::new(env!("CARGO_BIN_EXE_jpi")), Fixtures::compile("tests/threads/java"));
    for jdk in jdks() {
        let place = Place::new();
        let controller = place.controller(jdk, &[]);
        let mut command = jdk.java();
        command.arg(agent_option("enabled;ThreadProf")).args(["-cp", java.class_path(), "Deadlock"]);
        let mut jvm = Owned(place.enter(&mut command).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
        assert_eq!(BufReader::new(jvm.0.stdout.take().unwrap()).lines().next().unwrap().unwrap(), "stuck");
        let mut client = Client::connect(&format!("127.0.0.1:{}", controller.port), None, PATIENCE).await.unwrap();
        let agent = AgentId { pid: jvm.0.id(), name: PROFILER_NAME.into() };
        let deadline = std::time::Instant::now() + PATIENCE;
        while !client.agents().await.unwrap().iter().any(|it| it.id() == agent) {
            assert!(std::time::Instant::now() < deadline, "the agent did not register");
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
        client.profile(&agent, &[]).await.unwrap();
        let mut trace = Vec::new();
        while !String::from_utf8_lossy(&trace).contains("<jpiDeadlock") {
            trace.extend(first_data(&mut client).await);
        }
        client.detach(&agent).await.unwrap();
        trace.extend(client.data_to_end().await.unwrap());
        std::fs::write(jpi.path("trace"), trace).unwrap();
        let report = jpi.report(&jpi.path("trace"));
        let [cycle] = report.list("deadlocks") else { panic!("JDK {}: {}", jdk.version, report.0["deadlocks"]) };
        let right = cycle.as_array().unwrap().iter().find(|link| link["thread"] == "right").unwrap();
        assert_eq!([&right["wants"], &right["held_by"]], ["Deadlock$Fork", "left"], "JDK {}", jdk.version);
    }
}
