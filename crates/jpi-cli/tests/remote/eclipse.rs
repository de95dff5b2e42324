//! Eclipse's real client, feeding its real loaders as the data comes.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use testkit::{Eclipse, Fixtures, Jdk, jdks, newest_jdk};

use crate::fixture::*;

fn client(eclipse: &Eclipse, place: &Place, controller: &Controller) -> Command {
    let mut client = eclipse.driver("LegacyClient");
    place.enter(&mut client).arg(controller.port.to_string());
    client
}

fn model(place: &Place) -> Value {
    let model: Value = serde_json::from_slice(&std::fs::read(place.path("model.json")).unwrap()).unwrap();
    assert_eq!(model["errors"], json!([]));
    model
}

fn fib_calls(place: &Place) -> i64 {
    let model = model(place);
    let methods = model["methods"].as_array().unwrap();
    methods.iter().filter(|method| method["name"] == "fib").map(|method| method["calls"].as_i64().unwrap()).sum()
}

/// Launches a program and follows it to its exit. Returns the client's folder and events.
fn follow(eclipse: &Eclipse, jdk: &Jdk, arguments: &str, route: &[&str], options: &[&str]) -> (Place, String) {
    let place = Place::new();
    let controller = place.controller(jdk, route);
    let mut client = client(eclipse, &place, &controller);
    let output = client.args(["launch", "java.exe", arguments]).args(route).args(options).output().unwrap();
    let events = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(output.status.success(), "JDK {} {arguments}: {events}", jdk.version);
    (place, events)
}

const LIVE: [&str; 2] = ["--model", "model.json"];

fn launch(eclipse: &Eclipse, jdk: &Jdk, agent: &str, route: &[&str]) {
    let arguments = format!("{agent} -cp '{}' served.Served 20", CLASSES.display());
    let (place, events) = follow(eclipse, jdk, &arguments, route, &LIVE);
    assert!(events.contains("console \"13530"), "JDK {} {agent}: {events}", jdk.version);
    assert_eq!(fib_calls(&place), CALLS, "JDK {} {agent}", jdk.version);
}

async fn attach(eclipse: &Eclipse, jdk: &Jdk, line: &str, route: &[&str]) {
    assert_eq!(fib_calls(&join(eclipse, jdk, line, route).await), CALLS, "JDK {} {line}", jdk.version);
}

/// Returns the client, once it has data, and its further events.
async fn monitor(
    eclipse: &Eclipse,
    place: &Place,
    controller: &Controller,
    jvm: &Jvm,
    route: &[&str],
) -> (Owned, impl Iterator<Item = String> + use<>) {
    let pid = client_of(controller.port, jvm).await.1.pid.to_string();
    let mut client = client(eclipse, place, controller);
    let mut client =
        Owned(client.args(["attach", &pid]).args(LIVE).args(route).stdout(Stdio::piped()).spawn().unwrap());
    let mut events = BufReader::new(client.0.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(events.any(|event| event.starts_with("data route")));
    (client, events)
}

/// Attaches to `Served`, which then obeys one order and ends. Returns the client's folder.
async fn join(eclipse: &Eclipse, jdk: &Jdk, line: &str, route: &[&str]) -> Place {
    let place = Place::new();
    let controller = place.controller(jdk, route);
    let mut jvm = place.jvm(jdk, line);
    jvm.fib(20);
    let (_client, events) = monitor(eclipse, &place, &controller, &jvm, route).await;
    jvm.fib(20);
    assert_eq!(jvm.finish(), "");
    assert_eq!(events.last().unwrap(), "done");
    place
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

#[tokio::test]
async fn it_shows_what_a_program_in_application_mode_recorded_before_and_after_it_attached() {
    let Some(eclipse) = Eclipse::find() else { return };
    for (jdk, format, route) in ends() {
        let place = Place::new();
        let controller = place.controller(jdk, route);
        let mut jvm = place.application(jdk, &format!(",format={format};CGProf:execdetails={}", format == "binary"));
        jvm.control("startProfiling");
        jvm.fib(20);
        let (_client, events) = monitor(&eclipse, &place, &controller, &jvm, route).await;
        jvm.fib(20);
        jvm.control("stopProfiling");
        jvm.fib(20);
        assert_eq!(jvm.finish(), "");
        assert_eq!(events.last().unwrap(), "done");
        assert_eq!(fib_calls(&place), 2 * CALLS, "{format}");
    }
}

fn named<'a>(list: &'a Value, name: &'a str) -> impl Iterator<Item = &'a Value> {
    list.as_array().unwrap().iter().filter(move |item| item["name"] == name)
}

/// Both formats and both routes, on the oldest and the newest JDK.
fn ends() -> [(&'static Jdk, &'static str, &'static [&'static str]); 2] {
    [(&jdks()[0], "xml", &[]), (newest_jdk(), "binary", &["--multiplexed"])]
}

#[tokio::test]
async fn it_shows_the_objects_of_a_launched_program_and_of_an_attached_one() {
    let Some(eclipse) = Eclipse::find() else { return };
    let classes = Fixtures::compile("tests/heap/java");
    for (jdk, format, route) in ends() {
        let arguments = format!("-XrunpiAgent:format={format} -cp '{}' Shop 1500", classes.class_path());
        let options = [
            &LIVE[..],
            &["--set", "SETOPTION", "ALLOCATION_INFORMATION", "default"],
            &["--set", "SETOPTION", "ATTR_EXEC_OBJ_ALLOC_SITE", "true"],
        ];
        let launched = model(&follow(&eclipse, jdk, &arguments, route, &options.concat()).0);
        let order = named(&launched["classes"], "Shop$Order").next().expect(format);
        assert_eq!([&order["total_instances"], &order["live_instances"]], [6000, 1500], "{format}");
        assert_eq!(order["sites"], json!([{"method": "Shop.order", "line": 20, "objects": 6000}]), "{format}");

        let attached = model(&join(&eclipse, jdk, &format!("enabled,format={format};HeapProf"), route).await);
        let classes = attached["classes"].as_array().unwrap();
        let is_ours =
            |class: &&Value| class["name"].as_str().unwrap().contains("Served") && class["total_instances"] != 0;
        let totals: Vec<&Value> = classes.iter().filter(is_ours).map(|class| &class["total_instances"]).collect();
        assert_eq!(totals, [1], "{format}: {classes:?}");
    }
}

#[tokio::test]
async fn it_shows_the_threads_of_a_launched_program_and_of_an_attached_one() {
    let Some(eclipse) = Eclipse::find() else { return };
    let classes = Fixtures::compile("tests/threads/java");
    for (jdk, format, route) in ends() {
        // Without `contention`, a busy machine can use up the time allowed for finding owners.
        let agent = format!("-agentlib:JPIBootLoader=JPIAgent:format={format};ThreadProf:contention=true");
        let arguments = format!("{agent} -cp '{}' Stalls", classes.class_path());
        let launched = model(&follow(&eclipse, jdk, &arguments, route, &LIVE).0);
        assert_eq!(launched["agent"]["profile_kind"], "THREAD_CONTENTION");
        let events = named(&launched["threads"], "visitor").flat_map(|thread| thread["events"].as_array().unwrap());
        let at_the_door = events.filter(|event| {
            let object = event["lockedObject"].as_str().unwrap_or_default();
            event["type"] == "WaitingForLock" && object.starts_with("Stalls$Door#") && event["lockingThread"] == "main"
        });
        assert_eq!(at_the_door.count(), 3, "{format}");

        let attached = model(&join(&eclipse, jdk, &format!("enabled,format={format};ThreadProf"), route).await);
        assert_eq!(named(&attached["threads"], "main").count(), 1, "{format}: {attached}");
    }
}

#[test]
fn what_it_may_drop_at_a_multiplexed_pause_is_marked_and_kept() {
    let Some(eclipse) = Eclipse::find() else { return };
    let agent = "-agentlib:JPIBootLoader=JPIAgent;CGProf";
    let arguments = format!("{agent} -cp '{}' served.Served", CLASSES.display());
    let options = ["--out", "received.trcxml", "--stdin", "20", "--pause", "100", "--kill-after", "1000"];
    let (place, events) = follow(&eclipse, newest_jdk(), &arguments, &["--multiplexed"], &options);
    let error =
        |words| events.lines().find(|event| event.starts_with("error") && event.contains(words)).expect(&events);
    const WARNING: &str = "counts may be too low";
    error(WARNING);
    assert!(std::fs::read_to_string(place.path("received.trcxml")).unwrap().contains(WARNING));
    let kept = error("all of it is in ").rsplit_once(" in ").unwrap().1.trim_end_matches('"');
    assert!(!std::fs::read_to_string(kept).unwrap().contains(WARNING));
    calls_in_file(kept.as_ref());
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
