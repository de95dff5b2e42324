//! Counts the live objects of each class, by walking the heap after a full collection.

use rustc_hash::FxHashMap;
use tptp_protocol::trace::{ClassCensus, HeapCensus};

use super::gate::Closed;
use super::ledger::Ledger;
use super::own_objects;
use crate::jvm::{self, Jni, Result, Tags};
use crate::kernel::symbols::{self, ClassId};
use crate::kernel::{clock, probes};

/// The tag of an object that is the profiler's own.
const OURS: i64 = -1;

/// Collectors plug holes with these.
fn is_filler(class: &str) -> bool {
    class.contains("jdk.internal.vm.Filler")
}

/// `is_wider` says that the heap may hold objects which were made while nothing was counted.
pub fn send(jni: Jni<'_>, ledger: &mut Ledger, gate: Closed, is_wider: bool) -> Result<()> {
    let (tags, classes) = (Tags::new()?, jni.loaded_classes()?);
    let alone = own_objects::hold_off_census();
    own_objects::each(jni, |object| tags.set_weak(object, OURS));
    classes.iter().zip(1..).try_for_each(|(class, tag)| tags.set(class.object(), tag))?;
    probes::each_own_array(jni, |array| _ = tags.set(array, OURS));
    for thread in jni.all_threads()?.into_iter().filter(|&thread| jni.thread_id(thread).is_ok_and(jvm::is_own_thread)) {
        tags.set(thread, OURS)?;
    }
    for &class in classes.iter().filter(|&&class| jni.class_name(class).is_ok_and(|name| probes::is_ours(&name))) {
        // It has no instances to be counted by its tag.
        tags.set(class.object(), OURS)?;
    }
    let mut counts = vec![(0, 0); classes.len()];
    gate.before_walk();
    tags.each_object(|class_tag, size, tag| {
        if let Some((objects, bytes)) = counts.get_mut((class_tag - 1) as usize).filter(|_| tag != OURS) {
            (*objects, *bytes) = (*objects + 1, *bytes + size);
        }
    })?;
    drop((alone, gate));

    let mut now: FxHashMap<ClassId, (i64, i64)> = FxHashMap::default();
    for (&class, (objects, bytes)) in classes.iter().zip(counts).filter(|(_, (objects, _))| *objects > 0) {
        let name = jni.class_name(class)?;
        if !is_filler(&name) {
            let sum = now.entry(symbols::class_id(&name, "")).or_default();
            *sum = (sum.0 + objects, sum.1 + bytes);
        }
    }
    // The JVM makes these arrays without telling. With no other bean about, it made them for the VM profiler.
    let has_name = |class: &ClassId, start: &str| symbols::class(*class).name.starts_with(start);
    if !now.keys().any(|class| has_name(class, "sun.management.")) {
        now.retain(|class, _| !has_name(class, "[Ljava.lang.management."));
    }
    let (thread, time_ns) = (ledger.any_thread, clock::now_ns());
    ledger.send(move |trace| {
        let mut changes = now.clone();
        for (class, (objects, bytes)) in std::mem::replace(&mut trace.census, now) {
            let change = changes.entry(class).or_default();
            *change = (change.0 - objects, change.1 - bytes);
        }
        for (class, (objects, bytes)) in changes.into_iter().filter(|&(_, change)| change != (0, 0)) {
            trace.class(class, thread);
            trace.event(ClassCensus { class: class.into(), objects, bytes });
        }
        trace.event(HeapCensus { time_ns, is_wider });
    });
    Ok(())
}
