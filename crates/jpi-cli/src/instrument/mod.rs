//! `jpi instrument`: writes a copy of a class, a folder or a jar with Probekit's probes in it.

mod folder;
mod jar;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use probekit::{Compiler, Kit};

use crate::files::{extension, refuse_to_overwrite, warn, write_output};

/// No class is nearly this long; a damaged archive may claim that one is.
const LONGEST_CLASS: u64 = 64 << 20;

/// Write a copy of a jar, a folder of classes or a class, with Probekit probes in it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  jpi instrument --probe trace.probe app.jar -o app-probed.jar
  jpi instrument --probe trace.probe target/classes -o probed
  jpi instrument --probe trace.probe -o compiled      (only compile, to classes and a .probescript)")]
pub struct Args {
    /// The jar, folder or class. It is never changed
    input: Option<PathBuf>,

    /// The copy, which also gets the probes' classes. A folder must be new or empty
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,

    /// A .probe file to compile and apply, or a .probescript
    #[arg(long = "probe", value_name = "FILE", required = true)]
    probes: Vec<PathBuf>,

    /// Jars and folders that compiling a probe needs, besides the input
    #[arg(long, value_name = "PATH", value_delimiter = crate::os::PATH_SEPARATOR)]
    probe_classpath: Vec<OsString>,

    /// Compile for this Java release [default: that of the javac in JAVA_HOME, or on PATH]
    #[arg(long, value_name = "N")]
    release: Option<u32>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let output = &*args.output;
    for input in args.input.iter().chain(&args.probes) {
        fs::metadata(input).with_context(|| format!("cannot open {}", input.display()))?;
        refuse_to_overwrite(input, Some(output))?;
    }
    let kit = Kit::load(&args.probes, &compiler(&args))?;
    let mut job = Job { kit: &kit, seen: 0, probed: 0, roots: BTreeSet::new() };
    let Some(input) = &args.input else {
        anyhow::ensure!(!kit.classes.is_empty(), "name a jar, a folder or a class to apply the script to");
        let script = output.join(args.probes[0].file_name().unwrap_or_default()).with_extension("probescript");
        args.probes.iter().try_for_each(|probe| refuse_to_overwrite(probe, Some(&script)))?;
        write_probe_classes(&kit, output)?;
        write_output(Some(&script), |out| Ok(write!(out, "{}", kit.script)?))?;
        return Ok(ExitCode::SUCCESS);
    };
    let outcome = if input.is_dir() {
        folder::copy(&mut job, input, output)
    } else if extension(Some(input)) == "class" {
        copy_class(&mut job, input, output)
    } else {
        jar::copy(&mut job, input, output)
    };
    outcome.with_context(|| format!("cannot instrument {}", input.display()))?;
    warn(&format!("wrote {}; classes with probes: {} of {}", output.display(), job.probed, job.seen));
    Ok(ExitCode::SUCCESS)
}

fn compiler(args: &Args) -> Compiler {
    let in_java_home = std::env::var_os("JAVA_HOME").map(|home| Path::new(&home).join("bin/javac"));
    let javac = in_java_home.filter(|javac| javac.exists()).unwrap_or_else(|| "javac".into());
    let input = args.input.iter().filter(|input| extension(Some(input)) != "class").map(|input| input.as_os_str());
    let class_path: Vec<_> = input.chain(args.probe_classpath.iter().map(|it| &**it)).collect();
    Compiler {
        javac,
        class_path: class_path.join(crate::os::PATH_SEPARATOR.to_string().as_ref()),
        release: args.release,
    }
}

struct Job<'a> {
    kit: &'a Kit,
    seen: usize,
    probed: usize,
    /// The folders that the probed classes' packages start from, such as `WEB-INF/classes/`.
    roots: BTreeSet<String>,
}

impl Job<'_> {
    /// The class at `path`, inside the input, with probes if it gets any.
    fn rewrite(&mut self, path: &str, bytes: &[u8]) -> Option<Vec<u8>> {
        self.seen += 1;
        if path.ends_with("module-info.class") && !self.kit.classes.is_empty() {
            warn("the probes' classes are in no package, so use the copy on the class path, not the module path");
        }
        let rewritten = self.kit.script.apply(bytes, |_| true);
        let rewritten = rewritten.map_err(|error| warn(&format!("{path} is copied as it is: {error}"))).ok()?;
        rewritten.warnings.iter().for_each(|warning| warn(warning));
        let bytes = rewritten.bytes?;
        let root = path.strip_suffix(&format!("{}.class", rewritten.class));
        self.roots.insert(root.filter(|root| !root.starts_with("META-INF/")).unwrap_or_default().to_owned());
        self.probed += 1;
        Some(bytes)
    }

    /// Each path where the copy needs one of the probes' classes, with its bytes.
    fn probe_classes(&self) -> impl Iterator<Item = (String, &[u8])> {
        let under = |root| self.kit.classes.iter().map(move |it| (format!("{root}{}.class", it.name), &*it.bytes));
        self.roots.iter().flat_map(under)
    }
}

fn copy_class(job: &mut Job<'_>, input: &Path, output: &Path) -> Result<()> {
    let original = read_class(fs::File::open(input)?)?;
    let absolute = std::path::absolute(output)?;
    let rewritten = job.kit.script.apply(&original, |_| true)?;
    rewritten.warnings.iter().for_each(|warning| warn(warning));
    (job.seen, job.probed) = (1, rewritten.bytes.is_some().into());
    write_output(Some(output), |out| Ok(out.write_all(rewritten.bytes.as_ref().unwrap_or(&original))?))?;
    let in_package = format!("{}.class", rewritten.class);
    let depth = if absolute.ends_with(&in_package) { in_package.split('/').count() } else { 1 };
    write_probe_classes(job.kit, absolute.ancestors().nth(depth).unwrap_or(&absolute))
}

fn read_class(from: impl std::io::Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::io::copy(&mut from.take(LONGEST_CLASS + 1), &mut bytes)?;
    anyhow::ensure!(bytes.len() as u64 <= LONGEST_CLASS, "a class is longer than 64 MiB");
    Ok(bytes)
}

fn write_probe_classes(kit: &Kit, folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    kit.classes.iter().try_for_each(|class| {
        write_output(Some(&folder.join(format!("{}.class", class.name))), |out| Ok(out.write_all(&class.bytes)?))
    })
}
