//! Finds the JDKs under test and compiles Java sources with them.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

/// One installed JDK.
#[derive(Debug)]
pub struct Jdk {
    pub home: PathBuf,
    /// The feature release: 8, 11, 17 and so on.
    pub version: u32,
}

static JDKS: LazyLock<Vec<Jdk>> = LazyLock::new(|| {
    let homes: Vec<PathBuf> = match env::var_os("JPI_JDKS") {
        Some(list) => env::split_paths(&list).collect(),
        None => {
            crate::skip("JPI_JDKS is not set, so only the JDK on PATH is tested");
            vec![home_of_javac_on_path()]
        }
    };
    let mut jdks: Vec<Jdk> = homes.into_iter().map(Jdk::at).collect();
    jdks.sort_by_key(|jdk| jdk.version);
    jdks
});

/// The JDKs whose homes `JPI_JDKS` lists, oldest first; without it, the one on `PATH`.
pub fn jdks() -> &'static [Jdk] {
    &JDKS
}

pub fn newest_jdk() -> &'static Jdk {
    jdks().last().expect("JPI_JDKS lists no JDK")
}

/// The JDK of exactly this release, if it is under test.
pub fn jdk(version: u32) -> Option<&'static Jdk> {
    let found = jdks().iter().find(|jdk| jdk.version == version);
    if found.is_none() {
        crate::skip(&format!("JPI_JDKS has no JDK {version}"));
    }
    found
}

fn home_of_javac_on_path() -> PathBuf {
    let path = env::var_os("PATH").expect("PATH is set");
    let javac = env::split_paths(&path).find_map(|dir| dir.join("javac").canonicalize().ok());
    javac.expect("the tests need a JDK on PATH").ancestors().nth(2).expect("javac is in HOME/bin").to_owned()
}

impl Jdk {
    fn at(home: PathBuf) -> Jdk {
        let output = Command::new(home.join("bin/javac")).arg("-version").output().expect("a JDK has bin/javac");
        let text = String::from_utf8([output.stdout, output.stderr].concat()).expect("javac prints text");
        let number = text.rsplit("javac ").next().unwrap_or_default().trim_start_matches("1.");
        let version = number.split(|c: char| !c.is_ascii_digit()).next().and_then(|digits| digits.parse().ok());
        Jdk { version: version.unwrap_or_else(|| panic!("no version in {text:?}")), home }
    }

    /// The path of `java`, `javac` or another of the JDK's programs.
    pub fn tool(&self, name: &str) -> PathBuf {
        self.home.join("bin").join(name)
    }

    pub fn java(&self) -> Command {
        Command::new(self.tool("java"))
    }

    /// Compiles `sources` with warnings as errors and returns the folder of classes, which is kept between runs.
    pub fn compile(&self, sources: &[impl AsRef<Path>], javac_options: &[&str]) -> PathBuf {
        let mut inputs = DefaultHasher::new();
        (&self.home, javac_options).hash(&mut inputs);
        for source in sources.iter().map(AsRef::as_ref) {
            fs::read(source).unwrap_or_else(|error| panic!("{}: {error}", source.display())).hash(&mut inputs);
        }
        let cache = env::current_exe().expect("a test has a path").with_file_name("java-classes");
        let classes = cache.join(format!("{:016x}", inputs.finish()));
        fs::create_dir_all(&cache).expect("the target folder is writable");
        // Tests that need the same classes wait for the one that compiles them.
        let lock = fs::File::create(classes.with_extension("lock")).expect("the target folder is writable");
        lock.lock().expect("the file system has locks");
        if !classes.is_dir() {
            let scratch = tempfile::tempdir_in(&cache).expect("the target folder is writable");
            let output = Command::new(self.tool("javac"))
                .args(["-J-XX:TieredStopAtLevel=1", "-g", "-encoding", "UTF-8", "-proc:none"])
                .args(["-Xlint:all,-options,-path", "-Werror", "-d"])
                .arg(scratch.path())
                .args(javac_options)
                .args(sources.iter().map(AsRef::as_ref))
                .output()
                .expect("javac starts");
            assert!(output.status.success(), "javac {}: {}", self.version, String::from_utf8_lossy(&output.stderr));
            fs::rename(scratch.keep(), &classes).expect("the target folder is writable");
        }
        classes
    }
}
