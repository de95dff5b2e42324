//! Starts a program for a client, and carries its console.

use std::io::{self, PipeReader};
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::net::tcp::OwnedWriteHalf;
use tokio::net::unix::pipe;
use tokio::process::{Child, Command};
use tokio::time::{sleep, timeout};
use tptp_protocol::wire::{AgentId, Body, Launch, split_arguments};
use tracing::{info, warn};

use super::environment::{Alias, Environment, Position};
use super::process::Process;
use super::registry::Client;
use super::{Config, Limits, Shared};
use crate::link::SOCKET_VARIABLE;
use crate::stream::write_whole;

/// Eclipse's client misses an answer that comes before it starts to wait, and then stalls for 10 s.
const ANSWER_DELAY: Duration = Duration::from_millis(100);
/// The one id on which Eclipse's client gives a launch up at once.
const NO_SUCH_APPLICATION: &str = "RAC002";

pub(super) async fn launch(
    shared: &Arc<Shared>,
    client: &Arc<Client>,
    context: u32,
    request: Launch,
) -> io::Result<()> {
    sleep(ANSWER_DELAY).await;
    let console = match request.console_port {
        0 => None,
        port => shared.gate.connect_back(client.peer, port).await.inspect_err(|why| info!("no console: {why}")).ok(),
    };
    let (child, output) = match spawn(&shared.config, &request, console.is_some()) {
        Ok(started) => started,
        Err(error) => {
            let text = format!("cannot launch {:?}: {error}", request.executable);
            warn!("{text}");
            return client.send(Body::error(AgentId::default(), NO_SUCH_APPLICATION, text).with_context(context)).await;
        }
    };
    let Launch { executable, arguments, environment, agents, .. } = request;
    let pid = child.id().expect("nothing has waited for the child");
    // Arguments and variables often hold passwords.
    info!("launched {executable:?} as process {pid}");
    let process = Process::new(pid, executable.clone(), Some(Arc::downgrade(client)));
    shared.registry.processes().insert(pid, process.clone());
    client.watch(pid, context, &agents);
    let launched = Body::ProcessLaunched { pid, uuid: process.uuid.clone(), executable, arguments, environment };
    let answered = client.send(launched.with_context(context)).await;
    tokio::spawn(supervise(shared.clone(), process, child, console.zip(output)));
    answered
}

fn spawn(config: &Config, request: &Launch, with_console: bool) -> io::Result<(Child, Option<PipeReader>)> {
    let unaliased = Alias { path: request.executable.clone().into(), ..Alias::default() };
    let alias = match config.aliases.get(&request.executable) {
        Some(alias) => alias,
        None if config.aliases_only => {
            return Err(io::Error::other("it is not an alias, and launchAliasesOnly is set"));
        }
        None => &unaliased,
    };
    let mut command = Command::new(&alias.path);
    command.args(split_arguments(&request.arguments).map_err(io::Error::other)?);
    command.envs(environment(config, alias, &request.environment)?.0);
    command.env(SOCKET_VARIABLE, std::path::absolute(&config.socket)?);
    let directory = if request.directory.is_empty() { &alias.location } else { Path::new(&request.directory) };
    if directory.is_dir() {
        command.current_dir(directory);
    } else if !directory.as_os_str().is_empty() {
        return Err(io::Error::other(format!("the working directory {directory:?} does not exist")));
    }
    // Ctrl-C at the controller's terminal is not meant for the program.
    command.process_group(0).stdin(Stdio::null());
    let mut output = None;
    if with_console {
        let (reader, writer) = io::pipe()?;
        command.stdin(Stdio::piped()).stdout(writer.try_clone()?).stderr(writer);
        output = Some(reader);
    }
    let child = command.spawn().map_err(|error| io::Error::other(format!("{:?}: {error}", alias.path)))?;
    Ok((child, output))
}

fn environment(config: &Config, alias: &Alias, requested: &[String]) -> io::Result<Environment> {
    let mut environment = config.environment.clone();
    alias.variables.iter().try_for_each(|variable| environment.apply(variable)).map_err(io::Error::other)?;
    let requested = requested.iter().filter_map(|entry| entry.split_once('='));
    let is_search_path = |name: &str| matches!(name, "CLASSPATH" | "PATH" | "LD_LIBRARY_PATH");
    let (paths, others): (Vec<_>, Vec<_>) = requested.partition(|(name, _)| is_search_path(name));
    others.iter().for_each(|(name, value)| environment.set(name, value, Position::Replace));
    // A client may send a search path an entry at a time. Its entries go first, in its order.
    paths.iter().rev().for_each(|(name, value)| environment.set(name, value, Position::Prepend));
    if let Some(folder) = &config.agent_folder {
        environment.set("LD_LIBRARY_PATH", &folder.to_string_lossy(), Position::Prepend);
    }
    Ok(environment)
}

async fn supervise(
    shared: Arc<Shared>,
    process: Arc<Process>,
    mut child: Child,
    console: Option<(TcpStream, PipeReader)>,
) {
    let limits = shared.config.limits;
    if let Some(((socket, output), mut stdin)) = console.zip(child.stdin.take()) {
        let (mut from_client, to_client) = socket.into_split();
        let mut input = tokio::spawn(async move {
            let _ = tokio::io::copy(&mut from_client, &mut stdin).await;
            drop(stdin);
            let _ = tokio::io::copy(&mut from_client, &mut tokio::io::sink()).await;
        });
        // The client closes the console when it has read the end of it.
        if carry_output(&mut child, output, to_client, limits).await.is_ok() {
            let _ = timeout(limits.stall, &mut input).await;
        }
        input.abort();
    }
    let _ = child.wait().await;
    process.exited(&shared).await;
}

/// Returns at the program's exit, with an error unless the client has had all of its output.
async fn carry_output(
    child: &mut Child,
    output: PipeReader,
    mut client: OwnedWriteHalf,
    limits: Limits,
) -> io::Result<()> {
    let mut output = pipe::Receiver::from_owned_fd(output.into())?;
    let mut buffer = vec![0; 64 * 1024];
    let mut delivered = Ok(());
    let mut exited = false;
    while !exited {
        let len = tokio::select! {
            Ok(len @ 1..) = output.read(&mut buffer) => len,
            _ = child.wait() => {
                exited = true;
                // The program's children may keep the pipe open, so its end is not waited for. This takes all it holds.
                buffer.resize(rustix::io::ioctl_fionread(&output)? as usize, 0);
                output.read_exact(&mut buffer).await?
            }
        };
        // Once the client has failed, the output is still read, so that the program does not block on it.
        if delivered.is_ok() {
            delivered = write_whole(&mut client, &buffer[..len], limits.stall).await;
            if let Err(error) = &delivered {
                warn!("a console's output is dropped from here on: {error}");
            }
        }
    }
    tokio::spawn(async move { tokio::io::copy(&mut output, &mut tokio::io::sink()).await });
    delivered
}
