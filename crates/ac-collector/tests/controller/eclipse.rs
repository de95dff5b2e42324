//! Eclipse's real client against the controller.

use std::fs;

use testkit::Eclipse;

use crate::fixture::{Running, Scripted, pattern, secure};

/// Whether the client finished, and the events that it printed.
fn drive(eclipse: &Eclipse, controller: &Running, arguments: &[&str]) -> (bool, String) {
    let mut client = eclipse.driver("LegacyClient");
    client.current_dir(controller.folder.path()).arg(controller.ports.control.to_string()).args(arguments);
    if let Some(credentials) = &controller.credentials {
        client.arg("--tls").arg(&credentials.trusted).args([&credentials.user, &credentials.password]);
    }
    let output = client.output().unwrap();
    (output.status.success(), String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned())
}

#[tokio::test]
async fn it_pauses_resumes_and_gets_every_byte_in_the_agents_own_buffers() {
    let Some(eclipse) = Eclipse::find() else { return };
    let controller = Running::start(|_, _| {});
    let _agent = Scripted::start(&controller.folder);
    let pid = controller.client_of_agent().await.1.pid.to_string();
    let options = ["--out", "trace", "--command", "SEND 20000000", "--pause", "100", "--detach-after", "100"];
    let (done, events) = drive(&eclipse, &controller, &[&["attach", &pid][..], &options].concat());
    assert!(done && events.contains("largest-buffer=70001"), "{events}");
    let trace = fs::read(controller.folder.path().join("trace")).unwrap();
    assert!(trace == [&b"<"[..], &pattern(20_000_000), b"<>"].concat(), "{} bytes", trace.len());
}

#[tokio::test]
async fn it_logs_in_over_tls_and_gets_multiplexed_data() {
    let Some(eclipse) = Eclipse::find() else { return };
    let mut controller = Running::start(secure);
    let _agent = Scripted::start(&controller.folder);
    let pid = controller.client_of_agent().await.1.pid.to_string();
    let options =
        ["--multiplexed", "--out", "trace", "--command", "SEND 2000000", "--expect", "2000001", "--detach-after", "0"];
    let (done, events) = drive(&eclipse, &controller, &[&["attach", &pid][..], &options].concat());
    assert!(
        done && events.contains("tls-required password=true") && events.contains("largest-buffer=70001"),
        "{events}"
    );
    let trace = fs::read(controller.folder.path().join("trace")).unwrap();
    assert!(trace == [&b"<"[..], &pattern(2_000_000)].concat(), "{} bytes", trace.len());

    controller.credentials.as_mut().unwrap().password = "wrong".into();
    let (done, events) = drive(&eclipse, &controller, &["list"]);
    assert!(!done && !events.contains("process pid"), "{events}");
}

#[tokio::test]
async fn it_keeps_its_place_among_many_small_multiplexed_messages() {
    let Some(eclipse) = Eclipse::find() else { return };
    let controller = Running::start(|config, _| config.multiplexed = true);
    let _agent = Scripted::start(&controller.folder);
    let pid = controller.client_of_agent().await.1.pid.to_string();
    let options = [
        "--multiplexed",
        "--out",
        "trace",
        "--command",
        "DRIP 3000000",
        "--expect",
        "3000001",
        "--detach-after",
        "0",
        "--timeout",
        "20000",
    ];
    let (done, events) = drive(&eclipse, &controller, &[&["attach", &pid][..], &options].concat());
    assert!(done, "{events}");
    let trace = fs::read(controller.folder.path().join("trace")).unwrap();
    assert!(trace == [&b"<"[..], &pattern(3_000_000)].concat(), "{} bytes: {events}", trace.len());
}

#[test]
fn it_puts_gets_and_deletes_files_inside_the_root_only() {
    let Some(eclipse) = Eclipse::find() else { return };
    for tls in [false, true] {
        let controller = Running::start(|config, folder| {
            config.file_roots = vec![folder.join("root")];
            if tls {
                secure(config, folder);
            }
        });
        let path = |name| controller.folder.path().join(name).display().to_string();
        fs::create_dir(path("root")).unwrap();
        fs::write(path("local"), pattern(300_000)).unwrap();
        let transfer = |arguments: &[&str]| {
            let (done, events) = drive(&eclipse, &controller, arguments);
            assert!(done, "{arguments:?}: {events}");
        };
        transfer(&["put", &path("local"), &path("root/a/b")]);
        transfer(&["get", &path("back"), &path("root/a/b")]);
        assert!(fs::read(path("back")).unwrap() == pattern(300_000));
        if tls {
            continue;
        }
        transfer(&["delete", &path("root/a/b")]);
        assert_eq!(fs::read_dir(path("root/a")).unwrap().count(), 0);
        for refused in [["put", &path("local"), &path("escaped")], ["get", &path("stolen"), &path("local")]] {
            let (done, events) = drive(&eclipse, &controller, &refused);
            assert!(!done && events.contains("IOException"), "{events}");
        }
        assert!(!fs::exists(path("escaped")).unwrap());
        assert!(fs::read(path("stolen")).unwrap_or_default().is_empty());
    }
}
