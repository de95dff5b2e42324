//! Counts the objects that no probe sees: those that native code makes through JNI, and those that the JVM makes.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tptp_protocol::trace::Note;

use super::profiler::{self, Recording};
use super::{Allocation, ClassKey, cells, lanes, own_objects};
use crate::jvm::{self, Jni, MethodInfo, Object};
use crate::kernel::{muting, symbols};

/// The native methods whose results the probes count.
const PROBED_NATIVES: [&str; 6] =
    ["clone", "newArray", "multiNewArray", "allocateInstance", "newInstance0", "fillInStackTrace"];
/// From JDK 20 on, while the JVM reports its own allocations, it does not compile those of method handles and so of
/// lambdas. Reports are turned off after this many of those, which is before the JIT would have compiled them.
const MOST_UNCOMPILED: u32 = 3000;

/// `object` is an array, a string, or an instance that no constructor has seen.
pub fn on_jni_allocation(jni: Jni<'_>, object: Object<'_>, is_string: bool) {
    let Some(recording) = counting(jni, object) else { return };
    // An older `Unsafe` allocates through JNI. Its callers have probes, unless they are native, as reflection can be.
    // A newer JDK may be mounting a virtual thread here, and to ask for its frames would hang it.
    let is_probed = jvm::java_release() < 20
        && running_probed_native(jni, &recording) == Some("allocateInstance")
        && jni.frame_at(1).is_some_and(|caller| !caller.is_native());
    if !is_probed {
        let _ = jni.with_frame(8, |jni| {
            count(jni, object);
            is_string.then(|| count(jni, jni.string_value(object)?))
        });
    }
}

pub fn on_vm_allocation(jni: Jni<'_>, object: Object<'_>) {
    let Some(recording) = counting(jni, object) else { return };
    match running_probed_native(jni, &recording) {
        None => _ = jni.with_frame(8, |jni| count(jni, object)),
        Some("allocateInstance") if jvm::java_release() >= 20 => {
            if recording.uncompiled.fetch_add(1, Relaxed) == MOST_UNCOMPILED && jvm::watch_vm_allocations(false).is_ok()
            {
                let text = "to keep lambdas fast, the JVM's own allocations (classes, reflection data, interned strings) \
                            were counted only at first";
                recording.ledger.lock().iter_mut().for_each(|it| it.send_events(vec![Note { text: text.to_owned() }]));
            }
        }
        Some(_) => {}
    }
}

/// `None` if the object is not to be counted.
fn counting(jni: Jni<'_>, object: Object<'_>) -> Option<Arc<Recording>> {
    cells::is_counting().then_some(())?;
    if muting::is_muted() {
        own_objects::note(jni, object);
        return None;
    }
    profiler::current()
}

/// The name of the running method, if it is one of [`PROBED_NATIVES`].
fn running_probed_native(jni: Jni<'_>, recording: &Recording) -> Option<&'static str> {
    let frame = jni.frame_at(0).filter(|frame| frame.is_native())?;
    let known = recording.natives.lock().get(&frame.method).copied();
    known.unwrap_or_else(|| {
        let MethodInfo { class, name, .. } = jni.method_info(frame.method).unwrap_or_default();
        let is_jdks = ["java.", "jdk.", "sun."].iter().any(|package| class.starts_with(package));
        let probed = PROBED_NATIVES.into_iter().find(|&native| is_jdks && native == name);
        recording.natives.lock().insert(frame.method, probed);
        probed
    })
}

fn count(jni: Jni<'_>, object: Object<'_>) -> Option<()> {
    let thread = jni.current_thread().ok()?;
    let (class, id) = (jni.class_of(object).ok()?, jni.thread_id(thread).ok()?);
    let carrier = if jni.is_virtual(thread) { lanes::home()?.thread() } else { id };
    // The probes' hashes are odd.
    let class = ClassKey { word: 0, hash: symbols::class_id(&jni.class_name(class).ok()?, "").cast_signed() * 2 };
    let size = Some(jni.size_of(object).ok()?);
    super::count(jni, Allocation { object, class, length: -1, size, thread: id, carrier });
    Some(())
}
