//! Input past the limits in `docs/limits.md` is refused in a few words, within 1 GB of memory and 20 s of CPU time.

use std::io::Write;

use testkit::{Finished, Jpi, finish};

use crate::{jpi, shell};

const CONFIG: &str = "JPI_CONTROLLER_SOCKET=$PWD/private/socket jpi controller --port 0 --config FILE";
const LAUNCH: &str = "jpi run --launch FILE";
const PROBE: &str = "jpi instrument -o out --probe FILE";
const LINE_BY_LINE: [&str; 4] = [
    "jpi convert in.trcbin out.trcxml --aggregate --filters FILE",
    "jpi run --rules FILE -- java",
    r#"java "-agentpath:$(jpi agent-path)=JPIAgent:server=standalone,filters=FILE;CGProf" Busy"#,
    r#"java "-agentpath:$(jpi agent-path)=JPIAgent:server=standalone,profile=FILE;CGProf" Busy"#,
];
const TRACE: &str = "jpi convert FILE out.trcbin";
const SESSION: &str = r#"<H:TRCAgent xmlns:H="http://www.eclipse.org/hyades/models/hierarchy.xmi"><process>"#;

fn capped(jpi: &Jpi, command: &str, file: &str) -> Finished {
    finish(&mut shell(jpi, &[], &format!("ulimit -v 1000000 -t 20; {}", command.replace("FILE", file))))
}

#[track_caller]
fn assert_refused(jpi: &Jpi, command: &str, file: &str, cause: &str) {
    let Finished { status, stderr, .. } = capped(jpi, command, file);
    let is_brief = stderr.lines().count() == 1 && stderr.len() < 500;
    let is_clear = stderr.contains(file) && stderr.contains(cause);
    assert!(status.code() == Some(1) && is_brief && is_clear, "{command} on {file}: {status} {stderr:.600}");
}

fn write<'a>(jpi: &Jpi, name: &'a str, content: impl AsRef<[u8]>) -> &'a str {
    std::fs::write(jpi.path(name), content).unwrap();
    name
}

/// A few megabytes that unpack to `head` and 4 GiB of `unit`.
fn packed(head: &str, unit: &str) -> Vec<u8> {
    let gzip = |text: &str| {
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
        gzip.write_all(text.as_bytes()).unwrap();
        gzip.finish().unwrap()
    };
    [gzip(head), gzip(&unit.repeat((1 << 20) / unit.len())).repeat(4096)].concat()
}

#[test]
fn a_wrong_path_is_refused_for_every_kind_of_file() {
    let jpi = jpi();
    std::fs::create_dir(jpi.path("folder")).unwrap();
    let users = "echo secret | jpi controller add-user FILE alice";
    std::os::unix::fs::symlink("/dev/zero", jpi.path("endless")).unwrap();
    for command in LINE_BY_LINE.into_iter().chain([CONFIG, LAUNCH, PROBE, users]) {
        assert_refused(&jpi, command, "endless", "longer than 16 MiB");
        assert_refused(&jpi, command, "folder", "Is a directory");
    }
    assert_refused(&jpi, TRACE, "endless", "not a trace");
    assert_refused(&jpi, TRACE, "folder", "Is a directory");
    write(&jpi, "one-line", "x".repeat(2 << 20));
    LINE_BY_LINE.iter().for_each(|command| assert_refused(&jpi, command, "one-line", "line 1"));
}

#[test]
fn xml_settings_have_limits_on_depth_nodes_and_expansion() {
    let jpi = jpi();
    let entities: String =
        (1..12).map(|n| format!("<!ENTITY e{n} '{}'>", format!("&e{};", n - 1).repeat(10))).collect();
    for (xml, cause) in [
        ("<a>".repeat(50_000) + &"</a>".repeat(50_000), "nest over 64 deep"),
        (format!("<a>{}</a>", "<b/>".repeat(100_000)), "over 100000 XML nodes"),
        (format!("<!DOCTYPE a [<!ENTITY e0 'x'>{entities}]><a>&e11;</a>"), "DOCTYPE"),
    ] {
        let file = write(&jpi, "settings.xml", xml);
        [CONFIG, LAUNCH, PROBE].iter().for_each(|command| assert_refused(&jpi, command, file, cause));
    }
    let doubling = r#"<Variable name="A" value="x%A%%A%"/>"#.repeat(60);
    let xml = format!(
        "<AgentControllerConfiguration><AgentControllerEnvironment>{doubling}</AgentControllerEnvironment></AgentControllerConfiguration>"
    );
    assert_refused(&jpi, CONFIG, write(&jpi, "doubling.xml", xml), "expands to over 128 KiB");
}

#[test]
fn traces_have_limits_however_small_they_are_packed() {
    let jpi = jpi();
    let kinds: String = (0..100_000).map(|n| format!("<a{n}/>")).collect();
    for (content, cause) in [
        (b"0TBF\x01\0\x01\0\x0c\0\0\0\xe9\x03\xff\xff\xff\x7f".to_vec(), "longer than 16 MiB"),
        (packed("<TRACE><option key='", "x"), "longer than 16 MiB"),
        (packed("<TRACE>", "<elementThatIsNeverClosed>"), "longer than 16 MiB"),
        (packed(SESSION, "x"), "longer than 16 MiB"),
        (packed(SESSION, "<a>"), "nest over 32 deep"),
        (format!("{SESSION}{kinds}").into(), "over 100 kinds"),
    ] {
        assert_refused(&jpi, TRACE, write(&jpi, "hostile", content), cause);
    }
}
