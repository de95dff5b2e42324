//! Whole runs of a small and a large program, under each profiler through each interface:
//! `cargo bench -p jpi-cli --bench interfaces`. The large one, a Clojure script, loads some 2,000 classes and runs them cold.

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../tests/extensions/builds.rs"]
mod builds;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../tests/remote/fixture.rs"]
mod fixture;

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use ac_collector::client::Client;
use testkit::{finish, newest_jdk, system_jar};

use fixture::*;

/// As `jpi run` names each, and the agent line that means the same.
const PROFILERS: [(&str, &str); 5] = [
    ("cpu", "CGProf"),
    ("heap", "HeapProf:objects=totals"),
    ("thread", "ThreadProf:events=long"),
    ("sample", "SampleProf"),
    ("vm", "VMProf"),
];

fn median_ms(mut run: impl FnMut()) -> u128 {
    let mut times = [(); 3].map(|()| {
        let start = Instant::now();
        run();
        start.elapsed().as_millis()
    });
    times.sort();
    times[1]
}

/// Takes all the data of a JVM that waits for its client.
async fn follow(port: u16, java: &mut Command) {
    let mut process = Owned(java.stdout(Stdio::null()).spawn().unwrap());
    let mut client = Client::connect(&format!("127.0.0.1:{port}"), None, PATIENCE).await.unwrap();
    let agent = loop {
        match client.agents().await.unwrap().iter().find(|agent| agent.id().pid == process.0.id()) {
            Some(agent) => break agent.id(),
            None => tokio::time::sleep(Duration::from_millis(2)).await,
        }
    };
    client.profile(&agent, &[]).await.unwrap();
    assert!(!client.data_to_end().await.unwrap().is_empty() && process.0.wait().unwrap().success());
}

fn main() {
    let (place, jdk) = (Place::new(), newest_jdk());
    let controller = place.controller(jdk, &[]);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let api = finish(jpi().arg("api-jar")).success().stdout.trim_end().to_owned();
    let sources = ["Hello", "Within"].map(|name| format!("benches/overhead/java/{name}.java"));
    let jars = ["clojure", "spec.alpha", "core.specs.alpha"].map(|name| system_jar(&format!("{name}.jar")).unwrap());
    let class_path =
        std::env::join_paths(jars.into_iter().chain([jdk.compile(&sources, &["-cp", &api]), api.into()])).unwrap();
    let script = builds::in_repository("crates/jpi-cli/tests/real/scripts/classes.clj").display().to_string();
    let plugin = builds::c(&builds::in_repository("examples/call-count/call_count.c"), &place.path("libcall_count.so"));

    println!("| ms | profiler | `jpi run` | agent line, XML | controller | Java API |\n|---|---|---|---|---|---|");
    for program in [&["Hello"][..], &["clojure.main", &script]] {
        let command = |mut command: Command, options: &[&str]| {
            place.enter(&mut command).env("CLASSPATH", &class_path).args(options).args(program);
            command
        };
        let time =
            |mut command: Command| median_ms(|| assert!(command.output().unwrap().status.success(), "{command:?}"));
        let java = jdk.tool("java").display().to_string();
        let run = |option, value| time(command(jpi(), &["run", option, value, "-o", "run.trcbin", "--", &java]));
        println!("| {} | none: {} |", program[0], time(command(jdk.java(), &[])));
        for (name, section) in PROFILERS {
            let agent = |server: &str| agent_option(&format!("{server};{section}"));
            let line = time(command(jdk.java(), &[&agent("standalone,file=line.trcxml")]));
            let mut controlled = command(jdk.java(), &[&agent("controlled")]);
            let remote = median_ms(|| runtime.block_on(follow(controller.port, &mut controlled)));
            let within = time(command(jdk.java(), &[&agent("application,file=api.trcbin,format=binary"), "Within"]));
            println!("| | {name} | {} | {line} | {remote} | {within} |", run("--profiler", name));
        }
        println!("| | a C plug-in | {} |", run("--plugin", &plugin));
    }
}
