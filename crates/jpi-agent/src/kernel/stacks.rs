//! Real stacks, as the JVM reports them, kept once each in a tree of bounded size. Unlike the methods of `symbols`,
//! these need no probes. A trace defines a frame just before its first use.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};

use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;
use tptp_protocol::trace::{FOLDED_METHOD, Frame, Note, StackFrame, StackMethod};

use super::TraceWriter;
use crate::jvm::{Jni, MethodInfo, MethodRef, RawFrame};

/// 0 is the empty stack.
pub type StackId = u32;

const MOST_FRAMES: usize = 400_000;
/// Stands in the index for a call of a probe, where the program's stack ends.
const PROBE: StackId = StackId::MAX;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Step {
    Java(RawFrame),
    Label(&'static str),
}

/// An id in the trace, and whether the trace has defined it.
struct Definition {
    id: i64,
    is_written: AtomicBool,
}

impl Definition {
    fn new() -> Definition {
        static NEXT_ID: AtomicI64 = AtomicI64::new(1);
        Definition { id: NEXT_ID.fetch_add(1, Relaxed), is_written: AtomicBool::new(false) }
    }
}

struct Method {
    info: MethodInfo,
    definition: Definition,
}

struct Node {
    caller: StackId,
    method: Arc<Method>,
    line: i32,
    definition: Definition,
}

/// The stacks of one profiler, for one trace.
#[derive(Default)]
pub struct Stacks {
    nodes: boxcar::Vec<Node>,
    index: RwLock<FxHashMap<(StackId, Step), StackId>>,
    methods: Mutex<FxHashMap<MethodRef, Arc<Method>>>,
    has_folded: AtomicBool,
}

fn label(name: &str) -> MethodInfo {
    MethodInfo { name: name.to_owned(), ..MethodInfo::default() }
}

impl Stacks {
    /// `frames` has the innermost first. If there are `most`, the outer ones are taken to be missing.
    pub fn intern(&self, jni: Jni<'_>, frames: &[RawFrame], most: usize) -> StackId {
        let truncated = (frames.len() >= most).then_some(Step::Label("[truncated]"));
        let steps = truncated.into_iter().chain(frames.iter().rev().copied().map(Step::Java));
        self.descend(jni, 0, steps, MOST_FRAMES).unwrap_or_else(|| {
            self.has_folded.store(true, Relaxed);
            let innermost = frames.iter().find(|frame| !self.is_probe(jni, frame.method));
            let steps = [Step::Label(FOLDED_METHOD)].into_iter().chain(innermost.copied().map(Step::Java));
            self.descend(jni, 0, steps, usize::MAX).unwrap_or(0)
        })
    }

    /// `stack` with one more frame, which is no method.
    pub fn labelled(&self, jni: Jni<'_>, stack: StackId, label: &'static str) -> StackId {
        self.descend(jni, stack, [Step::Label(label)].into_iter(), usize::MAX).unwrap_or(stack)
    }

    /// `None` if the tree would pass `limit`. No lock is held across a call to the JVM, where a thread can be suspended.
    fn descend(&self, jni: Jni<'_>, from: StackId, steps: impl Iterator<Item = Step>, limit: usize) -> Option<StackId> {
        let (mut stack, mut index) = (from, self.index.read());
        for step in steps {
            let next = match index.get(&(stack, step)) {
                Some(&next) => next,
                None if index.len() >= limit => return None,
                None => parking_lot::RwLockReadGuard::unlocked(&mut index, || self.add(jni, stack, step)),
            };
            if next == PROBE {
                break;
            }
            stack = next;
        }
        Some(stack)
    }

    #[cold]
    fn add(&self, jni: Jni<'_>, caller: StackId, step: Step) -> StackId {
        let (method, offset) = match step {
            Step::Java(frame) => (self.method(jni, frame.method), frame.offset),
            Step::Label(name) => (Arc::new(Method { info: label(name), definition: Definition::new() }), -1),
        };
        let line = method.info.line_at(offset);
        *self.index.write().entry((caller, step)).or_insert_with(|| match is_probe(&method) {
            true => PROBE,
            false => self.nodes.push(Node { caller, method, line, definition: Definition::new() }) as StackId + 1,
        })
    }

    fn method(&self, jni: Jni<'_>, method: MethodRef) -> Arc<Method> {
        let known = self.methods.lock().get(&method).cloned();
        known.unwrap_or_else(|| {
            let info = jni.method_info(method).unwrap_or_else(|_| label("[unknown method]"));
            let met = Arc::new(Method { info, definition: Definition::new() });
            self.methods.lock().entry(method).or_insert(met).clone()
        })
    }

    /// Whether the method is one of the agent's.
    pub fn is_probe(&self, jni: Jni<'_>, method: MethodRef) -> bool {
        is_probe(&self.method(jni, method))
    }

    fn path_up(&self, stack: StackId) -> impl Iterator<Item = &Node> {
        let node = |stack: StackId| self.nodes.get((stack as usize).checked_sub(1)?);
        std::iter::successors(node(stack), move |inner| node(inner.caller))
    }

    /// Innermost first.
    pub fn methods(&self, stack: StackId) -> impl Iterator<Item = &MethodInfo> {
        self.path_up(stack).map(|node| &node.method.info)
    }

    /// As TPTP's thread events spell a stack.
    pub fn spelled(&self, stack: StackId) -> Vec<Frame> {
        let frame = |node: &Node| {
            let MethodInfo { class, name, .. } = &node.method.info;
            let method = if class.is_empty() { name.clone() } else { format!("{class}.{name}") };
            Frame { method, line: node.line.into() }
        };
        self.path_up(stack).map(frame).collect()
    }

    /// Defines the stack if need be, and returns its id in the trace.
    pub fn define(&self, trace: &mut TraceWriter, stack: StackId) -> i64 {
        let id_of = |stack| self.path_up(stack).next().map_or(0, |node| node.definition.id);
        let is_new = |definition: &Definition| !definition.is_written.swap(true, Relaxed);
        let new: Vec<&Node> = self.path_up(stack).take_while(|node| is_new(&node.definition)).collect();
        for Node { caller, method, line, definition } in new.into_iter().rev() {
            if is_new(&method.definition) {
                let MethodInfo { class, name, signature, .. } = &method.info;
                let (class, name, signature) = (class.clone(), name.clone(), signature.clone());
                trace.event(StackMethod { id: method.definition.id, class, name, signature });
            }
            let (caller, method) = (id_of(*caller), method.definition.id);
            trace.event(StackFrame { id: definition.id, caller, method, line: (*line).into() });
        }
        if self.has_folded.load(Relaxed) && self.has_folded.swap(false, Relaxed) {
            let text =
                format!("past {MOST_FRAMES} frames, new stacks keep only their innermost method, under [folded]");
            trace.event(Note { text });
        }
        id_of(stack)
    }
}

fn is_probe(method: &Method) -> bool {
    super::probes::is_ours(&method.info.class)
}
