//! Adds probes to Java class files.
