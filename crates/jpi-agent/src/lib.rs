//! The library that the JVM loads. It turns what a program does into trace events, and renders nothing.
//!
//! All `unsafe` code is in [`jvm`] and [`os`]. The [`kernel`] runs sessions and rewrites classes for the profilers.

#![deny(unsafe_code)]
// TPTP's users type this name.
#![allow(non_snake_case)]
#![expect(dead_code, reason = "some events and calls of the JVM layer have no profiler yet")]

mod application;
mod calls;
mod full_heap;
mod heap;
#[allow(unsafe_code)]
mod jvm;
mod kernel;
mod live;
#[allow(unsafe_code)]
mod os;
mod plugins;
mod probekit_agent;
mod remote;
mod rules;
mod sample;
mod startup;
mod threads;
mod trace_file;
mod vm;

/// Tells the user something on stderr. A closed stderr is no reason to disturb the program.
fn say(message: impl std::fmt::Display) {
    use std::io::Write;
    let _ = std::io::stderr().write_all(format!("jpi: {message}\n").as_bytes());
}
