//! The objects that the agent itself has caused, such as those of `java.lang.management`. A census leaves them out.

use std::time::Duration;

use parking_lot::{Mutex, ReentrantMutex, ReentrantMutexGuard};

use crate::jvm::{Jni, Object, Weak};

const FEWEST_PRUNED: usize = 4096;
/// With the heap full, a thread that allocates can be blocked for good.
const PATIENCE: Duration = Duration::from_secs(1);

/// With the length at which the dead are next dropped. Never held across a call to the JVM.
static OBJECTS: Mutex<(Vec<Weak>, usize)> = Mutex::new((Vec::new(), FEWEST_PRUNED));
static CENSUS: ReentrantMutex<()> = ReentrantMutex::new(());

/// For a thread of the agent's that is about to allocate: a census that is under way would count its objects.
pub fn hold_off_census() -> Option<ReentrantMutexGuard<'static, ()>> {
    CENSUS.try_lock_for(PATIENCE)
}

#[cold]
pub fn note(jni: Jni<'_>, object: Object<'_>) {
    let weak = jni.weak(object);
    let is_due = {
        let (objects, due_len) = &mut *OBJECTS.lock();
        objects.extend(weak);
        objects.len() >= *due_len
    };
    if let Some(_no_census) = is_due.then(|| CENSUS.try_lock()).flatten() {
        each(jni, |_| ());
    }
}

/// Shows `visit` the live ones, and forgets the rest.
pub fn each(jni: Jni<'_>, visit: impl FnMut(&Weak)) {
    let mut taken = std::mem::take(&mut OBJECTS.lock().0);
    taken.extract_if(.., |object| object.is_cleared(jni)).for_each(|dead| dead.delete(jni));
    taken.iter().for_each(visit);
    let (objects, due_len) = &mut *OBJECTS.lock();
    objects.append(&mut taken);
    *due_len = FEWEST_PRUNED.max(2 * objects.len());
}
