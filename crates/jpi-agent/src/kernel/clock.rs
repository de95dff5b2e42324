//! The one clock of a trace: nanoseconds since 1970, which never go back.

use std::sync::LazyLock;
use std::time::{Instant, SystemTime};

static ORIGIN: LazyLock<(Instant, i64)> = LazyLock::new(|| {
    let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    (Instant::now(), since_1970.as_nanos() as i64)
});

#[inline]
pub fn now_ns() -> i64 {
    let (instant, since_1970) = *ORIGIN;
    since_1970 + instant.elapsed().as_nanos() as i64
}
