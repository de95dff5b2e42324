//! TPTP's trace formats, wire messages, filters and option strings.
pub mod trace;
pub mod wire;
