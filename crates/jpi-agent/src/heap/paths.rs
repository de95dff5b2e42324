//! Finds what holds the objects of the sites that keep growing: a shortest path from a root.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use tptp_protocol::trace::{Note, RootPath, STATIC_ROOT};

use super::graph::{Graph, NO_NODE, Node};
use super::ledger::Ledger;
use super::places::SiteId;
use crate::jvm::{Jni, Link, Result};

const MOST_SITES: usize = 20;
/// Of a site's objects, so many are traced, and the path that most of them have is the site's.
const OBJECTS_PER_SITE: usize = 16;
/// A longer path keeps its two ends.
const MOST_STEPS: usize = 24;
const UNREACHED: u32 = u32::MAX;

/// A holder's class, and how it holds the next.
type Step = (Node, Link);

pub fn send(jni: Jni<'_>, ledger: &mut Ledger) -> Result<()> {
    let mut growing: Vec<_> = ledger.places.sites.iter().zip(1..).filter(|(it, _)| it.growth.is_leak()).collect();
    growing.sort_by_key(|(state, _)| -state.live_bytes);
    let mut objects: FxHashMap<SiteId, Vec<usize>> =
        growing.iter().take(MOST_SITES).map(|&(_, site)| (site, Vec::new())).collect();
    if objects.is_empty() {
        return Ok(());
    }
    for (index, followed) in ledger.followed.iter().enumerate() {
        objects.get_mut(&ledger.site_of(followed)).into_iter().for_each(|objects| objects.push(index));
    }
    let mut traced: Vec<(SiteId, usize)> = Vec::new();
    for (&site, objects) in &objects {
        let spacing = objects.len().div_ceil(OBJECTS_PER_SITE).max(1);
        traced.extend(objects.iter().step_by(spacing).map(|&index| (site, index)));
    }

    let mut graph = Graph::walk(jni, traced.iter().map(|&(_, index)| &ledger.followed[index].object))?;
    let ways_in = shortest_ways_in(&graph);
    let mut votes: FxHashMap<SiteId, FxHashMap<Vec<Step>, usize>> = FxHashMap::default();
    for (&(site, _), node) in traced.iter().zip(graph.first_wanted()..) {
        if ways_in[node as usize] != UNREACHED {
            *votes.entry(site).or_default().entry(path_to(&graph, &ways_in, node)).or_default() += 1;
        }
    }
    if graph.is_cut_short && votes.len() < objects.len() {
        let text = "the heap is too large to search whole, so some possible leaks have no path".to_owned();
        ledger.send_events(vec![Note { text }]);
    }
    let paths = votes.into_iter().filter_map(|(site, paths)| {
        let (path, _) = paths.into_iter().max_by_key(|(path, votes)| (*votes, usize::MAX - path.len()))?;
        Some(spell(&mut graph, site, path))
    });
    ledger.send_events(paths.collect());
    Ok(())
}

/// For each node, the last edge of a shortest path to it.
fn shortest_ways_in(graph: &Graph<'_>) -> Vec<u32> {
    let mut ways_in = vec![UNREACHED; graph.len()];
    // What a static field holds is put down to that field, even if a running method holds it too.
    for statics in [true, false] {
        let starts = |&index: &usize| {
            let edge = &graph.edges[index];
            graph.is_from_root(edge) && matches!(edge.link, Link::Static(_)) == statics
        };
        let mut queue: VecDeque<_> = (0..graph.edges.len()).filter(starts).map(|index| index..index + 1).collect();
        while let Some(edges) = queue.pop_front() {
            for index in edges {
                let node = graph.edges[index].to;
                if ways_in[node as usize] == UNREACHED {
                    ways_in[node as usize] = index as u32;
                    let first = graph.edges.partition_point(|edge| edge.from < node);
                    queue
                        .push_back(first..first + graph.edges[first..].iter().take_while(|it| it.from == node).count());
                }
            }
        }
    }
    ways_in
}

/// The root first. A run of like steps, as through a linked list, is one step.
fn path_to(graph: &Graph<'_>, ways_in: &[u32], node: Node) -> Vec<Step> {
    let way_in = |node: Node| &graph.edges[ways_in[node as usize] as usize];
    let mut steps = Vec::new();
    for edge in std::iter::successors(Some(way_in(node)), |edge| (!graph.is_from_root(edge)).then(|| way_in(edge.from)))
    {
        let step = (graph.holder(edge), edge.link);
        if steps.last() != Some(&step) {
            steps.push(step);
        }
    }
    steps.reverse();
    steps
}

fn spell(graph: &mut Graph<'_>, site: SiteId, mut path: Vec<Step>) -> RootPath {
    let omitted = path.len().saturating_sub(MOST_STEPS);
    if omitted > 0 {
        path.drain(MOST_STEPS / 2..MOST_STEPS / 2 + omitted);
    }
    let root = match path[0].1 {
        Link::Static(_) => STATIC_ROOT,
        Link::Local => "local variable",
        Link::JniGlobal | Link::JniLocal => "JNI reference",
        Link::Thread => "thread",
        Link::Monitor => "monitor",
        Link::Field(_) | Link::Element | Link::Other => "JVM",
    };
    let held_by_class = path.into_iter().filter(|&(holder, _)| holder != NO_NODE);
    let (classes, fields) = held_by_class.map(|(holder, link)| graph.names(holder, link)).unzip();
    RootPath { site: site.cast_signed(), root: root.to_owned(), classes, fields, omitted: omitted as i64 }
}
