//! The controller, with real sockets and a scripted agent. Tests with real JVMs are in `jpi-cli`.

mod access;
mod config;
mod eclipse;
mod fixture;
mod launching;
mod monitoring;
