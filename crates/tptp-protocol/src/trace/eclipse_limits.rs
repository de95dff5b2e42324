//! Bends events to what Eclipse's model can hold, and back.

use rustc_hash::FxHashMap;

use super::{ADDING_AGENT_NAME, AgMethodEntry, ClassDef, Event, MethodDef, MethodEntry, ObjAlloc, ThreadStart};

/// The loader reads the length of a `monWait` stack with signed bytes.
const MAX_WAIT_FRAMES: usize = 127;
const MAX_TOTAL: i64 = i32::MAX as i64;
/// A class's last calls before [`MAX_TOTAL`] are rationed, because Eclipse drops the time of a node with count 0 and
/// because one hot method must not leave the others of its class with no calls.
const RESERVED_CALLS: i64 = 1 << 24;
/// Counts up to this stay exact while half the reserve lasts; larger ones become 1.
const SMALL_COUNT: i64 = 1000;
const SPECIAL_METHODS: [(&str, &str); 2] = [("<init>", "-init-"), ("<clinit>", "-clinit-")];

/// What Eclipse has been shown of one class. Its sums are 32 bits wide, and a method's is never above its class's.
#[derive(Clone, Default)]
struct Shown {
    calls: i64,
    bytes: i64,
}

#[derive(Clone, Default)]
pub(super) struct Limits {
    replacing: bool,
    /// Eclipse merges classes of one name. The three maps give indexes into `shown`.
    by_name: FxHashMap<String, usize>,
    by_class: FxHashMap<i64, usize>,
    by_method: FxHashMap<i32, usize>,
    shown: Vec<Shown>,
}

impl Limits {
    pub(super) const MAX_DEPTH: i64 = i16::MAX as i64;

    /// The event to write in place of `event`, if Eclipse could not take that.
    pub(super) fn fit(&mut self, event: &Event) -> Option<Event> {
        match event {
            Event::AgentCreate(agent) => {
                self.replacing = agent.name != ADDING_AGENT_NAME;
                None
            }
            // The loader drops a thread with no name, and virtual threads have none.
            Event::ThreadStart(start) if start.name.is_empty() => {
                Some(ThreadStart { name: format!("thread #{}", start.thread), ..start.clone() }.into())
            }
            Event::ClassDef(class) => self.define_class(class),
            Event::MethodDef(method) => {
                if let Some(&index) = self.by_class.get(&method.class) {
                    self.by_method.insert(method.method, index);
                }
                let (_, name) = SPECIAL_METHODS.iter().find(|(jvm, _)| *jvm == method.name)?;
                Some(MethodDef { name: name.to_string(), ..method.clone() }.into())
            }
            Event::MethodEntry(entry) if entry.depth > Self::MAX_DEPTH => {
                let (depth, excess_depth) = (Self::MAX_DEPTH, entry.depth - Self::MAX_DEPTH);
                Some(MethodEntry { depth, excess_depth, ..entry.clone() }.into())
            }
            Event::AgMethodEntry(node) if node.count > 0 => {
                let count = self.ration_calls(node);
                (count < node.count).then(|| AgMethodEntry { count, excess_count: node.count - count, ..*node }.into())
            }
            Event::ObjAlloc(object) if object.size > 0 => {
                let mut undefined = Shown::default();
                let shown = self.by_class.get(&object.class).map_or(&mut undefined, |&index| &mut self.shown[index]);
                let size = object.size.min(MAX_TOTAL - shown.bytes);
                shown.bytes += size;
                (size < object.size).then(|| ObjAlloc { size, excess_size: object.size - size, ..*object }.into())
            }
            Event::MonWait(wait) if wait.stack.len() > MAX_WAIT_FRAMES => {
                let mut wait = wait.clone();
                wait.excess_stack = wait.stack.split_off(MAX_WAIT_FRAMES);
                Some(wait.into())
            }
            _ => None,
        }
    }

    fn define_class(&mut self, class: &ClassDef) -> Option<Event> {
        // A hidden class is `a.B$$Lambda/0x1234`, and the loader would take the address for the class's name.
        let name = class.name.replace("/0x", "_0x").replace(".0x", "_0x");
        let index = *self.by_name.entry(name.clone()).or_insert(self.shown.len());
        self.shown.resize_with(self.by_name.len(), Shown::default);
        self.by_class.insert(class.class, index);
        (name != class.name).then(|| ClassDef { name, ..class.clone() }.into())
    }

    fn ration_calls(&mut self, node: &AgMethodEntry) -> i64 {
        let Some(&index) = self.by_method.get(&node.method).filter(|_| !self.replacing) else {
            return node.count.min(MAX_TOTAL);
        };
        let shown = &mut self.shown[index].calls;
        let room = MAX_TOTAL - *shown;
        let ration = if node.count <= SMALL_COUNT && room > RESERVED_CALLS / 2 { node.count } else { room.min(1) };
        let count = node.count.min(room - RESERVED_CALLS).max(ration);
        *shown += count;
        count
    }
}

/// Undoes [`Limits::fit`], but for the names of threads and hidden classes.
#[inline]
pub(super) fn restore(event: &mut Event) {
    let add = |value: &mut i64, excess: &mut i64| *value = value.saturating_add(std::mem::take(excess));
    match event {
        Event::MethodEntry(entry) => add(&mut entry.depth, &mut entry.excess_depth),
        Event::AgMethodEntry(node) => add(&mut node.count, &mut node.excess_count),
        Event::ObjAlloc(object) => add(&mut object.size, &mut object.excess_size),
        Event::MonWait(wait) => wait.stack.append(&mut wait.excess_stack),
        Event::MethodDef(method) => {
            if let Some((name, _)) = SPECIAL_METHODS.iter().find(|(_, tptp)| *tptp == method.name) {
                method.name = name.to_string();
            }
        }
        _ => {}
    }
}
