//! TPTP's trace formats, wire messages, filters and option strings. Bytes in, values out: no sockets, no JVMs.

#![forbid(unsafe_code)]

pub mod filter;
pub mod options;
pub mod rules;
pub mod text;
pub mod trace;
pub mod wire;
