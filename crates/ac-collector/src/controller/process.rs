//! A process that the controller launched, or whose agent found it.

use std::fs;
use std::sync::{Arc, Weak};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use tokio::sync::watch;
use tokio::time::{Instant, sleep};
use tracing::info;

use super::Shared;
use super::agent::Agent;
use super::registry::Client;

const EXIT_POLL: Duration = Duration::from_millis(10);
/// How long a process that the controller did not launch stays listed after its agent has left.
const AGENTLESS_LIMIT: Duration = Duration::from_secs(60);

pub(super) struct Process {
    pub pid: u32,
    pub uuid: String,
    pub name: String,
    pub launcher: Option<Weak<Client>>,
    /// Tells this process from a later one with the same pid.
    started: Option<u64>,
    pub agents: watch::Sender<Vec<Arc<Agent>>>,
}

impl Process {
    pub fn new(pid: u32, name: String, launcher: Option<Weak<Client>>) -> Arc<Process> {
        let uuid = uuid::Uuid::new_v4().to_string();
        Arc::new(Process { pid, uuid, name, launcher, started: start_time(pid), agents: watch::Sender::default() })
    }

    /// Lists `agent` under its process, which from now on is watched for its exit if it was not yet.
    pub fn of_agent(
        shared: &Arc<Shared>,
        pid: u32,
        agent: impl FnOnce(&Process) -> Arc<Agent>,
    ) -> (Arc<Process>, Arc<Agent>) {
        let mut processes = shared.registry.processes();
        let process = processes.entry(pid).or_insert_with(|| {
            let name = fs::read_to_string(format!("/proc/{pid}/comm")).unwrap_or_default();
            let process = Process::new(pid, name.trim_end().to_owned(), None);
            tokio::spawn(process.clone().watch(shared.clone()));
            process
        });
        let agent = agent(process);
        process.agents.send_modify(|agents| agents.push(agent.clone()));
        (process.clone(), agent)
    }

    pub fn agents(&self) -> Vec<Arc<Agent>> {
        self.agents.borrow().clone()
    }

    fn is_running(&self) -> bool {
        self.started.is_some() && start_time(self.pid) == self.started
    }

    pub async fn kill(self: Arc<Self>, grace: Duration) {
        for signal in [Signal::TERM, Signal::KILL] {
            if let Some(pid) = Pid::from_raw(self.pid as i32).filter(|_| self.is_running()) {
                let _ = kill_process(pid, signal);
                sleep(grace).await;
            }
        }
    }

    async fn agents_gone(&self) {
        let _ = self.agents.subscribe().wait_for(Vec::is_empty).await;
    }

    /// Reports the exit once all data is with the clients, because Eclipse's client drops what it has not yet read.
    pub async fn exited(&self, shared: &Shared) {
        self.agents_gone().await;
        shared.registry.processes().remove(&self.pid);
        info!("process {} exited", self.pid);
        shared.registry.announce_exit(self.pid).await;
    }

    /// Only a parent can wait for a process. An agent's link closes at the exit, so polling can start then.
    async fn watch(self: Arc<Self>, shared: Arc<Shared>) {
        let mut agentless_since = Instant::now();
        while self.is_running() {
            sleep(EXIT_POLL).await;
            if !self.agents.borrow().is_empty() {
                self.agents_gone().await;
                agentless_since = Instant::now();
            } else if agentless_since.elapsed() > AGENTLESS_LIMIT {
                shared.registry.processes().remove(&self.pid);
                return;
            }
        }
        self.exited(&shared).await;
    }
}

/// Field 22 of proc_pid_stat(5), unless the process has ended.
fn start_time(pid: u32) -> Option<u64> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
    fields.next().filter(|state| !matches!(*state, "Z" | "X"))?;
    fields.nth(18)?.parse().ok()
}
