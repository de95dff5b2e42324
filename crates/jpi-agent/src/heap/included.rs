//! Reads the included methods off the calling thread's stack.

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::jvm::{Jni, MethodInfo, MethodRef, RawFrame};
use crate::kernel::symbols::{self, ClassId, MethodId};

/// The included methods among a stack's innermost frames.
pub struct Stack {
    /// The outermost first.
    pub methods: Vec<MethodId>,
    pub innermost: Option<RawFrame>,
    /// There may be more frames.
    pub is_cut: bool,
}

/// The methods that the filters include, as stacks name them.
#[derive(Default)]
pub struct Included(Mutex<Names>);

#[derive(Default)]
struct Names {
    by_class: FxHashMap<ClassId, FxHashSet<MethodId>>,
    by_frame: FxHashMap<MethodRef, Option<MethodId>>,
}

impl Included {
    pub fn add(&self, method: MethodId) {
        self.0.lock().by_class.entry(symbols::method(method).identity.class).or_default().insert(method);
    }

    pub fn has_class(&self, class: ClassId) -> bool {
        self.0.lock().by_class.contains_key(&class)
    }

    fn method_of(&self, jni: Jni<'_>, frame: RawFrame) -> Option<MethodId> {
        if let Some(&known) = self.0.lock().by_frame.get(&frame.method) {
            return known;
        }
        let MethodInfo { class, name, signature, .. } = jni.method_info(frame.method).ok()?;
        let is_it = |&method: &MethodId| {
            let identity = &symbols::method(method).identity;
            *identity.name == name && *identity.signature == signature
        };
        let mut names = self.0.lock();
        let methods = symbols::find_class(&class).and_then(|class| names.by_class.get(&class));
        let found = methods.and_then(|methods| methods.iter().copied().filter(is_it).max());
        names.by_frame.insert(frame.method, found);
        found
    }

    pub fn stack(&self, jni: Jni<'_>, most_frames: usize) -> Stack {
        let frames = jni.own_frames(most_frames);
        let included: Vec<_> = frames.iter().filter_map(|&frame| Some((self.method_of(jni, frame)?, frame))).collect();
        Stack {
            methods: included.iter().rev().map(|&(method, _)| method).collect(),
            innermost: included.first().map(|&(_, frame)| frame),
            is_cut: frames.len() == most_frames,
        }
    }
}
