//! speedscope's own format, with one profile for each measure.
//!
//! The profiles are "evented", which takes two events for a node however deep it is. Their axis is weight, not time.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::json;

use crate::View;
use crate::json::Json;
use crate::stacks::Stacks;
use crate::tree::{ROOT, Visit};
use crate::units::{Unit, add};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Profile {
    r#type: &'static str,
    name: &'static str,
    unit: &'static str,
    start_value: i64,
    end_value: i64,
    events: Vec<FrameEvent>,
}

#[derive(Serialize)]
struct FrameEvent {
    /// `O` opens and `C` closes.
    r#type: char,
    frame: u32,
    at: i64,
}

pub fn write(view: &View, out: &mut dyn Write) -> io::Result<()> {
    let (all, mut first_frame) = (view.stacks(), 0);
    let mut json = Json::default();
    json.put("$schema", "https://www.speedscope.app/file-format-schema.json");
    json.put("name", view.profile.run.title());
    json.put("exporter", concat!("jpi@", env!("CARGO_PKG_VERSION")));
    let frames: Vec<_> = all.iter().flat_map(|stacks| &stacks.frames).map(|name| json!({"name": name})).collect();
    json.put("shared", json!({"frames": frames}));
    let profiles = all.iter().flat_map(|stacks| {
        let offset = first_frame;
        first_frame += stacks.frames.len() as u32;
        (0..stacks.measures.len()).map(move |measure| profile(stacks, measure, offset))
    });
    json.put_list("profiles", profiles);
    json.write(out)
}

fn profile(stacks: &Stacks, measure: usize, first_frame: u32) -> Profile {
    let totals = stacks.tree.totals(|weights| weights.values[measure].max(0));
    let order =
        stacks.tree.preorder(|node| stacks.name(node)).into_iter().filter(|visit| totals[visit.node as usize] > 0);
    let (mut events, mut open, mut at) = (Vec::new(), Vec::new(), 0);
    for Visit { node, depth } in order.chain([Visit { node: ROOT, depth: 0 }]) {
        events.extend(open.drain(depth as usize..).rev().map(|frame| FrameEvent { r#type: 'C', frame, at }));
        if node != ROOT {
            let frame = first_frame + stacks.tree.key(node);
            events.push(FrameEvent { r#type: 'O', frame, at });
            open.push(frame);
            add(&mut at, stacks.tree[node].values[measure].max(0));
        }
    }
    let unit = match stacks.measures[measure].unit {
        Unit::Nanoseconds => "nanoseconds",
        Unit::Bytes => "bytes",
        Unit::Count | Unit::Percent | Unit::Hundredths => "none",
    };
    Profile { r#type: "evented", name: stacks.measures[measure].name, unit, start_value: 0, end_value: at, events }
}
