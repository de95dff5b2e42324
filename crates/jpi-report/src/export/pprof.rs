//! pprof's gzipped protocol buffer. The messages have the fields that we need of its `profile.proto`.

use std::io::{self, Write};
use std::ops::Range;

use flate2::Compression;
use flate2::write::GzEncoder;
use indexmap::IndexSet;
use prost::Message;

use crate::View;
use crate::stacks::Stacks;
use crate::units::Unit;

#[derive(Message)]
struct Profile {
    #[prost(message, repeated, tag = "1")]
    sample_type: Vec<ValueType>,
    #[prost(message, repeated, tag = "2")]
    sample: Vec<Sample>,
    #[prost(message, repeated, tag = "3")]
    mapping: Vec<Mapping>,
    #[prost(message, repeated, tag = "4")]
    location: Vec<Location>,
    #[prost(message, repeated, tag = "5")]
    function: Vec<Function>,
    #[prost(string, repeated, tag = "6")]
    string_table: Vec<String>,
    #[prost(int64, tag = "9")]
    time_nanos: i64,
    #[prost(int64, tag = "10")]
    duration_nanos: i64,
    #[prost(message, optional, tag = "11")]
    period_type: Option<ValueType>,
    #[prost(int64, tag = "12")]
    period: i64,
    #[prost(int64, repeated, tag = "13")]
    comment: Vec<i64>,
    #[prost(int64, tag = "14")]
    default_sample_type: i64,
}

#[derive(Clone, Message)]
struct ValueType {
    #[prost(int64, tag = "1")]
    name: i64,
    #[prost(int64, tag = "2")]
    unit: i64,
}

#[derive(Message)]
struct Sample {
    /// Innermost first.
    #[prost(uint64, repeated, tag = "1")]
    location_id: Vec<u64>,
    #[prost(int64, repeated, tag = "2")]
    value: Vec<i64>,
}

#[derive(Message)]
struct Mapping {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(bool, tag = "7")]
    has_functions: bool,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    mapping_id: u64,
    #[prost(message, repeated, tag = "4")]
    line: Vec<Line>,
}

#[derive(Message)]
struct Line {
    #[prost(uint64, tag = "1")]
    function_id: u64,
}

/// With no system name, which would make pprof strip `<init>` and the parameters as it does for C++.
#[derive(Message)]
struct Function {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(int64, tag = "2")]
    name: i64,
}

/// Writes every measure of the view as a sample type.
pub fn write(view: &View, out: &mut dyn Write) -> io::Result<()> {
    write_stacks(&view.stacks(), view.profile.start_ns()..view.profile.end_ns(), &view.warnings(), out)
}

pub(crate) fn write_stacks(
    all: &[Stacks],
    period_ns: Range<i64>,
    comments: &[String],
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut strings = IndexSet::from([String::new()]);
    let mut string = |text: &str| strings.insert_full(text.to_owned()).0 as i64;
    let mut profile = Profile {
        mapping: vec![Mapping { id: 1, has_functions: true }],
        time_nanos: period_ns.start,
        duration_nanos: period_ns.end.saturating_sub(period_ns.start),
        period: 1,
        comment: comments.iter().map(|comment| string(comment)).collect(),
        ..Profile::default()
    };
    for measure in all.iter().flat_map(|stacks| &stacks.measures) {
        let unit = match measure.unit {
            Unit::Nanoseconds => "nanoseconds",
            Unit::Bytes => "bytes",
            Unit::Count | Unit::Percent | Unit::Hundredths => "count",
        };
        profile.sample_type.push(ValueType { name: string(measure.pprof_type), unit: string(unit) });
    }
    profile.period_type = profile.sample_type.first().cloned();
    profile.default_sample_type = profile.period_type.as_ref().map_or(0, |first| first.name);

    // Messages that follow one another merge, so each sample goes out as soon as it is made.
    let (mut gzip, mut first_value) = (io::BufWriter::new(GzEncoder::new(out, Compression::fast())), 0);
    for stacks in all.iter().map(Stacks::shortened) {
        let (first_id, measures) = (profile.function.len() as u64 + 1, stacks.measures.len());
        for (name, id) in stacks.frames.iter().zip(first_id..) {
            profile.function.push(Function { id, name: string(name) });
            profile.location.push(Location { id, mapping_id: 1, line: vec![Line { function_id: id }] });
        }
        for node in stacks.tree.nodes().filter(|&node| stacks.tree[node].values.iter().any(|&value| value != 0)) {
            let mut value = vec![0; profile.sample_type.len()];
            value[first_value..][..measures].copy_from_slice(&stacks.tree[node].values[..measures]);
            let location_id =
                stacks.tree.path_up(node).map(|node| first_id + u64::from(stacks.tree.key(node))).collect();
            gzip.write_all(
                &Profile { sample: vec![Sample { location_id, value }], ..Profile::default() }.encode_to_vec(),
            )?;
        }
        first_value += measures;
    }
    profile.string_table = strings.into_iter().collect();
    gzip.write_all(&profile.encode_to_vec())?;
    gzip.into_inner()?.finish().map(drop)
}
