//! Chooses the objects that are followed until they die, when not all are.
//!
//! Each site has a rate of its own, so a small leak shows beside much garbage. Gaps are exponential, which makes an
//! object's chance depend on its size alone; weighted by the inverse of that, the estimates have no bias.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

/// A site's first objects are all followed.
const EXACT_OBJECTS: i64 = 1024;
/// After those the mean gap is this share of the site's bytes so far, which leaves an error of about 5%.
const GAPS: i64 = 256;
const LONGEST_GAP: i64 = 256 << 10;

/// About how much a site has allocated, in all threads.
#[derive(Default)]
pub struct Volume {
    objects: AtomicI64,
    bytes: AtomicI64,
}

pub struct Sampler {
    volume: Arc<Volume>,
    /// What the current gap was drawn with.
    mean_gap: i64,
}

impl Sampler {
    pub fn new(volume: Arc<Volume>) -> Sampler {
        Sampler { volume, mean_gap: 0 }
    }

    /// For the object that ends a gap: how many it stands for, and the bytes of the next gap.
    pub fn sample(&mut self, size: i64, dice: &mut fastrand::Rng) -> (u32, i64) {
        let chance = -(-size as f64 / self.mean_gap as f64).exp_m1();
        let weight = (chance.recip() + dice.f64()) as u32;
        let objects = self.volume.objects.fetch_add(weight.into(), Relaxed);
        let bytes = self.volume.bytes.fetch_add(i64::from(weight) * size, Relaxed);
        self.mean_gap = if objects < EXACT_OBJECTS { 0 } else { (bytes / GAPS).min(LONGEST_GAP) };
        (weight, (-(1.0 - dice.f64()).ln() * self.mean_gap as f64) as i64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn weights_add_up_to_the_objects_of_each_size() {
        let (mut sampler, mut dice) = (Sampler::new(Arc::default()), fastrand::Rng::with_seed(1));
        let (mut left, mut estimates, mut samples) = (0, [0u32; 2], 0);
        for index in 0..2_000_000 {
            let size = [24, 400][index % 2];
            left -= size;
            if left < 0 {
                let (weight, gap) = sampler.sample(size, &mut dice);
                (left, samples) = (gap, samples + 1);
                estimates[index % 2] += weight;
            }
        }
        assert!(estimates.iter().all(|estimate| estimate.abs_diff(1_000_000) < 200_000), "{estimates:?}");
        assert!(samples < 6000, "{samples}");
    }
}
