//! A rules file is refused, or each rule's own text gives the same limit again.
#![no_main]

use tptp_protocol::rules::parse;

libfuzzer_sys::fuzz_target!(|text: &str| {
    for rule in parse(text).unwrap_or_default() {
        rule.matches_class("com.acme.Cart$Item");
        assert_eq!(parse(&rule.text).unwrap()[0].limit, rule.limit);
    }
});
