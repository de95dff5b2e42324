use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::Value;
use testkit::{Fixtures, Jdk, jdks};

use crate::{JAVA, JAVA_21, jpi};

/// Kills the program once the agent has spoken, and returns each link of the one cycle in its trace.
fn cycle(jdk: &Jdk, fixtures: &Fixtures, arguments: &[&str]) -> Vec<String> {
    let jpi = jpi();
    let line = format!("-agentpath:{}=JPIAgent:server=standalone;ThreadProf:events=long", jpi.agent_path().display());
    let mut java = jpi.java(jdk);
    java.args([&line, "-cp", fixtures.class_path()]).args(arguments).stdout(Stdio::null()).stderr(Stdio::piped());
    let mut child = java.spawn().unwrap();
    let (stderr, (sender, lines)) = (BufReader::new(child.stderr.take().unwrap()), std::sync::mpsc::channel());
    std::thread::spawn(move || stderr.lines().try_for_each(|line| sender.send(line.unwrap())));
    let said = lines.recv_timeout(std::time::Duration::from_secs(60));
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!(said.as_deref(), Ok("jpi: deadlock:"), "JDK {}", jdk.version);
    links(jpi.report(&jpi.path("trace.trcxml")).list("deadlocks"))
}

fn links(deadlocks: &[Value]) -> Vec<String> {
    let [cycle] = deadlocks else { panic!("not one deadlock: {deadlocks:?}") };
    let words = |link: &Value| {
        let word = |key: &str| link[key].as_str().unwrap().split(['#', ':']).next().unwrap().to_owned();
        ["thread", "wants", "held_by"].map(word).join(" ")
    };
    let mut links: Vec<String> = cycle.as_array().unwrap().iter().map(words).collect();
    links.sort();
    links
}

const MIXED: [&str; 2] =
    ["left java.util.concurrent.locks.ReentrantLock$NonfairSync right", "right Deadlock$Fork left"];

#[test]
fn a_deadlock_of_a_monitor_and_a_lock_is_reported_while_the_program_hangs() {
    for jdk in jdks() {
        assert_eq!(cycle(jdk, &JAVA, &["Deadlock"]), MIXED, "JDK {}", jdk.version);
    }
}

#[test]
fn so_is_one_of_virtual_threads() {
    let Some(java) = JAVA_21.as_ref() else { return };
    for jdk in jdks().iter().filter(|jdk| jdk.version >= 21) {
        let cycle = cycle(jdk, java, &["-Djdk.virtualThreadScheduler.parallelism=2", "Virtual", "deadlock"]);
        assert_eq!(cycle, ["left java.lang.Object right", "right java.lang.Object left"], "JDK {}", jdk.version);
    }
}
