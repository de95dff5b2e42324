use std::time::Duration;

use ac_collector::client::Client;
use ac_collector::controller::Config;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tptp_protocol::wire::{Body, Launch};

use crate::fixture::{Running, socket_in};

fn shell(script: &str) -> Launch {
    Launch { executable: "sh".into(), arguments: format!("-c '{script}'"), ..Launch::default() }
}

async fn with_console(client: &mut Client, launch: Launch) -> (u32, TcpStream) {
    let listener = client.listen().await.unwrap();
    let console_port = listener.local_addr().unwrap().port().into();
    let pid = client.launch(Launch { console_port, ..launch }).await.unwrap();
    (pid, listener.accept().await.unwrap().0)
}

async fn all_of(mut console: TcpStream) -> String {
    let mut text = String::new();
    console.read_to_string(&mut text).await.unwrap();
    text
}

async fn expect_exit(client: &mut Client, pid: u32) {
    client.wait_for(|event| *event == Body::ProcessExited { pid }).await.unwrap();
}

#[tokio::test]
async fn a_program_gets_its_alias_arguments_variables_directory_and_console() {
    let controller = Running::start(|config, folder| {
        let xml = r#"<AgentControllerConfiguration>
            <AgentControllerEnvironment><Variable name="CLASSPATH" value="base"/></AgentControllerEnvironment>
            <ApplicationAliases><Application executable="shell.exe" path="/bin/sh" location="/usr">
                <Variable name="CLASSPATH" position="append" value="alias"/>
            </Application></ApplicationAliases></AgentControllerConfiguration>"#;
        std::fs::write(folder.join("serviceconfig.xml"), xml).unwrap();
        *config = Config::load(&folder.join("serviceconfig.xml")).unwrap();
    });
    let mut client = controller.client().await;
    let launch = Launch {
        executable: "shell.exe".into(),
        arguments: r#"-c 'read line; echo "$line|$0|$A|$CLASSPATH|$PWD"; echo $JPI_CONTROLLER_SOCKET >&2' "a b;c""#
            .into(),
        environment: ["A=grüß=€", "CLASSPATH=one", "CLASSPATH=two"].map(String::from).into(),
        ..Launch::default()
    };
    let (pid, mut console) = with_console(&mut client, launch).await;
    console.write_all(b"typed\n").await.unwrap();
    let socket = socket_in(&controller.folder);
    assert_eq!(all_of(console).await, format!("typed|a b;c|grüß=€|one:two:base:alias|/usr\n{}\n", socket.display()));
    expect_exit(&mut client, pid).await;
}

#[tokio::test]
async fn a_failed_launch_names_its_cause() {
    let controller = Running::start(|_, _| {});
    let mut client = controller.client().await;
    for (launch, cause) in [
        (Launch { executable: "/no/such".into(), ..Launch::default() }, "No such file"),
        (Launch { directory: "/no/such".into(), ..shell("true") }, "working directory \"/no/such\""),
        (Launch { arguments: "\"open".into(), ..shell("") }, "never close"),
    ] {
        let error = client.launch(launch).await.unwrap_err().to_string();
        assert!(error.starts_with("RAC002") && error.contains(cause), "{error}");
    }
    let strict = Running::start(|config, _| config.aliases_only = true);
    let error = strict.client().await.launch(shell("true")).await.unwrap_err().to_string();
    assert!(error.contains("launchAliasesOnly"), "{error}");
}

#[tokio::test]
async fn kill_ends_even_a_program_that_ignores_sigterm_and_no_stranger() {
    let controller = Running::start(|config, _| config.limits.kill = Duration::from_millis(200));
    let mut client = controller.client().await;
    let (pid, mut console) = with_console(&mut client, shell("trap \"\" TERM; echo; read line")).await;
    console.read_u8().await.unwrap();
    client.send(Body::KillProcess { pid }).await.unwrap();
    all_of(console).await;
    expect_exit(&mut client, pid).await;

    let mut stranger = std::process::Command::new("cat").stdin(std::process::Stdio::piped()).spawn().unwrap();
    let answer = client.request(Body::KillProcess { pid: stranger.id() }).await.unwrap();
    assert!(matches!(answer, Body::Error { text, .. } if text == "no such process"));
    assert!(stranger.wait().unwrap().success());
}

#[tokio::test]
async fn a_console_that_nobody_reads_does_not_hang_the_program() {
    let controller = Running::start(|config, _| config.limits.stall = Duration::from_millis(500));
    let mut client = controller.client().await;
    let (pid, _unread) = with_console(&mut client, shell("head -c 100000000 /dev/zero")).await;
    expect_exit(&mut client, pid).await;
}

#[tokio::test]
async fn the_exit_is_reported_though_a_child_keeps_the_console_open() {
    let controller = Running::start(|_, _| {});
    let mut client = controller.client().await;
    let (pid, console) = with_console(&mut client, shell("exec 3<&0; cat <&3 & seq 100000")).await;
    assert_eq!(all_of(console).await.lines().count(), 100_000);
    expect_exit(&mut client, pid).await;
}
