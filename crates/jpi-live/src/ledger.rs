//! A profile that is folded as it is made, and what each reader has been told of it.

use jpi_report::stacks::{Stacks, Weights};
use jpi_report::{Profile, Sort, View};
use rustc_hash::FxHashMap;

use crate::call_stacks::CallStacks;
use crate::rows::{self, Values};
use crate::{Answer, By, Query, grouping};

/// Tells apart those who ask for changes, so that none takes another's.
pub type ReaderId = u64;

/// A kind of stacks, how they are grouped, and whether threads are apart.
type Shape = (&'static str, By, bool);

#[derive(Default)]
pub struct Ledger {
    pub profile: Profile,
    /// With threads together, and apart.
    calls: [CallStacks; 2],
    accounts: FxHashMap<Shape, Account>,
}

/// The figures of one shape. Each path keeps its node for good, so figures from different times line up by index.
struct Account {
    /// Unused for the stacks of calls, whose nodes stay by themselves.
    groups: Stacks,
    at_reset: Vec<Values>,
    /// What each reader knows: the figures at the last reset, and the changes that it was given since.
    told: FxHashMap<ReaderId, Vec<Values>>,
}

impl Ledger {
    pub fn answer(&mut self, reader: ReaderId, query: &Query) -> Answer {
        let (per_thread, mut answer) = (query.per_thread || query.by == By::Thread, Answer::default());
        answer.all_statistics = grouping::all_statistics();
        answer.warnings = self.each_kind(per_thread, |view, stacks, accounts| {
            let measures = grouping::measures(stacks, query.by);
            answer.statistics.extend(measures.iter().map(|(_, measure)| measure.name.to_owned()));
            let is_wanted = |name: &str| query.statistic.as_ref().is_none_or(|it| it.eq_ignore_ascii_case(name));
            let Some(&(sorting, _)) = measures.iter().find(|(_, measure)| is_wanted(measure.name)) else { return };

            let Account { groups, at_reset, told } = Account::of(accounts, stacks, query.by);
            let figures = regroup(groups, view, stacks, query.by);
            let known = if query.changes { told.entry(reader).or_insert_with(|| at_reset.clone()) } else { at_reset };
            let due = rows::Due { figures, known };
            let (chosen, left_out) = due.choose(sorting, query);
            let listing = due.listing(&measures, &chosen);
            if stacks.kind == grouping::CALLS {
                let untimed = grouping::untimed(view, query.by);
                answer.untimed = listing.names.iter().filter(|&name| untimed.contains(name)).cloned().collect();
            }
            answer.listings.push(listing);
            answer.left_out.push(left_out);
            if query.changes {
                known.resize(figures.tree.nodes().end as usize, Values::default());
                chosen.iter().for_each(|&node| known[node as usize] = figures.tree[node].values);
            }
        });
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
        self.accounts.clear();
        for per_thread in [false, true] {
            self.each_kind(per_thread, |view, stacks, accounts| {
                for by in By::ALL.into_iter().filter(|&by| per_thread || by != By::Thread) {
                    let Account { groups, at_reset, .. } = Account::of(accounts, stacks, by);
                    let tree = &regroup(groups, view, stacks, by).tree;
                    *at_reset = (0..tree.nodes().end).map(|node| tree[node].values).collect();
                }
            });
        }
    }

    /// Frees what is kept for a reader that has gone.
    pub fn forget(&mut self, reader: ReaderId) {
        self.accounts.values_mut().for_each(|account| _ = account.told.remove(&reader));
    }

    /// Shows `visit` each profiler's stacks as they are now, and returns the profile's warnings.
    fn each_kind(
        &mut self,
        per_thread: bool,
        mut visit: impl FnMut(&View, &Stacks, &mut FxHashMap<Shape, Account>),
    ) -> Vec<String> {
        let view = View::with(&self.profile, Sort::default(), per_thread, None);
        let calls = self.calls[usize::from(per_thread)].update(&view);
        let others = self.profile.sections().into_iter().filter(|&it| !std::ptr::addr_eq(it, &self.profile.calls));
        let others: Vec<Stacks> = others.flat_map(|section| section.stacks(&view)).collect();
        for stacks in [calls].into_iter().chain(&others).filter(|stacks| !stacks.is_empty()) {
            visit(&view, stacks, &mut self.accounts);
        }
        view.warnings()
    }
}

impl Account {
    fn of<'a>(accounts: &'a mut FxHashMap<Shape, Account>, stacks: &Stacks, by: By) -> &'a mut Account {
        accounts.entry((stacks.kind, by, stacks.per_thread)).or_insert_with(|| Account {
            groups: Stacks::new(stacks.kind, &[], stacks.per_thread),
            at_reset: Vec::new(),
            told: FxHashMap::default(),
        })
    }
}

/// `stacks` grouped, on the nodes that their paths had before.
fn regroup<'a>(groups: &'a mut Stacks, view: &View, stacks: &'a Stacks, by: By) -> &'a Stacks {
    if by == By::Stack && stacks.kind == grouping::CALLS {
        return stacks;
    }
    groups.tree.nodes().for_each(|node| groups.tree[node] = Weights::default());
    if by == By::Stack {
        groups.merge(stacks, Weights::clone)
    } else {
        grouping::add(groups, view, stacks, by)
    }
    groups
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use tptp_protocol::trace::{AgMethodEntry, AgMethodExit, ThreadStart};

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

    #[test]
    fn a_renamed_thread_takes_its_calls_along() {
        let (mut ledger, query) = (Ledger::default(), Query { by: By::Thread, changes: true, ..Query::default() });
        let mut changes_as = |name: &str| {
            ledger.profile.apply(&ThreadStart { thread: 1, name: name.into(), ..Default::default() }.into());
            call(&mut ledger, 1, &[1, 2]);
            let answer = ledger.answer(1, &query);
            ["pool-1", "worker"].map(|thread| answer.value(&[thread], "calls"))
        };
        assert_eq!([changes_as("pool-1"), changes_as("worker")], [[2, 0], [-2, 4]]);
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
