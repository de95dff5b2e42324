use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use nix::sys::signal::Signal;
use serde_json::Value;
use testkit::newest_jdk;

use crate::{Shop, jpi};

/// Stands in for Pyroscope. Gives its URL, and each request's pprof, unpacked.
fn server() -> (String, Receiver<String>) {
    let (listener, (found, profiles)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            let (mut stream, mut head, mut pprof) = (BufReader::new(stream.unwrap()), String::new(), Vec::new());
            while stream.read_line(&mut head).unwrap() > 2 {}
            let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap().parse().unwrap();
            let body: Value = serde_json::from_reader(stream.by_ref().take(length)).unwrap();
            let packed = BASE64_STANDARD.decode(body["series"][0]["samples"][0]["rawProfile"].as_str().unwrap());
            flate2::read::GzDecoder::new(&packed.unwrap()[..]).read_to_end(&mut pprof).unwrap();
            let _ = found.send(String::from_utf8_lossy(&pprof).into_owned());
            write!(stream.get_mut(), "HTTP/1.1 200 OK\r\ncontent-length: 0\r\nconnection: close\r\n\r\n").unwrap();
        }
    });
    (url, profiles)
}

#[test]
fn run_and_attach_push_while_the_program_runs_and_at_its_end() {
    for is_attached in [false, true] {
        let (jpi, (url, profiles)) = (jpi(), server());
        let options = ["--push", &url, "--push-interval", "1s", "-o", "t.trcxml"];
        let mut shop = match is_attached {
            true => Shop::start(&jpi, newest_jdk(), &[]),
            false => Shop::start_with(&mut jpi.run(newest_jdk(), &[&options[..], &["-q"]].concat(), &[])),
        };
        let mut attached = is_attached.then(|| shop.attach(&jpi, &options));
        shop.ask("work 5");
        while !profiles.recv_timeout(Duration::from_secs(120)).unwrap().contains("Shop.price") {}
        shop.ask("other");
        if let Some(attached) = &mut attached {
            attached.signal(Signal::SIGINT);
            assert!(attached.wait().success());
        }
        shop.end();
        assert!(profiles.try_iter().any(|profile| profile.contains("Other.touch")));
    }
}
