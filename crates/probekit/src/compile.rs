//! Turns a `.probe` file into classes and a script, with a JDK's `javac`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

use jpi_instrument::probekit::{Fragment, Item, Probe};
use jpi_instrument::{ClassFile, access, text};

use crate::java::{self, Java};
use crate::source::{Source, SourceFragment, SourceProbe};
use crate::{Error, Mistake, Script, script};

pub struct Compiler {
    pub javac: PathBuf,
    /// Where the classes that fragments use are.
    pub class_path: OsString,
    /// The oldest Java that the classes must run on, if not `javac`'s own.
    pub release: Option<u32>,
}

pub struct ProbeClass {
    /// It is in the unnamed package.
    pub name: String,
    pub bytes: Vec<u8>,
}

impl Compiler {
    pub(crate) fn compile(&self, path: &Path, source: &Source) -> Result<(Script, Vec<ProbeClass>), Error> {
        let outer = outer_class(path);
        let java = Java::generate(&outer, source);
        let outcome = self.run(&outer, &java.text);
        let classes = outcome.map_err(|cause| Error::NoCompiler { javac: self.javac.clone(), cause })?;
        let failed =
            |output: String| Error::Java { path: path.into(), messages: relocate(&output, &outer, &java, path) };
        let classes = classes.map_err(failed)?;
        let mut script = Script::default();
        for (number, probe) in source.probes.iter().enumerate() {
            let compiled = link(probe, &format!("{outer}${}", java::probe_class(number)), &classes);
            script
                .push(compiled.map_err(|mistake| Error::Invalid { path: path.into(), mistake })?, probe.rules.clone());
        }
        Ok((script, classes))
    }

    /// The inner error is what `javac` printed.
    fn run(&self, outer: &str, java: &str) -> io::Result<Result<Vec<ProbeClass>, String>> {
        let folder = tempfile::Builder::new().prefix("jpi-probe-").tempdir()?;
        let source = folder.path().join(format!("{outer}.java"));
        fs::write(&source, java)?;
        let mut javac = Command::new(&self.javac);
        javac.args(["-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "-encoding", "UTF-8", "-proc:none", "-nowarn"]);
        // With no source path of its own, javac would compile the sources that it finds on the class path.
        javac.arg("-sourcepath").arg(folder.path()).arg("-d").arg(folder.path());
        javac.args(self.release.iter().flat_map(|release| ["--release".to_owned(), release.to_string()]));
        // These may name the agent, which would compile the probe again, and so on without end.
        javac.env_remove("JAVA_TOOL_OPTIONS").env_remove("_JAVA_OPTIONS");
        let output = javac.env("CLASSPATH", &self.class_path).arg(&source).stdin(Stdio::null()).output()?;
        if !output.status.success() {
            return Ok(Err(String::from_utf8_lossy(&output.stderr).into_owned()));
        }
        let mut classes = Vec::new();
        for entry in folder.path().read_dir()? {
            let entry = entry?;
            if let Some(name) = entry.file_name().to_string_lossy().strip_suffix(".class") {
                classes.push(ProbeClass { name: name.to_owned(), bytes: fs::read(entry.path())? });
            }
        }
        classes.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(Ok(classes))
    }
}

/// `X_probe` for `X.probe`. It is ASCII, since it names a file whatever the locale.
fn outer_class(path: &Path) -> String {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let lead = if stem.starts_with(|c: char| c.is_ascii_digit()) { "_" } else { "" };
    format!("{lead}{}_probe", stem.replace(|c: char| !c.is_ascii_alphanumeric(), "_"))
}

/// Puts the `.probe` file's lines in place of the generated source's.
fn relocate(output: &str, outer: &str, java: &Java, path: &Path) -> String {
    let generated = format!("/{outer}.java:");
    let relocated = |message: &str| {
        let (line, rest) = message.split_once(&generated)?.1.split_once(':')?;
        let origin = java.origins.get(line.parse::<usize>().ok()?.checked_sub(1)?)?;
        Some(format!("{}:{origin}:{rest}", path.display()))
    };
    output.lines().map(|line| relocated(line).unwrap_or_else(|| line.to_owned())).collect::<Vec<_>>().join("\n")
}

fn link(source: &SourceProbe, class: &str, classes: &[ProbeClass]) -> Result<Probe, Mistake> {
    let fragment = |fragment: &SourceFragment| {
        let mut items: Vec<Item> = fragment.data.iter().map(|(item, _)| *item).collect();
        items.extend(java::invocation_object(source, fragment).map(|_| Item::InvocationObject));
        Fragment { kind: fragment.kind, class: class.to_owned(), method: java::method_name(fragment.kind), items }
    };
    let mut probe = Probe { fragments: source.fragments.iter().map(fragment).collect(), static_field: None };
    if let Some(declared) = &source.static_field {
        let text = format!("{} and its constructor without arguments must be public", declared.text);
        probe.static_field = Some(static_field_class(class, classes).ok_or(Mistake { line: declared.line, text })?);
    }
    for (fragment, written) in probe.fragments.iter().zip(&source.fragments) {
        script::check(&probe, fragment).map_err(|text| Mistake { line: written.line, text })?;
    }
    Ok(probe)
}

/// The class that `javac` took the static field's type to mean, unless probed classes could not create one.
fn static_field_class(probe_class: &str, classes: &[ProbeClass]) -> Option<String> {
    let parsed = |name: &str| ClassFile::parse(&classes.iter().find(|class| class.name == name)?.bytes).ok();
    let probe = parsed(probe_class)?;
    let witness = java::STATIC_FIELD_WITNESS.as_bytes();
    let witness = probe.methods.iter().find(|method| probe.pool.utf8(method.name) == Ok(witness))?;
    let name = text(probe.pool.utf8(witness.descriptor).ok()?.strip_prefix(b"()L")?.strip_suffix(b";")?).into_owned();
    let is_public = |class: ClassFile<'_>| {
        class.methods.iter().any(|method| {
            let is_constructor = class.pool.utf8(method.name) == Ok(b"<init>");
            is_constructor
                && class.pool.utf8(method.descriptor) == Ok(b"()V")
                && class.access & method.access & access::PUBLIC != 0
        })
    };
    parsed(&name).is_none_or(is_public).then_some(name)
}
