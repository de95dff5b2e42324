//! What inline probes count in: a cache of one tree's busy edges, packed into its plot of the table by row displacement.
//!
//! Each context has a row and each hot method a column, and an edge's entry is at their sum: no hashing, and no
//! second try. Rows overlap. An entry holds its row, which proves whose it is.
//! When two edges want one entry, the newcomer's row moves to where all of its entries fit.
//!
//! Running frames hold rows, so a row that is left is never given out again. It stays empty and keeps naming its context.
//! A context with no entries gets a row from its node's id, in a part of the table that is never written.

use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;

use super::marks::{self, Marks};
use super::table::{COLUMNS, Entry, FIRST_EMPTY_ROW, FIRST_ROW, Plot, STARTS};
use super::tree::{NodeId, ROOT, Step};

const NONE: u32 = u32::MAX;

/// What probes need not see of one place in the table.
#[derive(Clone, Copy)]
struct Place {
    /// The context whose row starts, or once started, here.
    starts: NodeId,
    /// The node that this entry's calls belong to.
    counted: NodeId,
    next_in_row: u32,
}

#[derive(Clone, Copy)]
struct Row {
    start: u32,
    first_entry: u32,
}

#[derive(Default)]
pub struct EdgeCache {
    plot: Plot,
    places: Vec<Place>,
    /// Which places have a row's start, and which an entry.
    started: Marks,
    filled: Marks,
    /// By node.
    rows: Vec<Row>,
    /// The contexts with an entry that leads to each context, where that is not just its parent.
    other_callers: FxHashMap<NodeId, Vec<NodeId>>,
    /// New rows put their first entry here or later.
    frontier: u32,
    is_closed: bool,
}

/// An edge to be cached.
pub struct Edge {
    pub caller: NodeId,
    pub column: u16,
    pub step: Step,
    /// The parent of `caller`, and the column that leads from it to `caller`.
    pub way_in: (NodeId, Option<u16>),
}

impl EdgeCache {
    #[inline]
    pub fn row(&self, context: NodeId) -> u32 {
        match self.rows.get(context as usize) {
            Some(row) if row.start != NONE => self.plot.row_at(row.start),
            _ => FIRST_EMPTY_ROW + context,
        }
    }

    /// Any number may be given. The answer need not be a node that exists.
    #[inline]
    pub fn context(&self, row: u32) -> Option<NodeId> {
        let Some(start) = self.plot.place_of(row) else {
            return if row == FIRST_ROW { Some(ROOT) } else { row.checked_sub(FIRST_EMPTY_ROW) };
        };
        self.places.get(start as usize).map(|place| place.starts)
    }

    /// Each entry's node and calls. Another thread may be counting meanwhile.
    pub fn counts(&self) -> impl Iterator<Item = (NodeId, i64)> {
        self.filled.iter().map(|at| (self.places[at as usize].counted, self.entry(at).calls.load(Relaxed)))
    }

    pub fn entries(&self) -> usize {
        self.filled.len()
    }

    pub fn is_open(&self) -> bool {
        !self.is_closed
    }

    /// Probes find no entry of a closed cache, since each has a row that is off by one.
    pub fn set_open(&mut self, is_open: bool) {
        self.is_closed = !is_open;
        for row in self.filled.iter().map(|at| &self.entry(at).row) {
            row.store(row.load(Relaxed) & !1 | u32::from(self.is_closed), Relaxed);
        }
    }

    /// Caches an edge if there is room, which may change the caller's row. The cache must be open.
    pub fn insert(&mut self, edge: &Edge) {
        let (caller, column) = (edge.caller as usize, u32::from(edge.column));
        self.rows.resize(self.rows.len().max(caller + 1), Row { start: NONE, first_entry: NONE });
        let start = self.rows[caller].start;
        if self.find(edge.caller, column).is_some() {
            return;
        }
        let fits = start != NONE && !self.filled.has(start + column) && self.plot.claim(start + column);
        if !fits && !self.move_row(edge) {
            return;
        }
        self.fill(edge.caller, column, (self.row(edge.step.context), 0), edge.step.counted);
        if edge.step.context != edge.step.counted {
            self.other_callers.entry(edge.step.context).or_default().push(edge.caller);
        }
    }

    fn find(&self, caller: NodeId, column: u32) -> Option<&Entry> {
        let start = self.rows.get(caller as usize).map(|row| row.start).filter(|&start| start != NONE)?;
        Some(self.entry(start + column)).filter(|entry| entry.row.load(Relaxed) == self.plot.row_at(start))
    }

    fn entry(&self, place: u32) -> &Entry {
        self.plot.entry(place)
    }

    fn place_mut(&mut self, place: u32) -> &mut Place {
        let unused = Place { starts: NONE, counted: NONE, next_in_row: NONE };
        self.places.resize(self.places.len().max(place as usize + 1), unused);
        &mut self.places[place as usize]
    }

    fn fill(&mut self, caller: NodeId, column: u32, content: (u32, i64), counted: NodeId) {
        let row = &mut self.rows[caller as usize];
        let at = row.start + column;
        let next_in_row = std::mem::replace(&mut row.first_entry, at);
        let place = self.place_mut(at);
        (place.counted, place.next_in_row) = (counted, next_in_row);
        self.filled.set(at, true);
        self.entry(at).set(self.row(caller), content);
    }

    /// Gives the caller a row where its entries fit, the new one too. False if the table is full.
    fn move_row(&mut self, edge: &Edge) -> bool {
        let old = self.rows[edge.caller as usize];
        let next = |&at: &u32| Some(self.places[at as usize].next_in_row).filter(|&at| at != NONE);
        let first = Some(old.first_entry).filter(|&at| at != NONE);
        let mut columns: Vec<u32> = std::iter::successors(first, next).map(|at| at - old.start).collect();
        columns.push(edge.column.into());
        let Some(start) = self.find_room(&columns) else { return false };
        columns.pop();

        self.place_mut(start).starts = edge.caller;
        self.started.set(start, true);
        self.rows[edge.caller as usize] = Row { start, first_entry: NONE };
        for column in columns {
            let entry = self.entry(old.start + column);
            let content = entry.content();
            entry.set(0, (0, 0));
            self.filled.set(old.start + column, false);
            self.fill(edge.caller, column, content, self.places[(old.start + column) as usize].counted);
        }
        self.redirect_callers(edge);
        true
    }

    fn find_room(&mut self, columns: &[u32]) -> Option<u32> {
        let lowest = columns.iter().copied().min()?;
        let from = self.frontier.saturating_sub(lowest);
        let Some(start) = (from..STARTS - 64).step_by(64).find_map(|first| self.claim_row(first, columns)) else {
            self.frontier = STARTS + COLUMNS;
            return None;
        };
        // Gaps let rows grow without moving. A long search moves the frontier too, or the next would repeat it.
        self.frontier += 2 + (start - from) / 16;
        Some(start)
    }

    /// Returns the lowest of the 64 starts from `first` where the columns fit.
    fn claim_row(&mut self, first: u32, columns: &[u32]) -> Option<u32> {
        let fits = columns.iter().try_fold(!self.started.from(first), |fits, column| {
            Some(fits & !self.filled.from(first + column)).filter(|&fits| fits != 0)
        })?;
        let mut starts = marks::places(first, fits);
        // The start is claimed too, or another tree could have a row there, and each would count in the other's entries.
        starts.find(|start| columns.iter().chain(&[0]).all(|column| self.plot.claim(start + column)))
    }

    /// Points the entries that lead to the caller at its new row.
    fn redirect_callers(&self, edge: &Edge) {
        let (parent, Some(column)) = edge.way_in else { return };
        let others = self.other_callers.get(&edge.caller).into_iter().flatten();
        for entry in others.chain([&parent]).filter_map(|&caller| self.find(caller, column.into())) {
            if self.context(entry.callee_row.load(Relaxed)) == Some(edge.caller) {
                entry.callee_row.store(self.row(edge.caller), Relaxed);
            }
        }
    }
}

impl Drop for EdgeCache {
    fn drop(&mut self) {
        self.filled.iter().for_each(|at| self.entry(at).set(0, (0, 0)));
    }
}

#[cfg(test)]
mod tests {
    use super::super::table::{self, table};
    use super::*;

    /// As the probe does: counts the call and returns the callee's row, if the edge is cached.
    fn probe(cache: &EdgeCache, caller: NodeId, column: u16) -> Option<u32> {
        let entry = table().entry_of(cache.row(caller), column);
        (entry.row.load(Relaxed) == cache.row(caller)).then(|| {
            entry.calls.fetch_add(1, Relaxed);
            entry.callee_row.load(Relaxed)
        })
    }

    #[derive(Default)]
    struct Walker {
        cache: EdgeCache,
        /// By node, from 1: its parent, its column, and the calls that probes counted.
        nodes: Vec<(NodeId, u16, i64)>,
    }

    impl Walker {
        fn call(&mut self, caller: NodeId, column: u16) -> NodeId {
            let known = self.nodes.iter().position(|node| (node.0, node.1) == (caller, column));
            let index = known.unwrap_or_else(|| {
                self.nodes.push((caller, column, 0));
                self.nodes.len() - 1
            });
            let callee = index as NodeId + 1;
            if let Some(row) = probe(&self.cache, caller, column) {
                assert_eq!(self.cache.context(row), Some(callee));
                self.nodes[index].2 += 1;
            } else {
                assert_eq!(known, None, "an edge fell out of the cache");
                let way_in = caller
                    .checked_sub(1)
                    .map_or((0, None), |at| (self.nodes[at as usize].0, Some(self.nodes[at as usize].1)));
                self.cache.insert(&Edge { caller, column, step: Step { counted: callee, context: callee }, way_in });
            }
            callee
        }

        fn check(&self) {
            assert_eq!(self.cache.counts().count(), self.nodes.len());
            self.cache.counts().for_each(|(node, calls)| assert_eq!(calls, self.nodes[node as usize - 1].2));
        }
    }

    /// With this many, a row's columns reach across several neighbours' plots.
    #[test]
    fn trees_whose_plots_overlap_and_are_reused_count_apart() {
        table::reserve().unwrap();
        let mut random = fastrand::Rng::with_seed(1);
        let mut walkers: Vec<Walker> = std::iter::repeat_with(Walker::default).take(2000).collect();
        for _ in 0..60_000 {
            let walker = &mut walkers[random.usize(..2000)];
            (0..3).fold(0, |caller, _| walker.call(caller, [1, 2, 15_616, 31_233, u16::MAX][random.usize(..5)]));
            if random.u8(..100) == 0 {
                std::mem::take(walker).check();
            }
        }
        walkers.iter().for_each(Walker::check);
    }
}
