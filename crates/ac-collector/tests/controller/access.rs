use std::time::Duration;

use ac_collector::client::{Client, Credentials};
use ac_collector::controller::{self, Config, Controller, StartError};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tptp_protocol::wire::{self, Body};

use crate::fixture::{PATIENCE, Running, secure, socket_in};

/// Everything that the controller says before it closes the connection.
async fn answer(port: u16, request: &[u8]) -> Vec<u8> {
    let mut socket = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
    socket.write_all(request).await.unwrap();
    let mut answer = Vec::new();
    let _reset = tokio::time::timeout(PATIENCE, socket.read_to_end(&mut answer)).await.expect("the connection closes");
    answer
}

#[tokio::test]
async fn foreign_bytes_are_dropped_on_every_port_even_with_a_command_behind_them() {
    let controller = Running::start(|_, _| {});
    let command = wire::encode(&[Body::QueryProcessList.with_context(1)]);
    let greeting = wire::encode(&[Body::AuthenticationSuccessful { key: String::new() }.with_context(0)]);
    let mut oversized = command.clone();
    oversized[16] = 0x7f;
    for port in [controller.ports.control, controller.ports.files, controller.ports.later_protocol.unwrap()] {
        for start in [&b"POST / HTTP/1.1\r\n\r\n"[..], &oversized] {
            let answer = answer(port, &[start, &command].concat()).await;
            assert!(answer.is_empty() || answer == greeting, "{answer:?}");
        }
    }
    assert_eq!(controller.client().await.agents().await.unwrap(), []);
}

#[tokio::test]
async fn a_secure_controller_serves_nothing_without_tls_and_the_right_password() {
    let controller = Running::start(|config, folder| {
        secure(config, folder);
        config.limits.handshake = Duration::from_secs(2);
    });
    let plain = answer(controller.ports.control, &wire::encode(&[Body::QueryProcessList.with_context(1)])).await;
    let redirect = Body::ServerSecurityInfo { flag: 1, port: controller.ports.secure.unwrap().into() };
    assert_eq!(plain, wire::encode(&[redirect.with_context(0)]));
    assert_eq!(answer(controller.ports.secure.unwrap(), b"").await, b"", "a silent peer is dropped");

    let good = controller.credentials.clone().unwrap();
    for bad in [Credentials { password: "wrong".into(), ..good.clone() }, Credentials { user: "bob".into(), ..good }] {
        let error = Client::connect(&controller.address(), Some(&bad), PATIENCE).await.err().unwrap();
        assert_eq!(error.to_string(), "the controller refused the login");
    }
    assert_eq!(controller.client().await.agents().await.unwrap(), []);
}

#[tokio::test]
async fn a_user_who_is_added_can_log_in_at_once_and_the_file_holds_no_password() {
    let controller = Running::start(secure);
    let users = controller.folder.path().join("users");
    controller::add_user(&users, "bob", "grüß: dich").unwrap();
    assert!(!std::fs::read_to_string(&users).unwrap().contains("dich"));
    let bob =
        Credentials { user: "bob".into(), password: "grüß: dich".into(), ..controller.credentials.clone().unwrap() };
    Client::connect(&controller.address(), Some(&bob), PATIENCE).await.unwrap();
    controller.client().await;
}

#[tokio::test]
async fn connections_past_the_limit_are_refused() {
    let controller = Running::start(|config, _| config.limits.connections = 1);
    let mut first = controller.client().await;
    assert_eq!(answer(controller.ports.control, b"").await, b"");
    assert_eq!(first.agents().await.unwrap(), []);
}

#[tokio::test]
async fn a_host_rule_is_enforced() {
    let controller = Running::start(|config, folder| {
        *config =
            crate::config::with_legacy_layer(folder, r#"<Hosts><Deny host="127.0.0.1"/><Allow host="LOCAL"/></Hosts>"#)
                .unwrap();
    });
    assert_eq!(answer(controller.ports.control, b"").await, b"");
}

#[tokio::test]
async fn the_socket_is_neither_taken_over_nor_put_where_others_can_write() {
    use std::os::unix::fs::PermissionsExt;
    let running = Running::start(|_, _| {});
    let on = |socket| {
        Controller::bind(Config { socket, port: 0, file_port: 0, later_protocol_port: None, ..Config::default() })
    };
    assert!(matches!(on(socket_in(&running.folder)).await, Err(StartError::AlreadyRunning(_))));

    let open = tempfile::tempdir().unwrap();
    std::fs::set_permissions(open.path(), PermissionsExt::from_mode(0o777)).unwrap();
    assert!(on(socket_in(&open)).await.err().unwrap().to_string().contains("other users can write"));
}

#[tokio::test]
async fn files_are_served_only_inside_the_roots_and_while_the_peer_is_logged_in() {
    let controller = Running::start(|config, folder| config.file_roots = vec![folder.join("root")]);
    let folder = controller.folder.path();
    std::fs::create_dir(folder.join("root")).unwrap();
    std::fs::write(folder.join("root/inside"), "served").unwrap();
    std::fs::write(folder.join("outside"), "served").unwrap();
    std::os::unix::fs::symlink(folder, folder.join("root/up")).unwrap();
    std::os::unix::fs::symlink(folder.join("outside"), folder.join("root/link")).unwrap();
    let is_served = async |path: &str| {
        let name = "org.eclipse.hyades.internal.execution.core.file.dynamic.GetFileCommand";
        let [negated, one, len] = [-(name.len() as i32), 1, path.len() as i32].map(i32::to_be_bytes);
        let request = [&negated, name.as_bytes(), &one, &one, &len, path.as_bytes(), &[0; 8]].concat();
        answer(controller.ports.files, &request).await.ends_with(b"served")
    };
    assert!(!is_served("inside").await);
    let mut client = controller.client().await;
    client.agents().await.unwrap();
    let absolute = |name| folder.join(name).display().to_string();
    for (path, served) in [
        ("inside", true),
        (&absolute("root/inside"), true),
        (&absolute("outside"), false),
        (&absolute("root/../outside"), false),
        ("../outside", false),
        ("up/outside", false),
        ("link", false),
    ] {
        assert_eq!(is_served(path).await, served, "{path}");
    }
}
