//! Chooses the rows of an answer, and packs them.

use std::cmp::Reverse;

use jpi_report::stacks::{MAX_MEASURES, Measure, Stacks};
use jpi_report::tree::{NodeId, ROOT};

use crate::{Listing, Query, Row, Statistic};

pub type Values = [i64; MAX_MEASURES];

/// Figures, less what the reader knows of them.
pub struct Due<'a> {
    pub figures: &'a Stacks,
    /// By node. It lacks the nodes that are newer.
    pub known: &'a [Values],
}

impl Due<'_> {
    fn values(&self, node: NodeId) -> Values {
        let now = self.figures.tree[node].values;
        self.known.get(node as usize).map_or(now, |known| std::array::from_fn(|at| now[at].saturating_sub(known[at])))
    }

    /// The largest first, by the value at `sorting`; and how many the limit left out.
    pub fn choose(&self, sorting: usize, query: &Query) -> (Vec<NodeId>, usize) {
        let row = |node| {
            let values = self.values(node);
            let size = values[sorting].unsigned_abs();
            let is_shown = query.threshold.map_or(values != Values::default(), |threshold| size > threshold);
            is_shown.then_some((Reverse(size), node))
        };
        let mut rows: Vec<_> = self.figures.tree.nodes().filter_map(row).collect();
        let all = rows.len();
        if let Some(limit) = query.limit.map(|limit| limit as usize).filter(|&limit| limit < rows.len()) {
            rows.select_nth_unstable(limit);
            rows.truncate(limit);
        }
        rows.sort_unstable();
        (rows.iter().map(|&(_, node)| node).collect(), all - rows.len())
    }

    /// `rows` with just the nodes and names that lead to them.
    pub fn listing(&self, measures: &[(usize, Measure)], rows: &[NodeId]) -> Listing {
        let (figures, tree) = (self.figures, &self.figures.tree);
        let mut numbers = vec![ROOT; tree.nodes().end as usize];
        rows.iter().for_each(|&node| numbers[node as usize] = 1);
        for node in tree.nodes().rev().filter(|&node| tree.parent(node) != ROOT) {
            numbers[tree.parent(node) as usize] |= numbers[node as usize];
        }
        let (mut listing, mut names) = (Listing::default(), vec![None; figures.frames.len()]);
        for node in tree.nodes() {
            if numbers[node as usize] != ROOT {
                let name = *names[tree.key(node) as usize].get_or_insert_with(|| {
                    listing.names.push(figures.name(node).to_owned());
                    listing.names.len() as u32 - 1
                });
                listing.nodes.push((numbers[tree.parent(node) as usize], name));
                numbers[node as usize] = listing.nodes.len() as u32;
            }
        }
        let row = |&node: &NodeId| {
            let due = self.values(node);
            let values = std::array::from_fn(|column| measures.get(column).map_or(0, |&(slot, _)| due[slot]));
            Row { node: numbers[node as usize], values, estimated: tree[node].estimated }
        };
        listing.rows = rows.iter().map(row).collect();
        listing.statistics =
            measures.iter().map(|(_, it)| Statistic { name: it.name.to_owned(), unit: it.unit }).collect();
        listing
    }
}
