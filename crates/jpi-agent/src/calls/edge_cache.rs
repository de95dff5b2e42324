//! The table that inline probes count in: a cache of the tree's busy edges, packed by row displacement.
//!
//! Each context has a row and each hot method a column, and an edge's entry is at their sum: no hashing, and no
//! second try. Rows overlap. An entry holds its column, and since no two rows start at the same place, that proves
//! whose it is. When two edges want one entry, the newcomer's row moves to where all of its entries fit.
//!
//! Running frames hold rows, so a row that is left is never given out again. It stays empty and keeps naming its context.
//! A context with no entries has a row in a part of the table that is never written, before the other rows and counting
//! down by its node's id. So the table can grow at both ends, and no row changes.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU32};

use rustc_hash::FxHashMap;

use super::tree::{NodeId, Step};
use crate::os::SparseArray;

const ENTRY_BYTES: u32 = size_of::<Entry>() as u32;
const COLUMNS: u32 = 1 << 16;
/// Where rows with entries may start.
const STARTS: u32 = 1 << 20;
/// Rows are offsets in bytes. This one starts at place 0.
const FIRST_ROW: u32 = 1 << 30;
/// The root's row until it has entries, in every table. All its columns lie before the first row.
pub const ROOT_ROW: u32 = FIRST_ROW - COLUMNS * ENTRY_BYTES;
/// The nodes, and the starts, that a new table has room for.
const FIRST_CAPACITY: u32 = 1 << 12;
const NONE: u32 = u32::MAX;

/// `Probes.java` knows this layout. Only the thread that uses the table writes it.
#[repr(C)]
pub struct Entry {
    /// 0 if the entry is free.
    column: AtomicU32,
    callee_row: AtomicU32,
    calls: AtomicI64,
}

impl Entry {
    /// The callee's row, and the calls.
    fn content(&self) -> (u32, i64) {
        (self.callee_row.load(Relaxed), self.calls.load(Relaxed))
    }

    fn set(&self, column: u32, (callee_row, calls): (u32, i64)) {
        self.callee_row.store(callee_row, Relaxed);
        self.calls.store(calls, Relaxed);
        self.column.store(column, Relaxed);
    }
}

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

/// Probes read up to a full set of columns past any row, with no check; so that much follows both kinds of row.
struct Table {
    entries: SparseArray<Entry>,
    nodes: u32,
    starts: u32,
}

impl Table {
    fn new(nodes: u32, starts: u32) -> Option<Table> {
        let len = (nodes < ROOT_ROW).then_some(nodes / ENTRY_BYTES + COLUMNS + starts + COLUMNS)?;
        Some(Table { entries: SparseArray::new(len as usize).ok()?, nodes, starts })
    }

    fn first_place(&self) -> u32 {
        self.nodes / ENTRY_BYTES + COLUMNS
    }

    fn places(&self) -> &[Entry] {
        &self.entries[self.first_place() as usize..]
    }
}

#[derive(Default)]
pub struct EdgeCache {
    table: Option<Table>,
    places: Vec<Place>,
    /// By node.
    rows: Vec<Row>,
    /// The contexts with an entry that leads to each context, where that is not just its parent.
    other_callers: FxHashMap<NodeId, Vec<NodeId>>,
    /// New rows put their first entry here or later.
    frontier: u32,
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
    /// What probes add rows to, if they can be given the row of any node in a tree of this size. It changes as the
    /// table grows, so the thread's cell must be told before its next probe.
    #[inline]
    pub fn address_for(&mut self, nodes: usize) -> Option<i64> {
        self.table.as_ref()?;
        let table = self.make_room(nodes as u32, 0)?;
        Some(table.entries.address() + i64::from(table.first_place() * ENTRY_BYTES) - i64::from(FIRST_ROW))
    }

    #[inline]
    fn make_room(&mut self, nodes: u32, starts: u32) -> Option<&Table> {
        let had = self.table.as_ref().map_or((0, 0), |table| (table.nodes, table.starts));
        if had.0 < nodes || had.1 < starts {
            let enough = |had: u32, needed: u32| needed.next_power_of_two().max(had).max(FIRST_CAPACITY);
            let larger = Table::new(enough(had.0, nodes), enough(had.1, starts))?;
            for at in (0..self.places.len() as u32).filter(|&at| !self.is_free(at)) {
                let (old, new) = (self.entry(at), &larger.places()[at as usize]);
                new.set(old.column.load(Relaxed), old.content());
            }
            self.table = Some(larger);
        }
        self.table.as_ref()
    }

    #[inline]
    pub fn row(&self, context: NodeId) -> u32 {
        match self.rows.get(context as usize) {
            Some(row) if row.start != NONE => FIRST_ROW + row.start * ENTRY_BYTES,
            _ => ROOT_ROW - context,
        }
    }

    #[inline]
    pub fn context(&self, row: u32) -> NodeId {
        ROOT_ROW.checked_sub(row).unwrap_or_else(|| self.places[((row - FIRST_ROW) / ENTRY_BYTES) as usize].starts)
    }

    /// Each entry's node and calls. Another thread may be counting meanwhile.
    pub fn counts(&self) -> impl Iterator<Item = (NodeId, i64)> {
        let entries = self.table.iter().flat_map(Table::places);
        let used = self.places.iter().zip(entries).filter(|(place, _)| place.counted != NONE);
        used.map(|(place, entry)| (place.counted, entry.calls.load(Relaxed)))
    }

    /// Caches an edge if there is room, which may change the caller's row.
    pub fn insert(&mut self, edge: &Edge) {
        let (caller, column) = (edge.caller as usize, u32::from(edge.column));
        self.rows.resize(self.rows.len().max(caller + 1), Row { start: NONE, first_entry: NONE });
        let start = self.rows[caller].start;
        if start != NONE && self.entry(start + column).column.load(Relaxed) == column {
            return;
        }
        if (start == NONE || !self.is_free(start + column)) && !self.move_row(edge) {
            return;
        }
        self.fill(edge.caller, column, (self.row(edge.step.context), 0), edge.step.counted);
        if edge.step.context != edge.step.counted {
            self.other_callers.entry(edge.step.context).or_default().push(edge.caller);
        }
    }

    fn entry(&self, place: u32) -> &Entry {
        &self.table.as_ref().expect("entries are used only once there is a table").places()[place as usize]
    }

    fn is_free(&self, place: u32) -> bool {
        self.places.get(place as usize).is_none_or(|place| place.counted == NONE)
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
        self.entry(at).set(column, content);
    }

    /// Gives the caller a row where its entries fit, the new one too. False if the table is full.
    fn move_row(&mut self, edge: &Edge) -> bool {
        let old = self.rows[edge.caller as usize];
        let next = |&at: &u32| Some(self.places[at as usize].next_in_row).filter(|&at| at != NONE);
        let first = Some(old.first_entry).filter(|&at| at != NONE);
        let mut columns: Vec<u32> = std::iter::successors(first, next).map(|at| at - old.start).collect();
        columns.push(edge.column.into());
        let Some(start) = self.find_room(&columns) else { return false };
        if self.make_room(0, start + 1).is_none() {
            return false;
        }
        columns.pop();

        self.place_mut(start).starts = edge.caller;
        self.rows[edge.caller as usize] = Row { start, first_entry: NONE };
        for column in columns {
            let entry = self.entry(old.start + column);
            entry.column.store(0, Relaxed);
            let content = entry.content();
            let counted = std::mem::replace(&mut self.place_mut(old.start + column).counted, NONE);
            self.fill(edge.caller, column, content, counted);
        }
        self.redirect_callers(edge);
        true
    }

    fn find_room(&mut self, columns: &[u32]) -> Option<u32> {
        let lowest = columns.iter().copied().min()?;
        let is_unused = |start: u32| self.places.get(start as usize).is_none_or(|place| place.starts == NONE);
        let fits = |&start: &u32| is_unused(start) && columns.iter().all(|column| self.is_free(start + column));
        let from = self.frontier.saturating_sub(lowest);
        let Some(start) = (from..STARTS).find(fits) else {
            self.frontier = STARTS + COLUMNS;
            return None;
        };
        // Gaps let rows grow without moving. A long search moves the frontier too, or the next would repeat it.
        self.frontier += 2 + (start - from) / 16;
        Some(start)
    }

    /// Points the entries that lead to the caller at its new row.
    fn redirect_callers(&self, edge: &Edge) {
        let (parent, Some(column)) = edge.way_in else { return };
        let others = self.other_callers.get(&edge.caller).into_iter().flatten();
        for row in others.chain([&parent]).filter_map(|&caller| self.rows.get(caller as usize)) {
            if row.start != NONE {
                let entry = self.entry(row.start + u32::from(column));
                let leads_here = || self.context(entry.callee_row.load(Relaxed)) == edge.caller;
                if entry.column.load(Relaxed) == u32::from(column) && leads_here() {
                    entry.callee_row.store(self.row(edge.caller), Relaxed);
                }
            }
        }
    }
}
