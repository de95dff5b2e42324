//! Turns what the probes wrote into steps in which each entry has its exit.
//!
//! The probes alone cannot promise that: a constructor whose `super(...)` throws has no exit, and a call that began
//! before recording did has no entry.

use jpi_instrument::steps;
use plugin_bridge::abi::{JPI_STEP_ALLOCATION, JPI_STEP_ENTRY, JPI_STEP_EXIT, JPI_STEP_THROW, JpiStep};

use super::cells::Head;

/// One thread's open calls.
#[derive(Default)]
pub struct Nesting(Vec<u32>);

impl Nesting {
    /// `clock_offset` turns the probes' times into the trace's.
    #[inline]
    pub fn add(&mut self, head: Head, value: i64, clock_offset: i64, out: &mut Vec<JpiStep>) {
        let step = |kind, value| JpiStep { kind, method_id: head.method, class_id: head.class, value };
        let time_ns = value + clock_offset;
        match head.kind {
            steps::ENTRY => {
                self.0.push(head.method);
                out.push(step(JPI_STEP_ENTRY, time_ns));
            }
            steps::ALLOCATION => out.push(step(JPI_STEP_ALLOCATION, value)),
            kind => {
                // The method is running, so the calls that it made are over. If its entry is unknown, all are its own.
                if self.0.last() != Some(&head.method) {
                    let depth = self.0.iter().rposition(|&open| open == head.method).map_or(0, |index| index + 1);
                    self.close(depth, JPI_STEP_THROW, time_ns, out);
                }
                if kind != steps::CATCH && self.0.pop().is_some() {
                    out.push(step(if kind == steps::THROW { JPI_STEP_THROW } else { JPI_STEP_EXIT }, time_ns));
                }
            }
        }
    }

    /// Ends all calls but the outermost `depth`.
    #[cold]
    pub fn close(&mut self, depth: usize, kind: u32, time_ns: i64, out: &mut Vec<JpiStep>) {
        out.extend(self.0.drain(depth..).rev().map(|method_id| JpiStep {
            kind,
            method_id,
            class_id: 0,
            value: time_ns,
        }));
    }
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(6),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn any_steps_come_out_nested_with_every_entry(written in proptest::collection::vec((0..5, 1..4u32), 0..40)) {
        let (mut nesting, mut out, mut open) = (Nesting::default(), Vec::new(), Vec::new());
        written.iter().for_each(|&(kind, method)| nesting.add(Head { kind, slot: 0, method, class: 0 }, 0, 0, &mut out));
        nesting.close(0, JPI_STEP_EXIT, 0, &mut out);
        for step in &out {
            match step.kind {
                JPI_STEP_ENTRY => open.push(step.method_id),
                JPI_STEP_ALLOCATION => {}
                _ => assert_eq!(open.pop(), Some(step.method_id)),
            }
        }
        assert!(open.is_empty());
        let entries = written.iter().filter(|(kind, _)| *kind == steps::ENTRY).count();
        assert_eq!(out.iter().filter(|step| step.kind == JPI_STEP_ENTRY).count(), entries);
    }
}
