//! No agent line makes its parser panic, and any value survives escaping.
#![no_main]

use tptp_protocol::options::{AgentLine, escape};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = AgentLine::parse(text).map(|line| line.output());
    let line = format!("JPIAgent:encoding=url,server=standalone,file=/{};CGProf", escape(text));
    assert_eq!(AgentLine::parse(&line).unwrap().file, Some(format!("/{text}").into()));
});
