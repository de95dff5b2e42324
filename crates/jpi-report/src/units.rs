//! Figures as people read them.

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    Count,
    Nanoseconds,
    Bytes,
    /// Hundredths of a percent.
    Percent,
    /// Of one, as for a mean.
    Hundredths,
}

impl Unit {
    pub fn format(self, value: i64) -> String {
        match self {
            Unit::Count => count(value),
            Unit::Nanoseconds => duration(value),
            Unit::Bytes => bytes(value),
            Unit::Percent => format!("{:.1}%", value as f64 / 100.0),
            Unit::Hundredths => format!("{:.1}", value as f64 / 100.0),
        }
    }
}

/// `part` of `whole` in the unit of [`Unit::Percent`].
pub fn percent(part: i64, whole: i64) -> i64 {
    (share(part, whole) * 1e4).round() as i64
}

pub fn share(part: i64, whole: i64) -> f64 {
    if whole == 0 { 0.0 } else { part as f64 / whole as f64 }
}

pub fn count(value: i64) -> String {
    let mut text = value.unsigned_abs().to_string();
    for comma in (1..text.len()).rev().skip(2).step_by(3) {
        text.insert(comma, ',');
    }
    if value < 0 { format!("-{text}") } else { text }
}

/// Such as `1 call` or `2,000 calls`.
pub fn counted(value: i64, noun: &str) -> String {
    let plural = if noun.ends_with('s') { "es" } else { "s" };
    format!("{} {noun}{}", count(value), if value == 1 { "" } else { plural })
}

pub fn duration(ns: i64) -> String {
    scaled(ns, 1000.0, &["ns", "us", "ms", "s"])
}

pub fn bytes(bytes: i64) -> String {
    scaled(bytes, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB"])
}

/// Three significant digits.
fn scaled(value: i64, step: f64, units: &[&str]) -> String {
    let (mut value, mut unit) = (value as f64, 0);
    while value.abs() >= step - 0.5 && unit + 1 < units.len() {
        (value, unit) = (value / step, unit + 1);
    }
    let decimals = if unit == 0 { 0 } else { usize::from(value.abs() < 99.95) + usize::from(value.abs() < 9.995) };
    format!("{value:.decimals$} {}", units[unit])
}

/// Adds without overflow, which a damaged trace could cause.
#[inline]
pub fn add(sum: &mut i64, value: i64) {
    *sum = sum.saturating_add(value);
}

pub fn sum(values: impl IntoIterator<Item = i64>) -> i64 {
    values.into_iter().fold(0, i64::saturating_add)
}

#[cfg(test)]
mod tests {
    use super::Unit::*;

    #[test]
    fn figures_read_well() {
        for (unit, value, text) in [
            (Count, 999, "999"),
            (Count, 1000, "1,000"),
            (Count, -29_860_703, "-29,860,703"),
            (Nanoseconds, 999, "999 ns"),
            (Nanoseconds, 999_999, "1.00 ms"),
            (Nanoseconds, 20_040_000, "20.0 ms"),
            (Nanoseconds, 3_600_000_000_000, "3600 s"),
            (Bytes, 1536, "1.50 KiB"),
            (Percent, 1234, "12.3%"),
            (Hundredths, 1234, "12.3"),
        ] {
            assert_eq!(unit.format(value), text);
        }
    }
}
