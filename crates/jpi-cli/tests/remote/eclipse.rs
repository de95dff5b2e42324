//! Eclipse's real client, feeding its real loaders as the data comes.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use testkit::{Eclipse, Jdk, jdks, newest_jdk};

use crate::fixture::*;

fn client(eclipse: &Eclipse, place: &Place, controller: &Controller) -> Command {
    let mut client = eclipse.driver("LegacyClient");
    place.enter(&mut client).arg(controller.port.to_string());
    client
}

fn fib_calls(place: &Place) -> i64 {
    let model: serde_json::Value = serde_json::from_slice(&std::fs::read(place.path("model.json")).unwrap()).unwrap();
    assert_eq!(model["errors"], serde_json::json!([]));
    let methods = model["methods"].as_array().unwrap();
    methods.iter().filter(|method| method["name"] == "fib").map(|method| method["calls"].as_i64().unwrap()).sum()
}

fn launch(eclipse: &Eclipse, jdk: &Jdk, agent: &str, route: &[&str]) {
    let place = Place::new();
    let controller = place.controller(jdk, route);
    let arguments = format!("{agent} -cp '{}' served.Served 20", CLASSES.display());
    let mut client = client(eclipse, &place, &controller);
    let output = client.args(["launch", "java.exe", &arguments, "--model", "model.json"]).args(route).output().unwrap();
    let events = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && events.contains("console \"13530"), "JDK {} {agent}: {events}", jdk.version);
    assert_eq!(fib_calls(&place), CALLS, "JDK {} {agent}", jdk.version);
}

async fn attach(eclipse: &Eclipse, jdk: &Jdk, line: &str, route: &[&str]) {
    let place = Place::new();
    let controller = place.controller(jdk, route);
    let mut jvm = place.jvm(jdk, line);
    jvm.fib(20);
    let pid = client_of(controller.port, &jvm).await.1.pid.to_string();
    let mut client = client(eclipse, &place, &controller);
    let mut client = Owned(
        client.args(["attach", &pid, "--model", "model.json"]).args(route).stdout(Stdio::piped()).spawn().unwrap(),
    );
    let mut events = BufReader::new(client.0.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(events.any(|event| event.starts_with("data route")));
    jvm.fib(20);
    assert_eq!(jvm.finish(), "");
    assert_eq!(events.last().unwrap(), "done");
    assert_eq!(fib_calls(&place), CALLS, "JDK {} {line}", jdk.version);
}

/// Between them, the cases have both agent lines, both formats, both kinds of data and both routes.
const LAUNCHES: [(&str, &[&str]); 5] = [
    ("-XrunpiAgent:server=controlled", &[]),
    ("-agentlib:JPIBootLoader=JPIAgent:server=controlled,format=binary;CGProf:execdetails=true", &[]),
    ("-agentlib:JPIBootLoader=JPIAgent;CGProf:execdetails=true", &["--multiplexed"]),
    ("-agentlib:JPIBootLoader=JPIAgent:format=binary;CGProf:execdetails=true", &["--multiplexed"]),
    ("-XrunpiAgent:server=controlled,format=binary", &[]),
];
const ATTACHES: [(&str, &[&str]); 2] =
    [("enabled;CGProf", &[]), ("enabled,format=binary;CGProf:execdetails=true", &["--multiplexed"])];

#[test]
fn it_shows_the_exact_counts_of_a_program_that_it_launches() {
    let Some(eclipse) = Eclipse::find() else { return };
    for ((agent, route), jdk) in LAUNCHES.into_iter().zip(jdks().iter().cycle()) {
        launch(&eclipse, jdk, agent, route);
    }
}

#[tokio::test]
async fn it_shows_the_exact_counts_of_a_program_that_it_attaches_to() {
    let Some(eclipse) = Eclipse::find() else { return };
    for ((line, route), jdk) in ATTACHES.into_iter().zip([&jdks()[0], newest_jdk()]) {
        attach(&eclipse, jdk, line, route).await;
    }
}

#[test]
fn it_lists_and_kills() {
    let Some(eclipse) = Eclipse::find() else { return };
    let place = Place::new();
    let controller = place.controller(newest_jdk(), &[]);
    let arguments = format!("-XrunpiAgent -cp '{}' served.Served", CLASSES.display());
    let mut launcher = client(&eclipse, &place, &controller);
    let output = launcher.args(["launch", "java.exe", &arguments, "--kill-after", "500"]).output().unwrap();
    let events = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && events.contains("killing") && events.contains("exited"), "{events}");

    let mut jvm = place.jvm(newest_jdk(), "enabled;CGProf");
    let listed = format!("agent pid={} name=\"Java Profiling Agent\" type=\"Profiler\"", jvm.started().process.0.id());
    let output = client(&eclipse, &place, &controller).arg("list").output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains(&listed), "{output:?}");
}

#[tokio::test]
#[ignore = "takes minutes"]
async fn it_does_both_fifty_times_running() {
    let Some(eclipse) = Eclipse::find() else { return };
    for round in 0..50 {
        let jdk = &jdks()[round / 10 % jdks().len()];
        launch(&eclipse, jdk, LAUNCHES[round % 5].0, LAUNCHES[round % 5].1);
        attach(&eclipse, jdk, ATTACHES[round % 2].0, ATTACHES[round % 2].1).await;
    }
}
