//! Folds trace events into a [`Profile`] and renders it. It knows no JVM, and no socket but the one in `push`.
//!
//! Each topic of a profile is a module in [`sections`]. A section describes itself in a few common shapes (tables,
//! stacks, timelines), and every output format is written from those shapes alone.
#![forbid(unsafe_code)]
#![cfg_attr(not(feature = "files"), allow(dead_code, unused_imports))]

#[cfg(feature = "files")]
pub mod convert;
#[cfg(feature = "files")]
pub mod diff;
#[cfg(feature = "files")]
pub mod export;
pub mod frames;
#[cfg(feature = "files")]
pub mod html;
pub mod json;
#[cfg(feature = "files")]
mod load;
mod profile;
#[cfg(feature = "files")]
pub mod push;
#[cfg(feature = "files")]
mod saved_session;
pub mod sections;
pub mod stacks;
pub mod symbols;
pub mod table;
pub mod text;
pub mod timeline;
pub mod tree;
pub mod units;
mod view;

#[cfg(feature = "files")]
pub use load::{LoadError, Reading, read_events};
pub use profile::Profile;
pub use text::hottest_methods;
pub use view::{Sort, View};
