//! Real JVMs under `jpi controller`, driven by our client and by Eclipse's.

mod application;
mod eclipse;
mod faults;
mod fixture;
mod heap;
mod plugins;
mod sessions;
mod setup;
mod threads;
