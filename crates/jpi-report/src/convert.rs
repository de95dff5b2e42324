//! Writes a trace again: in the other format, or shrunk to one aggregated snapshot.

use std::io::{self, Read, Seek, Write};

use rustc_hash::FxHashSet;
use tptp_protocol::trace::*;

use crate::sections::calls::{Calls, Context};
use crate::symbols::{FOLDED, MethodIndex, Symbols};
use crate::tree::{NodeId, ROOT, Tree, Visit};
use crate::units::add;
use crate::{LoadError, Profile, Reading, View, read_events};

const FLUSH_BYTES: usize = 256 << 10;

#[derive(Debug, thiserror::Error)]
pub enum ConvertError {
    #[error(transparent)]
    Read(#[from] LoadError),
    #[error("cannot write: {0}")]
    Write(#[from] io::Error),
}

/// Whether to keep a method, given its class and its name.
pub type Keep<'a> = &'a dyn Fn(&str, &str) -> bool;

/// Copies every event. A cut trace stays without its `traceEnd`, so its copy is known to be cut too.
pub fn convert(input: impl Read + Seek, format: Format, out: &mut dyn Write) -> Result<Reading, ConvertError> {
    let mut writer = TraceWriter::new(format, out);
    let reading = read_events(input, |event| writer.write(event))?;
    writer.finish()?;
    Ok(reading)
}

/// Replaces all calls by one snapshot of the call tree, and copies the other events.
///
/// A method that `keep` refuses gives its self time to its nearest kept caller, as if it had not been profiled, and
/// the objects that it allocated are left out.
pub fn aggregate(
    input: impl Read + Seek,
    format: Format,
    keep: Keep,
    out: &mut dyn Write,
) -> Result<Reading, ConvertError> {
    let mut aggregator = Aggregator {
        writer: TraceWriter::new(format, out),
        keep,
        profile: Profile::new(),
        kept: Vec::new(),
        dropped_objects: FxHashSet::default(),
        dropped_sites: FxHashSet::default(),
        trailers: Vec::new(),
        last_ids: (0, 0),
    };
    let reading = read_events(input, |event| aggregator.take(event))?;
    aggregator.finish_agent();
    aggregator.writer.finish()?;
    Ok(reading)
}

/// Keeps the first write error for the end.
struct TraceWriter<'a> {
    encoder: Encoder,
    buffer: Vec<u8>,
    out: &'a mut dyn Write,
    outcome: io::Result<()>,
}

impl TraceWriter<'_> {
    fn new(format: Format, out: &mut dyn Write) -> TraceWriter<'_> {
        let (mut encoder, mut buffer) = (Encoder::new(format), Vec::new());
        encoder.begin(&mut buffer);
        TraceWriter { encoder, buffer, out, outcome: Ok(()) }
    }

    fn write(&mut self, event: &Event) {
        self.encoder.event(event, &mut self.buffer);
        if self.buffer.len() >= FLUSH_BYTES {
            self.flush();
        }
    }

    fn flush(&mut self) {
        if self.outcome.is_ok() {
            self.outcome = self.out.write_all(&self.buffer);
        }
        self.buffer.clear();
    }

    fn finish(mut self) -> io::Result<()> {
        self.encoder.end(&mut self.buffer);
        self.flush();
        self.outcome
    }
}

struct Aggregator<'a> {
    writer: TraceWriter<'a>,
    keep: Keep<'a>,
    /// Holds only symbols and calls.
    profile: Profile,
    /// By method.
    kept: Vec<bool>,
    dropped_objects: FxHashSet<i64>,
    dropped_sites: FxHashSet<i32>,
    /// The events that must follow the snapshot.
    trailers: Vec<Event>,
    /// The highest class id and method id so far.
    last_ids: (i64, i32),
}

impl Aggregator<'_> {
    fn take(&mut self, event: &Event) {
        match event {
            Event::MethodEntry(_)
            | Event::MethodExit(_)
            | Event::AgMethodEntry(_)
            | Event::AgMethodExit(_)
            | Event::MethodTotal(_) => {
                return self.profile.apply(event);
            }
            Event::RuntimeShutdown(_) | Event::TraceEnd(_) | Event::AgentDestroy(_) => {
                return self.trailers.push(event.clone());
            }
            Event::AgentCreate(agent) if !self.profile.symbols.is_agent(&agent.id) => self.finish_agent(),
            Event::TraceStart(_) => self.trailers.clear(),
            Event::ClassDef(class) => self.last_ids.0 = self.last_ids.0.max(class.class),
            Event::MethodDef(method) => self.last_ids.1 = self.last_ids.1.max(method.method),
            Event::ObjAlloc(object) if object.method != 0 => {
                let method = self.profile.symbols.method_index(object.method);
                if !self.keeps(method) {
                    self.dropped_objects.insert(object.object);
                    return;
                }
            }
            Event::AllocationSite(site) => {
                let method = self.profile.symbols.method_index(site.method);
                if !self.keeps(method) {
                    self.dropped_sites.insert(site.site);
                    return;
                }
                self.dropped_sites.remove(&site.site);
            }
            Event::Allocations(news) if self.dropped_sites.contains(&news.site) => return,
            Event::RootPath(path) if self.dropped_sites.contains(&path.site) => return,
            Event::ObjFree(free) if self.dropped_objects.remove(&free.object) => return,
            _ => {}
        }
        self.profile.symbols.apply(event);
        self.profile.calls.apply(event, &mut self.profile.symbols);
        self.writer.write(event);
    }

    fn keeps(&mut self, method: MethodIndex) -> bool {
        while self.kept.len() <= method as usize {
            let (index, symbols) = (self.kept.len() as MethodIndex, &self.profile.symbols);
            self.kept.push(index == FOLDED || (self.keep)(&symbols.method(index).class, &symbols.method(index).name));
        }
        self.kept[method as usize]
    }

    fn finish_agent(&mut self) {
        self.keeps(self.profile.symbols.method_count() as MethodIndex - 1);
        let tree = filtered(&self.profile.calls, &self.kept);
        let folded_id = self.folded_id(&tree);
        write_snapshot(&tree, &self.profile.symbols, folded_id, &mut self.writer);
        let view = View::new(&self.profile);
        for stats in view.call_stats().methods.iter().filter(|stats| self.kept[stats.method as usize]) {
            if !stats.total_is_lower_bound
                && (stats.folded_calls > 0 || self.profile.calls.has_exact_total(stats.method))
            {
                let method = self.profile.symbols.method_id(stats.method);
                self.writer.write(&MethodTotal { method, total_ns: stats.total_ns }.into());
            }
        }
        self.trailers.drain(..).for_each(|event| self.writer.write(&event));
        self.profile.calls = Calls::default();
    }

    /// Defines the pseudo-method if calls were folded while reading.
    fn folded_id(&mut self, tree: &Tree<Context>) -> i32 {
        let is_used = tree.nodes().any(|node| tree.parent(node) != ROOT && tree.key(node) == FOLDED);
        if !is_used || self.profile.symbols.method_id(FOLDED) != 0 {
            return self.profile.symbols.method_id(FOLDED);
        }
        let (class, method) = (self.last_ids.0.wrapping_add(1), self.last_ids.1.wrapping_add(1));
        let thread = self.profile.symbols.thread(0).id;
        self.writer.write(&ClassDef { class, thread, name: FOLDED_CLASS.into(), ..Default::default() }.into());
        let (name, signature) = (FOLDED_METHOD.into(), FOLDED_SIGNATURE.into());
        self.writer.write(&MethodDef { method, class, name, signature, ..Default::default() }.into());
        method
    }
}

/// The tree without the methods that are not kept.
fn filtered(calls: &Calls, kept: &[bool]) -> Tree<Context> {
    let (mut tree, mut new_nodes) = (Tree::<Context>::default(), vec![ROOT]);
    for node in calls.tree.nodes() {
        let (old_parent, key, context) = (calls.tree.parent(node), calls.tree.key(node), &calls.tree[node]);
        let parent: NodeId = new_nodes[old_parent as usize];
        if old_parent == ROOT || kept[key as usize] {
            let child = tree.child(parent, key);
            tree[child].add(context);
            new_nodes.push(child);
            continue;
        }
        // Time with no kept caller belongs to no method.
        if tree.parent(parent) != ROOT && tree.key(parent) != FOLDED {
            add(&mut tree[parent].self_ns, context.self_ns);
            add(&mut tree[parent].cpu_ns, context.cpu_ns);
            add(&mut tree[parent].folded_ns, context.folded_ns);
            tree[parent].estimated |= context.estimated;
        }
        new_nodes.push(parent);
    }
    tree
}

fn write_snapshot(tree: &Tree<Context>, symbols: &Symbols, folded_id: i32, writer: &mut TraceWriter) {
    let (mut thread, mut open) = (0, Vec::new());
    let end = Visit { node: ROOT, depth: 0 };
    for Visit { node, depth } in tree.preorder(|_| ()).into_iter().chain([end]) {
        for method in open.drain(depth.saturating_sub(1) as usize..).rev() {
            writer.write(&AgMethodExit { thread, method }.into());
        }
        if node != ROOT && depth == 0 {
            thread = symbols.thread(tree.key(node)).id;
        } else if node != ROOT {
            let method = if tree.key(node) == FOLDED { folded_id } else { symbols.method_id(tree.key(node)) };
            let Context { calls: count, self_ns: base_ns, min_ns, max_ns, cpu_ns, folded_ns, estimated } = tree[node];
            let entry = AgMethodEntry {
                thread,
                method,
                count,
                base_ns,
                min_ns,
                max_ns,
                cpu_ns,
                folded_ns,
                estimated,
                ..Default::default()
            };
            writer.write(&entry.into());
            open.push(method);
        }
    }
}
