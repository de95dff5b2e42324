use std::cell::OnceCell;
use std::rc::Rc;

use crate::Profile;
use crate::sections::calls::CallStats;
use crate::sections::{Finding, Section};
use crate::stacks::Stacks;
use crate::symbols::{Symbols, ThreadIndex};
use crate::table::Table;
use crate::timeline::Timeline;

/// The order of the method table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sort {
    #[default]
    SelfTime,
    TotalTime,
    Calls,
    Cpu,
    Name,
}

/// A profile, and the choices that every format respects.
pub struct View<'a> {
    pub profile: &'a Profile,
    pub sort: Sort,
    /// Keeps threads apart: a method table for each, and its name at the root of its stacks.
    pub per_thread: bool,
    /// Shows only the threads of this name.
    pub thread: Option<String>,
    call_stats: OnceCell<Rc<CallStats>>,
}

impl<'a> View<'a> {
    pub fn new(profile: &'a Profile) -> View<'a> {
        View::with(profile, Sort::default(), false, None)
    }

    pub fn with(profile: &'a Profile, sort: Sort, per_thread: bool, thread: Option<String>) -> View<'a> {
        View { profile, sort, per_thread, thread, call_stats: OnceCell::new() }
    }

    pub fn symbols(&self) -> &'a Symbols {
        &self.profile.symbols
    }

    pub fn shows(&self, thread: ThreadIndex) -> bool {
        self.thread.as_ref().is_none_or(|name| *name == self.symbols().thread(thread).name)
    }

    /// The figures of each method, worked out on first use.
    pub fn call_stats(&self) -> &CallStats {
        self.call_stats.get_or_init(|| CallStats::of(self).into())
    }

    pub fn warnings(&self) -> Vec<String> {
        // What is wrong with the whole trace comes first.
        self.profile.sections().iter().rev().flat_map(|section| section.warnings(self)).collect()
    }

    /// The most striking first.
    pub fn findings(&self) -> Vec<Finding> {
        let mut findings = self.gather(|section| section.findings(self));
        findings.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        findings
    }

    pub fn tables(&self) -> Vec<Table> {
        self.tables_by_topic().map(|(_, table)| table).collect()
    }

    pub(crate) fn tables_by_topic(&self) -> impl Iterator<Item = (&'static str, Table)> {
        self.by_topic(|section| section.tables(self)).filter(|(_, table)| !table.rows.is_empty())
    }

    pub fn stacks(&self) -> Vec<Stacks> {
        self.gather(|section| section.stacks(self)).into_iter().filter(|stacks| !stacks.is_empty()).collect()
    }

    /// With threads apart, whatever this view says.
    pub(crate) fn stacks_by_thread(&self) -> Vec<Stacks> {
        self.call_stats();
        View { per_thread: true, thread: self.thread.clone(), call_stats: self.call_stats.clone(), ..*self }.stacks()
    }

    pub fn timelines(&self) -> Vec<Timeline> {
        self.timelines_by_topic().map(|(_, line)| line).collect()
    }

    pub(crate) fn timelines_by_topic(&self) -> impl Iterator<Item = (&'static str, Timeline)> {
        self.by_topic(|section| section.timelines(self)).filter(|(_, line)| !line.lanes.is_empty())
    }

    fn by_topic<T>(&self, part: impl Fn(&dyn Section) -> Vec<T>) -> impl Iterator<Item = (&'static str, T)> {
        let topics = self.profile.topics().into_iter();
        topics.flat_map(move |(topic, section)| part(section).into_iter().map(move |item| (topic, item)))
    }

    fn gather<T>(&self, part: impl Fn(&dyn Section) -> Vec<T>) -> Vec<T> {
        self.by_topic(part).map(|(_, item)| item).collect()
    }
}
