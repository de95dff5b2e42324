//! Reads an Eclipse launch configuration, with its project's `.classpath` and its workspace's profiling sets. It says
//! what to run and how to profile it, and runs nothing.
#![forbid(unsafe_code)]

mod attributes;
mod class_path;
mod profiling;
mod workspace;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::path::{Path, PathBuf};

use tptp_protocol::options::{Settings, WORKBENCH_KEY_PREFIX};
use tptp_protocol::text;
use tptp_protocol::wire::split_arguments;

use attributes::Attributes;
use class_path::ClassPath;
use workspace::Workspace;

const JDT: &str = "org.eclipse.jdt.launching.";

/// Why a configuration cannot be run.
#[derive(Debug, thiserror::Error)]
#[error("{path}: {problem}")]
pub struct LaunchError {
    pub path: PathBuf,
    pub problem: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Launch {
    /// Everything after `java`.
    pub arguments: Vec<OsString>,
    pub directory: PathBuf,
    pub environment: BTreeMap<String, String>,
    pub inherits_environment: bool,
    pub settings: Settings,
    /// The file that the configuration profiles to, if it does.
    pub output: Option<PathBuf>,
    /// What could not be resolved, and was left out.
    pub warnings: Vec<String>,
}

impl Launch {
    /// `workspace` is looked for above `path` unless it is given. `more_class_path` goes after the launch's own.
    pub fn load(path: &Path, workspace: Option<&Path>, more_class_path: Vec<PathBuf>) -> Result<Launch, LaunchError> {
        Launch::read(path, workspace, more_class_path).map_err(|problem| LaunchError { path: path.to_owned(), problem })
    }

    fn read(path: &Path, workspace: Option<&Path>, more_class_path: Vec<PathBuf>) -> Result<Launch, String> {
        let attributes = Attributes::read(path)?;
        let jdt = |key: &str| attributes.text(&format!("{JDT}{key}"));
        let main = jdt("MAIN_TYPE").ok_or_else(|| {
            format!(
                "this launch, of type {:?}, names no main class. For a server, put an agent line in its own start \
                 script, or run that with `jpi run -- SCRIPT`",
                attributes.kind
            )
        })?;
        let workspace = Workspace::find(path, workspace, jdt("PROJECT_ATTR"))?;
        let mut warnings = Vec::new();
        let settings = profiling::settings(&attributes, &workspace, &mut warnings)?;

        let project = jdt("PROJECT_ATTR").map(|name| workspace.project(name)).transpose();
        let project = if more_class_path.is_empty() { project? } else { project.unwrap_or_default() };
        let mut class_path = ClassPath::new(&workspace, &mut warnings);
        if attributes.is_false(&format!("{JDT}DEFAULT_CLASSPATH")) {
            attributes.list(&format!("{JDT}CLASSPATH")).iter().try_for_each(|entry| class_path.add_memento(entry))?;
        } else if let Some(project) = &project {
            class_path.add_project(project)?;
        }
        let entries = [class_path.entries, more_class_path].concat();
        if entries.is_empty() {
            return Err("it has no class path. Give one with --class-path".to_owned());
        }
        // An execution environment, such as JavaSE-1.8, is met by any later JDK; an installed JRE is one of its own.
        let runtime = jdt("JRE_CONTAINER").and_then(|container| container.split('/').nth(2));
        if let Some(name) = runtime.filter(|name| !name.starts_with("JavaSE-") && !name.starts_with("J2SE-")) {
            warnings.push(format!("the launch names the JRE {name:?}; using the java of JAVA_HOME or PATH"));
        }

        // As in Eclipse, variables expand first, so one may hold several arguments or none.
        let split = |key| -> Result<Vec<OsString>, String> {
            let words = split_arguments(&workspace.expand(jdt(key).unwrap_or_default())?);
            Ok(words.map_err(|error| format!("{key}: {error}"))?.into_iter().map(OsString::from).collect())
        };
        let joined = std::env::join_paths(entries).map_err(|error| format!("the class path: {error}"))?;
        let program = vec!["-classpath".into(), joined, workspace.expand(main)?.into()];
        let directory = match jdt("WORKING_DIRECTORY") {
            Some(directory) => workspace.locate(&workspace.expand(directory)?),
            None => project.unwrap_or_else(|| ".".into()),
        };
        if !directory.is_dir() {
            return Err(format!("its working directory {directory:?} does not exist"));
        }
        let variables = attributes.map("org.eclipse.debug.core.environmentVariables");
        let environment = variables.iter().map(|(name, value)| Ok((name.clone(), workspace.expand(value)?)));
        let to_file = attributes.is_true(&format!("{WORKBENCH_KEY_PREFIX}ATTR_PROFILE_TO_FILE"));
        let output = attributes.text(&format!("{WORKBENCH_KEY_PREFIX}ATTR_DESTINATION_FILE")).filter(|_| to_file);
        let mut output = output.map(|file| workspace.expand(file)).transpose()?.map(PathBuf::from);
        if let Some(file) = output.take_if(|file| !has_folder_here(file)) {
            warnings
                .push(format!("the launch profiles to {file:?}, whose folder is not on this machine; ignoring that"));
        }
        let (agents, vm_arguments): (Vec<_>, _) = split("VM_ARGUMENTS")?.into_iter().partition(|word| loads_tptp(word));
        warnings.extend(agents.iter().map(|agent| format!("leaving out {agent:?}, since jpi adds its own agent line")));
        Ok(Launch {
            arguments: [vm_arguments, program, split("PROGRAM_ARGUMENTS")?].concat(),
            directory,
            environment: environment.collect::<Result<_, String>>()?,
            inherits_environment: variables.is_empty()
                || !attributes.is_false("org.eclipse.debug.core.appendEnvironmentVariables"),
            settings,
            output,
            warnings,
        })
    }
}

/// Launch files travel between machines. A Windows path would pass for one file name.
fn has_folder_here(file: &Path) -> bool {
    !file.to_string_lossy().contains('\\') && Path::new(".").join(file).parent().is_some_and(Path::is_dir)
}

/// A second agent line would wait for a client, or name a library that is gone.
fn loads_tptp(argument: &OsStr) -> bool {
    let argument = argument.to_string_lossy();
    let library = argument.split('=').next().unwrap_or_default();
    argument.starts_with("-XrunpiAgent")
        || library.starts_with("-agent") && ["JPIBootLoader", "piAgent"].iter().any(|name| library.contains(name))
}

/// Gives `read` the root element of `xml`.
fn parse_xml<T>(xml: &str, read: impl FnOnce(roxmltree::Node) -> Result<T, String>) -> Result<T, String> {
    read(text::parse_xml(xml.trim_start()).map_err(|error| error.to_string())?.root_element())
}

fn read_xml<T>(path: &Path, read: impl FnOnce(roxmltree::Node) -> Result<T, String>) -> Result<T, String> {
    parse_xml(&File::open(path).and_then(text::read).map_err(|error| error.to_string())?, read)
}
