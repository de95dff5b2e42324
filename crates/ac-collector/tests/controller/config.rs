use std::fs;
use std::path::Path;

use ac_collector::controller::{Config, ConfigError};

fn load(folder: &Path, xml: &str) -> Result<Config, ConfigError> {
    fs::write(folder.join("serviceconfig.xml"), xml).unwrap();
    Config::load(&folder.join("serviceconfig.xml"))
}

pub fn with_legacy_layer(folder: &Path, settings: &str) -> Result<Config, ConfigError> {
    let layer =
        format!(r#"<TransportLayer type="TPTP_CCTL"><Configuration>{settings}</Configuration></TransportLayer>"#);
    load(
        folder,
        &format!("<AgentControllerConfiguration><Connection>{layer}</Connection></AgentControllerConfiguration>"),
    )
}

const SECURED: &str =
    "<SecurityEnabled>true</SecurityEnabled><Certificate>c</Certificate><PrivateKey>k</PrivateKey><Users>u</Users>";

#[test]
fn a_file_as_the_workbench_writes_it_gives_ports_variables_and_aliases() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir_all(folder.path().join("plug ins/profiler/config")).unwrap();
    let plugin = r#"<PluginConfiguration><AgentControllerEnvironment>
        <Variable name="JARS" position="append" value="%BASE%/c.jar"/></AgentControllerEnvironment></PluginConfiguration>"#;
    fs::write(folder.path().join("plug ins/profiler/config/pluginconfig.xml"), plugin).unwrap();
    let xml = r#"<?xml version="1.0" encoding="UTF-8"?>
<AgentControllerConfiguration>
	<AgentControllerEnvironment configuration="default">
		<Variable name="BASE" position="replace" value="/opt/my apps"/>
		<Variable name="JARS" position="append" value="%BASE%/b.jar"/>
		<Variable name="JARS" position="prepend" value="100% a.jar"/>
	</AgentControllerEnvironment>
	<ApplicationAliases>
		<Application configuration="default" executable="java.exe" location="%NEVER_SET%" path="%BASE%/bin/java"/>
	</ApplicationAliases>
	<Plugin path="plug ins"/>
	<Connection name="Dev">
		<TransportLayer loadlib="socketTL" type="TPTP_SOCKET"><Configuration><Port> 20006 </Port></Configuration></TransportLayer>
	</Connection>
</AgentControllerConfiguration>"#;
    for xml in [xml.to_owned(), format!("\u{feff}{}", xml.replace('\n', "\r\n"))] {
        let config = load(folder.path(), &xml).unwrap();
        assert_eq!((config.port, config.file_port, config.later_protocol_port), (10002, 10005, Some(20006)));
        assert_eq!(config.environment.get("JARS").unwrap(), "100% a.jar:/opt/my apps/b.jar:/opt/my apps/c.jar");
        assert_eq!(config.aliases["java.exe"].path, Path::new("/opt/my apps/bin/java"));
        assert_eq!(config.aliases["java.exe"].location, Path::new(""));
        assert!(!config.hosts.admit_other_hosts());
    }
    let layer =
        "<Port>1</Port><SecuredPort>2</SecuredPort><FilePort>3</FilePort><IsDataMultiplexed>TRUE</IsDataMultiplexed>";
    let config = with_legacy_layer(folder.path(), layer).unwrap();
    assert_eq!((config.port, config.secure_port, config.file_port, config.multiplexed), (1, 2, 3, true));
}

#[test]
fn the_first_host_rule_that_matches_decides() {
    let folder = tempfile::tempdir().unwrap();
    let rules = r#"<Hosts><Deny host="192.0.2.7"/><Allow net="192.0.2.0" mask="255.255.255.0"/>
        <Allow type="CUSTOM" list="198.51.100.1, 198.51.100.2"/><Allow type="LOCAL"/></Hosts>"#;
    let hosts = with_legacy_layer(folder.path(), &format!("{SECURED}{rules}")).unwrap().hosts;
    for (peer, admitted) in [("192.0.2.7", false), ("192.0.2.8", true), ("198.51.100.2", true), ("198.51.100.3", false)]
    {
        assert_eq!(hosts.admit(peer.parse().unwrap(), false), admitted, "{peer}");
    }
    assert!(hosts.admit([127, 0, 0, 1].into(), true));
}

#[test]
fn an_open_or_unreadable_configuration_is_refused_with_its_cause() {
    let folder = tempfile::tempdir().unwrap();
    for (settings, cause) in [
        (r#"<Hosts><Allow host="ALL"/></Hosts>"#, "with no login. In the TPTP_CCTL layer"),
        (r#"<Hosts><Allow type="CUSTOM" list="192.0.2.1"/></Hosts>"#, "SSH tunnel"),
        (r#"<Hosts><Allow net="127.0.0.0" mask="0.0.0.0"/></Hosts>"#, "with no login"),
        (r#"<Hosts><Allow net="192.0.2.0"/></Hosts>"#, "line 1: a net needs a mask"),
        ("<Hosts><Permit/></Hosts>", "<Permit> is not a host rule"),
        ("<SecurityEnabled>true</SecurityEnabled>", "with no <Certificate>"),
        ("<SecurityEnabled>yes</SecurityEnabled>", "neither true nor false"),
        ("<Port>70000</Port>", "\"70000\" is not a port"),
    ] {
        let error = with_legacy_layer(folder.path(), settings).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
