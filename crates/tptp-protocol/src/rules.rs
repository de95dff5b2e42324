//! Rules files: limits that are checked while a program runs, one a line.
//!
//! ```text
//! Shop.checkout takes over 200 ms then snapshot
//! Report.render allocates over 5 MB
//! Orders.query runs over 50 times
//! Order has over 10,000 live objects
//! ```

use std::time::Duration;

use crate::filter::jvm_method_name;
use crate::text::{numbered_lines, wildcard_match};

const MOST_RULES: usize = 1000;
const JDK_PACKAGES: [&str; 5] = ["java.", "javax.", "jdk.", "sun.", "com.sun."];

type Units = &'static [(&'static str, u64)];
const TIME: Units = &[
    ("ns", 1),
    ("us", 1_000),
    ("µs", 1_000),
    ("ms", 1_000_000),
    ("s", 1_000_000_000),
    ("m", 60_000_000_000),
    ("min", 60_000_000_000),
    ("h", 3_600_000_000_000),
];
const SIZE: Units = &[
    ("b", 1),
    ("bytes", 1),
    ("kb", 1_000),
    ("mb", 1_000_000),
    ("gb", 1_000_000_000),
    ("kib", 1 << 10),
    ("mib", 1 << 20),
    ("gib", 1 << 30),
];

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum RulesError {
    #[error("line {line}: expected {expected}, found `{}`", text.escape_debug())]
    BadRule { line: usize, expected: &'static str, text: String },
    #[error("it holds no rule")]
    Empty,
    #[error("it holds more than {MOST_RULES} rules")]
    TooMany,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Measure {
    /// The nanoseconds of one call.
    Time,
    /// The bytes that one call allocates, with its callees.
    Allocation,
    /// The calls of all methods that match, on all threads.
    Calls,
    /// The objects of the classes that match, and of their subclasses, that survive a collection.
    LiveObjects,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Rule {
    pub line: usize,
    /// As the user wrote it, without a comment.
    pub text: String,
    class: String,
    /// `<init>` for [`Measure::LiveObjects`].
    method: String,
    pub measure: Measure,
    /// The most that is no breach.
    pub limit: i64,
    pub takes_snapshot: bool,
}

impl Rule {
    /// A name may leave out the package or the outer class. Only one that starts as the JDK's do matches those.
    pub fn matches_class(&self, class: &str) -> bool {
        let is_jdk = |name: &str| JDK_PACKAGES.iter().any(|package| name.starts_with(package));
        let mut starts = [0].into_iter().chain(class.match_indices(['.', '$']).map(|(at, _)| at + 1));
        let matches = |name: &str| wildcard_match(&self.class, name) || self.class == name.replace('$', ".");
        is_jdk(class) == is_jdk(&self.class) && starts.any(|start| matches(&class[start..]))
    }

    pub fn matches_method(&self, method: &str) -> bool {
        wildcard_match(&self.method, method)
    }

    /// An error says what was expected.
    fn parse(line: usize, words: &[&str]) -> Result<Rule, &'static str> {
        const RULE: &str = "`METHOD takes over 200 ms`, `METHOD allocates over 5 MB`, `METHOD runs over 50 times` or \
                            `CLASS has over 100 live objects`";
        let sentence = words[1..].join(" ").to_lowercase();
        let before_action = sentence.strip_suffix(" then snapshot").map(|rest| rest.trim_end_matches(','));
        let (verb, amount) = before_action.unwrap_or(&sentence).split_once(" over ").ok_or(RULE)?;
        let (measure, limit) = match verb {
            "takes" => (Measure::Time, quantity(amount, TIME).ok_or("a time such as 200 ms or 1.5 s")?),
            "allocates" => (Measure::Allocation, quantity(amount, SIZE).ok_or("a size such as 5 MB or 64 KiB")?),
            "runs" => {
                (Measure::Calls, quantity(amount, &[("times", 1), ("time", 1)]).ok_or("a count such as 50 times")?)
            }
            "has" => {
                let count = quantity(amount, &[("live objects", 1), ("live object", 1)]);
                (Measure::LiveObjects, count.ok_or("a count such as 10,000 live objects")?)
            }
            _ => return Err(RULE),
        };
        let name = words[0].strip_suffix("()").unwrap_or(words[0]).replace('/', ".");
        let parts =
            if measure == Measure::LiveObjects { Some((&*name, "<init>")) } else { name.rsplit_once(['.', '#']) };
        let is_name = |part: &str| !part.is_empty() && !part.contains(['(', ')', '[', '#', ',', ';']);
        let (class, method) = (parts.filter(|&(class, method)| is_name(class) && is_name(method)))
            .ok_or("a name such as Shop.checkout, or for live objects Order, with no parameters")?;
        let (text, takes_snapshot) = (words.join(" "), before_action.is_some());
        Ok(Rule {
            line,
            text,
            class: class.to_owned(),
            method: jvm_method_name(method),
            measure,
            limit,
            takes_snapshot,
        })
    }
}

/// A rules file. `#` starts a comment.
pub fn parse(text: &str) -> Result<Vec<Rule>, RulesError> {
    let mut rules = Vec::new();
    for (line, text) in numbered_lines(text) {
        let words: Vec<&str> = text.split_whitespace().take_while(|word| !word.starts_with('#')).collect();
        if !words.is_empty() {
            let bad = |expected| RulesError::BadRule { line, expected, text: text.chars().take(100).collect() };
            rules.push(Rule::parse(line, &words).map_err(bad)?);
        }
        if rules.len() > MOST_RULES {
            return Err(RulesError::TooMany);
        }
    }
    if rules.is_empty() { Err(RulesError::Empty) } else { Ok(rules) }
}

/// Such as `30s`, `1.5 min` or `200ms`.
pub fn parse_duration(text: &str) -> Option<Duration> {
    quantity(&text.to_lowercase(), TIME).map(|ns| Duration::from_nanos(ns.cast_unsigned()))
}

/// A number and one of `units`. Commas must set off thousands, so that `1,5` is never read as 15.
fn quantity(text: &str, units: Units) -> Option<i64> {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && !matches!(c, '.' | ',' | '_'))?);
    let &(_, scale) = units.iter().find(|(name, _)| *name == unit.trim())?;
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    // `10.000 times` means ten thousand to many.
    if whole.split(',').skip(1).any(|group| group.len() != 3) || (scale == 1 && !fraction.is_empty()) {
        return None;
    }
    let digits: u128 = format!("{}{fraction}", whole.replace([',', '_'], "")).parse().ok()?;
    i64::try_from(digits.checked_mul(scale.into())? / 10u128.checked_pow(fraction.len().try_into().ok()?)?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn limits_are_read_in_their_units() {
        for (text, measure, limit, takes_snapshot) in [
            ("Shop.checkout takes over 200 ms", Measure::Time, 200_000_000, false),
            ("Shop#checkout()\tTAKES Over 1.5s, then Snapshot # slow", Measure::Time, 1_500_000_000, true),
            ("a.Shop.checkout allocates over 5 MB", Measure::Allocation, 5_000_000, false),
            ("a/Shop.check* allocates over 0.5KiB", Measure::Allocation, 512, false),
            ("Shop.* runs over 0 times", Measure::Calls, 0, false),
            ("Shop has over 10,000 live objects then snapshot", Measure::LiveObjects, 10_000, true),
        ] {
            let rule = &parse(&format!("# limits\r\n\r\n{text}\r\n")).unwrap()[0];
            assert_eq!((rule.measure, rule.limit, rule.takes_snapshot), (measure, limit, takes_snapshot), "{text}");
            assert!(rule.line == 3 && rule.matches_class("a.Shop"), "{text}");
            assert_eq!(rule.matches_method("checkout"), measure != Measure::LiveObjects, "{text}");
        }
    }

    #[test]
    fn a_mistake_names_its_line_and_what_was_expected() {
        for (text, expected) in [
            ("Shop.checkout takes over 200", "a time"),
            ("Shop.checkout takes over 1,5 s", "a time"),
            ("Shop.checkout takes over -1 s", "a time"),
            ("Shop.checkout takes over 999999999999 h", "a time"),
            ("Shop.checkout allocates over 5 ms", "a size"),
            ("Shop.checkout runs over 10.000 times", "a count"),
            ("checkout runs over 5 times", "a name"),
            ("Shop.checkout(int) runs over 5 times", "a name"),
            ("Shop.checkout", "`METHOD takes"),
        ] {
            let error = parse(&format!("\n{text}")).unwrap_err().to_string();
            assert!(error.starts_with(&format!("line 2: expected {expected}")), "{text}: {error}");
        }
        assert_eq!(parse("# nothing\n"), Err(RulesError::Empty));
    }

    #[test]
    fn a_short_name_matches_whole_parts_and_never_the_jdk() {
        for (pattern, class, matches) in [
            ("Order", "shop.Order", true),
            ("Order", "shop.Main$Order", true),
            ("Main.Order", "shop.Main$Order", true),
            ("Order", "shop.BackOrder", false),
            ("Order", "shop.Order$Line", false),
            ("List", "java.util.List", false),
            ("*", "java.lang.String", false),
            ("java.util.*List", "java.util.ArrayList", true),
        ] {
            let rule = &parse(&format!("{pattern} has over 1 live object")).unwrap()[0];
            assert_eq!(rule.matches_class(class), matches, "{pattern} {class}");
        }
    }
}
