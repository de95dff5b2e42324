//! The `conformance` command.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use ac_collector::PROFILER_NAME;
use ac_collector::client::Credentials;
use anyhow::Context;
use clap::{Parser, Subcommand};
use conformance::Target;

/// Tests an Agent Controller, an agent or a trace against what Eclipse TPTP needs. With TPTP_JARS set, it also runs
/// Eclipse's own client and loaders. Exits with 1 if a check fails
#[derive(Parser)]
#[command(version)]
struct Cli {
    /// Also write the results as JUnit XML
    #[arg(long, global = true, value_name = "FILE")]
    junit: Option<PathBuf>,

    #[command(subcommand)]
    subject: Subject,
}

#[derive(Subcommand)]
enum Subject {
    /// Test a running controller, and an agent through it
    Controller {
        #[arg(value_name = "HOST:PORT", default_value = "127.0.0.1:10002")]
        address: String,
        /// A short program with a server=controlled agent, which is run and killed. ARGUMENTS is one string
        #[arg(long, num_args = 2, value_names = ["EXECUTABLE", "ARGUMENTS"], allow_hyphen_values = true)]
        launch: Option<Vec<String>>,
        /// A running process with a server=enabled agent
        #[arg(long, value_name = "PID")]
        attach: Option<u32>,
        #[arg(long, value_name = "NAME", default_value = PROFILER_NAME)]
        agent: String,
        /// For TLS: the controller's certificate, or its issuer's
        #[arg(long, value_name = "PEM", requires = "user")]
        trust: Option<PathBuf>,
        /// Log in as this user, with the password in CONFORMANCE_PASSWORD
        #[arg(long, requires = "trust")]
        user: Option<String>,
        /// How long to wait for any one answer
        #[arg(long, value_name = "SECONDS", default_value_t = 15)]
        timeout: u16,
    },
    /// Check a .trcxml or .trcbin file against the format's rules
    Trace { file: PathBuf },
}

fn main() -> anyhow::Result<ExitCode> {
    let Cli { junit, subject } = Cli::parse();
    let report = match subject {
        Subject::Trace { file } => conformance::check_trace(&file),
        Subject::Controller { address, launch, attach, agent, trust, user, timeout } => {
            let password = || std::env::var("CONFORMANCE_PASSWORD").context("CONFORMANCE_PASSWORD");
            let credentials = trust
                .zip(user)
                .map(|(trusted, user)| password().map(|password| Credentials { trusted, user, password }));
            let target = Target {
                address,
                credentials: credentials.transpose()?,
                launch: launch.map(|words| (words[0].clone(), words[1].clone())),
                attach,
                agent_name: agent,
                patience: Duration::from_secs(timeout.into()),
            };
            tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(target.check())
        }
    };
    if let Some(path) = junit {
        std::fs::write(&path, report.junit()).with_context(|| path.display().to_string())?;
    }
    write!(std::io::stdout(), "{report}")?;
    Ok(if report.failures().is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
