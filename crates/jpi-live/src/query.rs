//! A question about a running profile, and its answer. The Java API decodes these too, field by field.

use std::collections::BTreeSet;

use jpi_report::units::Unit;
use serde::{Deserialize, Serialize};

/// What each row of an answer stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum By {
    /// The class of the method, of the allocated objects, or of the monitor.
    Type,
    #[default]
    Method,
    Stack,
    Thread,
}

impl By {
    pub const ALL: [By; 4] = [By::Type, By::Method, By::Stack, By::Thread];

    pub fn name(self) -> &'static str {
        ["type", "method", "stack", "thread"][self as usize]
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Query {
    pub by: By,
    /// Keeps threads apart: each row's path starts with its thread.
    pub per_thread: bool,
    /// Asks only the profiler that has this statistic, and sorts by it. Otherwise each sorts by its first.
    pub statistic: Option<String>,
    /// Gives what has changed since this reader was last given each row, in place of totals.
    pub changes: bool,
    /// Leaves out the rows that are not above this, up or down, in the statistic that sorts. A change that is left out
    /// stays due, so changes always add up to the totals.
    pub threshold: Option<u64>,
    /// The most rows for each profiler. Here too, a change that is left out stays due.
    pub limit: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answer {
    /// One for each profiler that has measured something.
    pub listings: Vec<Listing>,
    /// Every statistic that could be asked for now.
    pub statistics: Vec<String>,
    /// What the reader must know to trust the figures.
    pub warnings: Vec<String>,
    /// Every statistic that any profiler has, running or not. Another name is a mistake.
    pub all_statistics: Vec<String>,
    /// For each listing, how many rows the limit left out.
    pub left_out: Vec<usize>,
    /// The names in the listing of calls that are, or have, a method that is only counted.
    pub(crate) untimed: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Statistic {
    pub name: String,
    pub unit: Unit,
}

/// One profiler's figures. The rows' paths share a tree, since stacks are deep and much alike.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listing {
    pub statistics: Vec<Statistic>,
    pub(crate) names: Vec<String>,
    /// A parent, and an index into `names`. Nodes count from 1, and 0 is the root.
    pub(crate) nodes: Vec<(u32, u32)>,
    /// The largest first.
    pub rows: Vec<Row>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Row {
    pub(crate) node: u32,
    /// In the order of [`Listing::statistics`], and then zeros.
    pub values: [i64; jpi_report::stacks::MAX_MEASURES],
    /// Some of its figures come from sampling, or lack folded calls.
    pub estimated: bool,
}

impl Answer {
    /// Whether the row's calls were only counted, so that their time is in their callers' self time.
    pub fn is_untimed(&self, listing: &Listing, row: &Row) -> bool {
        let has_no_time = listing.statistics.first().is_some_and(|first| first.name == "time") && row.values[0] == 0;
        has_no_time && listing.path(row).last().is_some_and(|&name| self.untimed.contains(name))
    }

    /// A statistic of the row with this path, or 0.
    pub fn value(&self, path: &[&str], statistic: &str) -> i64 {
        let value = |listing: &Listing| {
            let column = listing.statistics.iter().position(|known| known.name == statistic)?;
            Some(listing.rows.iter().find(|row| listing.path(row) == path)?.values[column])
        };
        self.listings.iter().find_map(value).unwrap_or(0)
    }
}

impl Listing {
    /// What the row stands for, outermost first: a thread if threads are apart, then a name or a stack's frames.
    pub fn path(&self, row: &Row) -> Vec<&str> {
        let (mut path, mut node) = (Vec::new(), row.node);
        // The answer comes from another process. A parent that is not before its child could make a loop.
        while let Some(&(parent, name)) = self.nodes.get((node as usize).wrapping_sub(1)).filter(|it| it.0 < node) {
            path.extend(self.names.get(name as usize).map(String::as_str));
            node = parent;
        }
        path.reverse();
        path
    }
}
