//! What the agent does as the JVM starts and ends, as its line says.

use std::path::Path;
use std::sync::OnceLock;

use parking_lot::Mutex;
use tptp_protocol::filter::Filters;
use tptp_protocol::options::{AgentLine, HELP, Requests, Server, Settings};
use tptp_protocol::{rules, text};

use crate::jvm::{self, Jni};
use crate::trace_file::TraceFile;
use crate::{kernel, os, remote, say};

static LINE: OnceLock<AgentLine> = OnceLock::new();
/// Opened while a mistake can still stop the JVM.
static STANDALONE_FILE: Mutex<Option<TraceFile>> = Mutex::new(None);

/// Reads the line. After a mistake it ends the process itself, since the JVM would add a misleading message.
pub fn on_load(line: &str) {
    if AgentLine::asks_for_help(line) {
        print!("{HELP}");
        std::process::exit(0);
    }
    if let Err(mistake) = prepare(line) {
        say(mistake);
        std::process::exit(1);
    }
}

fn prepare(line: &str) -> Result<(), String> {
    // `-XrunpiAgent:OPTIONS` has only the agent's section. Its options file or its client may choose other profilers.
    let is_older_line = os::library_path().is_some_and(|path| path.ends_with("libpiAgent.so"));
    let line = if is_older_line { &format!("JPIAgent:{line};CGProf") } else { line };
    let mut line = AgentLine::parse(line).map_err(|error| error.to_string())?;
    if let Some(path) = line.options_file.as_ref().filter(|_| is_older_line) {
        line.settings = Requests::of_options_file(&read("profile", path)?).choose_profilers(line.settings);
    }
    line.settings = complete_settings(&line, read)?;
    check_platform(&line)?;
    if line.settings.rules.iter().any(|rule| rule.measure == rules::Measure::Allocation) {
        jvm::stop_counting_buffers_twice();
    }
    line.settings.plugins.iter().try_for_each(|plugin| crate::plugins::load(plugin).map(drop))?;
    crate::probekit_agent::prepare(&line)?;
    match line.server {
        Server::Standalone if !line.names_a_profiler && line.rules_file.is_none() => {}
        Server::Standalone => {
            let (path, format) = line.output();
            let file = TraceFile::create(&path, format);
            let file = file.map_err(|error| format!("cannot write the trace {}: {error}", path.display()))?;
            *STANDALONE_FILE.lock() = Some(file);
        }
        Server::Enabled | Server::Controlled => {}
        Server::Application => crate::application::prepare(&line)?,
    }
    LINE.get_or_init(|| line);
    Ok(())
}

fn check_platform(AgentLine { server, settings, .. }: &AgentLine) -> Result<(), String> {
    let features = [
        ("the controller", matches!(server, Server::Enabled | Server::Controlled)),
        ("cputime", settings.calls.as_ref().is_some_and(|calls| calls.cpu_time)),
        ("ThreadProf", settings.threads.is_some()),
        ("perfmap", settings.vm.as_ref().is_some_and(|vm| vm.perf_map)),
        ("a plug-in", !settings.plugins.is_empty()),
    ];
    features.iter().filter(|(_, is_wanted)| *is_wanted).try_for_each(|(name, _)| os::require_linux(name))
}

/// The line's settings, with what its files add.
pub fn complete_settings(
    line: &AgentLine,
    read: impl Fn(&str, &Path) -> Result<String, String>,
) -> Result<Settings, String> {
    let mut settings = line.settings.clone();
    if let Some(path) = &line.filters_file {
        let filters = read("filters", path)?.parse::<Filters>();
        settings.filters = filters.map_err(|error| format!("{}, {error}", path.display()))?;
    }
    settings.filters = settings.filters.with_patterns(&line.include, &line.exclude);
    if let Some(path) = &line.rules_file {
        settings.rules = rules::parse(&read("rules", path)?).map_err(|error| format!("{}, {error}", path.display()))?;
    }
    if let Some(path) = &line.options_file {
        let warnings = settings.read_options_file(&read("profile", path)?);
        for warning in warnings.map_err(|error| format!("{}, {error}", path.display()))? {
            say(format_args!("{}, {warning}", path.display()));
        }
    }
    Ok(settings)
}

fn read(option: &str, path: &Path) -> Result<String, String> {
    std::fs::File::open(path).and_then(text::read).map_err(|error| format!("{option}={}: {error}", path.display()))
}

pub fn on_vm_init(jni: Jni<'_>) {
    crate::full_heap::note_main_thread();
    crate::probekit_agent::start(jni);
    if let Some(line) = LINE.get().filter(|line| line.server != Server::Standalone) {
        return remote::start(line);
    }
    let (Some(line), Some(file)) = (LINE.get(), STANDALONE_FILE.lock().take()) else { return };
    if let Err(error) = kernel::start(jni, line.settings.clone(), Box::new(file)) {
        say(format_args!("the program runs unprofiled: {error}"));
    }
}

pub fn on_vm_death(jni: Jni<'_>) {
    kernel::collections::on_vm_death();
    crate::live::hold_if_asked(jni);
    crate::probekit_agent::on_vm_death();
    kernel::shut_down(jni);
}
