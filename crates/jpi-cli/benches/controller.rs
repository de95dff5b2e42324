//! The controller's figures: `cargo bench -p jpi-cli --bench controller`.

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../tests/remote/fixture.rs"]
mod fixture;

use std::io::{Read, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use ac_collector::client::{Client, Incoming};
use ac_collector::link::{Event, Link, STALL_LIMIT};
use testkit::newest_jdk;
use tptp_protocol::wire::AgentId;

use fixture::*;

/// What the agent hands over at a time.
static BUFFER: [u8; 256 << 10] = [b'x'; 256 << 10];

fn main() {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let bare = median((0..3).map(|_| bare_loopback(8192)).collect());
        println!("bare loopback TCP: {bare:.0} MB/s");
        for (route, options) in [("separate", &[][..]), ("multiplexed", &["--multiplexed"])] {
            let mut rates = Vec::new();
            for _ in 0..3 {
                rates.push(stream(options, 1, 8192).await.0);
            }
            println!("one agent, {route}: {:.0} MB/s", median(rates));
            let (rate, peak_mib) = stream(options, 100, 40).await;
            println!("100 agents, {route}: {rate:.0} MB/s in all, at most {peak_mib:.0} MiB");
        }
        attach_latency().await;
    });
    idle_cost();
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn rate(bytes: usize, since: Instant) -> f64 {
    bytes as f64 / 1e6 / since.elapsed().as_secs_f64()
}

fn bare_loopback(buffers: usize) -> f64 {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut writer = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let (mut reader, start) = (listener.accept().unwrap().0, Instant::now());
    std::thread::spawn(move || (0..buffers).try_for_each(|_| writer.write_all(&BUFFER)));
    let mut buffer = BUFFER.to_vec();
    (0..buffers).for_each(|_| reader.read_exact(&mut buffer).unwrap());
    rate(buffers * BUFFER.len(), start)
}

/// Each agent sends `buffers` to a client of its own, all at once. Returns MB/s, and the controller's peak memory.
async fn stream(options: &[&str], agents: usize, buffers: usize) -> (f64, f64) {
    let place = Place::new();
    let controller = place.controller(newest_jdk(), options);
    let ready = Arc::new(tokio::sync::Barrier::new(agents + 1));
    let mut clients = tokio::task::JoinSet::new();
    for number in 0..agents {
        let agent = AgentId { pid: std::process::id(), name: format!("agent {number}") };
        let mut link = Link::new(place.path("agents.sock"), &agent.name, STALL_LIMIT);
        std::thread::spawn(move || {
            while !matches!(link.next(None), Some(Event::StartMonitoring { .. })) {}
            (0..buffers).for_each(|_| link.sender().unwrap().data(&BUFFER).unwrap());
        });
        let (address, ready) = (format!("127.0.0.1:{}", controller.port), ready.clone());
        clients.spawn(async move {
            let mut client = Client::connect(&address, None, PATIENCE).await.unwrap();
            client.request(tptp_protocol::wire::Body::RegisterAgentInterest { agent: agent.clone() }).await.unwrap();
            ready.wait().await;
            client.start_monitoring(&agent).await.unwrap();
            let mut received = 0;
            while let Incoming::Data { bytes, .. } = client.next().await.unwrap() {
                received += bytes.len();
            }
            received
        });
    }
    ready.wait().await;
    let start = Instant::now();
    let received: usize = clients.join_all().await.into_iter().sum();
    assert_eq!(received, agents * buffers * BUFFER.len());
    let status = std::fs::read_to_string(format!("/proc/{}/status", controller.process.0.id())).unwrap();
    let peak_kib: f64 = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse().unwrap();
    (rate(received, start), peak_kib / 1024.0)
}

/// From the attach request to the first data, which comes once the probes are in. Each is a JVM's first attach.
async fn attach_latency() {
    let place = Place::new();
    let controller = place.controller(newest_jdk(), &[]);
    let mut times = Vec::new();
    for _ in 0..9 {
        let mut jvm = place.jvm(newest_jdk(), "enabled;CGProf");
        let (mut client, agent) = client_of(controller.port, jvm.started()).await;
        let start = Instant::now();
        client.profile(&agent, &[]).await.unwrap();
        first_data(&mut client).await;
        times.push(start.elapsed().as_secs_f64() * 1e3);
    }
    let slowest = times.iter().copied().fold(0.0, f64::max);
    println!("attach to first event: median {:.0} ms, slowest {slowest:.0} ms", median(times));
}

/// Whole runs of one program, bare and with an agent that finds no controller, in turns.
fn idle_cost() {
    let place = Place::new();
    let time = |options: &[String]| {
        let mut java = newest_jdk().java();
        place.enter(&mut java).args(options).arg("-cp").arg(&*CLASSES).args(["served.Served", "43"]);
        let start = Instant::now();
        assert!(java.output().unwrap().status.success());
        start.elapsed()
    };
    let enabled = [agent_option("enabled;CGProf")];
    let (bare, idle): (Vec<Duration>, Vec<Duration>) = (0..11).map(|_| (time(&[]), time(&enabled))).unzip();
    let ratio = median(bare.iter().zip(&idle).map(|(bare, idle)| idle.div_duration_f64(*bare)).collect());
    let (bare, idle) = (bare.iter().min().unwrap(), idle.iter().min().unwrap());
    println!(
        "server=enabled with no client: {:+.1}% (median of pairs); fastest {idle:.3?} against {bare:.3?}",
        (ratio - 1.0) * 100.0
    );
}
