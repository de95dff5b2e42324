//! The thread, VM and sampling profilers, started late by a client.

use testkit::{Jpi, jdks};
use tptp_protocol::wire::Body;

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
