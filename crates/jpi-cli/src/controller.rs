//! `jpi controller`: runs the Agent Controller, stops it, and keeps its users.

use std::fs::{self, File};
use std::io::{self, ErrorKind, IsTerminal};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use ac_collector::controller::{self, Config, Controller};
use ac_collector::link::socket_path;
use anyhow::{Context, bail, ensure};
use clap::{Args, Subcommand};
use tokio::signal::unix::{SignalKind, signal};

use crate::agent;
use crate::install::OLDER_LIBRARY_NAME;

/// Serve Eclipse TPTP's clients: launch programs, and pass on their agents' data
#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
#[command(after_help = "With no configuration it serves only you, on 127.0.0.1. See docs/controller.md.")]
pub struct Serve {
    /// A serviceconfig.xml [default: the one in $TPTP_AC_CONFIG_HOME or $TPTP_AC_HOME/config, if any]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    /// The port that clients connect to; the others are then any free ones, as is this for 0 [default: 10002]
    #[arg(long)]
    port: Option<u16>,

    /// Send data on the client's own connection, as an SSH tunnel needs
    #[arg(long)]
    multiplexed: bool,

    /// Return once it listens, and log to a file
    #[arg(long)]
    background: bool,

    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// Stop the controller. Programs that it launched run on
    Stop,
    /// Add a user who may log in, or change a password. The password is asked for, or is a line on stdin
    AddUser {
        /// The file that <Users> names
        file: PathBuf,
        name: String,
    },
}

impl Serve {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match &self.action {
            Some(Action::Stop) if !controller::is_running(&socket_path()) => eprintln!("jpi: no controller is running"),
            Some(Action::Stop) => controller::stop(&socket_path()).context("cannot stop the controller")?,
            Some(Action::AddUser { file, name }) => {
                controller::add_user(file, name, &password()?).with_context(|| file.display().to_string())?;
            }
            None if self.background => start_in_background()?,
            None => {
                let config = self.config()?;
                // A log that nobody reads any more must not end the controller.
                tracing_subscriber::fmt().with_writer(io::stderr).with_target(false).log_internal_errors(false).init();
                tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(serve(config))?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }

    fn config(&self) -> anyhow::Result<Config> {
        let usual = [("TPTP_AC_CONFIG_HOME", "serviceconfig.xml"), ("TPTP_AC_HOME", "config/serviceconfig.xml")];
        let mut usual = usual.iter().filter_map(|(variable, file)| {
            std::env::var_os(variable).filter(|home| !home.is_empty()).map(|home| Path::new(&home).join(file))
        });
        let path = self.config.clone().or_else(|| usual.find(|path| path.exists()));
        let mut config = path.map(|path| Config::load(&path)).transpose()?.unwrap_or_default();
        if let Some(port) = self.port {
            config = Config { port, file_port: 0, secure_port: 0, later_protocol_port: None, ..config };
        }
        config.multiplexed |= self.multiplexed;
        let library = agent::unpack()?;
        match std::os::unix::fs::symlink(agent::LIBRARY_NAME, library.with_file_name(OLDER_LIBRARY_NAME)) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error).context(library.display().to_string()),
            _ => Ok(Config { agent_folder: library.parent().map(Path::to_owned), ..config }),
        }
    }
}

async fn serve(config: Config) -> anyhow::Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let address = if config.hosts.admit_other_hosts() { "0.0.0.0" } else { "127.0.0.1" };
    for (name, alias) in config.aliases.iter() {
        if alias.path.to_string_lossy().contains(['/', '\\']) && !alias.path.exists() {
            tracing::warn!("the alias {name:?} stands for {:?}, which does not exist", alias.path);
        }
    }
    let controller = Controller::bind(config).await?;
    let ports = controller.ports();
    let access = ports.secure.map_or("for this user only".into(), |port| format!("with TLS on {port} and a login"));
    tracing::info!("listening on {address}:{} {access}; files on {}", ports.control, ports.files);
    tokio::select! {
        () = controller.run() => {}
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    Ok(())
}

fn start_in_background() -> anyhow::Result<()> {
    let socket = socket_path();
    if controller::is_running(&socket) {
        bail!(controller::StartError::AlreadyRunning(socket));
    }
    let log_path = controller::private_folder(&socket)?.join("controller.log");
    let log = File::create(&log_path).with_context(|| log_path.display().to_string())?;
    let mut command = Command::new(std::env::current_exe()?);
    command.args(std::env::args_os().skip(1).filter(|argument| argument != "--background"));
    let mut child = command.process_group(0).stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).spawn()?;
    loop {
        let has_ended = child.try_wait()?.is_some();
        let log = String::from_utf8_lossy(&fs::read(&log_path)?).into_owned();
        ensure!(!has_ended, "{}", log.trim().trim_start_matches("jpi: "));
        if log.contains("listening on") {
            eprintln!("{log}jpi: the log is {}", log_path.display());
            return Ok(());
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn password() -> io::Result<String> {
    if io::stdin().is_terminal() {
        return rpassword::prompt_password("Password: ");
    }
    io::stdin().lines().next().unwrap_or(Ok(String::new()))
}
