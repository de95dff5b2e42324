//! One module for each topic of a profile.
//!
//! To add a section, give its state an `apply` method for the events it wants and an implementation of [`Section`],
//! and name it in `profile.rs`. Its tables then show in text, HTML, CSV and diffs, its stacks in the flame graph and
//! the exports, and its timelines in HTML and Chrome's format.

pub mod calls;
pub mod gc;
pub mod heap;
pub mod plugins;
pub mod rules;
pub mod run;
pub mod samples;
pub mod threads;
pub mod vm;

use crate::View;
use crate::json::Json;
use crate::stacks::{Measure, Stacks};
use crate::table::Table;
use crate::timeline::Timeline;

/// All that the sections' stacks can be weighed by.
pub const MEASURES: [&[Measure]; 6] = [
    &calls::MEASURES,
    &heap::views::MEASURES,
    &threads::sites::BLOCKING,
    &threads::sites::WAITING,
    &samples::CPU,
    &samples::WALL,
];

/// Empty tables, stacks and timelines are dropped, so a section need not check for them.
pub trait Section {
    /// Adds its keys, even with nothing to report, so that scripts can count on them.
    fn json(&self, view: &View, json: &mut Json);

    fn tables(&self, view: &View) -> Vec<Table>;

    /// Whether the trace shows that its profiler ran, so that an empty table means zero, and not unknown.
    fn has_run(&self) -> bool {
        false
    }

    /// What the reader must know to trust the figures. Every format shows these.
    fn warnings(&self, _view: &View) -> Vec<String> {
        Vec::new()
    }

    fn findings(&self, _view: &View) -> Vec<Finding> {
        Vec::new()
    }

    fn stacks(&self, _view: &View) -> Vec<Stacks> {
        Vec::new()
    }

    fn timelines(&self, _view: &View) -> Vec<Timeline> {
        Vec::new()
    }
}

/// Something that stands out, for the top of the summary.
#[derive(serde::Serialize)]
pub struct Finding {
    /// A share of the whole from 0 to 1, or [`Finding::ALARM`].
    pub weight: f64,
    /// The method, class or thread that it is about.
    pub subject: String,
    /// The rest of the sentence.
    pub text: String,
    /// The id of the table that tells more.
    pub table: &'static str,
}

impl Finding {
    /// The weight of a fault, such as a deadlock.
    pub const ALARM: f64 = 2.0;
}
