//! Runs Eclipse TPTP's real loaders and client, from the jars in `TPTP_JARS`.

use std::path::Path;
use std::process::Command;

use crate::{Jdk, jdks, skip, system_jar};

/// The drivers in `java/`, compiled against Eclipse's jars.
pub struct Eclipse {
    jdk: &'static Jdk,
    class_path: String,
}

impl Eclipse {
    /// `None`, with a word on what is missing, unless the jars are at hand.
    pub fn find() -> Option<Eclipse> {
        let Ok(jars) = std::env::var("TPTP_JARS") else {
            skip("TPTP_JARS is not set, so Eclipse's own code was not run");
            return None;
        };
        let Some(jdk) = jdks().iter().find(|jdk| jdk.version >= 17) else {
            skip("Eclipse's loaders need ICU4J, and that needs JDK 17");
            return None;
        };
        let libraries = format!("{jars}/*:{}", system_jar("icu4j.jar")?.display());
        let drivers = Path::new(env!("CARGO_MANIFEST_DIR")).join("java");
        let sources = [drivers.join("LoadTrace.java"), drivers.join("LegacyClient.java")];
        let classes = jdk.compile(&sources, &["-cp", &libraries]);
        Some(Eclipse { jdk, class_path: format!("{}:{libraries}", classes.display()) })
    }

    /// A command that runs `LoadTrace` or `LegacyClient`; the top of each source file gives its arguments.
    pub fn driver(&self, main_class: &str) -> Command {
        let mut java = self.jdk.java();
        java.args(["-XX:TieredStopAtLevel=1", "-cp", &self.class_path, main_class]);
        java
    }

    /// The model that the loaders build from `trace`. Panics if they complain.
    pub fn load(&self, trace: &Path) -> serde_json::Value {
        let output = self.driver("LoadTrace").arg(trace).output().expect("java starts");
        let model: serde_json::Value = serde_json::from_slice(&output.stdout)
            .unwrap_or_else(|error| panic!("LoadTrace: {error}: {}", String::from_utf8_lossy(&output.stderr)));
        assert_eq!(model["errors"], serde_json::json!([]), "Eclipse's loaders on {}", trace.display());
        model
    }
}
