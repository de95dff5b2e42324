//! Filters, agent lines and options files, as users write them.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use tptp_protocol::filter::Filters;
use tptp_protocol::options::{AgentLine, CallOptions, Server, Settings, escape};
use tptp_protocol::text::{read, wildcard_match};
use tptp_protocol::trace::Format;

fn filters(text: &str) -> Filters {
    text.parse().unwrap()
}

fn patterns(include: &[&str], exclude: &[&str]) -> Filters {
    let owned = |patterns: &[&str]| patterns.iter().map(|&pattern| pattern.to_owned()).collect::<Vec<_>>();
    Filters::default().with_patterns(&owned(include), &owned(exclude))
}

#[test]
fn the_first_matching_rule_decides_and_no_match_includes() {
    let filters = filters(
        "a.Cache get* EXCLUDE\na.* * INCLUDE\nb/C -init- EXCLUDE\norg.eclipse* * EXCLUDE\n*Test *Slow* EXCLUDE",
    );
    for (class, method, included) in [
        ("a.Cache", "getSize", false),
        ("a.Cache", "put", true),
        ("b.C", "<init>", false),
        ("b.C", "run", true),
        ("org.eclipselink.X", "run", false),
        ("Org.eclipse.X", "run", true),
        ("c.ShopTest", "isSlowToday", false),
    ] {
        assert_eq!(filters.includes(class, method), included, "{class}.{method}");
    }
}

#[test]
fn excluding_java_excludes_jdk_unless_a_rule_names_it() {
    for (text, included) in [
        ("java.* * EXCLUDE", false),
        ("java* * EXCLUDE", false),
        ("java.util.* * EXCLUDE", true),
        ("java.* * EXCLUDE\njdk.jfr.* * EXCLUDE", true),
        ("", false),
    ] {
        assert_eq!(filters(text).for_class("jdk.internal.X", true).includes("f"), included, "{text}");
    }
}

#[test]
fn patterns_narrow_to_the_application_or_add_the_jdk() {
    let classes = [("a.B", false), ("a.B$C", false), ("ab.D", false), ("java.util.List", true)];
    for (include, exclude, expected) in [
        (&[][..], &[][..], [true, true, true, false]),
        (&["a"], &[], [true, true, false, false]),
        (&["a.B"], &["*$C"], [true, false, false, false]),
        (&["java.util"], &["ab"], [true, true, false, true]),
        (&["java.util.*", "ab.*"], &[], [false, false, true, true]),
        (&["*"], &["a.B#f"], [false, true, true, true]),
    ] {
        let filters = patterns(include, exclude);
        let found = classes.map(|(class, is_jdk)| filters.for_class(class, is_jdk).includes("f"));
        assert_eq!(found, expected, "{include:?} {exclude:?}");
    }
}

#[test]
fn a_file_means_the_same_however_it_was_saved() {
    let clean = "a.* * INCLUDE\n* * EXCLUDE\n";
    let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [
        "\u{feff}a.* * INCLUDE\r\n* * EXCLUDE".as_bytes(),
        b"a.*\t*\tinclude\r* * Exclude\r",
        b"\n# ours\n  a.*   * INCLUDE  # why\n\n* * EXCLUDE \n\n",
        &utf16,
    ] {
        assert_eq!(filters(&read(saved).unwrap()), filters(clean), "{saved:?}");
    }
}

#[test]
fn an_xml_file_is_read_in_the_encoding_that_it_declares() {
    let text = read(&b"\n<?xml version='1.0' encoding='ISO-8859-1'?><caf\xe9/>"[..]).unwrap();
    assert!(text.ends_with("<caf\u{e9}/>"), "{text}");
}

#[test]
fn an_options_file_may_have_comments_after_values_and_brings_few_warnings() {
    let mut settings = Settings { calls: Some(CallOptions::default()), ..Settings::default() };
    let warnings = settings.read_options_file(&format!("CPU_TIME = true  # why\n{}", "A = b\n".repeat(500))).unwrap();
    assert!(settings.calls.unwrap().cpu_time);
    assert_eq!(warnings[9..], ["line 11: ignoring the unknown option `A`", "and 490 more"]);
}

#[test]
fn lines_that_users_typed_parse() {
    let line = AgentLine::parse("JPIAgent;CGProf").unwrap();
    assert_eq!((line.server, line.settings.calls), (Server::Controlled, Some(CallOptions::default())));

    let line = AgentLine::parse(r#""jpiagent:Server=Standalone,file=C:\a=b.trcbin;CGProf:execdetails=TRUE;""#).unwrap();
    assert_eq!(line.output(), (r"C:\a=b.trcbin".into(), Format::Binary));
    assert!(line.server == Server::Standalone && line.settings.calls.unwrap().exec_details);
}

/// By trying every split.
fn matches_slowly(pattern: &[u8], text: &[u8]) -> bool {
    match pattern {
        [] => text.is_empty(),
        [b'*', rest @ ..] => (0..=text.len()).any(|skipped| matches_slowly(rest, &text[skipped..])),
        [first, rest @ ..] => text.first() == Some(first) && matches_slowly(rest, &text[1..]),
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), cases: 1000, failure_persistence: None, ..Config::default() })]

    #[test]
    fn wildcards_match_as_a_plain_search_would(pattern in "[ab*]{0,6}", text in "[ab]{0,8}") {
        prop_assert_eq!(wildcard_match(&pattern, &text), matches_slowly(pattern.as_bytes(), text.as_bytes()));
    }

    #[test]
    fn any_value_survives_an_escaped_line(value in "[ ,;=:%'\"é\u{a0}\na-c]{1,12}") {
        let line = AgentLine::parse(&format!("JPIAgent:encoding=url,file={};CGProf", escape(&value))).unwrap();
        prop_assert_eq!(line.file, Some(value.into()));
    }

    #[test]
    fn an_error_in_a_file_is_one_line_that_names_a_line_of_it(text in "[ -~\n\r\t]{0,80}") {
        let options = Settings::default().read_options_file(&text).err().map(|error| error.to_string());
        for message in options.into_iter().chain(text.parse::<Filters>().err().map(|error| error.to_string())) {
            prop_assert!(message.starts_with("line ") && !message.contains(['\n', '\r']), "{}", message);
        }
    }
}
