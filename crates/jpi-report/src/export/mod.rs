//! Other tools' formats. None has a place for the marks on estimated figures but CSV, so callers print the warnings.

pub mod chrome;
pub mod collapsed;
pub mod csv;
pub mod pprof;
pub mod speedscope;

/// Why a format cannot show a profile.
#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    #[error("the trace has no {kind} \"{name}\"; it has {}", if .known.is_empty() { "none".into() } else { .known.join(", ") })]
    NoSuch { kind: &'static str, name: String, known: Vec<&'static str> },
    #[error("the trace has no events on a time axis; record calls with execdetails=true, or use the thread profiler")]
    NoTimeline,
    #[error(transparent)]
    Io(#[from] std::io::Error),
}
