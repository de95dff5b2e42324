//! The controller's settings, and how `serviceconfig.xml` gives them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use roxmltree::Node;

use super::environment::{Alias, Environment, Position, Variable};
use super::hosts::HostRules;
use crate::link;

/// The default serves only this user, on loopback, and transfers no files.
#[derive(Debug, Clone)]
pub struct Config {
    pub port: u16,
    pub secure_port: u16,
    pub file_port: u16,
    pub later_protocol_port: Option<u16>,
    /// Where agents connect.
    pub socket: PathBuf,
    /// Send data on the control connection rather than connect back to the client. TLS implies it.
    pub multiplexed: bool,
    pub hosts: HostRules,
    pub security: Option<Security>,
    /// File transfer stays inside these. Relative paths go to the first.
    pub file_roots: Vec<PathBuf>,
    pub environment: Environment,
    pub aliases: BTreeMap<String, Alias>,
    pub aliases_only: bool,
    /// Goes first on the library path of launched programs, so that `-agentlib` and `-Xrun` find the agent.
    pub agent_folder: Option<PathBuf>,
    pub limits: Limits,
}

/// TLS and a login, which only come together.
#[derive(Debug, Clone)]
pub struct Security {
    /// PEM: the certificate, then its chain.
    pub certificate: PathBuf,
    /// PEM.
    pub private_key: PathBuf,
    /// Written by [`add_user`](super::add_user).
    pub users: PathBuf,
}

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub connections: usize,
    pub agents: usize,
    /// For a TLS handshake, a login, or an agent's registration.
    pub handshake: Duration,
    /// For a peer to take one message. It is longer than the agent's limit, so that the agent acts first.
    pub stall: Duration,
    /// For a client to read what is left of the data, before it is told of an exit.
    pub drain: Duration,
    /// From SIGTERM, which lets the agent send its last data, to SIGKILL.
    pub kill: Duration,
}

impl Default for Config {
    fn default() -> Config {
        let seconds = Duration::from_secs;
        Config {
            port: 10002,
            secure_port: 10003,
            file_port: 10005,
            later_protocol_port: Some(10006),
            socket: link::socket_path(),
            multiplexed: false,
            hosts: HostRules::default(),
            security: None,
            file_roots: Vec::new(),
            environment: Environment::default(),
            // The workbench asks for this name on every platform.
            aliases: [("java.exe".to_owned(), Alias { path: crate::default_java(), ..Alias::default() })].into(),
            aliases_only: false,
            agent_folder: None,
            limits: Limits {
                connections: 256,
                agents: 512,
                handshake: seconds(10),
                stall: link::STALL_LIMIT + seconds(5),
                drain: seconds(120),
                kill: seconds(10),
            },
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{path}: {problem}")]
pub struct ConfigError {
    pub path: PathBuf,
    pub problem: String,
}

const SECURITY_STEPS: &str = "In the TPTP_CCTL layer, set <SecurityEnabled> to true and name PEM files in <Certificate> \
    and <PrivateKey>, and in <Users> a file made by `jpi controller add-user`. Or allow only LOCAL and use an SSH \
    tunnel. docs/security.md shows both";

impl Config {
    /// Reads a `serviceconfig.xml`, and the `pluginconfig.xml` files that it leads to.
    pub fn load(path: &Path) -> Result<Config, ConfigError> {
        let mut config = Config::default();
        let folder = std::path::absolute(path).unwrap_or_default().with_file_name("");
        let plugins = read_xml(path, "AgentControllerConfiguration", |root| config.read_service(root, &folder))?;
        for plugin in plugins {
            read_xml(&plugin, "PluginConfiguration", |root| config.read_launch_settings(root))?;
        }
        config.check().map_err(|problem| ConfigError { path: path.to_owned(), problem })?;
        Ok(config)
    }

    pub(super) fn check(&self) -> Result<(), String> {
        if self.hosts.admit_other_hosts() && self.security.is_none() {
            return Err(format!("the host rules let other machines run programs here with no login. {SECURITY_STEPS}"));
        }
        Ok(())
    }

    /// Returns the plug-ins' configuration files.
    fn read_service(&mut self, root: Node, folder: &Path) -> Result<Vec<PathBuf>, String> {
        self.read_launch_settings(root)?;
        for layer in named(root, "TransportLayer") {
            match layer.attribute("type").map(|kind| kind.trim().to_ascii_uppercase()).as_deref() {
                Some("TPTP_CCTL") => self.read_legacy_layer(layer, folder)?,
                Some("TPTP_SOCKET") => self.later_protocol_port = port(layer, "Port")?.or(self.later_protocol_port),
                _ => {}
            }
        }
        let folders = named(root, "Plugin").filter_map(|plugin| plugin.attribute("path"));
        let folders: Vec<_> = folders.map(|path| self.environment.expand(path)).collect::<Result<_, _>>()?;
        let plugins = folders.iter().flat_map(|path| fs::read_dir(folder.join(path))).flatten();
        let files = plugins.flatten().map(|plugin| plugin.path().join("config/pluginconfig.xml"));
        let mut files: Vec<PathBuf> = files.filter(|file| file.is_file()).collect();
        files.sort();
        Ok(files)
    }

    fn read_launch_settings(&mut self, root: Node) -> Result<(), String> {
        for element in named(root, "AgentControllerEnvironment").flat_map(|parent| named(parent, "Variable")) {
            self.environment.apply(&variable(element)?).map_err(|problem| at(element, &problem))?;
        }
        for element in root.descendants() {
            if let Some(value) = element.attribute("launchAliasesOnly") {
                self.aliases_only = boolean(element, value)?;
            }
        }
        for element in named(root, "Application") {
            let name = element.attribute("executable").ok_or_else(|| at(element, "an alias needs an executable"))?;
            let path = |attribute| element.attribute(attribute).map(|text| self.environment.expand(text)).transpose();
            let alias =
                self.aliases.entry(name.to_owned()).or_insert_with(|| Alias { path: name.into(), ..Alias::default() });
            if let Some(path) = path("path")?.filter(|path| !path.is_empty()) {
                alias.path = path.into();
            }
            if let Some(location) = path("location")? {
                alias.location = location.into();
            }
            alias.variables.extend(named(element, "Variable").map(variable).collect::<Result<Vec<_>, _>>()?);
        }
        Ok(())
    }

    fn read_legacy_layer(&mut self, layer: Node, folder: &Path) -> Result<(), String> {
        self.port = port(layer, "Port")?.unwrap_or(self.port);
        self.secure_port = port(layer, "SecuredPort")?.unwrap_or(self.secure_port);
        self.file_port = port(layer, "FilePort")?.unwrap_or(self.file_port);
        let flag = |name| named(layer, name).next().map_or(Ok(false), |element| boolean(element, text(element)));
        self.multiplexed = flag("IsDataMultiplexed")?;
        for rule in named(layer, "Hosts").flat_map(|hosts| hosts.children()).filter(Node::is_element) {
            self.hosts.add(rule).map_err(|problem| at(rule, &problem))?;
        }
        let paths = |name| -> Result<Vec<PathBuf>, String> {
            let given = named(layer, name).map(|element| self.environment.expand(text(element)));
            given.filter(|path| path.as_deref() != Ok("")).map(|path| Ok(folder.join(path?))).collect()
        };
        let file_roots = paths("FileRoot")?;
        if flag("SecurityEnabled")? {
            let file = |name| {
                paths(name)?
                    .into_iter()
                    .next()
                    .ok_or_else(|| format!("security is on, with no <{name}>. {SECURITY_STEPS}"))
            };
            let (certificate, private_key, users) = (file("Certificate")?, file("PrivateKey")?, file("Users")?);
            self.security = Some(Security { certificate, private_key, users });
        }
        self.file_roots = file_roots;
        Ok(())
    }
}

fn read_xml<T>(path: &Path, root_name: &str, read: impl FnOnce(Node) -> Result<T, String>) -> Result<T, ConfigError> {
    let xml = fs::File::open(path).and_then(tptp_protocol::text::read);
    let outcome = xml.map_err(|error| error.to_string()).and_then(|xml| {
        let document = tptp_protocol::text::parse_xml(xml.trim_start()).map_err(|error| error.to_string())?;
        match document.root_element().tag_name().name() {
            name if name == root_name => read(document.root_element()),
            name => Err(format!("the root element is <{name}>, not <{root_name}>")),
        }
    });
    outcome.map_err(|problem| ConfigError { path: path.to_owned(), problem })
}

fn named<'a, 'input>(parent: Node<'a, 'input>, name: &'static str) -> impl Iterator<Item = Node<'a, 'input>> {
    parent.descendants().filter(move |node| node.tag_name().name().eq_ignore_ascii_case(name))
}

fn text<'a>(element: Node<'a, '_>) -> &'a str {
    element.text().unwrap_or_default().trim()
}

fn at(element: Node, problem: &str) -> String {
    format!("line {}: {problem}", element.document().text_pos_at(element.range().start).row)
}

fn port(layer: Node, name: &'static str) -> Result<Option<u16>, String> {
    let parse = |element| text(element).parse().map_err(|_| at(element, &format!("{:?} is not a port", text(element))));
    named(layer, name).next().map(parse).transpose()
}

fn boolean(element: Node, text: &str) -> Result<bool, String> {
    text.trim().to_ascii_lowercase().parse().map_err(|_| at(element, &format!("{text:?} is neither true nor false")))
}

fn variable(element: Node) -> Result<Variable, String> {
    let name = element.attribute("name").ok_or_else(|| at(element, "a variable needs a name"))?;
    let position = match element.attribute("position").unwrap_or("replace").trim().to_ascii_lowercase().as_str() {
        "replace" => Position::Replace,
        "prepend" => Position::Prepend,
        "append" => Position::Append,
        other => return Err(at(element, &format!("the position {other:?} is not replace, prepend or append"))),
    };
    Ok(Variable { name: name.to_owned(), value: element.attribute("value").unwrap_or_default().to_owned(), position })
}
