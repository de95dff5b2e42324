//! Finds projects and preferences, and expands Eclipse's `${...}` variables.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use tptp_protocol::text::read_bytes;

const SETTINGS: &str = ".metadata/.plugins/org.eclipse.core.runtime/.settings";
const PROJECTS: &str = ".metadata/.plugins/org.eclipse.core.resources/.projects";

pub struct Workspace {
    /// With no `.metadata` above the launch, the folder that holds its project.
    root: PathBuf,
    launch: PathBuf,
    own_project: Option<String>,
}

impl Workspace {
    pub fn find(launch: &Path, given: Option<&Path>, own_project: Option<&str>) -> Result<Workspace, String> {
        let launch = launch.canonicalize().map_err(|error| error.to_string())?;
        let above = |marker| launch.ancestors().find(|folder| folder.join(marker).exists());
        let root = match given {
            Some(root) => root.canonicalize().map_err(|error| format!("the workspace {root:?}: {error}"))?,
            None => above(".metadata")
                .or_else(|| above(".classpath").unwrap_or(&launch).parent())
                .unwrap_or(&launch)
                .to_owned(),
        };
        Ok(Workspace { root, launch, own_project: own_project.map(str::to_owned) })
    }

    /// A project need be neither in the workspace's folder nor in a folder of its own name.
    pub fn project(&self, name: &str) -> Result<PathBuf, String> {
        let children = fs::read_dir(&self.root).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut nearby = self.launch.ancestors().map(Path::to_owned).chain(children);
        let found = nearby.find(|folder| project_name(folder).is_some_and(|found| found == name));
        let elsewhere =
            || self.recorded_location(name).into_iter().chain([self.root.join(name)]).find(|folder| folder.is_dir());
        found.or_else(elsewhere).ok_or_else(|| {
            format!("cannot find the project {name:?} in {:?}. Name its workspace with --workspace", self.root)
        })
    }

    /// `.location` is binary, and holds the project's URI as `DataOutput.writeUTF` wrote it.
    fn recorded_location(&self, name: &str) -> Option<PathBuf> {
        const START: &[u8] = b"URI//file:";
        let bytes = File::open(self.root.join(PROJECTS).join(name).join(".location")).and_then(read_bytes).ok()?;
        let at = bytes.windows(START.len()).position(|window| window == START)?;
        let len = u16::from_be_bytes(*bytes[..at].last_chunk()?);
        let uri = str::from_utf8(bytes.get(at + START.len()..at + usize::from(len))?).ok()?;
        Some(percent_decode_str(uri).decode_utf8().ok()?.as_ref().into())
    }

    /// Eclipse takes `/a/b` as `b` of the project `a` if there is one, and otherwise as a path on disk.
    pub fn locate(&self, path: &str) -> PathBuf {
        let relative = path.trim_start_matches('/');
        let (project, rest) = relative.split_once('/').unwrap_or((relative, ""));
        let in_project = self.project(project).map(|folder| if rest.is_empty() { folder } else { folder.join(rest) });
        in_project.ok().filter(|found| !project.is_empty() && found.exists()).unwrap_or_else(|| self.root.join(path))
    }

    /// A plug-in's preferences; empty if it has none.
    pub fn preferences(&self, plugin: &str) -> Result<HashMap<String, String>, String> {
        let path = self.root.join(SETTINGS).join(format!("{plugin}.prefs"));
        match File::open(&path).and_then(read_bytes) {
            Ok(bytes) => java_properties::read(&*bytes).map_err(|error| format!("{path:?}: {error}")),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(HashMap::new()),
            Err(error) => Err(format!("{path:?}: {error}")),
        }
    }

    pub fn expand(&self, mut text: &str) -> Result<String, String> {
        let mut out = String::new();
        while let Some((before, (variable, after))) =
            text.split_once("${").and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
        {
            out += before;
            out += &self.value(variable).map_err(|why| format!("cannot resolve ${{{variable}}}: {why}"))?;
            text = after;
        }
        Ok(out + text)
    }

    fn value(&self, variable: &str) -> Result<String, String> {
        let own_project = || self.own_project.as_deref().ok_or("the launch names no project");
        let path = match variable.split_once(':').unwrap_or((variable, "")) {
            ("env_var", name) => return Ok(std::env::var(name).unwrap_or_default()),
            ("project_name", "") => return Ok(own_project()?.to_owned()),
            ("workspace_loc", "") => self.root.clone(),
            ("project_loc", "") => self.project(own_project()?)?,
            (kind @ ("workspace_loc" | "resource_loc" | "project_loc"), path) if !path.is_empty() => {
                let mut steps = path.split('/').filter(|step| !step.is_empty());
                let mut found = self.project(steps.next().unwrap_or_default())?;
                found.extend(steps.filter(|_| kind != "project_loc"));
                found
            }
            _ => return Err("only Eclipse knows its value. Write the value in the file".to_owned()),
        };
        Ok(path.to_string_lossy().into_owned())
    }
}

fn project_name(folder: &Path) -> Option<String> {
    let name =
        |root: roxmltree::Node| Some(root.children().find(|node| node.has_tag_name("name"))?.text()?.trim().to_owned());
    crate::read_xml(&folder.join(".project"), |root| Ok(name(root))).ok()?
}
