//! The classes, methods and threads that a trace defines, numbered from 0.
//!
//! Classes of one name are one class, as in Eclipse, and so are their methods of one name and signature.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};
use tptp_protocol::trace::{Event, FOLDED_CLASS, FOLDED_METHOD, FOLDED_SIGNATURE};

pub type ClassIndex = u32;
pub type MethodIndex = u32;
pub type ThreadIndex = u32;

/// The pseudo-method above a thread's folded calls.
pub const FOLDED: MethodIndex = 0;

pub(crate) const PRIMITIVES: [(char, &str); 9] = [
    ('Z', "boolean"),
    ('B', "byte"),
    ('C', "char"),
    ('S', "short"),
    ('I', "int"),
    ('J', "long"),
    ('F', "float"),
    ('D', "double"),
    ('V', "void"),
];

#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize)]
pub struct Method {
    pub class: String,
    pub name: String,
    /// The JVM descriptor, such as `(I)J`.
    pub signature: String,
}

#[derive(Default)]
struct MethodFacts {
    id: i32,
    untimed: bool,
}

#[derive(Debug, Default)]
pub struct Thread {
    pub id: i32,
    pub name: String,
    pub group: String,
    pub start_ns: Option<i64>,
    pub end_ns: Option<i64>,
}

/// Indexes by id. Every call looks up two, so the small ids that agents give are not hashed.
#[derive(Default)]
struct Ids {
    small: Vec<Option<u32>>,
    large: FxHashMap<i64, u32>,
}

impl Ids {
    const SMALL: std::ops::Range<i64> = 0..1 << 20;

    #[inline]
    fn get(&self, id: impl Into<i64>) -> Option<u32> {
        let id = id.into();
        if Ids::SMALL.contains(&id) { *self.small.get(id as usize)? } else { self.large.get(&id).copied() }
    }

    fn insert(&mut self, id: impl Into<i64>, index: u32) {
        let id = id.into();
        if Ids::SMALL.contains(&id) {
            self.small.resize(self.small.len().max(id as usize + 1), None);
            self.small[id as usize] = Some(index);
        } else {
            self.large.insert(id, index);
        }
    }

    fn clear(&mut self) {
        *self = Ids::default();
    }
}

pub struct Symbols {
    classes: IndexSet<String, FxBuildHasher>,
    methods: IndexMap<Method, MethodFacts, FxBuildHasher>,
    /// The methods that differ only in their result, as a compiler's bridge does from its target.
    namesakes: FxHashMap<Method, Vec<MethodIndex>>,
    pub threads: Vec<Thread>,
    class_ids: Ids,
    method_ids: Ids,
    thread_ids: Ids,
    agent_id: String,
}

impl Default for Symbols {
    fn default() -> Symbols {
        let folded =
            Method { class: FOLDED_CLASS.into(), name: FOLDED_METHOD.into(), signature: FOLDED_SIGNATURE.into() };
        Symbols {
            classes: IndexSet::default(),
            methods: IndexMap::from_iter([(folded, MethodFacts::default())]),
            namesakes: FxHashMap::default(),
            threads: Vec::new(),
            class_ids: Ids::default(),
            method_ids: Ids::default(),
            thread_ids: Ids::default(),
            agent_id: String::new(),
        }
    }
}

impl Symbols {
    pub(crate) fn apply(&mut self, event: &Event) {
        match event {
            // Each agent has ids of its own.
            Event::AgentCreate(agent) if !self.is_agent(&agent.id) => {
                self.agent_id.clone_from(&agent.id);
                self.class_ids.clear();
                self.method_ids.clear();
                self.thread_ids.clear();
            }
            Event::ClassDef(class) => {
                let index = self.class_named(source_name(&class.name));
                self.class_ids.insert(class.class, index);
            }
            Event::MethodDef(def) => {
                let class = self.class_index(def.class);
                let method = Method {
                    class: self.class(class).into(),
                    name: def.name.clone(),
                    signature: def.signature.clone(),
                };
                self.define_method(method, MethodFacts { id: def.method, untimed: def.untimed });
            }
            Event::ThreadStart(start) => {
                let index = self.thread_index(start.thread);
                let thread = &mut self.threads[index as usize];
                (thread.name, thread.group, thread.end_ns) = (start.name.clone(), start.group.clone(), None);
                thread.start_ns.get_or_insert(start.time_ns);
            }
            Event::ThreadName(renamed) => {
                let index = self.thread_index(renamed.thread);
                self.threads[index as usize].name.clone_from(&renamed.name);
            }
            Event::ThreadEnd(end) => {
                let index = self.thread_index(end.thread);
                self.threads[index as usize].end_ns = Some(end.time_ns);
            }
            _ => {}
        }
    }

    /// Whether the ids in use are those of this agent.
    pub(crate) fn is_agent(&self, id: &str) -> bool {
        self.agent_id == id
    }

    fn define_method(&mut self, method: Method, facts: MethodFacts) -> MethodIndex {
        let (id, without_result) = (facts.id, method.without_result());
        let (index, earlier) = self.methods.insert_full(method, facts);
        let index = index as MethodIndex;
        self.namesakes.entry(without_result).or_default().extend(earlier.is_none().then_some(index));
        self.method_ids.insert(id, index);
        index
    }

    pub fn class_named(&mut self, name: String) -> ClassIndex {
        self.classes.insert_full(name).0 as ClassIndex
    }

    /// An id that was never defined gets a name such as `unknown7`, as in Eclipse. So too for methods and threads.
    pub fn class_index(&mut self, id: i64) -> ClassIndex {
        self.class_ids.get(id).unwrap_or_else(|| self.class_named(format!("unknown{id}")))
    }

    #[inline]
    pub fn method_index(&mut self, id: i32) -> MethodIndex {
        self.method_ids.get(id).unwrap_or_else(|| self.unknown_method(id))
    }

    #[cold]
    fn unknown_method(&mut self, id: i32) -> MethodIndex {
        let method = Method { class: "unknown".into(), name: format!("unknown{id}"), signature: String::new() };
        self.define_method(method, MethodFacts { id, untimed: false })
    }

    #[inline]
    pub fn thread_index(&mut self, id: i32) -> ThreadIndex {
        self.thread_ids.get(id).unwrap_or_else(|| self.unknown_thread(id))
    }

    #[cold]
    fn unknown_thread(&mut self, id: i32) -> ThreadIndex {
        let index = self.threads.len() as ThreadIndex;
        self.threads.push(Thread { id, name: format!("unknown{id}"), ..Thread::default() });
        self.thread_ids.insert(id, index);
        index
    }

    pub fn class(&self, index: ClassIndex) -> &str {
        &self.classes[index as usize]
    }

    pub fn method(&self, index: MethodIndex) -> &Method {
        self.methods.get_index(index as usize).expect("the index came from here").0
    }

    pub fn method_count(&self) -> usize {
        self.methods.len()
    }

    /// The id that the trace last gave the method; 0 for [`FOLDED`] if it gave none.
    pub fn method_id(&self, index: MethodIndex) -> i32 {
        self.methods[index as usize].id
    }

    /// The method was only counted: its time is part of its caller's self time.
    pub fn is_untimed(&self, index: MethodIndex) -> bool {
        self.methods[index as usize].untimed
    }

    pub fn thread(&self, index: ThreadIndex) -> &Thread {
        &self.threads[index as usize]
    }

    /// Such as `a.B.f(int, String[])`, and `a.B.get(): Object` where only the result tells two methods apart.
    pub fn label(&self, index: MethodIndex) -> String {
        if index == FOLDED {
            return FOLDED_METHOD.into();
        }
        let method = self.method(index);
        // Such a one is surely the bridge, so its target keeps the label that it has in any other trace.
        let gives_object = |other: MethodIndex| self.method(other).signature.ends_with(")Ljava/lang/Object;");
        let is_ambiguous = self.namesakes[&method.without_result()].iter().any(|&it| it != index && !gives_object(it));
        let result = method.signature.rsplit_once(')').and_then(|(_, mut result)| next_type(&mut result));
        match result.filter(|_| is_ambiguous) {
            Some(result) => format!("{}: {}", method.label(), simple_name(result)),
            None => method.label(),
        }
    }
}

impl Method {
    pub fn label(&self) -> String {
        let Method { class, name, signature } = self;
        let mut rest = signature.strip_prefix('(').unwrap_or_default();
        let parameters: Vec<String> = std::iter::from_fn(|| next_type(&mut rest).map(simple_name)).collect();
        format!("{class}.{name}({})", parameters.join(", "))
    }

    fn without_result(&self) -> Method {
        Method { signature: self.signature.split(')').next().unwrap_or_default().into(), ..self.clone() }
    }
}

fn simple_name(class: String) -> String {
    class.rsplit('.').next().unwrap_or_default().to_owned()
}

/// `int[]` for `[I`, and `a.b.C` for `a/b/C`.
pub(crate) fn source_name(class: &str) -> String {
    class.starts_with('[').then(|| next_type(&mut { class })).flatten().unwrap_or_else(|| class.replace('/', "."))
}

/// Takes one field descriptor (JVMS 4.3.2) off `rest`, and spells it as Java source does.
fn next_type(rest: &mut &str) -> Option<String> {
    let element = rest.trim_start_matches('[');
    let brackets = "[]".repeat(rest.len() - element.len());
    let (name, after) = match element.strip_prefix('L') {
        Some(class) => class.split_once(';')?,
        None => (PRIMITIVES.iter().find(|(code, _)| element.starts_with(*code))?.1, &element[1..]),
    };
    *rest = after;
    Some(name.replace('/', ".") + &brackets)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_has_the_result_only_where_that_tells_methods_apart() {
        let mut symbols = Symbols::default();
        let signatures =
            ["()Ljava/lang/Object;", "()La/B;", "(I)La/B;", "(I)[La/C;", "(J)Ljava/lang/Object;", "()La/B;"];
        let methods = signatures.map(|signature| {
            let method = Method { class: "a.S".into(), name: "get".into(), signature: signature.into() };
            symbols.define_method(method, MethodFacts::default())
        });
        let labels = ["(): Object", "()", "(int): B", "(int): C[]", "(long)", "()"].map(|end| format!("a.S.get{end}"));
        assert_eq!(methods.map(|method| symbols.label(method)), labels);
    }
}
