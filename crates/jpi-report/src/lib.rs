//! Folds traces into a profile and renders it.
