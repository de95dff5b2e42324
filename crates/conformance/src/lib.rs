//! Tests any Agent Controller, agent or trace against what Eclipse TPTP's client and loaders need. It knows peers
//! only by their address, and nothing of jpi's insides.
#![forbid(unsafe_code)]

mod agent;
mod controller;
mod eclipse;
mod report;
pub mod rules;

use std::time::Duration;

use ac_collector::client::{Client, Credentials};

pub use report::{Outcome, Report};

/// What to test.
#[derive(Clone)]
pub struct Target {
    /// `HOST:PORT`.
    pub address: String,
    pub credentials: Option<Credentials>,
    /// The executable and arguments of a short program with a `server=controlled` agent.
    pub launch: Option<(String, String)>,
    /// A busy process with a `server=enabled` agent.
    pub attach: Option<u32>,
    pub agent_name: String,
    /// How long to wait for any one answer.
    pub patience: Duration,
}

impl Target {
    async fn connect(&self) -> std::io::Result<Client> {
        Client::connect(&self.address, self.credentials.as_ref(), self.patience).await
    }

    /// Runs every check that the target allows.
    pub async fn check(&self) -> Report {
        let mut report = Report::default();
        if controller::check(self, &mut report).await {
            agent::check(self, &mut report).await;
            eclipse::check_client(self, &mut report);
        }
        report
    }
}

/// Checks a stored trace against the format's rules, and with Eclipse's loaders if they are at hand.
pub fn check_trace(path: &std::path::Path) -> Report {
    let mut report = Report::default();
    rules::check(path, "trace", &mut report);
    eclipse::check_loaders(path, &mut report);
    report
}
