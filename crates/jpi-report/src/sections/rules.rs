//! The user's rules: which held, which were breached and where, and which checked nothing.

use std::collections::BTreeMap;

use serde_json::json;
use tptp_protocol::rules::Measure;
use tptp_protocol::trace::{Event, Frame, RuleBreach, RuleResult};

use super::{Finding, Section};
use crate::View;
use crate::json::Json;
use crate::table::{Cell, Column, Mark, Table};
use crate::text::printable;
use crate::units::{Unit, add, counted};

#[derive(Default)]
pub struct Rules {
    /// By line, summed over the trace's sessions.
    pub results: BTreeMap<i64, RuleResult>,
    /// The first few of each rule.
    pub breaches: Vec<RuleBreach>,
}

/// As the events give it.
pub fn unit_name(measure: Measure) -> &'static str {
    match measure {
        Measure::Time => "ns",
        Measure::Allocation => "bytes",
        Measure::Calls => "calls",
        Measure::LiveObjects => "objects",
    }
}

fn amount(value: i64, unit: &str) -> String {
    match unit {
        "ns" => Unit::Nanoseconds.format(value),
        "bytes" => Unit::Bytes.format(value),
        plural => counted(value, plural.trim_end_matches('s')),
    }
}

fn extent(breach: &RuleBreach) -> String {
    amount(breach.value, &breach.unit) + if breach.is_running { " so far" } else { "" }
}

fn place(frame: &Frame) -> String {
    if frame.line > 0 { format!("{}:{}", frame.method, frame.line) } else { frame.method.clone() }
}

/// For a terminal, with a line for each frame.
pub fn describe_breach(breach: &RuleBreach) -> String {
    let RuleBreach { line, rule, thread, stack, .. } = breach;
    let heading = format!("the rule on line {line} is breached, with {} on thread {thread}: {rule}", extent(breach));
    let lines = [heading].into_iter().chain(stack.iter().map(|frame| format!("    at {}", place(frame))));
    lines.map(|line| printable(&line)).collect::<Vec<_>>().join("\n")
}

/// What the rule could not check, if anything.
pub fn describe_gap(result: &RuleResult) -> Option<String> {
    let gap = match (result.matched, result.unchecked, &*result.unit) {
        _ if !result.gap.is_empty() && result.breaches == 0 => format!("was not fully checked ({})", result.gap),
        (0, _, "objects") => "matches nothing that was loaded and has a constructor".to_owned(),
        (0, ..) => {
            "matches nothing that was loaded (for an abstract or inherited method, name the class with its code)"
                .to_owned()
        }
        (_, 0, _) => return None,
        (_, unchecked, "objects") if result.breaches == 0 => {
            format!("was not checked at {}, so a brief peak may have gone unseen", counted(unchecked, "construction"))
        }
        (_, unchecked, "bytes") => {
            format!("was not checked on {}: it needs a platform thread, on Linux", counted(unchecked, "call"))
        }
        _ => return None,
    };
    Some(printable(&format!("the rule on line {} {gap}: {}", result.line, result.rule)))
}

impl Rules {
    pub(crate) fn apply(&mut self, event: &Event) {
        match event {
            Event::RuleBreach(breach) => self.breaches.push(breach.clone()),
            Event::RuleResult(new) => {
                let Some(sum) = self.results.get_mut(&new.line) else {
                    self.results.insert(new.line, new.clone());
                    return;
                };
                (sum.matched, sum.worst) = (sum.matched.max(new.matched), sum.worst.max(new.worst));
                if sum.gap.is_empty() {
                    sum.gap.clone_from(&new.gap);
                }
                add(&mut sum.measured, new.measured);
                add(&mut sum.unchecked, new.unchecked);
                add(&mut sum.breaches, new.breaches);
            }
            _ => {}
        }
    }

    fn first_breaches(&self) -> impl Iterator<Item = &RuleBreach> {
        self.breaches.iter().rev().map(|breach| (breach.line, breach)).collect::<BTreeMap<_, _>>().into_values()
    }
}

impl Section for Rules {
    fn json(&self, view: &View, json: &mut Json) {
        let result = |it: &RuleResult| {
            json!({"line": it.line, "rule": it.rule, "unit": it.unit, "matched": it.matched, "measured": it.measured,
                   "unchecked": it.unchecked, "breaches": it.breaches, "worst": it.worst,
                   "gap": (!it.gap.is_empty()).then_some(&it.gap)})
        };
        json.put_list("rules", self.results.values().map(result));
        let breach = |it: &RuleBreach| {
            let stack: Vec<_> = it.stack.iter().map(|at| json!({"method": at.method, "line": at.line})).collect();
            json!({"line": it.line, "rule": it.rule, "unit": it.unit, "value": it.value, "thread": it.thread,
                   "running": it.is_running, "time_ns": view.profile.since_start(it.time_ns), "stack": stack})
        };
        json.put_list("breaches", self.breaches.iter().map(breach));
    }

    fn tables(&self, view: &View) -> Vec<Table> {
        let result = |it: &RuleResult| {
            let verdict = match (it.breaches, it.unchecked > 0 || !it.gap.is_empty()) {
                (1.., _) => "BREACHED",
                (_, true) if it.measured == 0 => "not checked",
                (_, true) => "held where checked",
                _ if it.matched == 0 => "matches nothing",
                _ => "held",
            };
            // Objects are counted only when the limit might have been passed.
            let bound = if it.unit == "objects" { Mark::LowerBound } else { Mark::Exact }.sign();
            let worst =
                if it.measured == 0 { Cell::Empty } else { format!("{bound}{}", amount(it.worst, &it.unit)).into() };
            [verdict.into(), it.breaches.into(), worst, it.rule.as_str().into()]
        };
        let breach = |it: &RuleBreach| {
            let stack = it.stack.iter().take(4).map(place).collect::<Vec<_>>().join(" < ");
            let time = view.profile.since_start(it.time_ns).into();
            [time, it.line.into(), extent(it).into(), Cell::from(&*it.thread), stack.into()]
        };
        let [verdict, worst, rule, with, thread, stack] =
            ["verdict", "worst", "rule", "with", "thread", "stack"].map(Column::text);
        vec![
            Table::new("rules", "Rules", [verdict, Column::count("breaches"), worst, rule])
                .with_rows(self.results.values().map(result)),
            Table::new("breaches", "First breaches", [Column::time("at"), Column::count("line"), with, thread, stack])
                .with_rows(self.breaches.iter().map(breach)),
        ]
    }

    fn warnings(&self, _: &View) -> Vec<String> {
        self.results.values().filter_map(describe_gap).collect()
    }

    fn findings(&self, _: &View) -> Vec<Finding> {
        let finding = |breach: &RuleBreach| Finding {
            weight: Finding::ALARM,
            subject: breach.rule.clone(),
            text: format!("was breached, with {}", extent(breach)),
            table: "breaches",
        };
        self.first_breaches().map(finding).collect()
    }
}
