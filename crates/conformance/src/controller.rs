//! What a controller must do with no agent at all.

use anyhow::{Context, Result, bail, ensure};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tptp_protocol::wire::{self, Body, Launch};

use crate::{Report, Target};

const GROUP: &str = "controller";
const REAL_MESSAGES: &str = include_str!("../../tptp-protocol/tests/wire/commands.json");
/// The real client's messages that change nothing, with the tags that may answer each.
const QUERIES: [(&str, &[u32]); 6] = [
    ("query_process_list", &[0x21]),
    ("query_agent_list", &[0x22]),
    ("query_agent_details", &[0x28]),
    ("agent_query_state", &[0x2c, 0x2d]),
    ("get_property_list", &[0x2a]),
    ("manage_file", &[0x70]),
];

/// Returns whether the controller can be reached at all.
pub async fn check(target: &Target, report: &mut Report) -> bool {
    if !report.add(GROUP, "speaks first, with a greeting", target.connect().await.map(drop).map_err(Into::into)) {
        return false;
    }
    report.add(GROUP, "answers the real client's queries, with their contexts", replay(target, usize::MAX).await);
    report.add(GROUP, "answers them when they come in pieces", replay(target, 7).await);
    report.add(GROUP, "answers two commands of one message", two_commands(target).await);
    report.add(GROUP, "states a version of 4.1 or more", version(target).await);
    let claim = "has a file server that answers the step before a launch";
    match target.credentials {
        Some(_) => report.skip(GROUP, claim, "not checked over TLS"),
        None => _ = report.add(GROUP, claim, file_server(target).await),
    }
    report.add(GROUP, "refuses a missing program with RAC002", missing_program(target).await);
    true
}

fn real_message(name: &str) -> Result<Vec<u8>> {
    let cases: Vec<serde_json::Value> = serde_json::from_str(REAL_MESSAGES)?;
    let hex =
        cases.iter().find(|case| case["name"] == name).and_then(|case| case["hex"].as_str()).context("no such case")?;
    (0..hex.len()).step_by(2).map(|at| Ok(u8::from_str_radix(&hex[at..at + 2], 16)?)).collect()
}

async fn ask(target: &Target, name: &str, piece_len: usize) -> Result<Body> {
    let bytes = real_message(name)?;
    let (commands, _) = wire::decode(&bytes)?.context("the case is cut short")?;
    let mut client = target.connect().await?;
    for piece in bytes.chunks(piece_len) {
        client.send_bytes(piece).await?;
        tokio::time::sleep(std::time::Duration::from_millis(2)).await;
    }
    client.reply(commands[0].context).await.context(name.to_owned())
}

async fn replay(target: &Target, piece_len: usize) -> Result<()> {
    for (name, tags) in QUERIES {
        let tag = ask(target, name, piece_len).await?.tag();
        ensure!(tags.contains(&tag), "{name} was answered with command {tag:#x}");
    }
    Ok(())
}

async fn two_commands(target: &Target) -> Result<()> {
    let mut client = target.connect().await?;
    client.send_bytes(&wire::encode(&[1, 2].map(|context| Body::QueryProcessList.with_context(context)))).await?;
    client.reply(1).await?;
    client.reply(2).await?;
    Ok(())
}

async fn version(target: &Target) -> Result<()> {
    let Body::PropertyList { properties } = ask(target, "get_property_list", usize::MAX).await? else {
        bail!("no property list")
    };
    let version = &properties.first().context("the list is empty, which hangs a launch")?.value;
    let numbers: Result<Vec<u32>, _> = version.split('.').map(str::parse).collect();
    ensure!(numbers.is_ok_and(|numbers| numbers >= vec![4, 1]), "it states {version:?}");
    Ok(())
}

async fn file_server(target: &Target) -> Result<()> {
    let mut client = target.connect().await?;
    let Body::ResourceLocation { port, .. } =
        client.request(Body::ManageFile { operation: 2, file: String::new() }).await?
    else {
        bail!("it names no port")
    };
    let host = target.address.rsplit_once(':').context("the address has no port")?.0;
    let listener = client.listen().await?;
    let console = listener.local_addr()?;
    let console_ip = console.ip().to_string();
    let exchange = async {
        let mut socket = TcpStream::connect(format!("{host}:{port}")).await?;
        let name = "org.eclipse.hyades.internal.execution.core.file.dynamic.DetermineServerReachCommand";
        socket.write_all(&[&(-(name.len() as i32)).to_be_bytes(), name.as_bytes()].concat()).await?;
        let mut directive = vec![0; socket.read_u32().await?.min(1000) as usize];
        socket.read_exact(&mut directive).await?;
        ensure!(directive.ends_with(b"$EndControlDirective"), "it asks for the client's classes");
        let (len, port) = ((console_ip.len() as u32).to_be_bytes(), u32::from(console.port()).to_be_bytes());
        socket.write_all(&[&len, console_ip.as_bytes(), &port].concat()).await?;
        ensure!(socket.read_u8().await? <= 1, "its answer is neither 0 nor 1");
        Ok(())
    };
    tokio::time::timeout(target.patience, exchange).await?
}

async fn missing_program(target: &Target) -> Result<()> {
    let launch = Launch { executable: "conformance-no-such-program".into(), ..Launch::default() };
    match target.connect().await?.request(Body::LaunchProcess { launch }).await? {
        Body::Error { id, .. } if id == "RAC002" => Ok(()),
        other => bail!("it answered {other:?}"),
    }
}
