//! The strong references of the heap, up to a limit, as one walk from the roots found them.
//!
//! Classes count as roots: to the reader, a static field is where a path starts.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::jvm::{Class, Jni, Link, Result, Tags, Weak};
use crate::kernel::fields;

/// Besides those asked for. Each costs the JVM a tag, of some 50 bytes.
const MOST_OBJECTS: usize = 2_000_000;
const MOST_EDGES: usize = 8_000_000;

/// One less than the object's tag. The classes come first, then the objects that were asked for.
pub type Node = u32;
pub const NO_NODE: Node = Node::MAX;

#[derive(Clone, Copy)]
pub struct Edge {
    /// [`NO_NODE`] for a root.
    pub from: Node,
    pub to: Node,
    pub link: Link,
}

pub struct Graph<'local> {
    jni: Jni<'local>,
    classes: Vec<Class<'local>>,
    /// By node; [`NO_NODE`] until it is reached.
    class_of: Vec<Node>,
    /// Sorted by `from`.
    pub edges: Vec<Edge>,
    pub is_cut_short: bool,
    field_names: FxHashMap<Node, Vec<String>>,
}

impl<'local> Graph<'local> {
    pub fn walk<'w>(jni: Jni<'local>, wanted: impl Iterator<Item = &'w Weak>) -> Result<Graph<'local>> {
        let (tags, classes) = (Tags::new()?, jni.loaded_classes()?);
        classes.iter().zip(1..).try_for_each(|(class, tag)| tags.set(class.object(), tag))?;
        let mut class_of = vec![NO_NODE; classes.len()];
        for object in wanted {
            class_of.push(NO_NODE);
            tags.set_weak(object, class_of.len() as i64);
        }
        let (mut referents, mut leaves) = (FxHashSet::default(), FxHashSet::default());
        for (&class, tag) in classes.iter().zip(1..) {
            if let Some(field) = fields::referent(jni, class) {
                referents.insert((tag, field));
            } else if jni.class_name(class).is_ok_and(|name| name.len() == 2 && name.starts_with('[')) {
                leaves.insert(tag);
            }
        }

        let (first_object, most_nodes) = (classes.len() as i64 + 1, class_of.len() + MOST_OBJECTS);
        let (most_edges, mut edges, mut is_cut_short) = (MOST_EDGES + 4 * class_of.len(), Vec::new(), false);
        tags.follow_references(|reference, tag| {
            let is_weak = |field| referents.contains(&(reference.referrer_class_tag, field));
            if matches!(reference.link, Link::Field(field) if is_weak(field)) {
                return false;
            }
            if (1..first_object).contains(tag) || (*tag == 0 && leaves.contains(&reference.class_tag)) {
                return true;
            }
            if edges.len() >= most_edges || (*tag == 0 && class_of.len() >= most_nodes) {
                is_cut_short = true;
                return false;
            }
            if *tag == 0 {
                class_of.push(NO_NODE);
                *tag = class_of.len() as i64;
            }
            let node = |tag: i64| (tag - 1) as Node;
            class_of[node(*tag) as usize] = node(reference.class_tag);
            edges.push(Edge { from: node(reference.referrer_tag), to: node(*tag), link: reference.link });
            true
        })?;
        edges.sort_unstable_by_key(|edge| edge.from);
        Ok(Graph { jni, classes, class_of, edges, is_cut_short, field_names: FxHashMap::default() })
    }

    pub fn len(&self) -> usize {
        self.class_of.len()
    }

    /// The node of the first object that was asked for. The others follow it.
    pub fn first_wanted(&self) -> Node {
        self.classes.len() as Node
    }

    pub fn is_from_root(&self, edge: &Edge) -> bool {
        edge.from == NO_NODE || edge.from < self.first_wanted()
    }

    /// The class whose field or element the edge is.
    pub fn holder(&self, edge: &Edge) -> Node {
        if self.is_from_root(edge) { edge.from } else { self.class_of[edge.from as usize] }
    }

    /// The holder's class and the field's name. Each is empty if there is none.
    pub fn names(&mut self, holder: Node, link: Link) -> (String, String) {
        let Some(&class) = self.classes.get(holder as usize) else { return Default::default() };
        let field = match link {
            Link::Field(field) | Link::Static(field) => {
                let names = self.field_names.entry(holder);
                names.or_insert_with(|| fields::names(self.jni, class).unwrap_or_default()).get(field as usize).cloned()
            }
            _ => None,
        };
        (self.jni.class_name(class).unwrap_or_default(), field.unwrap_or_default())
    }
}
