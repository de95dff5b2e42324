//! Decides which methods get probes, lets the profilers add theirs, and names whatever is left alone.

use jpi_instrument::{Body, ClassFile, Patch, access, text};
use tptp_protocol::filter::ClassFilter;
use tptp_protocol::trace::Skipped;

use super::session::Session;
use super::symbols::{self, ClassId};
use super::{hooks, jdk, loaded, probes};
use crate::jvm::{Class, Jni, Object};

/// In the name of each class that Probekit makes of a probe. What they do counts toward the method that they are in.
const PROBEKIT_FRAGMENTS: &str = "_probe$Probe_";

/// The class with probes, if it gets any. `name` is missing when a loader defines a class without giving it.
pub fn class(
    jni: Jni<'_>,
    session: &Session,
    loader: Option<Object<'_>>,
    name: Option<&[u8]>,
    bytes: &[u8],
) -> Option<Vec<u8>> {
    let dotted = |name: &[u8]| text(name).replace('/', ".");
    let name = match name {
        Some(name) => dotted(name),
        None => dotted(ClassFile::parse(bytes).ok()?.name().ok()?),
    };
    let probed = with_probes(jni, session, loader, name.clone(), bytes);
    let is_retransformed = loaded::note(session, &name, probed.is_some());
    // Only for a class that changes does the JVM keep the original bytes: see `kernel::stop` for why it must.
    probed.or_else(|| is_retransformed.then(|| bytes.to_vec()))
}

fn with_probes(
    jni: Jni<'_>,
    session: &Session,
    loader: Option<Object<'_>>,
    name: String,
    bytes: &[u8],
) -> Option<Vec<u8>> {
    let is_jdk = jdk::contains(jni, &name, loader);
    let filter = session.settings.filters.for_class(&name, is_jdk);
    super::program::saw_class(&name, is_jdk);
    if !is_jdk {
        session.coverage.saw_application_class();
    }
    let is_included = filter.may_include_a_method() && !is_an_agents(&name) && !name.contains(PROBEKIT_FRAGMENTS);
    if probes::are_called_by(bytes) {
        if (is_included || hooks::are_wanted(session, &name, false)) && !loaded::had_probes_from(session, &name) {
            let reason = "another agent redefined it with the probes of an earlier profile".to_owned();
            let skipped = Skipped { class: name, reason, ..Skipped::default() };
            hooks::note_unhooked(session, &skipped);
            session.output.send(|trace| trace.event(skipped));
        }
        return None;
    }
    let hooked = |bytes: &[u8]| hooks::add(jni, session, loader, (&name, is_included), bytes);
    if !is_included || !session.probes_methods() {
        filter.rule_for_whole_class().filter(|_| !is_jdk).inspect(|rule| session.coverage.excluded(rule));
        return hooked(bytes);
    }
    let mut rewriter = Rewriter { session, name: &name, is_jdk, filter, skipped: Vec::new() };
    let rewritten = rewriter.class(jni, loader, bytes).unwrap_or_else(|reason| {
        rewriter.skipped = vec![Skipped { class: name.clone(), reason, ..Skipped::default() }];
        None
    });
    let skipped = rewriter.skipped;
    if !skipped.is_empty() {
        session.output.send(move |trace| skipped.into_iter().for_each(|skipped| trace.event(skipped)));
    }
    let rewritten = rewritten.inspect(|_| session.coverage.probed());
    hooked(rewritten.as_deref().unwrap_or(bytes)).or(rewritten)
}

/// Ours, or JaCoCo's, which is often beside us and is no part of the program.
pub(super) fn is_an_agents(class: &str) -> bool {
    const API: [&str; 2] =
        ["org.eclipse.tptp.platform.jvmti.runtime.profiler.", "org.eclipse.hyades.collection.profiler."];
    API.iter().any(|package| class.starts_with(package))
        || probes::is_ours(class)
        || class.starts_with("org.jacoco.agent.rt.")
        || class == "java.lang.$JaCoCo"
}

struct Rewriter<'a> {
    session: &'a Session,
    name: &'a str,
    is_jdk: bool,
    filter: ClassFilter<'a>,
    skipped: Vec<Skipped>,
}

impl Rewriter<'_> {
    /// An error is the reason for leaving the whole class alone.
    fn class(&mut self, jni: Jni<'_>, loader: Option<Object<'_>>, bytes: &[u8]) -> Result<Option<Vec<u8>>, String> {
        if let Some(reason) = jdk::class_is_off_limits(self.name) {
            return Err(reason.to_owned());
        }
        if loader.is_some_and(|loader| !probes::are_visible_to(jni, loader)) {
            return Err(format!("its class loader does not pass {} to its parent", probes::CLASS_NAME));
        }
        self.methods(bytes).map_err(|error| error.to_string())
    }

    fn methods(&mut self, bytes: &[u8]) -> jpi_instrument::Result<Option<Vec<u8>>> {
        let mut class = ClassFile::parse(bytes)?;
        let class_id = symbols::class_id(self.name, &text(class.source_file().unwrap_or_default()));
        let mut is_changed = false;
        for index in 0..class.methods.len() {
            let member = &class.methods[index];
            let (name, descriptor) = (member.name, member.descriptor);
            let method = text(class.pool.utf8(name)?).into_owned();
            if !self.filter.includes(&method) || method == "$jacocoInit" {
                continue;
            }
            match self.method(&mut class, class_id, index) {
                Ok(is_probed) => is_changed |= is_probed,
                Err(reason) => {
                    let signature = text(class.pool.utf8(descriptor)?).into_owned();
                    self.skipped.push(Skipped { class: self.name.to_owned(), method, signature, reason });
                }
            }
        }
        is_changed.then(|| class.to_bytes()).transpose()
    }

    /// Whether the method got probes. An error is the reason for leaving it alone.
    fn method(&self, class: &mut ClassFile<'_>, class_id: ClassId, index: usize) -> Result<bool, String> {
        if class.methods[index].access & access::NATIVE != 0 {
            return Err("it is native; its time is part of its caller's".to_owned());
        }
        if let Some(reason) = self.is_jdk.then(|| jdk::method_is_off_limits(class, self.name, index)).flatten() {
            return Err(reason.to_owned());
        }
        let is_empty = |body: Option<Body>| body.is_some_and(|body| body.code.len() == 1);
        if class.pool.utf8(class.methods[index].name) == Ok(b"finalize") && class.body(index).is_ok_and(is_empty) {
            return Err(
                "it is empty, so the JVM never calls it; with a probe its objects would need finalizing".to_owned()
            );
        }
        self.splice(class, class_id, index).map_err(|error| error.to_string())
    }

    fn splice(&self, class: &mut ClassFile<'_>, class_id: ClassId, index: usize) -> jpi_instrument::Result<bool> {
        let Some(body) = class.body(index)? else { return Ok(false) };
        let method = symbols::method_id(class_id, class, &body)?;
        let mut patch = Patch::new(&body);
        self.session.profilers.iter().try_for_each(|profiler| profiler.probe(class, &mut patch, method))?;
        if patch.is_empty() {
            return Ok(false);
        }
        class.apply(&patch).map(|()| true)
    }
}

/// Whether the session has probes for a class that is loaded. With `is_counted`, it goes into the session's coverage.
pub fn is_wanted(jni: Jni<'_>, session: &Session, (class, name): (Class<'_>, &str), is_counted: bool) -> bool {
    let Some(loader) = jni.class_loader(class).ok().filter(|_| !session.profilers.is_empty()) else { return false };
    // JDK 8 calls the classes of lambdas modifiable, and cannot retransform them. Their names end in a number.
    let is_anonymous = name.rsplit('.').next().is_some_and(|last| last.starts_with(|c: char| c.is_ascii_digit()));
    let is_jdk = jdk::contains(jni, name, loader);
    // From an AOT cache, the program's classes are loaded before any hook.
    super::program::saw_class(name, is_jdk);
    let filter = session.settings.filters.for_class(name, is_jdk);
    let is_included = filter.may_include_a_method();
    if let Some(rule) = filter.rule_for_whole_class().filter(|_| is_counted && !is_included && !is_jdk) {
        session.coverage.saw_application_class();
        session.coverage.excluded(rule);
    }
    let is_wanted = is_included && session.probes_methods() || hooks::are_wanted(session, name, is_included);
    is_wanted && !is_anonymous && !is_an_agents(name) && !name.starts_with('[') && jni.is_modifiable(class)
}
