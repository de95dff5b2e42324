//! A set of places that can be read 64 at a time from any place, so that a search for room tries 64 rows at once.

#[derive(Default)]
pub struct Marks {
    words: Vec<u64>,
    len: usize,
}

/// The places whose bits are set, where the lowest bit is `first`'s.
pub fn places(first: u32, bits: u64) -> impl Iterator<Item = u32> {
    let rests = std::iter::successors(Some(bits), |rest| Some(rest & rest.wrapping_sub(1)));
    rests.take_while(|&rest| rest != 0).map(move |rest| first + rest.trailing_zeros())
}

impl Marks {
    pub fn set(&mut self, place: u32, is_marked: bool) {
        self.len = self.len + usize::from(is_marked) - usize::from(self.has(place));
        let (index, bit) = (place as usize / 64, place % 64);
        self.words.resize(self.words.len().max(index + 1), 0);
        self.words[index] = self.words[index] & !(1 << bit) | u64::from(is_marked) << bit;
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> {
        (0..).step_by(64).zip(&self.words).flat_map(|(first, &bits)| places(first, bits))
    }

    pub fn has(&self, place: u32) -> bool {
        self.from(place) & 1 != 0
    }

    /// The lowest bit is `place`'s.
    #[inline]
    pub fn from(&self, place: u32) -> u64 {
        let word = |index| u128::from(self.words.get(index).copied().unwrap_or(0));
        let index = place as usize / 64;
        ((word(index + 1) << 64 | word(index)) >> (place % 64)) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sixty_four_are_read_from_any_place() {
        let (mut random, mut marks, mut plain) = (fastrand::Rng::with_seed(1), Marks::default(), [false; 400]);
        for _ in 0..2000 {
            let (place, first) = (random.usize(..200), random.usize(..300));
            plain[place] = random.bool();
            marks.set(place as u32, plain[place]);
            let expected = plain[first..first + 64].iter().rfold(0, |bits, &mark| bits << 1 | u64::from(mark));
            assert_eq!(marks.from(first as u32), expected);
        }
        let marked: Vec<u32> = (0..400).filter(|&place| plain[place as usize]).collect();
        assert_eq!((marks.len(), marks.iter().collect()), (marked.len(), marked));
    }
}
