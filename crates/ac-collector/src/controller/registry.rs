//! The clients and processes that the controller knows, and who hears of what.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::mpsc;
use tptp_protocol::wire::{AgentId, Body, Command};

use super::access::Peer;
use super::agent::Agent;
use super::process::Process;

/// A client that is connected and logged in.
pub(super) struct Client {
    pub peer: Peer,
    outbox: mpsc::Sender<Command>,
    watches: Mutex<HashMap<u32, Watch>>,
    /// By process: the context of an agent that has left, and whose last multiplexed data the client may not have read.
    ended: Mutex<HashMap<u32, u32>>,
}

/// A client's interest in one process.
struct Watch {
    /// Of the launch, or else of the first request about the process. Eclipse's client routes events by it.
    context: u32,
    agents: Vec<String>,
}

impl Client {
    /// Waits while the client is slow, and fails once it is gone or has stalled.
    pub async fn send(&self, command: Command) -> io::Result<()> {
        self.send_with(|| command).await
    }

    /// Makes the command only when there is room for it, so that a large one takes no memory while it waits.
    pub async fn send_with(&self, command: impl FnOnce() -> Command) -> io::Result<()> {
        self.outbox.reserve().await.map_err(|_| io::Error::other("the client is gone"))?.send(command());
        Ok(())
    }

    pub fn note_end_of_data(&self, agent: &AgentId, context: u32) {
        lock(&self.ended).insert(agent.pid, context);
    }

    /// For a client that has stopped monitoring. It would not, had it read as far as the agent's leaving.
    pub async fn warn_if_data_has_ended(&self, agent: &AgentId) -> io::Result<()> {
        const LOSS: &str = "the program ended as monitoring was paused on a multiplexed connection, where Eclipse's \
            client drops the data that it has not yet read, so its counts may be too low";
        let Some(context) = lock(&self.ended).remove(&agent.pid) else { return Ok(()) };
        self.send(Body::error(agent.clone(), "JPI001", LOSS).with_context(context)).await
    }

    /// Asks for the exit of `pid` and the comings and goings of `agents`. Returns the context of those events.
    pub fn watch(&self, pid: u32, context: u32, agents: &[String]) -> u32 {
        let mut watches = lock(&self.watches);
        let watch = watches.entry(pid).or_insert(Watch { context, agents: Vec::new() });
        watch.agents.retain(|name| !agents.contains(name));
        watch.agents.extend_from_slice(agents);
        watch.context
    }
}

#[derive(Default)]
pub(super) struct Registry {
    clients: Mutex<Vec<Arc<Client>>>,
    processes: Mutex<BTreeMap<u32, Arc<Process>>>,
}

impl Registry {
    pub fn add_client(&self, peer: Peer, outbox: mpsc::Sender<Command>) -> Arc<Client> {
        let client = Arc::new(Client { peer, outbox, watches: Mutex::default(), ended: Mutex::default() });
        lock(&self.clients).push(client.clone());
        client
    }

    pub fn remove_client(&self, client: &Arc<Client>) {
        lock(&self.clients).retain(|other| !Arc::ptr_eq(other, client));
    }

    pub fn is_logged_in(&self, peer: Peer) -> bool {
        lock(&self.clients).iter().any(|client| client.peer == peer)
    }

    pub fn processes(&self) -> MutexGuard<'_, BTreeMap<u32, Arc<Process>>> {
        lock(&self.processes)
    }

    pub fn process(&self, pid: u32) -> Option<Arc<Process>> {
        self.processes().get(&pid).cloned()
    }

    pub fn agents(&self) -> Vec<Arc<Agent>> {
        self.processes().values().flat_map(|process| process.agents()).collect()
    }

    pub fn agent(&self, id: &AgentId) -> Option<Arc<Agent>> {
        self.process(id.pid)?.agents().into_iter().find(|agent| agent.details.name == id.name)
    }

    /// Tells those who watch that agent.
    pub async fn announce(&self, agent: &AgentId, event: Body) {
        self.tell(event, |watches| {
            watches.get(&agent.pid).filter(|watch| watch.agents.contains(&agent.name)).map(|watch| watch.context)
        })
        .await;
    }

    pub async fn announce_exit(&self, pid: u32) {
        self.tell(Body::ProcessExited { pid }, |watches| watches.remove(&pid).map(|watch| watch.context)).await;
    }

    async fn tell(&self, event: Body, context: impl Fn(&mut HashMap<u32, Watch>) -> Option<u32>) {
        let clients = lock(&self.clients).clone();
        for client in clients {
            let context = context(&mut lock(&client.watches));
            if let Some(context) = context {
                let _ = client.send(event.clone().with_context(context)).await;
            }
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
