//! Checks by Eclipse's own client and loaders, from the jars in `TPTP_JARS`.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::{Report, Target};

const GROUP: &str = "eclipse";
const NO_JARS: &str = "TPTP_JARS is not set";
const DRIVERS: [(&str, &str); 2] = [
    ("LegacyClient.java", include_str!("../../testkit/java/LegacyClient.java")),
    ("LoadTrace.java", include_str!("../../testkit/java/LoadTrace.java")),
];

struct Drivers {
    folder: TempDir,
    class_path: String,
}

fn jdk_tool(name: &str) -> Command {
    let home = std::env::var_os("JAVA_HOME").filter(|home| !home.is_empty());
    Command::new(home.map_or(name.into(), |home| PathBuf::from(home).join("bin").join(name)))
}

impl Drivers {
    /// `None` once the report says why there are none.
    fn compile(report: &mut Report, claim: &'static str) -> Option<Drivers> {
        let Ok(jars) = std::env::var("TPTP_JARS") else {
            report.skip(GROUP, claim, NO_JARS);
            return None;
        };
        let compile = || {
            let folder = tempfile::tempdir()?;
            let class_path = format!("{}:{jars}/*:/usr/share/java/icu4j.jar", folder.path().display());
            DRIVERS.iter().try_for_each(|(name, source)| fs::write(folder.path().join(name), source))?;
            let sources = DRIVERS.map(|(name, _)| folder.path().join(name));
            let output =
                jdk_tool("javac").args(["-proc:none", "-cp", &class_path]).args(sources).output().context("javac")?;
            ensure!(output.status.success(), "javac: {}", String::from_utf8_lossy(&output.stderr));
            Ok(Drivers { folder, class_path })
        };
        compile().map_err(|error| report.add(GROUP, claim, Err(error))).ok()
    }

    fn run(&self, main_class: &str, arguments: &[impl AsRef<OsStr>]) -> Result<Output> {
        jdk_tool("java").args(["-cp", &self.class_path, main_class]).args(arguments).output().context("java")
    }
}

fn check_model(json: &[u8]) -> Result<()> {
    let model: serde_json::Value = serde_json::from_slice(json).context("the loaders did not run")?;
    ensure!(model["errors"] == serde_json::json!([]), "{}", model["errors"]);
    Ok(())
}

pub fn check_loaders(trace: &Path, report: &mut Report) {
    let claim = "the real loaders take it";
    if let Some(drivers) = Drivers::compile(report, claim) {
        report.add(GROUP, claim, drivers.run("LoadTrace", &[trace]).and_then(|output| check_model(&output.stdout)));
    }
}

pub fn check_client(target: &Target, report: &mut Report) {
    let claim = "the real client lists processes";
    let Some(("127.0.0.1" | "localhost", port)) = target.address.rsplit_once(':') else {
        return report.skip(GROUP, claim, "its driver reaches only 127.0.0.1; use a tunnel");
    };
    let Some(drivers) = Drivers::compile(report, claim) else { return };
    if target.credentials.is_some() {
        return report.skip(GROUP, claim, "its driver would show the password in the list of processes");
    }
    let model = drivers.folder.path().join("model.json");
    let timeout = (target.patience * 4).as_millis().to_string();
    let drive = |arguments: &[&str]| {
        let options =
            ["--agent", &target.agent_name, "--timeout", &timeout, "--any-route", "--model", &model.to_string_lossy()];
        let output = drivers.run("LegacyClient", &[&[port], arguments, &options].concat())?;
        ensure!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stdout).lines().last().unwrap_or("it did not run")
        );
        Ok(())
    };
    let load = |arguments: &[&str]| drive(arguments).and_then(|()| check_model(&fs::read(&model)?));
    report.add(GROUP, claim, drive(&["list"]));
    if let Some((executable, arguments)) = &target.launch {
        report.add(GROUP, "it launches, and feeds the real loaders", load(&["launch", executable, arguments]));
    }
    if let Some(pid) = target.attach {
        report.add(
            GROUP,
            "it attaches, and feeds the real loaders",
            load(&["attach", &pid.to_string(), "--detach-after", "1000"]),
        );
    }
}
