//! The controller's end of an agent's link: which client has the agent, and where its data goes.

use std::io;
use std::sync::{Arc, Weak};

use tokio::io::AsyncWriteExt;
use tokio::net::UnixStream;
use tokio::net::unix::{ReadHalf, WriteHalf};
use tokio::sync::{Mutex, MutexGuard, Notify, Semaphore, mpsc, watch};
use tptp_protocol::wire::{AgentDetails, AgentId, Body, Command};
use tracing::{info, warn};

use super::process::Process;
use super::registry::Client;
use super::route::Route;
use super::{Limits, Shared};
use crate::link::{self, CONTROL};
use crate::stream::{Inbox, invalid, within};

pub(super) struct Agent {
    pub details: AgentDetails,
    limits: Limits,
    commands: mpsc::Sender<Command>,
    owner: watch::Sender<Owner>,
    route: Mutex<Option<Route>>,
    /// Closes the link. The agent then keeps its data, and registers again.
    abandoned: Notify,
}

#[derive(Clone, Default)]
enum Owner {
    #[default]
    Nobody,
    /// With the context of its events.
    Client(Arc<Client>, u32),
    /// The last data is on its way to the client that has just detached.
    Leaving(Arc<Client>, u32),
}

impl Agent {
    pub fn is_attached(&self) -> bool {
        matches!(*self.owner.borrow(), Owner::Client(..))
    }

    fn is_attached_to(&self, client: &Arc<Client>) -> bool {
        matches!(&*self.owner.borrow(), Owner::Client(owner, _) if Arc::ptr_eq(owner, client))
    }

    /// Does nothing if `client` has the agent already. Returns the context of its events.
    pub async fn attach(&self, client: &Arc<Client>, context: u32) -> io::Result<u32> {
        let mut changes = self.owner.subscribe();
        let settled =
            async { changes.wait_for(|owner| !matches!(owner, Owner::Leaving(..))).await.map(drop).map_err(invalid) };
        within(self.limits.handshake, "end to the last client's data", settled).await?;
        let claim = || client.watch(self.details.pid, context, std::slice::from_ref(&self.details.name));
        let claimed = self.owner.send_if_modified(|owner| {
            let free = matches!(owner, Owner::Nobody);
            if free {
                *owner = Owner::Client(client.clone(), claim());
            }
            free
        });
        if claimed {
            self.tell(Body::AttachToAgent { agent: self.details.id() }.with_context(context)).await?;
        }
        self.check_owner(client).map(|()| claim())
    }

    pub async fn start_monitoring(
        &self,
        shared: &Shared,
        client: &Arc<Client>,
        context: u32,
        port: u32,
    ) -> io::Result<()> {
        // With auto-attach on, Eclipse's client does not attach first.
        let event_context = self.attach(client, context).await?;
        let multiplexed = || Route::multiplexed(client.clone(), self.details.id(), event_context);
        let mut slot = self.route.lock().await;
        let route = match slot.take() {
            Some(route) => route,
            None if shared.config.multiplexed => multiplexed(),
            None => shared.gate.connect_back(client.peer, port).await.map(Route::Separate).unwrap_or_else(|why| {
                info!("the data of process {} goes over the control connection: {why}", self.details.pid);
                multiplexed()
            }),
        };
        let port = if matches!(route, Route::Separate(_)) { port } else { 0 };
        slot.insert(route).resume().await?;
        drop(slot);
        self.tell(Body::StartMonitoringRemote { agent: self.details.id(), ip: 0, port }.with_context(context)).await
    }

    /// Passes on a command of the client that has the agent.
    pub async fn forward(&self, client: &Arc<Client>, command: Command) -> io::Result<()> {
        self.check_owner(client)?;
        match command.body {
            Body::StopMonitor { .. } => self.route.lock().await.iter_mut().for_each(Route::pause),
            Body::DetachFromAgent { .. } => self.owner.send_modify(|owner| {
                if let Owner::Client(client, context) = owner {
                    *owner = Owner::Leaving(client.clone(), *context);
                }
            }),
            _ => {}
        }
        self.tell(command).await
    }

    /// Frees the agent of a client whose connection has closed. `launched` says that it started the process.
    pub async fn client_gone(&self, client: &Arc<Client>, launched: bool) {
        if self.is_attached_to(client) {
            self.abandoned.notify_one();
        } else if launched {
            self.release().await;
        }
    }

    /// Lets a JVM run that waits for a client who will never come.
    async fn release(&self) {
        if matches!(*self.owner.borrow(), Owner::Nobody) {
            let _ = self.tell(Body::Custom { agent: self.details.id(), text: "RESUME".into() }.with_context(0)).await;
        }
    }

    fn check_owner(&self, client: &Arc<Client>) -> io::Result<()> {
        match (self.is_attached_to(client), self.is_attached()) {
            (true, _) => Ok(()),
            (false, true) => Err(io::Error::other("another client is attached to this agent")),
            (false, false) => Err(io::Error::other("attach to the agent first")),
        }
    }

    async fn tell(&self, command: Command) -> io::Result<()> {
        let sent = self.commands.send_timeout(command, self.limits.stall).await;
        sent.map_err(|_| io::Error::other("the agent takes no commands"))
    }

    /// Carries the agent's data and answers until its link ends.
    async fn pump(&self, inbox: &mut Inbox<ReadHalf<'_>>) -> io::Result<()> {
        let mut has_warned = false;
        // A process that is killed leaves half a message, and what came before it is still good.
        while let Ok(Some((data, message))) = inbox.data().await {
            has_warned = false;
            if data.kind != CONTROL {
                // Eclipse's client cannot read an empty message.
                if let Some(route) = self.route.lock().await.as_mut().filter(|_| !data.payload.is_empty()) {
                    route.send(message, self.limits).await?;
                }
                continue;
            }
            let Command { context, body } = link::unframe(data)?;
            let owner = self.owner.borrow().clone();
            let (Owner::Client(client, event_context) | Owner::Leaving(client, event_context)) = owner else {
                continue;
            };
            let agent = self.details.id();
            // A client that is gone abandons the agent by itself.
            let _ = match body {
                Body::Custom { text, .. } => client.send(Body::Custom { agent, text }.with_context(context)).await,
                Body::Error { id, text, .. } => {
                    has_warned = true;
                    client.send(Body::error(agent, &id, text).with_context(event_context)).await
                }
                Body::AgentDetached { .. } => {
                    self.close_route(self.route.lock().await).await;
                    self.owner.send_replace(Owner::Nobody);
                    Ok(())
                }
                other => return Err(invalid(format!("an agent does not send command {:#x}", other.tag()))),
            };
        }
        let route = self.route.lock().await;
        if let Some(route) = &*route {
            route.guard_end(has_warned).await;
        }
        self.close_route(route).await;
        Ok(())
    }

    async fn close_route(&self, mut slot: MutexGuard<'_, Option<Route>>) {
        let route = slot.take();
        drop(slot);
        if let Some(route) = route
            && let Err(error) = route.close(self.limits).await
        {
            warn!("the client may lack the last data of process {}: {error}", self.details.pid);
        }
    }
}

/// Serves one connection to the private socket.
pub(super) async fn serve(shared: &Arc<Shared>, mut socket: UnixStream, slots: &Semaphore) -> io::Result<()> {
    let limits = shared.config.limits;
    let peer = socket.peer_cred()?;
    if peer.uid() != rustix::process::geteuid().as_raw() {
        return Err(io::Error::other(format!("it runs as uid {}", peer.uid())));
    }
    let (reader, mut writer) = socket.split();
    let mut inbox = Inbox::new(reader);
    let Some((first, _)) = within(limits.handshake, "registration", inbox.data()).await? else { return Ok(()) };
    let announced = match link::unframe(first)?.body {
        Body::AgentActive { details } => details,
        Body::Shutdown => {
            shared.stop.notify_one();
            return Ok(());
        }
        _ => return Err(invalid("it did not register")),
    };
    // The kernel's word, not the agent's: clients may kill this pid.
    let pid =
        peer.pid().filter(|&pid| pid > 0).ok_or_else(|| invalid("its process is in another pid namespace"))? as u32;
    // An agent that gave a stalled client up is back before its old self is gone, and clients know it only by name.
    if let Some(process) = shared.registry.process(pid) {
        let is_free = |agents: &Vec<Arc<Agent>>| agents.iter().all(|agent| agent.details.name != announced.name);
        let _ = process.agents.subscribe().wait_for(is_free).await;
    }
    // An agent that was turned away would come straight back, so one over the limit waits its turn.
    let _slot = slots.acquire().await;

    let (commands, queued) = mpsc::channel(64);
    let (process, agent) = Process::of_agent(shared, pid, |process| {
        let uuid = uuid::Uuid::new_v4().to_string();
        let details = AgentDetails { pid, process_uuid: process.uuid.clone(), uuid, ..announced };
        let (owner, route, abandoned) = Default::default();
        Arc::new(Agent { details, limits, commands, owner, route, abandoned })
    });
    let (id, details) = (agent.details.id(), agent.details.clone());
    info!("agent {:?} of process {pid} registered", id.name);
    shared.registry.announce(&id, Body::AgentActive { details: details.clone() }).await;
    if process.launcher.as_ref().is_some_and(|launcher| Weak::strong_count(launcher) == 0) {
        agent.release().await;
    }

    let outcome = tokio::select! {
        outcome = agent.pump(&mut inbox) => outcome,
        () = agent.abandoned.notified() => Err(io::Error::other("the client's connection closed")),
        never = deliver(queued, &mut writer) => never,
    };
    if let Err(error) = &outcome {
        let _ = writer.try_write(&link::frame(Body::error(AgentId::default(), "", error.to_string()).with_context(0)));
    }
    agent.route.lock().await.take();
    shared.registry.announce(&id, Body::AgentInactive { details }).await;
    process.agents.send_modify(|agents| agents.retain(|other| !Arc::ptr_eq(other, &agent)));
    outcome.map_err(|error| io::Error::other(format!("process {pid}: {error}")))
}

/// Never returns: an agent that has stopped reading may still have data on its way.
async fn deliver(mut queued: mpsc::Receiver<Command>, writer: &mut WriteHalf<'_>) -> io::Result<()> {
    while let Some(command) = queued.recv().await {
        let _ = writer.write_all(&link::frame(command)).await;
    }
    std::future::pending().await
}
