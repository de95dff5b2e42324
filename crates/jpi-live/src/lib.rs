//! Live queries of a running profile: the questions, the [`Ledger`] that answers them inside the JVM, and with the
//! feature `client`, a client that reaches a JVM on Linux through HotSpot's attach mechanism.
#![forbid(unsafe_code)]

mod call_stacks;
#[cfg(all(feature = "client", target_os = "linux"))]
pub mod client;
mod grouping;
mod ledger;
pub mod protocol;
mod query;
mod rows;

pub use ledger::{Ledger, ReaderId};
pub use query::{Answer, By, Listing, Query, Row, Statistic};
