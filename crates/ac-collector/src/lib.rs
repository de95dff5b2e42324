//! The Agent Controller, its client, and the agent's link to it. It carries trace bytes and never reads them.
//!
//! Only [`link`] goes into a JVM. The `client` and `controller` features bring in tokio and rustls.

pub mod link;

#[cfg(feature = "client")]
pub mod client;
#[cfg(feature = "controller")]
pub mod controller;
#[cfg(feature = "client")]
mod stream;
