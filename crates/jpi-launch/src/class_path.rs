//! The class path at run time, from `.classpath` files or a launch's own list.

use std::path::{Path, PathBuf};

use roxmltree::Node;

use crate::workspace::Workspace;
use crate::{parse_xml, read_xml};

const JDT_CORE: &str = "org.eclipse.jdt.core";

pub struct ClassPath<'a> {
    workspace: &'a Workspace,
    warnings: &'a mut Vec<String>,
    /// Projects may require one another.
    visited: Vec<PathBuf>,
    pub entries: Vec<PathBuf>,
}

impl<'a> ClassPath<'a> {
    pub fn new(workspace: &'a Workspace, warnings: &'a mut Vec<String>) -> Self {
        ClassPath { workspace, warnings, visited: Vec::new(), entries: Vec::new() }
    }

    /// As in Eclipse, a required project brings all of its entries at run time, exported or not.
    pub fn add_project(&mut self, folder: &Path) -> Result<(), String> {
        if self.visited.iter().any(|visited| visited == folder) {
            return Ok(());
        }
        self.visited.push(folder.to_owned());
        let file = folder.join(".classpath");
        let outcome = read_xml(&file, |root| {
            let entries = || root.children().filter(|node| node.has_tag_name("classpathentry"));
            let default_output = entries().find(|entry| entry.attribute("kind") == Some("output"));
            let default_output = default_output.and_then(|entry| entry.attribute("path")).unwrap_or("bin");
            entries().try_for_each(|entry| self.add_entry(entry, folder, default_output))
        });
        outcome.map_err(|problem| format!("{file:?}: {problem}"))
    }

    fn add_entry(&mut self, entry: Node, project: &Path, default_output: &str) -> Result<(), String> {
        let path = entry.attribute("path").unwrap_or_default();
        match entry.attribute("kind").unwrap_or_default() {
            "src" if path.starts_with('/') => return self.add_named_project(path.trim_matches('/')),
            "src" => self.add(project.join(entry.attribute("output").unwrap_or(default_output))),
            "output" => self.add(project.join(path)),
            "lib" if path.starts_with('/') => self.add(self.workspace.locate(path)),
            "lib" => self.add(project.join(path)),
            "var" => return self.add_variable(path),
            "con" => return self.add_container(path),
            kind => self.leave_out(&format!("the {kind:?} entry {path:?}")),
        }
        Ok(())
    }

    /// One of the `runtimeClasspathEntry` documents that a launch holds once its class path has been edited.
    pub fn add_memento(&mut self, xml: &str) -> Result<(), String> {
        parse_xml(xml, |entry| {
            let project =
                entry.descendants().find_map(|node| node.attribute("project").or(node.attribute("projectName")));
            match (
                entry.attribute("externalArchive"),
                entry.attribute("internalArchive"),
                entry.attribute("containerPath"),
                project,
            ) {
                (Some(path), ..) => self.add(path.into()),
                (_, Some(path), ..) => self.add(self.workspace.locate(path)),
                (_, _, Some(path), _) if entry.attribute("type") == Some("3") => return self.add_variable(path),
                (_, _, Some(path), _) => return self.add_container(path),
                (.., Some(project)) => return self.add_named_project(project),
                _ => self.leave_out(&format!("the entry {:?}", entry.attribute("id").unwrap_or(xml))),
            }
            Ok(())
        })
    }

    fn add_named_project(&mut self, name: &str) -> Result<(), String> {
        match self.workspace.project(name) {
            Ok(folder) => return self.add_project(&folder),
            Err(_) => self.leave_out(&format!("the project {name:?}")),
        }
        Ok(())
    }

    fn add_variable(&mut self, path: &str) -> Result<(), String> {
        let (name, rest) = path.split_once('/').unwrap_or((path, ""));
        let defined = self.workspace.preferences(JDT_CORE)?.remove(&format!("{JDT_CORE}.classpathVariable.{name}"));
        let maven = || std::env::home_dir().filter(|_| name == "M2_REPO").map(|home| home.join(".m2/repository"));
        match defined.map(PathBuf::from).or_else(maven) {
            Some(base) => self.add(if rest.is_empty() { base } else { base.join(rest) }),
            None if name == "JRE_LIB" => {}
            None => self.leave_out(&format!("the variable in {path:?}")),
        }
        Ok(())
    }

    fn add_container(&mut self, path: &str) -> Result<(), String> {
        if path.starts_with("org.eclipse.jdt.launching.JRE_CONTAINER") {
            return Ok(());
        }
        let mut preferences = self.workspace.preferences(JDT_CORE)?;
        let name = path.strip_prefix("org.eclipse.jdt.USER_LIBRARY/");
        let Some(library) = name.and_then(|name| preferences.remove(&format!("{JDT_CORE}.userLibrary.{name}"))) else {
            self.leave_out(&format!("the container {path:?}"));
            return Ok(());
        };
        parse_xml(&library, |root| {
            let archives = root.children().filter_map(|archive| archive.attribute("path"));
            archives.for_each(|path| self.add(self.workspace.locate(path)));
            Ok(())
        })
    }

    fn add(&mut self, entry: PathBuf) {
        if !self.entries.contains(&entry) {
            if !entry.exists() {
                self.warnings.push(format!("{entry:?} is on the class path but does not exist"));
            }
            self.entries.push(entry);
        }
    }

    fn leave_out(&mut self, what: &str) {
        self.warnings.push(format!("cannot resolve {what}; if the program needs it, add it with --class-path"));
    }
}
