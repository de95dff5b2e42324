//! Times on the command line.

use std::time::Duration;

pub fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    let in_seconds =
        || tptp_protocol::rules::parse_duration(&format!("{text}s")).filter(|_| text.parse::<f64>().is_ok());
    tptp_protocol::rules::parse_duration(text).or_else(in_seconds).ok_or("expected a time such as 500ms, 30s, 5m or 1h")
}

pub fn parse_interval(text: &str) -> Result<Duration, &'static str> {
    Some(parse_duration(text)?).filter(|interval| interval.as_secs() > 0).ok_or("expected 1s or more")
}
