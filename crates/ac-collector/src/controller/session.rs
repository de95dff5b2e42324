//! One client's control connection, in the legacy protocol.

use std::collections::HashSet;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tptp_protocol::wire::{self, AgentDetails, AgentId, Body, Command, Property};
use tracing::{info, warn};

use super::access::Peer;
use super::registry::Client;
use super::{Shared, files, launch};
use crate::stream::{Inbox, Stream, invalid, within, write_whole};

/// Eclipse's client misses a greeting that comes before it starts to wait, and then stalls for 10 s.
const GREETING_DELAY: Duration = Duration::from_millis(100);
const GREETING_REPEAT: Duration = Duration::from_secs(1);
const LOGIN_ATTEMPTS: usize = 3;
/// Eclipse's client launches nothing unless this is 4.1 or more. It is TPTP's last release.
const VERSION: (&str, &str, &str) = ("org.eclipse.hyades.execution", "version", "4.7.2");
const PASSWORD_REQUIRED: u32 = 1;
const DELETE_FILE: u32 = 3;
const LATER_PROTOCOL_ADVICE: &str = "If it is the workbench's JVMTI launcher, it speaks TPTP's later protocol, which \
    jpi does not. What works: attach or launch with the legacy \"Java Profiling Agent\" collector, or run `jpi run \
    --launch FILE.launch` and import the trace. See docs/compatibility.md";

pub(super) async fn serve(shared: &Arc<Shared>, peer: Peer, stream: Stream) -> io::Result<()> {
    let (reader, mut writer) = tokio::io::split(stream);
    let mut inbox = Inbox::new(reader);
    let first = greet(shared, &mut inbox, &mut writer).await?;
    let Some(first) = log_in(shared, first, &mut inbox, &mut writer).await? else { return Ok(()) };

    // Multiplexed data passes through here, so each place costs a whole buffer for every client.
    let (outbox, queued) = mpsc::channel(1);
    let client = shared.registry.add_client(peer, outbox);
    let requests = async {
        let mut message = Some(first);
        while let Some(commands) = message {
            for command in commands {
                handle(shared, &client, command).await?;
            }
            message = next(&mut inbox).await?;
        }
        Ok(())
    };
    let mut writing = tokio::spawn(write_queued(queued, writer, shared.config.limits.stall));
    let outcome = tokio::select! {
        outcome = requests => outcome,
        outcome = &mut writing => outcome.map_err(io::Error::other).flatten(),
    };
    writing.abort();
    shared.registry.remove_client(&client);
    for agent in shared.registry.agents() {
        let launcher = shared.registry.process(agent.details.pid).and_then(|process| process.launcher.clone());
        agent.client_gone(&client, launcher.is_some_and(|launcher| launcher.as_ptr() == Arc::as_ptr(&client))).await;
    }
    outcome
}

/// The plain port of a controller that wants TLS.
pub(super) async fn redirect(shared: &Shared, mut socket: TcpStream) -> io::Result<()> {
    let (reader, mut writer) = socket.split();
    let mut inbox = Inbox::new(reader);
    timeout(GREETING_DELAY, next(&mut inbox)).await.unwrap_or(Ok(None))?;
    let port = shared.ports.secure.unwrap_or_default().into();
    say(shared, &mut writer, Body::ServerSecurityInfo { flag: PASSWORD_REQUIRED, port }).await?;
    within(shared.config.limits.handshake, "move to the TLS port", next(&mut inbox)).await.map(drop)
}

/// The later protocol's port, which only logs what a client starts with.
pub(super) async fn recognise(shared: &Shared, socket: TcpStream) -> io::Result<()> {
    let advice = format!("legacy clients connect to port {}. {LATER_PROTOCOL_ADVICE}", shared.ports.control);
    match timeout(shared.config.limits.handshake, next(&mut Inbox::new(socket))).await {
        Ok(Err(error)) => Err(error),
        _ => Err(invalid(advice)),
    }
}

/// The next message. A foreign one is an error that shows its header, and no more, which might be a password.
async fn next(inbox: &mut Inbox<impl AsyncRead + Unpin>) -> io::Result<Option<Vec<Command>>> {
    match inbox.commands().await {
        Err(error) if matches!(error.kind(), ErrorKind::ConnectionReset | ErrorKind::UnexpectedEof) => Ok(None),
        Err(_) if wire::decode(inbox.unread()) == Err(wire::WireError::Foreign) => {
            let header: Vec<String> = inbox.unread().iter().take(12).map(|byte| format!("{byte:02x}")).collect();
            Err(invalid(format!("not the legacy protocol: it sent {}. {LATER_PROTOCOL_ADVICE}", header.join(" "))))
        }
        outcome => outcome,
    }
}

async fn say(shared: &Shared, writer: &mut (impl AsyncWrite + Unpin), body: Body) -> io::Result<()> {
    write_whole(writer, &wire::encode(&[body.with_context(0)]), shared.config.limits.stall).await
}

fn welcome() -> Body {
    Body::AuthenticationSuccessful { key: String::new() }
}

/// Returns the client's first message. A peer that speaks another protocol first is never answered.
async fn greet(
    shared: &Shared,
    inbox: &mut Inbox<impl AsyncRead + Unpin>,
    writer: &mut (impl AsyncWrite + Unpin),
) -> io::Result<Option<Vec<Command>>> {
    let early = timeout(GREETING_DELAY, next(inbox)).await.ok().transpose()?;
    say(shared, writer, welcome()).await?;
    if let Some(message) = early {
        return Ok(message);
    }
    if shared.gate.needs_login() {
        // A second greeting would pass for the answer to a login.
        return within(shared.config.limits.handshake, "login", next(inbox)).await;
    }
    if let Ok(message) = timeout(GREETING_REPEAT, next(inbox)).await {
        return message;
    }
    say(shared, writer, welcome()).await?;
    // This user's own client may stay silent for as long as it likes.
    Ok(Some(Vec::new()))
}

/// Returns the commands that came with or after a good login.
async fn log_in(
    shared: &Shared,
    mut message: Option<Vec<Command>>,
    inbox: &mut Inbox<impl AsyncRead + Unpin>,
    writer: &mut (impl AsyncWrite + Unpin),
) -> io::Result<Option<Vec<Command>>> {
    if !shared.gate.needs_login() {
        return Ok(message);
    }
    for attempt in 1..=LOGIN_ATTEMPTS {
        let Some(mut commands) = message.map(Vec::into_iter) else { return Ok(None) };
        let Some(Command { body: Body::Authenticate { user, password }, .. }) = commands.next() else {
            say(shared, writer, Body::AuthenticationFailed { ticket: 0 }).await?;
            return Err(io::Error::other("it sent a command before logging in"));
        };
        if shared.gate.login(user.clone(), password).await? {
            info!("{user:?} logged in");
            say(shared, writer, welcome()).await?;
            return Ok(Some(commands.collect()));
        }
        // The name is left out: people type passwords there by mistake.
        warn!("a login failed");
        say(shared, writer, Body::AuthenticationFailed { ticket: 0 }).await?;
        if attempt == LOGIN_ATTEMPTS {
            break;
        }
        message = within(shared.config.limits.handshake, "login", next(inbox)).await?;
    }
    Err(io::Error::other(format!("{LOGIN_ATTEMPTS} logins failed")))
}

async fn write_queued(
    mut queued: mpsc::Receiver<Command>,
    mut writer: impl AsyncWrite + Unpin,
    stall: Duration,
) -> io::Result<()> {
    // The reader of Eclipse's client dies on an agent list for a process that it knows to have exited.
    let mut exited = HashSet::new();
    while let Some(command) = queued.recv().await {
        match &command.body {
            Body::ProcessExited { pid } => _ = exited.insert(*pid),
            Body::ProcessList { pids } => exited.retain(|pid| !pids.contains(pid)),
            Body::AgentList { pid, .. } if exited.contains(pid) => continue,
            _ => {}
        }
        let bytes = wire::encode(&[command]);
        write_whole(&mut writer, &bytes, stall).await?;
    }
    Ok(())
}

async fn handle(shared: &Arc<Shared>, client: &Arc<Client>, command: Command) -> io::Result<()> {
    let (registry, context) = (&shared.registry, command.context);
    let reply = match command.body {
        Body::Authenticate { .. } => welcome(),
        Body::LaunchProcess { launch } => {
            let (shared, client) = (shared.clone(), client.clone());
            // In a task of its own, so that a program that has started is supervised even if its client fails now.
            return tokio::spawn(async move { launch::launch(&shared, &client, context, launch).await }).await?;
        }
        Body::KillProcess { pid } => {
            client.watch(pid, context, &[]);
            let Some(process) = registry.process(pid) else {
                return refuse(client, AgentId { pid, name: String::new() }, context, "no such process").await;
            };
            tokio::spawn(process.kill(shared.config.limits.kill));
            return Ok(());
        }
        Body::QueryProcessList => Body::ProcessList { pids: registry.processes().keys().copied().collect() },
        Body::QueryAgentList { pid } => {
            let process = registry.process(pid);
            let agents = process.iter().flat_map(|it| it.agents()).map(|it| it.details.name.clone()).collect();
            Body::AgentList {
                pid,
                process_name: process.map(|process| process.name.clone()).unwrap_or_default(),
                agents,
            }
        }
        Body::QueryAgentDetails { agent } => {
            let known = registry.agent(&agent).map(|agent| agent.details.clone());
            Body::AgentDetails {
                details: known.unwrap_or(AgentDetails { pid: agent.pid, name: agent.name, ..Default::default() }),
            }
        }
        Body::AgentQueryState { agent } if registry.agent(&agent).is_some_and(|agent| agent.is_attached()) => {
            Body::AgentAttached { agent }
        }
        Body::AgentQueryState { agent } => Body::AgentDetached { agent },
        Body::RegisterAgentInterest { agent } => {
            client.watch(agent.pid, context, std::slice::from_ref(&agent.name));
            let Some(agent) = registry.agent(&agent) else { return Ok(()) };
            Body::AgentActive { details: agent.details.clone() }
        }
        Body::GetPropertyList { name, kind, .. } => {
            let version = Property { name: VERSION.0.into(), kind: VERSION.1.into(), value: VERSION.2.into() };
            let asked = ["", VERSION.0].contains(&name.as_str()) && ["", VERSION.1].contains(&kind.as_str());
            Body::PropertyList { properties: asked.then_some(version).into_iter().collect() }
        }
        Body::ManageFile { operation: DELETE_FILE, file } => {
            files::delete(&shared.config.file_roots, &file);
            return Ok(());
        }
        Body::ManageFile { .. } => Body::ResourceLocation { port: shared.ports.files.into(), job_key: String::new() },
        _ => return handle_agent_command(shared, client, command).await,
    };
    client.send(reply.with_context(context)).await
}

async fn handle_agent_command(shared: &Shared, client: &Arc<Client>, command: Command) -> io::Result<()> {
    let context = command.context;
    let (Body::AttachToAgent { agent: id }
    | Body::StartMonitoringRemote { agent: id, .. }
    | Body::StopMonitor { agent: id }
    | Body::DetachFromAgent { agent: id }
    | Body::SetNvPair { agent: id, .. }
    | Body::Custom { agent: id, .. }
    | Body::BinaryCustom { agent: id, .. }) = &command.body
    else {
        warn!("ignored a client's command {:#x}", command.body.tag());
        return Ok(());
    };
    let (id, is_pause) = (id.clone(), matches!(command.body, Body::StopMonitor { .. }));
    let outcome = match (shared.registry.agent(&id), &command.body) {
        (None, Body::StopMonitor { .. } | Body::DetachFromAgent { .. }) => Ok(()),
        (None, _) => Err(io::Error::other("no such agent")),
        (Some(agent), Body::AttachToAgent { .. }) => agent.attach(client, context).await.map(drop),
        (Some(agent), &Body::StartMonitoringRemote { port, .. }) => {
            agent.start_monitoring(shared, client, context, port).await
        }
        (Some(agent), _) => agent.forward(client, command).await,
    };
    if is_pause {
        client.warn_if_data_has_ended(&id).await?;
    }
    match outcome {
        Ok(()) => Ok(()),
        Err(error) => refuse(client, id, context, &error.to_string()).await,
    }
}

async fn refuse(client: &Client, agent: AgentId, context: u32, why: &str) -> io::Result<()> {
    warn!("refused a command for process {}: {why}", agent.pid);
    client.send(Body::error(agent, "JPI002", why).with_context(context)).await
}
