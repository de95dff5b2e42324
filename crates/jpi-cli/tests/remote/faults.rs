use std::path::Path;

use ac_collector::client::Client;
use ac_collector::link::PROFILER_NAME;
use testkit::newest_jdk;
use tptp_protocol::wire::{Body, Launch};

use crate::fixture::*;

/// The file that the agent says it kept.
fn kept(stderr: &str) -> &Path {
    stderr.lines().find_map(|line| line.split_once("all of it is in ")).expect(stderr).1.as_ref()
}

#[tokio::test]
async fn when_the_client_or_the_controller_dies_the_program_goes_on_and_its_data_is_kept() {
    for controller_dies in [false, true] {
        let place = Place::new();
        let mut controller = place.controller(newest_jdk(), &[]);
        let mut jvm = place.jvm(newest_jdk(), "enabled;CGProf");
        let (mut client, agent) = client_of(controller.port, jvm.started()).await;
        client.profile(&agent, &[]).await.unwrap();
        first_data(&mut client).await;
        jvm.fib(20);
        client.custom(&agent, "SNAPSHOT").await.unwrap();
        first_data(&mut client).await;
        jvm.fib(20);
        if controller_dies {
            controller.process.0.kill().unwrap();
            controller.process.0.wait().unwrap();
            controller = place.controller(newest_jdk(), &[]);
        }
        drop(client);

        let (mut client, agent) = client_of(controller.port, &jvm).await;
        client.profile(&agent, &[]).await.unwrap();
        let header = first_data(&mut client).await;
        jvm.fib(10);
        let stderr = jvm.finish();
        assert_eq!(calls_in(&[header, client.data_to_end().await.unwrap()].concat())["fib"], 177);
        assert!(stderr.contains("jpi: detached, because"), "{stderr}");
        assert_eq!(calls_in_file(kept(&stderr))["fib"], 2 * CALLS);
    }
}

#[tokio::test]
async fn a_client_that_stalls_holds_the_program_up_only_for_the_limit() {
    let place = Place::new();
    let controller = place.controller(newest_jdk(), &[]);
    let mut jvm = place.jvm(newest_jdk(), "controlled,format=binary;CGProf:execdetails=true");
    let (mut stalled, agent) = client_of(controller.port, &jvm).await;
    stalled.profile(&agent, &[]).await.unwrap();
    jvm.fib(27);
    let stderr = jvm.finish();
    assert!(stderr.contains("the client took no data for 15 s"), "{stderr}");
    assert!(calls_in_file(kept(&stderr))["fib"] > 10_000);
}

#[tokio::test]
async fn what_a_multiplexed_client_drops_at_a_detach_is_kept() {
    let place = Place::new();
    let controller = place.controller(newest_jdk(), &["--multiplexed"]);
    let mut jvm = place.jvm(newest_jdk(), "controlled;CGProf");
    let (mut client, agent) = client_of(controller.port, &jvm).await;
    client.profile(&agent, &[]).await.unwrap();
    jvm.fib(20);
    client.detach(&agent).await.unwrap();
    client.data_to_end().await.unwrap();
    assert_eq!(calls_in_file(kept(&jvm.finish()))["fib"], 1 + CALLS);
}

#[tokio::test]
async fn a_held_program_runs_when_its_client_goes_away() {
    let place = Place::new();
    let controller = place.controller(newest_jdk(), &[]);
    let mut jvm = place.jvm(newest_jdk(), "controlled;CGProf");
    let (mut client, agent) = client_of(controller.port, &jvm).await;
    client.send(Body::AttachToAgent { agent: agent.clone() }).await.unwrap();
    assert!(client.is_attached(&agent).await.unwrap());
    drop(client);
    jvm.fib(10);
    jvm.finish();

    let address = format!("127.0.0.1:{}", controller.port);
    let (mut launcher, mut watcher) = (
        Client::connect(&address, None, PATIENCE).await.unwrap(),
        Client::connect(&address, None, PATIENCE).await.unwrap(),
    );
    let arguments = format!("-XrunpiAgent -cp '{}' served.Served 1", CLASSES.display());
    let pid = launcher.launch(Launch { executable: "java.exe".into(), arguments, ..Launch::default() }).await.unwrap();
    let agent = tptp_protocol::wire::AgentId { pid, name: PROFILER_NAME.into() };
    watcher.request(Body::RegisterAgentInterest { agent }).await.unwrap();
    drop(launcher);
    watcher.wait_for(|event| *event == Body::ProcessExited { pid }).await.unwrap();
}
