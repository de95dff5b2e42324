//! Executable units: the runs of code that start at a line, a jump's target, a handler, or just after a jump.

use std::collections::BTreeSet;
use std::fmt::Write;

use crate::calls::only_unlocks;
use crate::opcode::ASTORE;
use crate::{Body, ClassFile, Result};

/// The first instruction of each unit, in order. The code that releases a monitor after an exception is in none:
/// see [`catch_block`].
pub fn starts(body: &Body) -> Vec<usize> {
    let mut starts = BTreeSet::from([0]);
    starts.extend(body.lines.iter().filter_map(|&(offset, _)| body.index_of(offset.into()).ok()));
    for (index, jump) in body.instructions.iter().enumerate().filter(|(_, it)| !it.targets.is_empty()) {
        starts.extend(jump.targets.iter().chain([&(index + 1)]));
    }
    for handler in &body.handlers {
        starts.remove(&handler.target);
    }
    starts.extend(body.handlers.iter().filter_map(|handler| catch_block(body, handler.target)));
    let would_loop = |index| {
        body.handlers.iter().any(|it| it.covers.contains(&it.target) && (it.target..it.covers.end).contains(&index))
    };
    starts
        .into_iter()
        .filter(|&index| body.states.get(index).is_some_and(Option::is_some) && !would_loop(index))
        .collect()
}

/// The line of each unit of each method. `#N` gives a line, each digit after `+` is a step from the last, and `,`
/// starts the next method. Line 0 is unknown, and a method with no code has one such unit.
pub fn line_tables(class: &ClassFile<'_>) -> Result<String> {
    let mut methods = Vec::new();
    for method in 0..class.methods.len() {
        methods.push(class.body(method)?.map_or(vec![0], |body| lines(&body)));
    }
    Ok(encode(&methods))
}

fn lines(body: &Body) -> Vec<u16> {
    let line_of = |start: usize| {
        let begun = body.lines.partition_point(|&(offset, _)| u32::from(offset) <= body.instructions[start].at);
        body.lines[..begun].last().map_or(0, |&(_, line)| line)
    };
    starts(body).into_iter().map(line_of).collect()
}

fn encode(methods: &[Vec<u16>]) -> String {
    let mut text = String::new();
    let (mut previous, mut is_stepping) = (None, false);
    for (method, lines) in methods.iter().enumerate() {
        if method > 0 {
            text.push(',');
        }
        for &line in lines {
            let step = previous.and_then(|previous| line.checked_sub(previous)).filter(|&step| step < 10);
            let _ = match step {
                Some(step) if is_stepping => write!(text, "{step}"),
                Some(step) => write!(text, "+{step}"),
                None => write!(text, "#{line}"),
            };
            (previous, is_stepping) = (Some(line), step.is_some());
        }
    }
    text
}

#[test]
fn line_tables_read_as_in_probekits_manual() {
    assert_eq!(encode(&[vec![10, 12, 13], vec![16]]), "#10+21,3");
    assert_eq!(encode(&[vec![5], vec![7, 30, 30, 4], vec![0]]), "#5,+2#30+0#4,#0");
}

/// Where a probe can go in the handler at `target`. Not in code that the handler itself covers, where an error in
/// the probe would loop; and not where a monitor is being released, or HotSpot would see unbalanced locking and
/// refuse to compile the method.
pub(super) fn catch_block(body: &Body, target: usize) -> Option<usize> {
    if only_unlocks(body, target) {
        return None;
    }
    let covers_itself = |index| body.handlers.iter().any(|it| it.target == target && it.covers.contains(&index));
    match &body.instructions[target..] {
        _ if !covers_itself(target) => Some(target),
        [first, _, ..] if first.opcode == ASTORE && !covers_itself(target + 1) => Some(target + 1),
        _ => None,
    }
}
