//! A plug-in under a client's control.

#[allow(dead_code, reason = "only the Rust plug-in is built here")]
#[path = "../extensions/builds.rs"]
mod builds;

use std::collections::BTreeMap;

use testkit::newest_jdk;
use tptp_protocol::trace::{self, Event};
use tptp_protocol::wire::Body;

use crate::fixture::*;
use crate::sessions::settle;

#[tokio::test]
async fn a_plugin_gets_commands_and_pauses_and_serves_one_client_after_another() {
    let library = builds::rust("crates/jpi-cli/tests/extensions/witness");
    let place = Place::new();
    let controller = place.controller(newest_jdk(), &[]);
    let mut jvm = place.jvm(newest_jdk(), &format!("enabled;Witness:library={library},want=Calls,exclude=*#fib"));
    jvm.fib(5);
    for _client in 0..2 {
        let (mut client, agent) = client_of(controller.port, &jvm).await;
        client.profile(&agent, &[]).await.unwrap();
        let mut recorded = first_data(&mut client).await;
        jvm.fib(5);
        client.custom(&agent, "mark Here").await.unwrap();
        client.send(Body::StopMonitor { agent: agent.clone() }).await.unwrap();
        settle(&mut client, &agent).await;
        jvm.fib(5);
        client.start_monitoring(&agent).await.unwrap();
        settle(&mut client, &agent).await;
        jvm.fib(5);
        client.detach(&agent).await.unwrap();
        recorded.extend(client.data_to_end().await.unwrap());

        let mut sums = BTreeMap::<String, i64>::new();
        trace::read(&recorded[..], |event| {
            if let Event::PluginRecord(record) = event {
                *sums.entry(format!("{} {}", record.subject, record.figure)).or_default() += record.value;
            }
        })
        .unwrap();
        let sums: Vec<(&str, i64)> = sums.iter().map(|(name, &sum)| (&**name, sum)).collect();
        // Detaching begins with a pause.
        let calls = [("served.Served$Other.twice calls", 2), ("served.Served.obey calls", 2)];
        assert_eq!(sums, [&[("Here marks", 1)], &calls[..], &[("stages pauses", 2), ("stages resumes", 1)]].concat());
    }
    assert!(!jvm.finish().contains("unknown command"));
}
