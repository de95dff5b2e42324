use std::sync::Arc;
use std::time::Duration;

use ac_collector::client::Incoming;
use ac_collector::link::Event;
use tptp_protocol::wire::Body;

use crate::fixture::{Running, Scripted, pattern, secure};

#[tokio::test]
async fn commands_arrive_in_order_and_data_arrives_whole_by_every_route() {
    for (route, multiplexed) in [("separate", false), ("multiplexed", true), ("tls", true)] {
        let controller = Running::start(|config, folder| match route {
            "tls" => secure(config, folder),
            _ => config.multiplexed = multiplexed,
        });
        let agent = Scripted::start(&controller.folder);
        let (mut client, id) = controller.client_of_agent().await;
        // A second round shows that a detach leaves the agent as it was.
        for _ in 0..2 {
            client.profile(&id, &[["SETFILTER", "a.*", "INCLUDE"]]).await.unwrap();
            assert_eq!(client.next().await.unwrap(), Incoming::Data { bytes: b"<".into(), multiplexed }, "{route}");
            client.custom(&id, "SEND 3000000").await.unwrap();
            client.detach(&id).await.unwrap();
            assert!(client.data_to_end().await.unwrap() == [pattern(3_000_000), b">".into()].concat(), "{route}");
            assert!(!client.is_attached(&id).await.unwrap());

            assert_eq!([agent.next(), agent.next()], [Event::Attach, Event::StartMonitoring { multiplexed }]);
            let pair = Event::Pair { kind: "SETFILTER".into(), name: "a.*".into(), value: "INCLUDE".into() };
            assert_eq!(agent.next(), pair);
            for word in ["APPLYFILTERS", "RESUME", "SEND 3000000"] {
                assert!(matches!(agent.next(), Event::Custom { text, .. } if text == word));
            }
            assert_eq!([agent.next(), agent.next()], [Event::StopMonitoring, Event::Detach]);
        }
    }
}

#[tokio::test]
async fn a_multiplexed_pause_that_crosses_the_agents_end_is_told_of_the_loss() {
    for is_pause_first in [true, false] {
        let controller = Running::start(|config, _| config.multiplexed = true);
        let agent = Scripted::start(&controller.folder);
        let (mut client, id) = controller.client_of_agent().await;
        client.profile(&id, &[]).await.unwrap();
        client.next().await.unwrap();
        let pause = Body::StopMonitor { agent: id.clone() };
        if is_pause_first {
            client.send(pause.clone()).await.unwrap();
            while agent.next() != Event::StopMonitoring {}
        }
        drop(agent);
        if !is_pause_first {
            client.data_to_end().await.unwrap();
            client.send(pause).await.unwrap();
        }
        let is_warning = |body: &Body| matches!(body, Body::Error { text, .. } if text.contains("may be too low"));
        client.wait_for(is_warning).await.unwrap();
    }
}

#[tokio::test]
async fn replies_and_errors_reach_the_client() {
    let controller = Running::start(|_, _| {});
    let _agent = Scripted::start(&controller.folder);
    let (mut client, id) = controller.client_of_agent().await;
    let attach = client.send(Body::AttachToAgent { agent: id.clone() }).await.unwrap();
    let ping = client.custom(&id, "PING").await.unwrap();
    assert_eq!(client.reply(ping).await.unwrap(), Body::Custom { agent: id.clone(), text: "PONG".into() });
    client.custom(&id, "COMPLAIN").await.unwrap();
    assert_eq!(client.reply(attach).await.unwrap(), Body::error(id, "JPI001", "it hurts"));
}

#[tokio::test]
async fn a_second_client_can_neither_take_nor_steer_an_attached_agent() {
    let controller = Running::start(|_, _| {});
    let _agent = Scripted::start(&controller.folder);
    let (mut first, id) = controller.client_of_agent().await;
    first.profile(&id, &[]).await.unwrap();
    assert!(first.is_attached(&id).await.unwrap());
    let mut second = controller.client().await;
    for request in [Body::AttachToAgent { agent: id.clone() }, Body::DetachFromAgent { agent: id.clone() }] {
        let refusal = Body::error(id.clone(), "JPI002", "another client is attached to this agent");
        assert_eq!(second.request(request).await.unwrap(), refusal);
    }
}

#[tokio::test]
async fn data_goes_over_the_control_connection_when_the_client_cannot_be_reached() {
    let controller = Running::start(|_, _| {});
    let _agent = Scripted::start(&controller.folder);
    let (mut client, id) = controller.client_of_agent().await;
    // Bound but not listening, so the port stays this test's own.
    let deaf = tokio::net::TcpSocket::new_v4().unwrap();
    deaf.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let port = deaf.local_addr().unwrap().port().into();
    client.send(Body::StartMonitoringRemote { agent: id, ip: 0, port }).await.unwrap();
    assert_eq!(client.next().await.unwrap(), Incoming::Data { bytes: b"<".into(), multiplexed: true });
}

#[tokio::test]
async fn the_agent_finds_a_controller_that_starts_or_restarts_after_it() {
    let folder = Arc::new(tempfile::tempdir().unwrap());
    let agent = Scripted::start(&folder);
    for _ in 0..2 {
        let controller = Running::start_in(folder.clone(), |_, _| {});
        assert_eq!(controller.client_of_agent().await.1.pid, std::process::id());
        drop(controller);
        assert_eq!(agent.loss(), "the controller closed the connection");
    }
}

#[tokio::test]
async fn a_client_that_vanishes_or_sends_rubbish_frees_its_agent() {
    let controller = Running::start(|_, _| {});
    let agent = Scripted::start(&controller.folder);
    for rubbish in [false, true] {
        let (mut client, id) = controller.client_of_agent().await;
        client.profile(&id, &[]).await.unwrap();
        client.next().await.unwrap();
        if rubbish { client.send_bytes(b"rubbish").await } else { client.close().await }.unwrap();
        assert_eq!(agent.loss(), "the client's connection closed");
    }
}

#[tokio::test]
async fn a_client_that_stalls_is_given_up_after_the_limit() {
    for multiplexed in [false, true] {
        let controller = Running::start(|config, _| {
            config.multiplexed = multiplexed;
            config.limits.stall = Duration::from_secs(2);
        });
        let agent = Scripted::with_stall_limit(&controller.folder, Duration::from_secs(1));
        let (mut stalled, id) = controller.client_of_agent().await;
        stalled.profile(&id, &[]).await.unwrap();
        stalled.custom(&id, "FLOOD").await.unwrap();
        assert_eq!(agent.loss(), "the client took no data for 1 s");

        let (mut next, id) = controller.client_of_agent().await;
        next.profile(&id, &[]).await.unwrap();
        assert_eq!(next.next().await.unwrap(), Incoming::Data { bytes: b"<".into(), multiplexed });
    }
}
