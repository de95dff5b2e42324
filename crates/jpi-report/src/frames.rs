//! Real stacks, with their lines: those of thread events, samples, JNI references and inlined code.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use tptp_protocol::trace::{Event, Frame};

use crate::stacks::Stacks;
use crate::symbols::Method;
use crate::tree::{NodeId, ROOT, Tree};

const JDK_PACKAGES: [&str; 3] = ["java.", "jdk.", "sun."];

/// A stack is a node of the tree, and [`ROOT`] is the empty one. A frame that is no method has a name alone.
#[derive(Default)]
pub struct Frames {
    methods: IndexSet<Method, FxBuildHasher>,
    /// Each an index into `methods`, and a line or 0.
    places: IndexSet<(usize, i64), FxBuildHasher>,
    tree: Tree<()>,
    method_ids: FxHashMap<i64, usize>,
    stack_ids: FxHashMap<i64, NodeId>,
}

impl Frames {
    pub(crate) fn apply(&mut self, event: &Event) {
        match event {
            Event::StackMethod(def) => {
                let method =
                    Method { class: def.class.clone(), name: def.name.clone(), signature: def.signature.clone() };
                self.method_ids.insert(def.id, self.methods.insert_full(method).0);
            }
            Event::StackFrame(def) => {
                let known = self.method_ids.get(&def.method).copied();
                let method = known.unwrap_or_else(|| self.named(&format!("unknown{}", def.method)));
                let stack = self.push(self.stack(def.caller), method, def.line);
                self.stack_ids.insert(def.id, stack);
            }
            _ => {}
        }
    }

    fn named(&mut self, method: &str) -> usize {
        let (class, name) = method.rsplit_once('.').unwrap_or(("", method));
        self.methods.insert_full(Method { class: class.into(), name: name.into(), signature: String::new() }).0
    }

    fn push(&mut self, caller: NodeId, method: usize, line: i64) -> NodeId {
        self.tree.child(caller, self.places.insert_full((method, line)).0 as u32)
    }

    /// The stack with this id in the trace.
    pub fn stack(&self, id: i64) -> NodeId {
        self.stack_ids.get(&id).copied().unwrap_or(ROOT)
    }

    /// The stack that one of TPTP's events spells out.
    pub fn spelled(&mut self, frames: &[Frame]) -> NodeId {
        frames.iter().rev().fold(ROOT, |caller, frame| {
            let method = self.named(&frame.method);
            self.push(caller, method, frame.line)
        })
    }

    /// Each method and line, innermost first.
    pub fn of(&self, stack: NodeId) -> impl Iterator<Item = (&Method, i64)> {
        self.tree.path_up(stack).map(|node| {
            let (method, line) = self.places[self.tree.key(node) as usize];
            (&self.methods[method], line)
        })
    }

    /// Such as `a.B.f:9`, innermost first.
    pub fn places(&self, stack: NodeId) -> Vec<String> {
        self.of(stack).map(place).collect()
    }

    /// The innermost frame that is not the JDK's, or else the innermost.
    pub fn site(&self, stack: NodeId) -> String {
        let own = self.of(stack).find(|(method, _)| !method.class.is_empty() && !is_jdk_class(&method.class));
        own.or_else(|| self.of(stack).next()).map(place).unwrap_or_default()
    }

    /// The node of `stacks` that the stack leads to from a thread's root.
    pub fn descend(&self, stacks: &mut Stacks, thread: &str, stack: NodeId) -> NodeId {
        let labels: Vec<String> = self.of(stack).map(|(method, _)| label(method)).collect();
        let root = stacks.thread_root(thread);
        stacks.descend(root, labels.iter().rev())
    }
}

pub(crate) fn is_jdk_class(class: &str) -> bool {
    JDK_PACKAGES.iter().any(|package| class.starts_with(package))
}

/// With its parameters, where they are known.
pub fn label(method: &Method) -> String {
    if method.signature.is_empty() { place((method, 0)) } else { method.label() }
}

fn place((Method { class, name, .. }, line): (&Method, i64)) -> String {
    let dot = if class.is_empty() { "" } else { "." };
    if line > 0 { format!("{class}{dot}{name}:{line}") } else { format!("{class}{dot}{name}") }
}
