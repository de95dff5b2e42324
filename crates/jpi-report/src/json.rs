//! The stable form for scripts. Keys may be added; none changes its meaning.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use crate::View;

/// The top-level object, to which each section adds its keys.
#[derive(Default)]
pub struct Json(indexmap::IndexMap<&'static str, Box<RawValue>>);

impl Json {
    pub fn put(&mut self, key: &'static str, value: impl Serialize) {
        self.0.insert(key, to_raw_value(&value).expect("reports have only string keys"));
    }

    /// A list, written as its items come, since a call tree can have a million.
    pub fn put_list(&mut self, key: &'static str, items: impl IntoIterator<Item: Serialize>) {
        self.put(key, Streamed(std::cell::Cell::new(Some(items))));
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        serde_json::to_writer_pretty(&mut *out, &self.0)?;
        writeln!(out)
    }
}

struct Streamed<I>(std::cell::Cell<Option<I>>);

impl<I: IntoIterator<Item: Serialize>> Serialize for Streamed<I> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.take().into_iter().flatten())
    }
}

pub fn write(view: &View, out: &mut dyn Write) -> io::Result<()> {
    let mut json = Json::default();
    json.put("warnings", view.warnings());
    view.profile.sections().iter().for_each(|section| section.json(view, &mut json));
    json.write(out)
}
