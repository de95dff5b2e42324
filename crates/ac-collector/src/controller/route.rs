//! The way from an agent to its client: a connection of its own, or inside the control connection.

use std::io;
use std::sync::Arc;

use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tptp_protocol::wire::{AgentId, Body, MAX_PAYLOAD_LEN, MULTIPLEXED_DATA, MULTIPLEXED_END};

use super::Limits;
use super::registry::Client;
use crate::stream::{within, write_whole};

/// For data that was on its way when the client paused.
const HELD_LIMIT: usize = 16 * MAX_PAYLOAD_LEN;

pub(super) enum Route {
    Separate(TcpStream),
    Multiplexed(Multiplexed),
}

pub(super) struct Multiplexed {
    client: Arc<Client>,
    agent: AgentId,
    context: u32,
    /// While paused: Eclipse's client would drop these messages.
    held: Option<Vec<Box<[u8]>>>,
}

impl Multiplexed {
    async fn send(&self, parts: &[&[u8]]) -> io::Result<()> {
        let body = || Body::BinaryCustom { agent: self.agent.clone(), bytes: parts.concat().into() };
        self.client.send_with(|| body().with_context(self.context)).await
    }
}

impl Route {
    pub fn multiplexed(client: Arc<Client>, agent: AgentId, context: u32) -> Route {
        Route::Multiplexed(Multiplexed { client, agent, context, held: None })
    }

    /// Passes on one whole data message.
    pub async fn send(&mut self, message: &[u8], limits: Limits) -> io::Result<()> {
        let route = match self {
            Route::Separate(socket) => return write_whole(socket, message, limits.stall).await,
            Route::Multiplexed(route) => route,
        };
        match &mut route.held {
            None => return route.send(&[&MULTIPLEXED_DATA, message]).await,
            Some(held) if held.iter().map(|bytes| bytes.len()).sum::<usize>() < HELD_LIMIT => held.push(message.into()),
            Some(_) => return Err(io::Error::other("data kept coming while the client was paused")),
        }
        Ok(())
    }

    /// A separate connection stays as it is, because the client's listener accepts only once.
    pub fn pause(&mut self) {
        if let Route::Multiplexed(route) = self {
            route.held.get_or_insert_default();
        }
    }

    /// For the end of an agent's link. A client that has paused by now has dropped what it had not read, and is told so,
    /// unless the agent has done that. One whose pause is still on its way is told when that comes.
    pub async fn guard_end(&self, has_agent_warned: bool) {
        let Route::Multiplexed(Multiplexed { client, agent, context, held }) = self else { return };
        if !has_agent_warned {
            client.note_end_of_data(agent, *context);
        }
        if held.is_some() {
            let _ = client.warn_if_data_has_ended(agent).await;
        }
    }

    pub async fn resume(&mut self) -> io::Result<()> {
        if let Route::Multiplexed(route) = self {
            for bytes in route.held.take().unwrap_or_default() {
                route.send(&[&MULTIPLEXED_DATA, &bytes]).await?;
            }
        }
        Ok(())
    }

    /// Ends the data, and returns when nothing sent later can overtake it.
    pub async fn close(mut self, limits: Limits) -> io::Result<()> {
        self.resume().await?;
        match self {
            Route::Multiplexed(route) => route.send(&[&MULTIPLEXED_END]).await,
            Route::Separate(mut socket) => {
                socket.shutdown().await?;
                let mut nowhere = tokio::io::sink();
                within(limits.drain, "close of the data connection", tokio::io::copy(&mut socket, &mut nowhere))
                    .await
                    .map(drop)
            }
        }
    }
}
