//! What makes a site a possible leak. The agent looks for the paths of such sites, and reports list them.

/// The `root` of a [`RootPath`](super::RootPath) whose first step is the root itself.
pub const STATIC_ROOT: &str = "static field";
const LEAST_RISES: i64 = 3;

/// The course of one site's live bytes, from collection to collection.
#[derive(Clone, Copy, Debug, Default)]
pub struct Growth {
    /// How often they reached a new peak.
    pub rises: i64,
    observations: i64,
    last_rise: i64,
    peak_bytes: i64,
    live_bytes: i64,
}

impl Growth {
    pub fn observe(&mut self, live_bytes: i64) {
        self.observations += 1;
        self.live_bytes = live_bytes;
        if live_bytes > self.peak_bytes {
            (self.peak_bytes, self.rises, self.last_rise) = (live_bytes, self.rises + 1, self.observations);
        }
    }

    /// They rose again and again, also in the later half of the site's life, and are still within a tenth of their peak.
    pub fn is_leak(&self) -> bool {
        let is_near_peak = self.live_bytes >= self.peak_bytes - self.peak_bytes / 10;
        self.rises >= LEAST_RISES && self.last_rise * 2 >= self.observations && is_near_peak
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_growth_that_goes_on_and_stays_is_a_leak() {
        for (course, is_leak) in [
            (&[10, 20, 30][..], true),
            (&[100, 200, 190, 300, 295], true),
            (&[10, 20], false),
            (&[10, 20, 30, 40, 0], false),
            (&[10, 20, 30, 30, 30, 30, 30], false),
        ] {
            let mut growth = Growth::default();
            course.iter().for_each(|&bytes| growth.observe(bytes));
            assert_eq!(growth.is_leak(), is_leak, "{course:?}");
        }
    }
}
