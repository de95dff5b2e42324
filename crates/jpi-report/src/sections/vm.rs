//! What the JVM itself did: class loads and unloads, JNI references, and compiled code.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use indexmap::IndexMap;
use rustc_hash::FxHashMap;
use serde_json::json;
use tptp_protocol::trace::{CodeLoad, Event};

use super::Section;
use crate::View;
use crate::frames::{Frames, label};
use crate::json::Json;
use crate::table::{Cell, Column, Table};
use crate::tree::NodeId;
use crate::units::{add, bytes, counted, sum};

#[derive(Default)]
pub struct Vm {
    /// By loader and name: loads and unloads.
    classes: IndexMap<(String, String), [i64; 2]>,
    /// By stack and weakness: references made and deleted.
    references: IndexMap<(NodeId, bool), [i64; 2]>,
    code: Vec<Code>,
    /// By address, an index into `code`.
    loaded_code: FxHashMap<i64, usize>,
}

struct Code {
    load: CodeLoad,
    method: NodeId,
    /// Offsets, and the stack from the compiled method to the inlined one.
    inlined: Vec<(i64, i64, NodeId)>,
    unloaded_ns: Option<i64>,
}

fn innermost(view: &View, stack: NodeId) -> String {
    view.profile.frames.of(stack).next().map_or("(no Java method)".into(), |(method, _)| label(method))
}

fn loader_name(loader: &str) -> &str {
    if loader.is_empty() { "(boot)" } else { loader }
}

/// Adds up pairs of figures by key, with the largest `rank` first.
fn sum_by<K: Eq + std::hash::Hash>(
    pairs: impl Iterator<Item = (K, [i64; 2])>,
    rank: fn([i64; 2]) -> i64,
) -> IndexMap<K, [i64; 2]> {
    let mut sums: IndexMap<K, [i64; 2]> = IndexMap::new();
    pairs.for_each(|(key, pair)| add_pair(sums.entry(key).or_default(), pair));
    sums.sort_by_key(|_, &pair| Reverse(rank(pair)));
    sums
}

fn add_pair(sums: &mut [i64; 2], pair: [i64; 2]) {
    sums.iter_mut().zip(pair).for_each(|(sum, figure)| add(sum, figure.max(0)));
}

impl Vm {
    pub(crate) fn apply(&mut self, event: &Event, frames: &Frames) {
        match event {
            Event::ClassLoad(it) => self.classes.entry((it.loader.clone(), it.name.clone())).or_default()[0] += 1,
            Event::ClassUnload(it) => self.classes.entry((it.loader.clone(), it.name.clone())).or_default()[1] += 1,
            Event::JniReferences(it) => {
                add_pair(
                    self.references.entry((frames.stack(it.stack), it.is_weak)).or_default(),
                    [it.made, it.deleted],
                );
            }
            Event::CodeLoad(load) => {
                let inlined =
                    load.inlined.chunks_exact(3).map(|range| (range[0], range[1], frames.stack(range[2]))).collect();
                let (method, load) = (frames.stack(load.method), CodeLoad { inlined: Vec::new(), ..*load });
                // A trace that goes on under new settings replays the code that it already has.
                let known = self.loaded_code.get(&load.address).map(|&index| &self.code[index]);
                if known.is_none_or(|known| known.method != method) {
                    self.loaded_code.insert(load.address, self.code.len());
                    self.code.push(Code { load, method, inlined, unloaded_ns: None });
                }
            }
            Event::CodeUnload(unload) => {
                if let Some(index) = self.loaded_code.remove(&unload.address) {
                    self.code[index].unloaded_ns = Some(unload.time_ns);
                }
            }
            _ => {}
        }
    }

    fn loader_table(&self) -> Table {
        let loaders = sum_by(self.classes.iter().map(|((loader, _), &pair)| (loader, pair)), |[loads, _]| loads);
        let rows = loaders
            .into_iter()
            .map(|(loader, [loads, unloads])| [loads.into(), unloads.into(), Cell::from(loader_name(loader))]);
        let columns =
            [Column::count("loaded").compared_as("classes"), Column::count("unloaded"), Column::text("loader")];
        Table::new("classes", "Classes", columns).with_rows(rows)
    }

    fn reference_table(&self, view: &View) -> Table {
        let by_method = self.references.iter().map(|(&(stack, is_weak), &pair)| {
            ((innermost(view, stack), view.profile.frames.site(stack), is_weak), pair)
        });
        let rows = sum_by(by_method, |[made, deleted]| made - deleted).into_iter().map(
            |((method, site, is_weak), [made, deleted])| {
                [
                    (made - deleted).into(),
                    made.into(),
                    Cell::from(if is_weak { "weak" } else { "global" }),
                    method.into(),
                    site.into(),
                ]
            },
        );
        let texts = ["kind", "made by", "at"].map(Column::text);
        Table::new("jni", "JNI references", [&["live", "made"].map(Column::count)[..], &texts].concat()).with_rows(rows)
    }

    fn code_table(&self, view: &View) -> Table {
        let mut methods: IndexMap<NodeId, Vec<&Code>> = IndexMap::new();
        self.code.iter().for_each(|code| methods.entry(code.method).or_default().push(code));
        let size = |forms: &[&Code]| sum(forms.iter().map(|code| code.load.size));
        methods.sort_by_cached_key(|_, forms| Reverse(size(forms)));
        let all_bytes = bytes(sum(self.code.iter().map(|code| code.load.size)));
        let title = format!("Compiled code: {all_bytes} in {}", counted(self.code.len() as i64, "compilation"));
        let rows = methods.iter().map(|(&method, forms)| {
            let ranges = forms.iter().flat_map(|code| &code.inlined);
            let inlined = ranges
                .flat_map(|range| view.profile.frames.of(range.2))
                .map(|(it, _)| (&it.class, &it.name, &it.signature));
            let inlined = BTreeSet::from_iter(inlined).len().saturating_sub(1);
            let unloaded = forms.iter().filter(|code| code.unloaded_ns.is_some()).count();
            let [compiled, unloaded, inlined] =
                [forms.len(), unloaded, inlined].map(|count| Cell::nonzero(count as i64));
            [size(forms).into(), compiled, unloaded, inlined, innermost(view, method).into()]
        });
        let counts = ["compiled", "unloaded", "methods inlined"].map(Column::count);
        let columns = [&[Column::bytes("size").compared_as("code")], &counts[..], &[Column::text("method")]].concat();
        Table::new("code", title, columns).with_rows(rows)
    }
}

impl Section for Vm {
    fn json(&self, view: &View, json: &mut Json) {
        let (profile, frames) = (view.profile, &view.profile.frames);
        let class = |((loader, name), [loads, unloads]): (&(String, String), &[i64; 2])| json!({"name": name, "loader": loader_name(loader), "loads": loads, "unloads": unloads});
        json.put_list("class_loads", self.classes.iter().map(class));
        let reference = |(&(stack, is_weak), &[made, deleted]): (&(NodeId, bool), &[i64; 2])| json!({"method": innermost(view, stack), "weak": is_weak, "made": made, "live": made - deleted, "stack": frames.places(stack)});
        json.put_list("jni_references", self.references.iter().map(reference));
        let code = |Code { load, method, inlined, unloaded_ns }: &Code| {
            let range = |&(start, end, stack): &(i64, i64, NodeId)| json!({"start": start, "end": end, "stack": frames.places(stack)});
            json!({
                "method": innermost(view, *method), "address": format!("{:#x}", load.address), "size": load.size,
                "loaded_ns": (!load.is_replayed).then(|| profile.since_start(load.time_ns)),
                "unloaded_ns": unloaded_ns.map(|ns| profile.since_start(ns)),
                "inlined": Vec::from_iter(inlined.iter().map(range)),
            })
        };
        json.put_list("compiled_code", self.code.iter().map(code));
    }

    fn tables(&self, view: &View) -> Vec<Table> {
        vec![self.loader_table(), self.reference_table(view), self.code_table(view)]
    }
}
