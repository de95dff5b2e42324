use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::thread::JoinHandle;
use std::time::SystemTime;

use base64::prelude::{BASE64_STANDARD, Engine};
use jpi_report::push::Pusher;
use serde_json::{Value, json};

use crate::exports::pprof_top;
use crate::trace::Trace;

/// Answers one request with each status. Gives its address, and later each request's head and body.
fn server(statuses: &'static [u16]) -> (String, JoinHandle<Vec<(String, Value)>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let answer = move |status| {
        let (mut stream, mut head) = (BufReader::new(listener.accept().unwrap().0), String::new());
        while stream.read_line(&mut head).unwrap() > 2 {}
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap().parse().unwrap();
        let body = serde_json::from_reader(stream.by_ref().take(length)).unwrap();
        write!(stream.get_mut(), "HTTP/1.1 {status} X\r\ncontent-length: 4\r\nconnection: close\r\n\r\nbusy").unwrap();
        (head, body)
    };
    (address, std::thread::spawn(move || statuses.iter().map(answer).collect()))
}

#[test]
fn each_push_carries_what_was_not_delivered_yet() {
    let (address, requests) = server(&[200, 503, 200]);
    let mut pusher =
        Pusher::new(&format!("http://me:secret@{address}/"), &["env=test".into()], Some("t1".into())).unwrap();
    let (mut trace, now) = (Trace::new(), SystemTime::now());
    let outcomes = [1000, 200, 30]
        .map(|ns| pusher.push_gain(&trace.call("T.f", ns).profile(), now..now).map_err(|e| e.to_string()));
    assert_eq!(outcomes, [Ok(()), Err("127.0.0.1 refused the profile with status 503: busy".into()), Ok(())]);

    let requests = requests.join().unwrap();
    let (head, body) = &requests[2];
    assert!(head.starts_with("POST /push.v1.PusherService/Push HTTP/1.1\r\n"), "{head}");
    for header in ["content-type: application/json", "x-scope-orgid: t1", "authorization: Basic bWU6c2VjcmV0"] {
        assert!(head.contains(header), "{head}");
    }
    let labels = [("__delta__", "false"), ("__name__", "wall"), ("env", "test"), ("service_name", "shop.Main")];
    assert_eq!(body["series"][0]["labels"], json!(labels.map(|(name, value)| json!({"name": name, "value": value}))));
    let profile = BASE64_STANDARD.decode(body["series"][0]["samples"][0]["rawProfile"].as_str().unwrap()).unwrap();
    if let Some(top) = pprof_top(&profile, "wall", "ns") {
        assert_eq!(top, [("T.f()".into(), "230ns".into())]);
    }
}

#[test]
fn bad_settings_are_refused_before_anything_is_sent() {
    let error = |url, label: &str| Pusher::new(url, &[label.into()], None).err().unwrap().to_string();
    assert!(error("127.0.0.1:1", "a=b").contains("must look like"));
    assert!(error("http://127.0.0.1:1", "a b").contains("not a label"));
}

#[test]
fn an_https_url_begins_a_tls_handshake() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let pusher = Pusher::new(&format!("https://{}", listener.local_addr().unwrap()), &[], None).unwrap();
    let pushing = std::thread::spawn(move || {
        let now = SystemTime::now();
        pusher.push(&crate::trace::shop().profile(), now..now).unwrap_err()
    });
    let mut record = [0; 2];
    listener.accept().unwrap().0.read_exact(&mut record).unwrap();
    assert_eq!(record, [22, 3]);
    pushing.join().unwrap();
}
