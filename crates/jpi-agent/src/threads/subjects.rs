//! Names the objects that threads wait for.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::jvm::{self, Class, Jni, Locks, Object, Tags};
use crate::kernel::symbols::{self, ClassId};

/// An object's tag is its number above its class's id.
const CLASS_BITS: u32 = 24;

/// Zeros where it is unknown. Objects are numbered from 1, and not at all where only their class matters.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Subject {
    pub class: ClassId,
    pub number: i64,
}

/// Lasts as long as the JVM, as tags do.
pub struct Subjects {
    pub locks: Locks,
    objects: Tags,
    classes: Tags,
    count: AtomicI64,
    /// Two threads often meet a monitor at the same moment.
    numbering: Mutex<()>,
}

impl Subjects {
    pub fn get(jni: Jni<'_>) -> jvm::Result<&'static Subjects> {
        static SUBJECTS: OnceLock<Subjects> = OnceLock::new();
        if let Some(subjects) = SUBJECTS.get() {
            return Ok(subjects);
        }
        let (locks, objects, classes) = (Locks::new(jni)?, Tags::new()?, Tags::new()?);
        Ok(SUBJECTS.get_or_init(|| Subjects { locks, objects, classes, count: 0.into(), numbering: Mutex::new(()) }))
    }

    pub fn class_of(&self, jni: Jni<'_>, object: Object<'_>) -> Subject {
        let Ok(class) = jni.class_of(object) else { return Subject::default() };
        let mut id = self.classes.get(class.object()) as ClassId;
        if id == 0 {
            id = class_id(jni, class, "");
            let _ = self.classes.set(class.object(), id.into());
        }
        Subject { class: id, number: 0 }
    }

    pub fn numbered(&self, jni: Jni<'_>, object: Object<'_>) -> Subject {
        let mut tag = self.objects.get(object);
        if tag == 0 {
            // `java.lang.Class` would say nothing of a static synchronized method.
            let class = match self.locks.as_class(jni, object) {
                Some(class) => class_id(jni, class, " (class)"),
                None => self.class_of(jni, object).class,
            };
            // Its holder may be suspended in the JVM, and two numbers for one object are better than a hang.
            let _one_at_a_time = self.numbering.try_lock_for(std::time::Duration::from_millis(100));
            tag = self.objects.get(object);
            if tag == 0 {
                tag = (self.count.fetch_add(1, Relaxed) + 1) << CLASS_BITS | i64::from(class);
                let _ = self.objects.set(object, tag);
            }
        }
        Subject { class: (tag & ((1 << CLASS_BITS) - 1)) as ClassId, number: tag >> CLASS_BITS }
    }
}

fn class_id(jni: Jni<'_>, class: Class<'_>, suffix: &str) -> ClassId {
    jni.class_name(class).map_or(0, |name| symbols::class_id(&(name + suffix), ""))
}

impl Subject {
    pub fn class_name(self) -> &'static str {
        if self.class == 0 { "" } else { &symbols::class(self.class).name }
    }

    /// Whether it is the blocker of a lock that always has one owner.
    pub fn is_exclusive_lock(self) -> bool {
        self.class_name().starts_with("java.util.concurrent.locks.ReentrantLock$")
    }

    /// Whether it is the blocker of one of the JDK's locks. Readers, and `StampedLock`, leave no owner to tell by.
    pub fn is_jdk_lock(self) -> bool {
        let name = self.class_name().strip_prefix("java.util.concurrent.locks.");
        name.is_some_and(|name| name.starts_with("Reentrant") || name == "StampedLock")
    }
}
