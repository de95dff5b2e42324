//! How fast traces are read, beside Eclipse's loaders on the same files; the memory for a 10 GB trace; and the size and
//! speed of a large page.
//!
//!     cargo bench -p jpi-report --bench traces [-- memory | speed | page | TRACE_FILE]

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/report/browser.rs"]
mod browser;

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;
use std::time::Instant;

use jpi_report::{Profile, View, html, text};
use testkit::Eclipse;
use tptp_protocol::trace::*;

const METHODS: u64 = 5000;
const START_NS: i64 = 1_700_000_000_000_000_000;
const MIB: f64 = (1 << 20) as f64;

/// A per-call trace of four threads that walk a call graph at random, made as it is read.
struct Walk {
    encoder: Encoder,
    bytes: io::Cursor<Vec<u8>>,
    bytes_left: i64,
    calls: i64,
    /// With three callees to a method, the depth sets the number of contexts.
    max_depth: usize,
    stacks: [Vec<u64>; 4],
    random: u64,
    time_ns: i64,
}

impl Walk {
    fn new(format: Format, bytes: i64, max_depth: usize) -> Walk {
        let (encoder, stacks) = (Encoder::new(format), Default::default());
        let mut walk = Walk {
            encoder,
            bytes: Default::default(),
            bytes_left: bytes,
            calls: 0,
            max_depth,
            stacks,
            random: 1,
            time_ns: START_NS,
        };
        walk.encoder.begin(walk.bytes.get_mut());
        let (id, time_ns) = (|| "1".to_owned(), START_NS);
        walk.put(Node { id: id(), ..Default::default() });
        walk.put(ProcessCreate { id: id(), node_id: id(), time_ns, ..Default::default() });
        walk.put(AgentCreate {
            id: id(),
            name: ADDING_AGENT_NAME.into(),
            agent_type: "Profiler".into(),
            time_ns,
            ..Default::default()
        });
        walk.put(TraceStart { id: id(), time_ns, ..Default::default() });
        (1..=4).for_each(|thread| {
            walk.put(ThreadStart { thread, time_ns, name: format!("worker-{thread}"), ..Default::default() })
        });
        for method in 0..METHODS as i32 {
            let class = i64::from(method / 10 + 1);
            if method % 10 == 0 {
                let name = format!("org.example.part{}.Class{class}", class % 23);
                walk.put(ClassDef { thread: 1, time_ns, class, name, ..Default::default() });
            }
            let (name, signature) = (format!("method{method}"), "(ILjava/lang/String;)V".into());
            walk.put(MethodDef { method: method + 1, class, name, signature, ..Default::default() });
        }
        walk
    }

    #[inline]
    fn put(&mut self, event: impl Into<Event>) {
        self.encoder.event(&event.into(), self.bytes.get_mut());
    }

    /// Exits have all their customary fields, as the original agent's do.
    fn step(&mut self, thread: usize, may_enter: bool) {
        self.random = self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        let (dice, stack) = (self.random >> 33, &mut self.stacks[thread]);
        self.time_ns += 20 + (dice >> 8) as i64 % 2000;
        let (thread, time_ns, ticket) = (thread as i32 + 1, self.time_ns, self.calls);
        let ids = |index: u64| (index as i32 + 1, index as i64 / 10 + 1);
        if may_enter && (stack.is_empty() || (stack.len() < self.max_depth && dice % 2 == 0)) {
            let callee = (stack.last().unwrap_or(&0) * 31 + 1 + dice / 2 % 3) % METHODS;
            stack.push(callee);
            let ((method, class), depth) = (ids(callee), stack.len() as i64);
            self.calls += 1;
            self.put(MethodEntry { thread, time_ns, method, class, depth, ticket, ..Default::default() });
        } else if let Some((method, class)) = stack.pop().map(ids) {
            self.put(MethodExit { thread, time_ns, method, class, ticket, ..Default::default() });
        }
    }
}

impl Read for Walk {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.bytes.position() == self.bytes.get_ref().len() as u64 && self.bytes_left > 0 {
            self.bytes.get_mut().clear();
            self.bytes.set_position(0);
            (0..1024).for_each(|at| self.step(at / 256, true));
            self.bytes_left -= self.bytes.get_ref().len() as i64;
            if self.bytes_left <= 0 {
                (0..4 * self.max_depth).for_each(|at| self.step(at % 4, false));
                self.put(TraceEnd { trace_id: "1".into(), time_ns: self.time_ns });
                self.encoder.end(self.bytes.get_mut());
            }
        }
        self.bytes.read(out)
    }
}

impl Seek for Walk {
    fn seek(&mut self, _: io::SeekFrom) -> io::Result<u64> {
        Err(io::ErrorKind::NotSeekable.into())
    }
}

/// All that `jpi report` does. Returns the profile and its number of calls.
fn report(trace: impl Read + Seek) -> (Profile, i64) {
    let mut profile = Profile::new();
    profile.load(trace).unwrap();
    let view = View::new(&profile);
    std::hint::black_box(text::report(&view, &text::TextOptions { limit: Some(20), ..Default::default() }));
    let calls = view.call_stats().calls;
    (profile, calls)
}

fn median_seconds(mut work: impl FnMut()) -> f64 {
    let mut times = [(); 5].map(|()| {
        let start = Instant::now();
        work();
        start.elapsed().as_secs_f64()
    });
    times.sort_by(f64::total_cmp);
    times[2]
}

fn speed() {
    const BYTES: i64 = 250_000_000;
    for format in [Format::Binary, Format::Xml] {
        let (mut walk, mut file) = (Walk::new(format, BYTES, 7), tempfile::NamedTempFile::new().unwrap());
        io::copy(&mut walk, &mut file).unwrap();
        let seconds = median_seconds(|| _ = io::copy(&mut Walk::new(format, BYTES, 7), &mut io::sink()));
        println!("{format:?}: encoded at {:.1} million calls a second", walk.calls as f64 / seconds / 1e6);
        assert_eq!(read_beside_eclipse(file.path()), walk.calls);
    }
}

/// Returns the number of calls.
fn read_beside_eclipse(trace: &Path) -> i64 {
    let (megabytes, mut calls) = (trace.metadata().unwrap().len() as f64 / 1e6, 0);
    let ours = median_seconds(|| calls = report(File::open(trace).unwrap()).1);
    println!("  {megabytes:.0} MB, {calls} calls: read at {:.0} MB/s", megabytes / ours);
    if let Some(eclipse) = Eclipse::find() {
        // The driver's own flag would keep the JIT from its best.
        let mut java = eclipse.driver("LoadTrace");
        let run =
            java.env("_JAVA_OPTIONS", "-XX:TieredStopAtLevel=4 -Xmx3g").arg("--stats").arg(trace).output().unwrap();
        let model: serde_json::Value = serde_json::from_slice(&run.stdout).unwrap();
        assert_eq!(
            model["methods"].as_array().unwrap().iter().map(|m| m["calls"].as_i64().unwrap()).sum::<i64>(),
            calls
        );
        let stats = String::from_utf8(run.stderr).unwrap();
        let theirs =
            stats.split("load_ms=").nth(1).and_then(|rest| rest.split(' ').next()?.parse::<f64>().ok()).unwrap() / 1e3;
        println!("  Eclipse: {:.0} MB/s, so jpi is {:.1}x as fast", megabytes / theirs, theirs / ours);
    }
    calls
}

/// Runs first, since the peak is the process's.
fn memory() {
    let (mut walk, start) = (Walk::new(Format::Binary, 10_000_000_000, 40), Instant::now());
    let (profile, calls) = report(&mut walk);
    assert_eq!(calls, walk.calls);
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let peak_kib: f64 =
        status.split("VmHWM:").nth(1).and_then(|rest| rest.split_whitespace().next()?.parse().ok()).unwrap();
    let (contexts, seconds) = (profile.calls.tree.nodes().len(), start.elapsed().as_secs_f64());
    println!(
        "10 GB, {calls} calls, {contexts} contexts (the rest folded): peak {:.0} MiB; {seconds:.0} s to make and read",
        peak_kib / 1024.0
    );
}

fn page() {
    let mut profile = Profile::with_timeline(html::TIMELINE_CALLS);
    profile.load(Walk::new(Format::Binary, 400_000_000, 10)).unwrap();
    let mut page = Vec::new();
    html::write(&View::new(&profile), &mut page).unwrap();
    println!(
        "Page for {} contexts and a full time axis: {:.2} MiB",
        profile.calls.tree.nodes().len(),
        page.len() as f64 / MIB
    );
    let Some(browser) = browser::Browser::start() else { return };
    let painted = "new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))";
    let url = format!("file://{}", browser.file("page.html", &page).display());
    // Once before the measurement, so that the browser has finished starting.
    for _ in 0..2 {
        browser.go(&url);
        browser.wait_for("'shown' in document.body.dataset");
    }
    println!("  opening: {:.0} ms", browser.eval(painted).as_f64().unwrap());
    for state in [
        "view=flame",
        "view=flame&q=method12",
        "view=flame&direction=inverted",
        "view=tree",
        "view=methods&sort=total",
        "view=calls-timeline",
    ] {
        let start = browser.eval(&format!("(location.hash = {state:?}, performance.now())")).as_f64().unwrap();
        browser.wait_for(&format!("document.body.dataset.shown === '#{state}'"));
        println!("  {state}: {:.0} ms", browser.eval(painted).as_f64().unwrap() - start);
    }
}

fn main() {
    let names: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    for (name, part) in [("memory", memory as fn()), ("speed", speed), ("page", page)] {
        if names.is_empty() || names.iter().any(|wanted| wanted == name) {
            part();
        }
    }
    names.iter().map(Path::new).filter(|path| path.is_file()).for_each(|path| _ = read_beside_eclipse(path));
}
