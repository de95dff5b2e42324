//! The lanes that a crowd's platform threads have left for its next ones.

use std::collections::VecDeque;

/// Idle trees hold contexts that running threads may need, so together they keep only this part of the budget.
const SHARE_OF_ALL: usize = 5;
/// A larger tree would leave its next thread too few contexts of its own.
const SHARE_OF_ONE: usize = 10;
/// What a lane with a tiny tree counts as.
const LEAST_NODES: usize = 200;

struct Left {
    crowd: i32,
    lane: usize,
    nodes: usize,
}

/// The oldest first.
#[derive(Default)]
pub struct Idle(VecDeque<Left>);

impl Idle {
    pub fn take(&mut self, crowd: i32) -> Option<usize> {
        self.0.remove(self.0.iter().rposition(|left| left.crowd == crowd)?).map(|left| left.lane)
    }

    /// Returns the lanes that are to be closed: this one, or older ones that make room for it.
    pub fn offer(&mut self, crowd: i32, lane: usize, nodes: usize, budget: usize) -> Vec<usize> {
        let nodes = nodes.max(LEAST_NODES);
        if nodes > budget / SHARE_OF_ONE {
            return vec![lane];
        }
        self.0.push_back(Left { crowd, lane, nodes });
        let mut all_nodes = 0;
        let newest_misfit = self.0.iter().rposition(|left| {
            all_nodes += left.nodes;
            all_nodes > budget / SHARE_OF_ALL
        });
        self.0.drain(..newest_misfit.map_or(0, |at| at + 1)).map(|left| left.lane).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_lanes_make_room_and_a_crowd_gets_its_newest() {
        let mut idle = Idle::default();
        assert!((0..10).all(|lane| idle.offer(1, lane, 3, 10_000).is_empty()));
        assert_eq!(idle.offer(2, 10, 500, 10_000), [0, 1, 2]);
        assert_eq!(idle.offer(2, 11, 1001, 10_000), [11]);
        assert_eq!([1, 2, 2].map(|crowd| idle.take(crowd)), [Some(9), Some(10), None]);
    }
}
