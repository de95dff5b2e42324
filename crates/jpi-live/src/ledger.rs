//! A profile that is folded as it is made, and what each reader has been told of it.

use std::cmp::Reverse;

use jpi_report::stacks::{MAX_MEASURES, Measure, Stacks, Weights};
use jpi_report::tree::{NodeId, ROOT};
use jpi_report::{Profile, Sort, View};
use rustc_hash::FxHashMap;

use crate::{Answer, By, Listing, Query, Row, Statistic, grouping};

/// Tells apart those who ask for changes, so that none takes another's.
pub type ReaderId = u64;

/// A kind of stacks, how they are grouped, and whether threads are apart.
type Shape = (&'static str, By, bool);

#[derive(Default)]
pub struct Ledger {
    pub profile: Profile,
    at_reset: FxHashMap<Shape, Stacks>,
    /// What each reader knows: the figures at the last reset, and the changes that it was given since.
    told: FxHashMap<(ReaderId, Shape), Stacks>,
}

impl Ledger {
    pub fn answer(&mut self, reader: ReaderId, query: &Query) -> Answer {
        let per_thread = query.per_thread || query.by == By::Thread;
        let view = View::with(&self.profile, Sort::default(), per_thread, None);
        let mut answer = Answer { warnings: view.warnings(), ..Answer::default() };
        for stacks in view.stacks() {
            let (shape, measures) = ((stacks.kind, query.by, per_thread), grouping::measures(&stacks, query.by));
            answer.statistics.extend(measures.iter().map(|(_, measure)| measure.name.to_owned()));
            let is_wanted = |name: &str| query.statistic.as_ref().is_none_or(|it| it.eq_ignore_ascii_case(name));
            let Some(&(sorting, _)) = measures.iter().find(|(_, measure)| is_wanted(measure.name)) else { continue };

            let mut figures = grouping::group(&view, stacks, query.by);
            let told = query.changes.then(|| self.told.remove(&(reader, shape))).flatten();
            let totals = query.changes.then(|| values(&figures));
            if let Some(known) = told.as_ref().or(self.at_reset.get(&shape)) {
                figures.merge(known, |weights| Weights::of(&weights.values.map(i64::saturating_neg)));
            }
            let rows = choose(&figures, sorting, query);
            answer.listings.push(listing(&figures, &measures, &rows));
            if let Some(totals) = totals {
                self.told.insert((reader, shape), known_after(figures, &totals, &rows));
            }
        }
        answer
    }

    /// Everything so far, as `jpi report --format json` gives it.
    pub fn report(&self) -> String {
        let mut json = Vec::new();
        jpi_report::json::write(&View::new(&self.profile), &mut json).expect("a Vec takes every write");
        String::from_utf8(json).expect("JSON is text")
    }

    /// Makes every figure count from now, for every reader. The profile itself loses nothing.
    pub fn reset(&mut self) {
        self.told.clear();
        self.at_reset.clear();
        for per_thread in [false, true] {
            let view = View::with(&self.profile, Sort::default(), per_thread, None);
            for stacks in view.stacks() {
                for by in By::ALL.into_iter().filter(|&by| per_thread || by != By::Thread) {
                    self.at_reset.insert((stacks.kind, by, per_thread), grouping::group(&view, stacks.clone(), by));
                }
            }
        }
    }

    /// Frees what is kept for a reader that has gone.
    pub fn forget(&mut self, reader: ReaderId) {
        self.told.retain(|(owner, _), _| *owner != reader);
    }
}

/// Those of each node but the root.
fn values(figures: &Stacks) -> Vec<[i64; MAX_MEASURES]> {
    figures.tree.nodes().map(|node| figures.tree[node].values).collect()
}

/// Turns the changes that were due into what a reader knows once it is given `rows`: the totals, less what stays due.
fn known_after(mut due: Stacks, totals: &[[i64; MAX_MEASURES]], rows: &[NodeId]) -> Stacks {
    rows.iter().for_each(|&node| due.tree[node].values = [0; MAX_MEASURES]);
    for node in due.tree.nodes() {
        let (total, values) = (totals.get(node as usize - 1).copied().unwrap_or_default(), &mut due.tree[node].values);
        *values = std::array::from_fn(|slot| total[slot].saturating_sub(values[slot]));
    }
    due
}

fn choose(figures: &Stacks, sorting: usize, query: &Query) -> Vec<NodeId> {
    let size = |node: NodeId| figures.tree[node].values[sorting].unsigned_abs();
    let is_shown = |&node: &NodeId| match query.threshold {
        Some(threshold) => size(node) > threshold,
        None => figures.tree[node].values != [0; MAX_MEASURES],
    };
    let mut rows: Vec<_> = figures.tree.nodes().filter(is_shown).map(|node| (Reverse(size(node)), node)).collect();
    rows.sort_unstable();
    rows.into_iter().map(|(_, node)| node).take(query.limit.map_or(usize::MAX, |limit| limit as usize)).collect()
}

/// `rows` with just the nodes and names that lead to them.
fn listing(figures: &Stacks, measures: &[(usize, Measure)], rows: &[NodeId]) -> Listing {
    let tree = &figures.tree;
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
    let row = |&node: &NodeId| Row {
        node: numbers[node as usize],
        values: std::array::from_fn(|column| measures.get(column).map_or(0, |&(slot, _)| tree[node].values[slot])),
        estimated: tree[node].estimated,
    };
    listing.rows = rows.iter().map(row).collect();
    listing.statistics = measures.iter().map(|(_, it)| Statistic { name: it.name.to_owned(), unit: it.unit }).collect();
    listing
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use tptp_protocol::trace::{AgMethodEntry, AgMethodExit};

    use super::*;

    fn call(ledger: &mut Ledger, thread: i32, stack: &[i32]) {
        for &method in stack {
            ledger.profile.apply(&AgMethodEntry { thread, method, count: 1, base_ns: 7, ..Default::default() }.into());
        }
        stack.iter().for_each(|&method| ledger.profile.apply(&AgMethodExit { thread, method }.into()));
    }

    fn add(sums: &mut BTreeMap<(String, String), i64>, answer: &Answer) {
        for listing in &answer.listings {
            for row in &listing.rows {
                for (statistic, value) in listing.statistics.iter().zip(row.values) {
                    *sums.entry((listing.path(row).join(";"), statistic.name.clone())).or_default() += value;
                }
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), cases: 128, ..ProptestConfig::default() })]

        #[test]
        fn changes_add_up_to_the_totals_whatever_is_held_back(
            by in prop::sample::select(&By::ALL[..]),
            per_thread: bool,
            reset_at in 0..30usize,
            steps in prop::collection::vec((1..3, prop::collection::vec(1..5, 1..5), 0..30u64, 0..4u32), 1..20),
        ) {
            let (mut ledger, mut changes, mut calls) = (Ledger::default(), BTreeMap::new(), 0);
            let totals = Query { by, per_thread, ..Query::default() };
            let rest = Query { changes: true, ..totals.clone() };
            for (step, (thread, stack, threshold, limit)) in steps.into_iter().enumerate() {
                if step == reset_at {
                    ledger.reset();
                    (changes, calls) = (BTreeMap::new(), 0);
                }
                call(&mut ledger, thread, &stack);
                calls += stack.len() as i64;
                ledger.answer(2, &rest);
                let some = Query { threshold: Some(threshold), limit: Some(limit), ..rest.clone() };
                add(&mut changes, &ledger.answer(1, &some));
            }
            add(&mut changes, &ledger.answer(1, &rest));
            let mut expected = BTreeMap::new();
            add(&mut expected, &ledger.answer(1, &totals));
            prop_assert_eq!(expected.iter().filter(|it| it.0.1 == "calls").map(|it| it.1).sum::<i64>(), calls);
            prop_assert_eq!(changes, expected);
            prop_assert!(ledger.answer(1, &rest).listings[0].rows.is_empty());
        }
    }
}
