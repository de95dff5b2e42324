//! `jpi install`, its scripts, and `jpi run --launch`.

use std::fs;
use std::process::Command;

use testkit::{Eclipse, newest_jdk};

use crate::fixture::*;

/// Whether it succeeded, and its stderr.
fn run(place: &Place, command: &mut Command) -> (bool, String) {
    let output = place.enter(command).env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR")).output().unwrap();
    (output.status.success(), String::from_utf8_lossy(&output.stderr).into_owned())
}

struct Stopper<'a>(&'a Place);

impl Drop for Stopper<'_> {
    fn drop(&mut self) {
        run(self.0, jpi().args(["controller", "stop"]));
    }
}

#[tokio::test]
async fn an_installation_starts_serves_the_older_agent_line_and_stops() {
    let place = Place::new();
    let home = |name: &str| place.path("my home").join(name);
    fs::create_dir_all(home("bin")).unwrap();
    fs::write(home("bin/ACServer"), "TPTP's").unwrap();
    assert!(run(&place, jpi().args(["install", "my home"])).0);
    let config = fs::read_to_string(home("config/serviceconfig.xml")).unwrap();
    let edited = config.replace(">10002<", ">0<").replace(">10005<", ">0<");
    let edited = edited
        .replace("<Connection>", r#"<Connection><TransportLayer type="TPTP_SOCKET"><Port>0</Port></TransportLayer>"#);
    fs::write(home("config/serviceconfig.xml"), &edited).unwrap();
    assert!(run(&place, jpi().args(["install", "my home"])).0);
    assert_eq!(fs::read_to_string(home("config/serviceconfig.xml")).unwrap(), edited);
    assert_eq!(fs::read_to_string(home("bin/ACServer.tptp")).unwrap(), "TPTP's");

    let _stopper = Stopper(&place);
    let (started, log) = run(&place, &mut Command::new(home("bin/ACStart.sh")));
    assert!(started, "{log}");
    let mut java = newest_jdk().java();
    java.arg("-XrunpiAgent:server=enabled").env("LD_LIBRARY_PATH", home("lib"));
    let mut jvm = Jvm::start(place.enter(&mut java));
    let (mut client, agent) = client_of(port_in(&log), jvm.started()).await;
    client.profile(&agent, &[["SETOPTION", "STACK_INFORMATION", "normal"]]).await.unwrap();
    let header = first_data(&mut client).await;
    jvm.fib(20);
    jvm.finish();
    assert_eq!(calls_in(&[header, client.data_to_end().await.unwrap()].concat())["fib"], CALLS);
    assert!(run(&place, &mut Command::new(home("bin/ACStop.sh"))).0);
    assert!(!place.path("agents.sock").exists());

    fs::write(home("config/serviceconfig.xml"), edited.replace("LOCAL", "ALL")).unwrap();
    let (started, log) = run(&place, &mut Command::new(home("bin/ACStart.sh")));
    assert!(!started && log.contains("with no login"), "{log}");
}

#[test]
fn a_client_of_the_later_protocol_is_recognised_and_told_of() {
    use std::io::{Read, Write};
    let place = Place::new();
    let _stopper = Stopper(&place);
    let (_, log) = run(&place, jpi().args(["controller", "--background", "--port", "0"]));
    let mut socket = std::net::TcpStream::connect(("127.0.0.1", port_in(&log))).unwrap();
    socket.write_all(b"\x54\xb6\x74\xde\0\0\0\x01\0\0\0\x06secret").unwrap();
    let _ = socket.read_to_end(&mut Vec::new());
    run(&place, jpi().args(["controller", "stop"]));
    let log = fs::read_to_string(place.path("controller.log")).unwrap();
    assert!(log.contains("it sent 54 b6 74 de 00 00 00 01 00 00 00 06. ") && log.contains("jpi run --launch"), "{log}");
}

#[test]
fn a_launch_file_runs_with_no_eclipse_and_its_trace_imports() {
    let place = Place::new();
    fs::create_dir(place.path("App")).unwrap();
    std::os::unix::fs::symlink(&*CLASSES, place.path("App/bin")).unwrap();
    fs::write(place.path("App/.classpath"), r#"<classpath><classpathentry kind="output" path="bin"/></classpath>"#)
        .unwrap();
    let launch = r#"<launchConfiguration type="org.eclipse.jdt.launching.localJavaApplication">
        <stringAttribute key="org.eclipse.jdt.launching.MAIN_TYPE" value="served.Served"/>
        <stringAttribute key="org.eclipse.jdt.launching.PROJECT_ATTR" value="App"/>
        <stringAttribute key="org.eclipse.jdt.launching.PROGRAM_ARGUMENTS" value="10 &quot;10&quot;"/>
        <booleanAttribute key="org.eclipse.tptp.platform.jvmti.client.ATTR_EXEC_FLOW" value="true"/>
        </launchConfiguration>"#;
    fs::write(place.path("App/Served.launch"), launch).unwrap();
    let arguments = ["run", "--launch", "App/Served.launch", "--exclude", "*Other"];
    let mut command = jpi();
    command.args(arguments).env("JAVA_HOME", "").env("PATH", newest_jdk().home.join("bin"));
    let (succeeded, stderr) = run(&place, &mut command);
    assert!(succeeded, "{stderr}");
    let calls = calls_in_file(&place.path("jpi-1.trcxml"));
    assert_eq!((calls["fib"], calls.get("twice")), (2 * 177, None));
    if let Some(eclipse) = Eclipse::find() {
        assert_eq!(eclipse.load(&place.path("jpi-1.trcxml"))["agent"]["profile_kind"], "EXEC_FLOW");
    }
}
