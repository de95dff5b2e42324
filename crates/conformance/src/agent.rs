//! What a controller and an agent must do together.

use std::io::Write;

use ac_collector::client::{Client, Incoming};
use anyhow::{Context, Result, bail, ensure};
use tptp_protocol::wire::{AgentId, Body, Launch};

use crate::{Report, Target, rules};

const RUNS: &str = "runs a program, and sends all data before the exit";
const KILLS: &str = "kills a program, and reports its exit";
const ATTACHES: &str = "attaches, pauses, resumes and detaches";
const ATTACHES_AGAIN: &str = "does so again";

pub async fn check(target: &Target, report: &mut Report) {
    match &target.launch {
        Some(program) => {
            add_with_trace(report, ("launch", "launch trace"), RUNS, run(target, program).await);
            report.add("launch", KILLS, kill(target, program).await);
        }
        None => [RUNS, KILLS].into_iter().for_each(|claim| report.skip("launch", claim, "no --launch was given")),
    }
    for (claim, trace_group) in [(ATTACHES, "attach trace"), (ATTACHES_AGAIN, "reattach trace")] {
        match target.attach {
            Some(pid) => add_with_trace(report, ("attach", trace_group), claim, attach(target, pid).await),
            None => report.skip("attach", claim, "no --attach was given"),
        }
    }
}

/// A trace, and whether its end was to be had.
type Collected = (Vec<u8>, bool);

fn add_with_trace(
    report: &mut Report,
    groups: (&'static str, &'static str),
    claim: &'static str,
    result: Result<Collected>,
) {
    let stored = result.and_then(|(trace, is_whole)| {
        let mut file = tempfile::NamedTempFile::new()?;
        file.write_all(&trace)?;
        Ok((file, is_whole))
    });
    match stored {
        Ok((file, is_whole)) => {
            report.add(groups.0, claim, Ok(()));
            rules::check(file.path(), groups.1, report);
            if !is_whole {
                report.rows.retain(|row| row.0 != groups.1 || row.1 != rules::ENDS);
                report.skip(groups.1, rules::ENDS, "a client gets no multiplexed data once it stops monitoring");
            }
        }
        Err(error) => _ = report.add(groups.0, claim, Err(error)),
    }
}

async fn launch(target: &Target, (executable, arguments): &(String, String)) -> Result<(Client, AgentId)> {
    let mut client = target.connect().await?;
    let (executable, arguments, agents) = (executable.clone(), arguments.clone(), vec![target.agent_name.clone()]);
    let pid = client.launch(Launch { executable, arguments, agents, ..Launch::default() }).await?;
    let event = client.wait_for(|event| matches!(event, Body::AgentActive { .. } | Body::ProcessExited { .. })).await;
    let Body::AgentActive { details } = event.context("waiting for the agent")? else {
        bail!("the program ended before its agent was active")
    };
    ensure!(details.pid == pid && details.name == target.agent_name, "another agent became active: {details:?}");
    Ok((client, details.id()))
}

async fn run(target: &Target, program: &(String, String)) -> Result<Collected> {
    let (mut client, agent) = launch(target, program).await?;
    client.profile(&agent, &[]).await?;
    let trace = client.data_to_end().await?;
    let event =
        client.wait_for(|event| matches!(event, Body::AgentInactive { .. } | Body::ProcessExited { .. })).await?;
    ensure!(matches!(event, Body::AgentInactive { .. }), "the exit came before the agent was inactive");
    client.wait_for(|event| *event == Body::ProcessExited { pid: agent.pid }).await.context("waiting for the exit")?;
    Ok((trace, true))
}

async fn kill(target: &Target, program: &(String, String)) -> Result<()> {
    let (mut client, AgentId { pid, .. }) = launch(target, program).await?;
    client.send(Body::KillProcess { pid }).await?;
    client.wait_for(|event| *event == Body::ProcessExited { pid }).await?;
    ensure!(client.agents().await?.iter().all(|agent| agent.pid != pid), "its agent is still listed");
    Ok(())
}

async fn attach(target: &Target, pid: u32) -> Result<Collected> {
    let mut client = target.connect().await?;
    let agent = AgentId { pid, name: target.agent_name.clone() };
    ensure!(client.agents().await?.iter().any(|listed| listed.id() == agent), "the agent is not listed");
    ensure!(!client.is_attached(&agent).await?, "it is attached already");
    client.profile(&agent, &[]).await?;
    ensure!(client.is_attached(&agent).await?, "it does not count as attached");
    let (mut trace, multiplexed) = loop {
        if let Incoming::Data { bytes, multiplexed } = client.next().await.context("waiting for data")? {
            break (bytes, multiplexed);
        }
    };
    client.send(Body::StopMonitor { agent: agent.clone() }).await?;
    client.start_monitoring(&agent).await?;
    client.detach(&agent).await?;
    trace.extend(client.data_to_end().await.context("waiting for the end of the data")?);
    ensure!(!client.is_attached(&agent).await?, "it still counts as attached");
    Ok((trace, !multiplexed))
}
