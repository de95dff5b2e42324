//! What changed from one profile to another, in every table column that names a metric.

use std::io::{self, Write};

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use crate::View;
use crate::html::{Flame, Page};
use crate::json::Json;
use crate::stacks::{Measure, Stacks, Weights};
use crate::table::{Cell, Column, Mark, Table};
use crate::text::{TextOptions, TextPage};
use crate::units::{self, Unit, add, percent, share};

pub struct Diff<'a> {
    views: [&'a View<'a>; 2],
    /// Those that both traces measured.
    pub metrics: Vec<Metric>,
    /// The metrics that only the old trace measured, and only the new one.
    pub left_out: [Vec<&'static str>; 2],
}

#[derive(Serialize)]
pub struct Metric {
    /// Such as `time`, `calls`, `bytes` or `blocked`.
    pub name: &'static str,
    pub unit: Unit,
    pub old: i64,
    pub new: i64,
    /// Whether either total holds an estimate.
    estimated: bool,
    /// What a row is, such as `method`.
    #[serde(skip)]
    subject: &'static str,
    /// The rows that changed, the largest change first.
    changes: Vec<Change>,
}

#[derive(Default, Serialize)]
struct Change {
    name: String,
    old: i64,
    new: i64,
    estimated: bool,
}

impl Metric {
    /// Whether the total rose by more than `percent`. Any rise from 0 does.
    pub fn rose_above(&self, percent: f64) -> bool {
        self.new.saturating_sub(self.old) as f64 * 100.0 > self.old as f64 * percent
    }

    /// Such as `calls: 100 -> 110 (+10.0%)`.
    pub fn describe(&self) -> String {
        let growth = share(self.new.saturating_sub(self.old), self.old) * 100.0;
        let growth = if self.old == 0 { "new".into() } else { format!("{growth:+.1}%") };
        let ([old, new], mark) =
            ([self.old, self.new].map(|it| self.unit.format(it)), Mark::estimated_if(self.estimated).sign());
        format!("{}: {mark}{old} -> {mark}{new} ({growth})", self.name)
    }
}

/// A hidden class has its address in its name, and a lambda's its serial number. Both differ from run to run.
fn stable_name(name: &str) -> String {
    let (mut stable, mut rest) = (String::new(), name);
    while let Some(at) = rest.find(['.', '_', '$']) {
        stable.push_str(&rest[..at]);
        let (separator, after) = rest[at..].split_at(1);
        let address =
            after.strip_prefix("0x").filter(|hex| hex.bytes().take_while(u8::is_ascii_hexdigit).count() == 16);
        rest = match address {
            Some(hex) => &hex[16..],
            None if stable.ends_with("$$Lambda") => after.trim_start_matches(|c: char| c.is_ascii_digit()),
            None => after,
        };
        if rest.len() == after.len() {
            stable.push_str(separator);
        }
    }
    stable + rest
}

fn measured_tables(view: &View) -> Vec<Table> {
    let sections = view.profile.sections().into_iter();
    sections.flat_map(|it| it.tables(view).into_iter().filter(|table| it.has_run() || !table.rows.is_empty())).collect()
}

impl<'a> Diff<'a> {
    pub fn new(old: &'a View<'a>, new: &'a View<'a>) -> Diff<'a> {
        let mut found: IndexMap<&str, (Column, &str, IndexMap<String, Change>)> = IndexMap::new();
        let tables = [old, new].map(measured_tables);
        let [in_old, in_new] = tables.each_ref().map(|tables| {
            tables.iter().flat_map(|table| &table.columns).filter_map(|column| column.metric).collect::<IndexSet<_>>()
        });
        for (table, is_new) in
            tables.iter().zip([false, true]).flat_map(|(all, is_new)| all.iter().map(move |t| (t, is_new)))
        {
            let Some(subject) = table.columns.iter().position(|column| column.unit.is_none()) else { continue };
            for (at, column, metric) in table.columns.iter().enumerate().filter_map(|(at, c)| Some((at, c, c.metric?)))
            {
                let (.., changes) =
                    found.entry(metric).or_insert((*column, table.columns[subject].name, IndexMap::new()));
                for row in &table.rows {
                    if let (Cell::Text(name), &Cell::Number(value, mark)) = (&row[subject], &row[at]) {
                        let change = changes.entry(stable_name(name)).or_default();
                        add(if is_new { &mut change.new } else { &mut change.old }, value);
                        change.estimated |= mark == Mark::Estimated;
                    }
                }
            }
        }
        let metric = |(name, (column, subject, changes)): (_, (Column, _, IndexMap<String, Change>))| {
            let mut changes: Vec<Change> =
                changes.into_iter().map(|(name, change)| Change { name, ..change }).collect();
            let (old, new) =
                (units::sum(changes.iter().map(|row| row.old)), units::sum(changes.iter().map(|row| row.new)));
            let estimated = changes.iter().any(|row| row.estimated);
            changes.retain(|row| row.old != row.new);
            changes.sort_by_key(|row| std::cmp::Reverse(row.new.abs_diff(row.old)));
            Metric { name, unit: column.unit.unwrap_or(Unit::Count), old, new, estimated, subject, changes }
        };
        found.retain(|name, _| in_old.contains(name) && in_new.contains(name));
        let left_out = [&in_old - &in_new, &in_new - &in_old].map(Vec::from_iter);
        Diff { views: [old, new], metrics: found.into_iter().map(metric).collect(), left_out }
    }

    fn warnings(&self) -> Vec<String> {
        let of = |(view, side): (&&View, &'static str)| {
            view.warnings().into_iter().map(move |text| format!("{side} trace: {text}"))
        };
        let left_out = self.left_out.iter().zip(["old", "new"]).filter(|(names, _)| !names.is_empty());
        let left_out = left_out
            .map(|(names, side)| format!("Left out, as only the {side} trace measured it: {}.", names.join(", ")));
        left_out.chain(self.views.iter().zip(["Old", "New"]).flat_map(of)).collect()
    }

    fn tables(&self) -> Vec<Table> {
        let table = |metric: &Metric| {
            let figure = |name| Column::number(name, metric.unit);
            let growth = Column::number("change %", Unit::Percent).signed();
            let columns =
                [figure("change").signed(), growth, figure("old"), figure("new"), Column::text(metric.subject)];
            let row = |Change { name, old, new, estimated }: &Change| {
                let (change, figure) =
                    (new.saturating_sub(*old), |value| Cell::Number(value, Mark::estimated_if(*estimated)));
                let growth = if *old == 0 { Cell::Empty } else { percent(change, *old).into() };
                [figure(change), growth, figure(*old), figure(*new), name.as_str().into()]
            };
            Table::new(metric.name, metric.describe(), columns).with_rows(metric.changes.iter().map(row))
        };
        self.metrics.iter().filter(|metric| !metric.changes.is_empty()).map(table).collect()
    }

    fn headlines(&self) -> [String; 2] {
        let [old, new] = self.views.map(|view| view.profile.run.headline(view));
        [format!("Old: {old}"), format!("New: {new}")]
    }

    pub fn text(&self, options: &TextOptions) -> String {
        let mut page = TextPage::new(options);
        self.headlines().iter().for_each(|line| page.line(line));
        let same: Vec<&str> =
            self.metrics.iter().filter(|metric| metric.changes.is_empty()).map(|metric| metric.name).collect();
        if !same.is_empty() {
            page.line(&format!("No change in {}.", same.join(", ")));
        }
        self.tables().iter().for_each(|table| page.table(table));
        page.finish(&self.warnings())
    }

    pub fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut json = Json::default();
        json.put("warnings", self.warnings());
        json.put("metrics", &self.metrics);
        json.write(out)
    }

    pub fn write_html(&self, out: &mut dyn Write) -> io::Result<()> {
        let sides = self.views.map(View::stacks);
        let mut measures: Vec<Measure> = Vec::new();
        let is_in_both = |measure: &Measure| {
            self.metrics.iter().any(|metric| metric.name == measure.name)
                || sides.iter().all(|side| side.iter().any(|stacks| stacks.measures.contains(measure)))
        };
        for measure in sides.iter().flatten().flat_map(|stacks| &stacks.measures) {
            measures.extend((is_in_both(measure) && !measures.contains(measure)).then_some(*measure));
        }
        let page = Page {
            title: format!("{}: what changed", self.views[1].profile.run.title()),
            headlines: self.headlines().into(),
            warnings: self.warnings(),
            tables: self.tables(),
            flames: measures.into_iter().map(|measure| Flame::differential(&paired(&sides, measure))).collect(),
            ..Page::default()
        };
        page.write(out)
    }
}

/// One tree whose two values are the old and the new figure of `measure`.
fn paired(sides: &[Vec<Stacks>; 2], measure: Measure) -> Stacks {
    let mut pair = Stacks::new("diff", &[measure; 2], false);
    for (side, all) in sides.iter().enumerate() {
        for (stacks, at) in
            all.iter().filter_map(|stacks| Some((stacks, stacks.measures.iter().position(|m| *m == measure)?)))
        {
            pair.merge_renamed(stacks, stable_name, |weights| {
                let mut own = Weights { estimated: weights.estimated, ..Weights::default() };
                own.values[side] = weights.values[at];
                own
            });
        }
    }
    pair
}

#[cfg(test)]
#[test]
fn only_what_varies_leaves_a_name() {
    assert_eq!(stable_name("a.B$$Lambda.0x00007f9edc005000.accept(é)"), "a.B$$Lambda.accept(é)");
    assert_eq!(stable_name("a.B$$Lambda$1.834600351[]"), "a.B$$Lambda[]");
    assert_eq!(stable_name("a.B$1.op_0x1f(C$2)"), "a.B$1.op_0x1f(C$2)");
}
