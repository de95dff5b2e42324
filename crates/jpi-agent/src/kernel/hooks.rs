//! Probes that a profiler needs in a class whatever the filters say, as in the JDK's `LockSupport`. Their methods get
//! no id, and are no part of the profile.

use jpi_instrument::{ClassFile, Patch, access, text};
use tptp_protocol::trace::Skipped;

use super::session::Session;
use super::{Probing, probes};
use crate::jvm::{Jni, Object};

/// `is_included` says whether the filters include any method of the class.
pub(super) fn are_wanted(session: &Session, name: &str, is_included: bool) -> bool {
    session.profilers.iter().any(|profiler| profiler.hooks_class(name, is_included, None))
}

pub(super) fn note_unhooked(session: &Session, skipped: &Skipped) {
    session.profilers.iter().for_each(|profiler| profiler.on_unhooked(skipped));
}

/// The class with hooks, if it gets any.
pub(super) fn add(
    jni: Jni<'_>,
    session: &Session,
    loader: Option<Object<'_>>,
    (name, is_included): (&str, bool),
    bytes: &[u8],
) -> Option<Vec<u8>> {
    let profilers = session.profilers.iter().map(|profiler| &**profiler);
    let hooking: Vec<_> = profilers.filter(|profiler| profiler.hooks_class(name, is_included, Some(bytes))).collect();
    if hooking.is_empty() {
        return None;
    }
    let report = |skipped: Skipped| {
        let skipped = Skipped { class: name.to_owned(), ..skipped };
        note_unhooked(session, &skipped);
        session.output.send(move |trace| trace.event(skipped));
    };
    let skip = |reason: String| report(Skipped { reason, ..Skipped::default() });
    let hooked = splice(&hooking, (name, bytes), report).map_err(|error| skip(error.to_string())).ok()??;
    if loader.is_some_and(|loader| !probes::are_visible_to(jni, loader)) {
        skip(format!("its class loader does not pass {} to its parent", probes::CLASS_NAME));
        return None;
    }
    Some(hooked)
}

fn splice(
    profilers: &[&dyn Probing],
    (name, bytes): (&str, &[u8]),
    report: impl Fn(Skipped),
) -> jpi_instrument::Result<Option<Vec<u8>>> {
    let mut class = ClassFile::parse(bytes)?;
    let mut is_changed = false;
    for index in 0..class.methods.len() {
        if class.methods[index].access & access::NATIVE != 0 {
            // Most classes with hooks are no part of the profile, so the trace does not list this.
            let method = text(class.pool.utf8(class.methods[index].name)?).into_owned();
            let native = Skipped { class: name.into(), method, reason: "it is native".into(), ..Skipped::default() };
            profilers.iter().for_each(|profiler| profiler.on_unhooked(&native));
        }
        let Some(body) = class.body(index)? else { continue };
        let mut patch = Patch::new(&body);
        profilers.iter().try_for_each(|profiler| profiler.hook(&mut class, &mut patch))?;
        if patch.is_empty() {
            continue;
        }
        match class.apply(&patch) {
            Ok(()) => is_changed = true,
            Err(error) => {
                let spell = |index| class.pool.utf8(index).map(|name| text(name).into_owned());
                let (method, signature) = (spell(class.methods[index].name)?, spell(class.methods[index].descriptor)?);
                report(Skipped { method, signature, reason: error.to_string(), ..Skipped::default() });
            }
        }
    }
    is_changed.then(|| class.to_bytes()).transpose()
}
