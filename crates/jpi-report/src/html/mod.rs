//! One HTML file that works offline.
//!
//! The page's data is JSON, gzipped and in base64. That keeps it small, and no name in it can ever be read as markup.
//! The scripts beside this file draw it.

use std::io::{self, Write};

use base64::prelude::BASE64_STANDARD;
use base64::write::EncoderWriter;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::Serialize;

use crate::View;
use crate::sections::Finding;
use crate::stacks::{Measure, Stacks};
use crate::table::{Cell, Mark, Table};
use crate::timeline::Timeline;

/// How many single calls a profile should keep for the page's time axis.
pub const TIMELINE_CALLS: usize = 100_000;

const TEMPLATE: &str = include_str!("page.html");
const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = concat!(
    include_str!("common.js"),
    include_str!("table.js"),
    include_str!("stacks.js"),
    include_str!("flame.js"),
    include_str!("tree.js"),
    include_str!("timeline.js"),
    include_str!("main.js"),
);

#[derive(Default, Serialize)]
pub(crate) struct Page {
    pub title: String,
    pub headlines: Vec<String>,
    pub warnings: Vec<String>,
    pub findings: Vec<Finding>,
    pub tables: Vec<Table>,
    /// Caller, callee, calls and total time. A method is its row in the `methods` table.
    pub edges: Vec<(usize, usize, i64, Cell)>,
    pub flames: Vec<Flame>,
    pub timelines: Vec<Timeline>,
    /// The topic of each table, and of each timeline. Those with none stand alone.
    pub table_topics: Vec<&'static str>,
    pub timeline_topics: Vec<&'static str>,
}

/// [`Stacks`] in columns, depth first.
#[derive(Serialize)]
pub(crate) struct Flame {
    measures: Vec<Measure>,
    /// For each measure, whether `estimated` leaves it exact.
    always_exact: Vec<bool>,
    /// The two measures are one figure, old and new.
    differential: bool,
    per_thread: bool,
    names: Vec<String>,
    depths: Vec<u32>,
    frames: Vec<u32>,
    values: Vec<Vec<i64>>,
    folded: Vec<i64>,
    estimated: Vec<u8>,
}

impl Flame {
    fn new(stacks: &Stacks) -> Flame {
        let (tree, order) = (&stacks.tree, stacks.tree.preorder(|node| stacks.tree.key(node)));
        let weights = || order.iter().map(|visit| &tree[visit.node]);
        Flame {
            measures: stacks.measures.clone(),
            always_exact: stacks.measures.iter().map(Measure::is_always_exact).collect(),
            differential: false,
            per_thread: stacks.per_thread,
            names: stacks.frames.iter().cloned().collect(),
            depths: order.iter().map(|visit| visit.depth).collect(),
            frames: order.iter().map(|visit| tree.key(visit.node)).collect(),
            values: (0..stacks.measures.len()).map(|at| weights().map(|own| own.values[at]).collect()).collect(),
            folded: weights().map(|own| own.folded).collect(),
            estimated: weights().map(|own| own.estimated.into()).collect(),
        }
    }

    pub(crate) fn differential(pair: &Stacks) -> Flame {
        Flame { differential: true, ..Flame::new(pair) }
    }
}

pub fn write(view: &View, out: &mut dyn Write) -> io::Result<()> {
    // The page picks threads itself: tables cover them all, and stacks keep them apart.
    let merged = View::with(view.profile, view.sort, false, view.thread.clone());
    let methods = &merged.call_stats().methods;
    let mut rows = vec![0; view.symbols().method_count()];
    methods.iter().enumerate().for_each(|(row, stats)| rows[stats.method as usize] = row);
    let edges =
        methods.iter().enumerate().flat_map(|(callee, stats)| stats.callers.iter().map(move |edge| (callee, edge)));
    let edges = edges.filter_map(|(callee, edge)| {
        Some((rows[edge.caller? as usize], callee, edge.calls, Cell::Number(edge.total_ns, edge.mark)))
    });
    let (table_topics, tables) = merged.tables_by_topic().unzip();
    let (timeline_topics, timelines) = merged.timelines_by_topic().unzip();
    let page = Page {
        title: view.profile.run.title().to_owned(),
        headlines: vec![view.profile.run.headline(&merged)],
        warnings: merged.warnings(),
        findings: merged.findings(),
        tables,
        edges: edges.collect(),
        flames: merged.stacks_by_thread().iter().map(Flame::new).collect(),
        timelines,
        table_topics,
        timeline_topics,
    };
    page.write(out)
}

impl Page {
    pub(crate) fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let html = TEMPLATE.replace("{{style}}", STYLE).replace("{{script}}", SCRIPT);
        let (before, after) = html.split_once("{{data}}").expect("the template has a place for the data");
        out.write_all(before.as_bytes())?;
        let mut base64 = EncoderWriter::new(&mut *out, &BASE64_STANDARD);
        let mut gzip = io::BufWriter::new(GzEncoder::new(&mut base64, Compression::default()));
        let marks = Mark::MARKED.map(|mark| (mark.sign(), mark.meaning()));
        serde_json::to_writer(&mut gzip, &(self, marks))?;
        gzip.into_inner().map_err(io::IntoInnerError::into_error)?.finish()?;
        base64.finish()?.write_all(after.as_bytes())
    }
}
