//! What `/proc` says of a JVM. Looking does not disturb it.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags, ResolveFlags};

use super::Error;

const AGENT_NAMES: [&str; 2] = ["libJPIBootLoader.so", "libpiAgent.so"];
/// The launcher's options whose value is the next argument.
const TAKE_A_VALUE: [&str; 14] = [
    "-cp",
    "-classpath",
    "--class-path",
    "-p",
    "--module-path",
    "--upgrade-module-path",
    "--add-modules",
    "--add-exports",
    "--add-opens",
    "--add-reads",
    "--enable-native-access",
    "--limit-modules",
    "--patch-module",
    "--source",
];

/// A process that has loaded `libjvm.so`.
#[derive(Clone, Debug)]
pub struct Jvm {
    pub pid: u32,
    /// Its pid as it sees it, which differs in a container.
    pub own_pid: u32,
    pub uid: u32,
    pub gid: u32,
    /// The path, as it sees it, of our agent if that is loaded.
    pub agent: Option<PathBuf>,
    library: PathBuf,
    pub(super) is_hotspot: bool,
    pub(super) is_stopped: bool,
    pub(super) catches_sigquit: bool,
}

impl Jvm {
    /// The JVMs that we may look at, by pid.
    pub fn all() -> io::Result<Vec<Jvm>> {
        let pids = fs::read_dir("/proc")?.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        Ok(pids.filter_map(|pid| Jvm::find(pid).ok()).collect())
    }

    pub fn find(pid: u32) -> Result<Jvm, Error> {
        let text = |name| match fs::read(format!("/proc/{pid}/{name}")) {
            Ok(bytes) => Ok(String::from_utf8_lossy(&bytes).into_owned()),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Err(Error::NotOurs(pid)),
            Err(_) => Err(Error::NoProcess(pid)),
        };
        let (status, maps) = (text("status")?, text("maps")?);
        let field = |name| status.lines().find_map(|line| line.strip_prefix(name)).unwrap_or_default();
        let numbers = |name| field(name).split_whitespace().filter_map(|word| word.parse::<u32>().ok());
        let files = || maps.lines().filter_map(|line| Some(line[line.find('/')?..].trim_end_matches(" (deleted)")));
        let mapped = |name: &str| files().map(Path::new).find(|path| path.ends_with(name)).map(Path::to_owned);
        let caught = u64::from_str_radix(field("SigCgt:").trim(), 16).unwrap_or(0);
        Ok(Jvm {
            // `top -H` shows the ids of threads, which /proc answers to as well.
            pid: numbers("Tgid:").next().unwrap_or(pid),
            own_pid: numbers("NStgid:").next_back().unwrap_or(pid),
            uid: numbers("Uid:").nth(1).ok_or(Error::NoProcess(pid))?,
            gid: numbers("Gid:").nth(1).ok_or(Error::NoProcess(pid))?,
            agent: AGENT_NAMES.into_iter().find_map(mapped),
            library: mapped("libjvm.so").ok_or(Error::NotAJvm(pid))?,
            is_hotspot: !files().any(|path| path.contains("/libj9vm")),
            is_stopped: field("State:").trim().starts_with(['T', 't']),
            catches_sigquit: caught >> (rustix::process::Signal::QUIT.as_raw() - 1) & 1 == 1,
        })
    }

    /// Whether it sees other pids or other files than we do.
    pub fn is_in_container(&self) -> bool {
        let mounts = |process: &str| fs::metadata(format!("/proc/{process}/ns/mnt")).map(|it| it.ino()).ok();
        self.pid != self.own_pid || mounts(&self.pid.to_string()) != mounts("self")
    }

    pub fn has_debug_agent(&self) -> bool {
        let maps = fs::read(format!("/proc/{}/maps", self.pid)).unwrap_or_default();
        maps.split(|&byte| byte == b'\n').any(|mapping| mapping.ends_with(b"/libjdwp.so"))
    }

    /// Opens a path as the JVM would: its links cannot lead to our own files.
    pub(super) fn open(&self, path: &Path, flags: OFlags) -> io::Result<File> {
        let (root, flags) = (File::open(format!("/proc/{}/root", self.pid))?, flags | OFlags::CLOEXEC);
        let opened = match rustix::fs::openat2(&root, path, flags, Mode::empty(), ResolveFlags::IN_ROOT) {
            // Before Linux 5.6. One step that follows no link is as safe.
            Err(rustix::io::Errno::NOSYS) if path == "/tmp" => {
                rustix::fs::openat(&root, "tmp", flags | OFlags::NOFOLLOW, Mode::empty())
            }
            opened => opened,
        };
        Ok(opened?.into())
    }

    /// Such as `17.0.2`, from the JDK's `release` file.
    pub fn java_version(&self) -> Option<String> {
        self.library.ancestors().skip(3).take(3).find_map(|home| {
            let (file, mut text) = (self.open(&home.join("release"), OFlags::NONBLOCK).ok()?, String::new());
            file.take(1 << 16).read_to_string(&mut text).ok()?;
            text.lines().find_map(|line| Some(line.strip_prefix("JAVA_VERSION=")?.trim_matches('"').to_owned()))
        })
    }

    /// The main class, jar or module, without its arguments, which may be secret.
    pub fn program(&self) -> String {
        program_of(&self.strings("cmdline")).to_owned()
    }

    /// Whether its command line, or an option in its environment, turns attaching off.
    pub(super) fn forbids_attaching(&self) -> bool {
        let mut options = self.strings("environ");
        options.retain(|variable| variable.split('=').next().is_some_and(|name| name.ends_with("_OPTIONS")));
        options.extend(self.strings("cmdline"));
        let last = options.iter().flat_map(|text| text.split(['=', ' '])).rfind(|it| it.ends_with("AttachMechanism"));
        last == Some("-XX:+DisableAttachMechanism")
    }

    fn strings(&self, file: &str) -> Vec<String> {
        let bytes = fs::read(format!("/proc/{}/{file}", self.pid)).unwrap_or_default();
        String::from_utf8_lossy(&bytes).split_terminator('\0').map(str::to_owned).collect()
    }
}

fn program_of(command: &[String]) -> &str {
    let mut words = command.iter().map(String::as_str);
    let launcher = words.next().unwrap_or_default().rsplit('/').next().unwrap_or_default();
    while let Some(word) = words.next().filter(|_| launcher == "java") {
        if let Some(module) = word.strip_prefix("--module=") {
            return module;
        } else if TAKE_A_VALUE.contains(&word) {
            words.next();
        } else if !word.starts_with(['-', '@']) {
            return word;
        }
    }
    launcher
}

#[test]
fn the_program_is_named_without_options_or_arguments() {
    for (command, program) in [
        ("/jdk/bin/java -Xmx1g -cp a.jar:b.jar shop.Main secret", "shop.Main"),
        ("java --add-opens a/b=c @options -jar app.jar secret", "app.jar"),
        ("java -p mods -m shop/shop.Main", "shop/shop.Main"),
        ("/opt/eclipse/eclipse -data secret", "eclipse"),
    ] {
        assert_eq!(program_of(&command.split(' ').map(str::to_owned).collect::<Vec<_>>()), program);
    }
}
