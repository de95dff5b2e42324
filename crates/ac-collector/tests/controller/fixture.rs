use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use ac_collector::client::{Client, Credentials};
use ac_collector::controller::{self, Config, Controller, Ports, Security};
use ac_collector::link::{Event, Link, PROFILER_NAME};
use tempfile::TempDir;
use tptp_protocol::wire::AgentId;

pub const PATIENCE: Duration = Duration::from_secs(30);

/// A controller on a thread of its own, on ephemeral ports.
pub struct Running {
    pub folder: Arc<TempDir>,
    pub ports: Ports,
    pub credentials: Option<Credentials>,
    thread: Option<JoinHandle<()>>,
}

impl Running {
    pub fn start(adjust: impl FnOnce(&mut Config, &Path)) -> Running {
        Running::start_in(Arc::new(tempfile::tempdir().unwrap()), adjust)
    }

    pub fn start_in(folder: Arc<TempDir>, adjust: impl FnOnce(&mut Config, &Path)) -> Running {
        let mut config = Config::default();
        adjust(&mut config, folder.path());
        let socket = socket_in(&folder);
        let config = Config { port: 0, secure_port: 0, file_port: 0, later_protocol_port: Some(0), socket, ..config };
        let credentials = config.security.as_ref().map(|security| Credentials {
            trusted: security.certificate.clone(),
            user: "alice".into(),
            password: "s3cret".into(),
        });
        let (bound, ports) = mpsc::channel();
        let thread = thread::spawn(move || {
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
                let controller = Controller::bind(config).await.unwrap();
                bound.send(controller.ports()).unwrap();
                controller.run().await;
            });
        });
        Running { folder, ports: ports.recv().unwrap(), credentials, thread: Some(thread) }
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.ports.control)
    }

    pub async fn client(&self) -> Client {
        Client::connect(&self.address(), self.credentials.as_ref(), PATIENCE).await.unwrap()
    }

    /// A client, once it can see an agent that nobody has attached to.
    pub async fn client_of_agent(&self) -> (Client, AgentId) {
        let mut client = self.client().await;
        let deadline = Instant::now() + PATIENCE;
        loop {
            if let [agent] = &client.agents().await.unwrap()[..]
                && !client.is_attached(&agent.id()).await.unwrap()
            {
                return (client, agent.id());
            }
            assert!(Instant::now() < deadline, "no free agent registered");
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        controller::stop(&socket_in(&self.folder)).unwrap();
        self.thread.take().unwrap().join().unwrap();
    }
}

pub fn socket_in(folder: &TempDir) -> PathBuf {
    folder.path().join("agents.sock")
}

/// Turns on TLS, with the user `alice`.
pub fn secure(config: &mut Config, folder: &Path) {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let [certificate, private_key, users] = ["cert.pem", "key.pem", "users"].map(|name| folder.join(name));
    std::fs::write(&certificate, made.cert.pem()).unwrap();
    std::fs::write(&private_key, made.signing_key.serialize_pem()).unwrap();
    // Python's hashlib.pbkdf2_hmac("sha256", b"s3cret", b"salt", 10): few rounds, for unoptimised builds.
    std::fs::write(&users, "alice:10:salt:5437abc0d05786c2984253d0907a7b3ae6890eb803a5c5eafc86ce217bca1e87\n").unwrap();
    config.security = Some(Security { certificate, private_key, users });
}

/// What `SEND len` sends: bytes in which any loss, repeat or swap shows.
pub fn pattern(len: usize) -> Vec<u8> {
    (0u32..).flat_map(u32::to_le_bytes).take(len).collect()
}

/// An agent that sends `<` on each start of monitoring and `>` on a detach. It obeys `SEND len`, `DRIP len`,
/// `FLOOD`, `PING` and `COMPLAIN`.
pub struct Scripted {
    events: mpsc::Receiver<Event>,
    done: Arc<AtomicBool>,
}

impl Scripted {
    pub fn start(folder: &TempDir) -> Scripted {
        Scripted::with_stall_limit(folder, PATIENCE)
    }

    pub fn with_stall_limit(folder: &TempDir, limit: Duration) -> Scripted {
        let mut link = Link::new(socket_in(folder), PROFILER_NAME, limit);
        let (seen, events) = mpsc::channel();
        let done = Arc::new(AtomicBool::new(false));
        let scripted = Scripted { events, done: done.clone() };
        thread::spawn(move || {
            while !done.load(Ordering::Relaxed) {
                let Some(event) = link.next(Some(Instant::now() + Duration::from_millis(50))) else { continue };
                let _ = seen.send(event.clone());
                let Some(sender) = link.sender() else { continue };
                let _ = match event {
                    Event::StartMonitoring { .. } => sender.data(b"<"),
                    Event::Detach => sender.data(b">").and_then(|()| sender.detached()),
                    Event::Custom { context, text } => match text.split_once(' ').unwrap_or((&text, "")) {
                        // Odd sizes, so that headers fall across the client's reads in every way.
                        ("SEND", len) => {
                            pattern(len.parse().unwrap()).chunks(70_001).try_for_each(|it| sender.data(it))
                        }
                        ("DRIP", len) => pattern(len.parse().unwrap()).chunks(101).try_for_each(|it| sender.data(it)),
                        ("FLOOD", _) => std::iter::repeat([7; 65536]).try_for_each(|chunk| sender.data(&chunk)),
                        ("PING", _) => sender.reply(context, "PONG"),
                        ("COMPLAIN", _) => sender.error("it hurts"),
                        _ => Ok(()),
                    },
                    _ => Ok(()),
                };
            }
        });
        scripted
    }

    pub fn next(&self) -> Event {
        self.events.recv_timeout(PATIENCE).unwrap()
    }

    /// Why the link was next lost.
    pub fn loss(&self) -> String {
        loop {
            if let Event::Lost { reason } = self.next() {
                return reason;
            }
        }
    }
}

impl Drop for Scripted {
    fn drop(&mut self) {
        self.done.store(true, Ordering::Relaxed);
    }
}
