//! Sends the references among the objects that the trace has announced, for Eclipse's object reference view.
//!
//! Eclipse knows no other objects. So one that is held from outside them, as by a map older than the session, is a root.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use tptp_protocol::trace::{Event, GcRoot, HeapDumpDef, Note, ObjReference};

use super::graph::{Graph, Node};
use super::ledger::Ledger;
use crate::jvm::{Jni, Link, Result};
use crate::kernel::clock;

const EDGES_PER_BATCH: usize = 2048;

/// As Eclipse's `TRCGCRootType` names it.
fn root_type(link: Link) -> &'static str {
    match link {
        Link::Static(_) => "STICKY_CLASS",
        Link::Local => "JAVA_FRAME",
        Link::JniGlobal => "JNI_GLOBAL",
        Link::JniLocal => "JNI_LOCAL",
        Link::Thread => "THREAD_BLOCK",
        Link::Monitor => "MONITOR_USED",
        Link::Field(_) | Link::Element | Link::Other => "UNKNOWN",
    }
}

pub fn send(jni: Jni<'_>, ledger: &mut Ledger, name: Option<String>, base_ns: i64) -> Result<()> {
    static DUMPS: AtomicI64 = AtomicI64::new(0);
    let graph = Graph::walk(jni, ledger.followed.iter().map(|followed| &followed.object))?;
    // Eclipse holds the id in 16 bits.
    let heap_dump = DUMPS.fetch_add(1, Relaxed) % i64::from(i16::MAX) + 1;
    let (name, time_ns) = (name.unwrap_or_else(|| format!("dump {heap_dump}")), clock::now_ns());
    ledger.send_events(vec![HeapDumpDef { heap_dump, time_ns, name, base_ns }]);

    let mut is_root = vec![false; ledger.followed.len()];
    for edges in graph.edges.chunks(EDGES_PER_BATCH) {
        let index = |node: Node| Some(node.checked_sub(graph.first_wanted())? as usize);
        let events = edges.iter().filter_map(|edge| -> Option<Event> {
            let target = ledger.followed.get(index(edge.to)?)?;
            if let Some(owner) = index(edge.from).and_then(|from| ledger.followed.get(from)) {
                return Some(ObjReference { owner: owner.id, target: target.id, heap_dump, field: 0 }.into());
            }
            let class = ledger.places.sites[ledger.site_of(target) as usize - 1].site.class.into();
            let root = GcRoot { class, object: target.id, root_type: root_type(edge.link).to_owned(), heap_dump };
            (!std::mem::replace(&mut is_root[index(edge.to)?], true)).then(|| root.into())
        });
        let events = events.collect();
        ledger.send_events(events);
    }
    if graph.is_cut_short {
        ledger.send_events(vec![Note { text: "the heap is too large to dump whole; references are missing".into() }]);
    }
    Ok(())
}
