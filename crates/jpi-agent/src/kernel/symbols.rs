//! The ids of classes and methods. Probes hold them, so they last as long as the JVM and mean the same in every
//! session. Classes of one name share an id, as they do in Eclipse; so redeploying an application adds none.

use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, LazyLock};

use jpi_instrument::calls::{is_trivial, may_exit_unseen, only_computes};
use jpi_instrument::{Body, ClassFile, Error, access, text};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use tptp_protocol::trace::{FOLDED_CLASS, FOLDED_METHOD, FOLDED_SIGNATURE};

use crate::calls::Heat;

/// From 1, as in a trace.
pub type ClassId = u32;
pub type MethodId = u32;

/// The pseudo-method that folded calls hang from.
pub const FOLDED: MethodId = 1;
/// What `Probes.COLUMNS` has room for.
const METHOD_LIMIT: usize = 1 << 22;

pub struct Class {
    pub name: Arc<str>,
    pub source: Box<str>,
}

#[derive(Default, PartialEq, Eq, Hash)]
pub struct Identity {
    pub class: ClassId,
    pub name: Box<str>,
    pub signature: Box<str>,
    pub is_static: bool,
    pub is_synchronized: bool,
    /// See [`is_trivial`].
    pub is_trivial: bool,
    /// See [`only_computes`].
    pub only_computes: bool,
    /// See [`may_exit_unseen`].
    pub may_exit_unseen: bool,
}

pub struct Method {
    pub identity: Arc<Identity>,
    /// The first and last, or zeros.
    pub lines: (u16, u16),
    pub heat: Heat,
}

#[derive(Default)]
struct Symbols {
    classes: boxcar::Vec<Class>,
    methods: boxcar::Vec<Method>,
    class_ids: Mutex<FxHashMap<Arc<str>, ClassId>>,
    method_ids: Mutex<FxHashMap<Arc<Identity>, MethodId>>,
}

static SYMBOLS: LazyLock<Symbols> = LazyLock::new(|| {
    let symbols = Symbols::default();
    let class = symbols.class_id(FOLDED_CLASS, "");
    let folded =
        Identity { class, name: FOLDED_METHOD.into(), signature: FOLDED_SIGNATURE.into(), ..Identity::default() };
    symbols.method_id(folded, (0, 0));
    symbols
});

impl Symbols {
    fn class_id(&self, name: &str, source: &str) -> ClassId {
        let mut ids = self.class_ids.lock();
        ids.get(name).copied().unwrap_or_else(|| {
            let name: Arc<str> = name.into();
            let id = self.classes.push(Class { name: name.clone(), source: source.into() }) as ClassId + 1;
            ids.insert(name, id);
            id
        })
    }

    fn method_id(&self, identity: Identity, lines: (u16, u16)) -> MethodId {
        *self.method_ids.lock().entry(Arc::new(identity)).or_insert_with_key(|identity| {
            self.methods.push(Method { identity: identity.clone(), lines, heat: Heat::default() }) as MethodId + 1
        })
    }
}

/// `name` is as `Class.getName` gives it.
pub fn class_id(name: &str, source: &str) -> ClassId {
    SYMBOLS.class_id(name, source)
}

pub fn find_class(name: &str) -> Option<ClassId> {
    SYMBOLS.class_ids.lock().get(name).copied()
}

/// The first of `count` new ids for objects.
pub fn new_object_ids(count: usize) -> i64 {
    static NEXT: AtomicI64 = AtomicI64::new(1);
    NEXT.fetch_add(count as i64, Ordering::Relaxed)
}

pub fn method_id(class_id: ClassId, class: &ClassFile<'_>, body: &Body) -> Result<MethodId, Error> {
    let member = &class.methods[body.method];
    let identity = Identity {
        class: class_id,
        name: text(class.pool.utf8(member.name)?).into(),
        signature: text(class.pool.utf8(member.descriptor)?).into(),
        is_static: member.access & access::STATIC != 0,
        is_synchronized: member.access & access::SYNCHRONIZED != 0,
        is_trivial: is_trivial(class, body),
        only_computes: only_computes(body),
        may_exit_unseen: may_exit_unseen(class, body),
    };
    let lines = || body.lines.iter().map(|&(_, line)| line);
    let id = SYMBOLS.method_id(identity, (lines().min().unwrap_or(0), lines().max().unwrap_or(0)));
    if (id as usize) < METHOD_LIMIT { Ok(id) } else { Err(Error::TooMany("methods with probes")) }
}

pub fn class(id: ClassId) -> &'static Class {
    &SYMBOLS.classes[id as usize - 1]
}

pub fn find_method(id: MethodId) -> Option<&'static Method> {
    SYMBOLS.methods.get((id as usize).checked_sub(1)?)
}

#[inline]
pub fn method(id: MethodId) -> &'static Method {
    &SYMBOLS.methods[id as usize - 1]
}
