//! The figures that plug-ins recorded: a table for each plug-in, with a row for each subject.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use indexmap::{IndexMap, IndexSet};
use serde_json::json;
use tptp_protocol::trace::{Event, PluginRecord};

use super::Section;
use crate::View;
use crate::json::Json;
use crate::table::{Cell, Column, Table};
use crate::units::{Unit, add};

const MOST_COLUMNS: usize = 32;

#[derive(Default)]
pub struct Plugins(IndexMap<String, Recorded>);

#[derive(Default)]
struct Recorded {
    /// In the order of their first records.
    figures: IndexSet<String>,
    /// Each subject's sums, by the figure's index.
    subjects: IndexMap<String, IndexMap<usize, i64>>,
}

impl Plugins {
    pub(crate) fn apply(&mut self, event: &Event) {
        if let Event::PluginRecord(PluginRecord { plugin, subject, figure, value }) = event {
            let recorded = self.0.entry(plugin.clone()).or_default();
            let (figure, _) = recorded.figures.insert_full(figure.clone());
            add(recorded.subjects.entry(subject.clone()).or_default().entry(figure).or_default(), *value);
        }
    }
}

impl Recorded {
    /// The largest first figure first.
    fn rows(&self) -> Vec<(&String, &IndexMap<usize, i64>)> {
        let mut rows: Vec<_> = self.subjects.iter().collect();
        rows.sort_by_key(|&(subject, sums)| (std::cmp::Reverse(sums.get(&0)), subject));
        rows
    }
}

fn column(figure: &str) -> Column {
    // Columns have static names, so each name is kept for good.
    static NAMES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let (name, unit) = match figure.strip_suffix("_ns") {
        Some(name) => (name, Unit::Nanoseconds),
        None => (figure, if figure.ends_with("bytes") { Unit::Bytes } else { Unit::Count }),
    };
    let name = crate::text::printable(name);
    let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
    let kept = names.get(&*name).copied().unwrap_or_else(|| name.to_string().leak());
    names.insert(kept);
    Column::number(kept, unit)
}

impl Section for Plugins {
    fn json(&self, _: &View, json: &mut Json) {
        let rows = self.0.iter().flat_map(|(plugin, recorded)| {
            recorded.rows().into_iter().map(move |(subject, sums)| {
                let figures: serde_json::Map<_, _> =
                    sums.iter().map(|(&figure, &sum)| (recorded.figures[figure].clone(), sum.into())).collect();
                json!({"plugin": plugin, "subject": subject, "figures": figures})
            })
        });
        json.put_list("plugins", rows);
    }

    fn tables(&self, _: &View) -> Vec<Table> {
        let table = |(plugin, recorded): (&String, &Recorded)| {
            let shown = recorded.figures.iter().take(MOST_COLUMNS);
            let rows = recorded.rows().into_iter().map(|(subject, sums)| {
                let cells = (0..shown.len()).map(|figure| sums.get(&figure).map_or(Cell::Empty, |&sum| sum.into()));
                cells.chain([subject.as_str().into()]).collect::<Vec<Cell>>()
            });
            let columns: Vec<Column> = shown.clone().map(|it| column(it)).chain([Column::text("subject")]).collect();
            Table::new("plugins", format!("Plug-in {plugin}"), columns).with_rows(rows)
        };
        self.0.iter().map(table).collect()
    }

    fn warnings(&self, _: &View) -> Vec<String> {
        let wide = self.0.iter().filter(|(_, recorded)| recorded.figures.len() > MOST_COLUMNS);
        wide.map(|(plugin, _)| format!("tables show {MOST_COLUMNS} of the figures of {plugin}; JSON has all")).collect()
    }
}
