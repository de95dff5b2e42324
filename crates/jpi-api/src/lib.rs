//! The jars of the Java API, which `jpi` carries inside it. The native methods are in the agent.
#![forbid(unsafe_code)]

macro_rules! jar {
    ($name:literal) => {
        ($name, include_bytes!(concat!(env!("OUT_DIR"), "/", $name)))
    };
}

/// Names and contents, the classes first. IDEs and Maven know the other two by their names.
pub const JARS: [(&str, &[u8]); 3] = [jar!("jpi-api.jar"), jar!("jpi-api-javadoc.jar"), jar!("jpi-api-sources.jar")];
