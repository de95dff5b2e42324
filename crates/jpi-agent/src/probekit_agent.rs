//! `ProbekitAgent`: gives classes their users' probes as they load, before any profiler adds its own.
//!
//! It is no part of a session. A probe may add a field to a class, which can be done only at its first load and never
//! undone, so the probes are there for the life of the JVM, and each retransformation puts them back.

use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use jpi_instrument::{ClassFile, text};
use parking_lot::Mutex;
use probekit::{Compiler, Kit, ProbeClass};
use rustc_hash::FxHashSet;
use tptp_protocol::filter::Filters;
use tptp_protocol::options::AgentLine;

use crate::jvm::{self, Jni, Object};
use crate::kernel::{jdk, muting};
use crate::say;

const MOST_WARNINGS: usize = 100;

struct Agent {
    kit: Kit,
    filters: Filters,
    is_defining: AtomicBool,
    has_probed: AtomicBool,
    warnings: Mutex<FxHashSet<String>>,
}

static AGENT: OnceLock<Agent> = OnceLock::new();

pub fn is_on() -> bool {
    AGENT.get().is_some()
}

/// Reads and compiles the line's probes. Only the JVM knows its class path and its JDK for sure, so it is done here.
pub fn prepare(line: &AgentLine) -> Result<(), String> {
    if !line.probekit.files.is_empty() {
        let kit = Kit::load(&line.probekit.files, &compiler(line)).map_err(|error| error.to_string())?;
        let (is_defining, has_probed, warnings) = Default::default();
        AGENT.get_or_init(|| Agent { kit, filters: line.settings.filters.clone(), is_defining, has_probed, warnings });
    }
    Ok(())
}

fn compiler(line: &AgentLine) -> Compiler {
    let property = |name| jvm::system_property(name).unwrap_or_default();
    let home = PathBuf::from(property("java.home"));
    // JDK 8's `java.home` is a folder inside it.
    let javac = home.join(if home.ends_with("jre") { "../bin/javac" } else { "bin/javac" });
    let mut class_path = vec![property("java.class.path")];
    for modules in property("jdk.module.path").split_terminator(crate::os::PATH_SEPARATOR) {
        class_path.extend([modules.to_owned(), format!("{modules}/*")]);
    }
    class_path.extend_from_slice(&line.probekit.class_path);
    Compiler { javac, class_path: class_path.join(crate::os::PATH_SEPARATOR).into(), release: None }
}

/// Puts the compiled classes into the application's class loader, and starts to watch classes load.
pub fn start(jni: Jni<'_>) {
    let Some(agent) = AGENT.get() else { return };
    agent.is_defining.store(true, Relaxed);
    if let Err(error) = crate::kernel::hook_classes() {
        say(format_args!("the program runs without its probes: {error}"));
    }
    // A class cannot be defined before its superclass is.
    let mut waiting: Vec<&ProbeClass> = agent.kit.classes.iter().collect();
    for _round in 0..waiting.len() {
        waiting.retain(|class| jni.define_system_class(&class.bytes).is_err());
    }
    waiting.iter().for_each(|class| say(format_args!("the JVM refuses the probes' class {}", class.name)));
    agent.is_defining.store(false, Relaxed);
}

pub fn on_vm_death() {
    if AGENT.get().is_some_and(|agent| !agent.has_probed.load(Relaxed)) {
        say("no class got a probe; check the targets, and the filters if there are any");
    }
}

/// The class with probes, if it gets any.
pub fn rewrite(jni: Jni<'_>, loader: Option<Object<'_>>, name: Option<&[u8]>, bytes: &[u8]) -> Option<Vec<u8>> {
    let (agent, loader) = (AGENT.get()?, loader?);
    let name = match name {
        Some(name) => text(name).replace('/', "."),
        None => text(ClassFile::parse(bytes).ok()?.name().ok()?).replace('/', "."),
    };
    let filter = agent.filters.for_class(&name, false);
    // Fragments run on the JDK, and its classes cannot see theirs.
    if !filter.may_include_a_method() || jdk::contains(jni, &name, Some(loader)) {
        return None;
    }
    if agent.kit.classes.iter().any(|class| class.name == name) {
        return None;
    }
    let rewritten = agent.kit.script.apply(bytes, |method| filter.includes(method));
    let rewritten =
        rewritten.map_err(|why| agent.warn(format!("{} has no probes: {why}", name.escape_debug()))).ok()?;
    rewritten.warnings.into_iter().for_each(|warning| agent.warn(warning));
    rewritten.bytes.filter(|_| agent.is_visible_to(jni, loader)).inspect(|_| agent.has_probed.store(true, Relaxed))
}

impl Agent {
    fn is_visible_to(&self, jni: Jni<'_>, loader: Object<'_>) -> bool {
        // A probe's class is waiting for its superclass, which is the class at hand.
        if self.is_defining.load(Relaxed) {
            return true;
        }
        let _muted = muting::mute(jni);
        let mut classes = self.kit.script.classes().into_iter().map(|class| class.replace('/', "."));
        let load = |class: &str| jni.with_frame(8, |jni| jni.load_class(class, loader)).flatten();
        let Some(missing) = classes.find(|class| load(class).is_err()) else { return true };
        let loader = jni.with_frame(2, |jni| jni.class_name(jni.class_of(loader)?)).flatten().unwrap_or_default();
        self.warn(format!(
            "the classes of a {} have no probes: it cannot load {}, which must be on its class path",
            loader.escape_debug(),
            missing.escape_debug()
        ));
        false
    }

    fn warn(&self, warning: String) {
        let mut said = self.warnings.lock();
        if said.len() < MOST_WARNINGS && said.insert(warning.clone()) {
            say(warning);
            if said.len() == MOST_WARNINGS {
                say("further code that is left without probes will not be named");
            }
        }
    }
}
