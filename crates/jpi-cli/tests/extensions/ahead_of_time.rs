//! `jpi instrument`.

use std::fs;
use std::process::Command;

use testkit::{Finished, Jpi, finish, jdks, newest_jdk};

use crate::probes::INSIDE_METHODS;
use crate::{FIXTURES, jpi, probe};

fn instrument(jpi: &Jpi, arguments: &[&str]) -> Finished {
    finish(jpi.command(&["instrument"]).args(arguments).env("JAVA_HOME", &jdks()[0].home))
}

fn java(jpi: &Jpi, arguments: &[&str]) -> String {
    finish(jpi.java(newest_jdk()).arg("-Xverify:all").args(arguments)).success().stdout
}

#[test]
fn a_jar_a_folder_and_a_class_run_with_their_probes_and_no_agent() {
    let (jpi, methods, classes) = (jpi(), probe("methods"), FIXTURES.class_path());
    let mut jar = Command::new(jdks()[0].tool("jar"));
    finish(jar.arg("cfe").arg(jpi.path("shop.jar")).args(["Shop", "-C", classes, "."])).success();
    let original = fs::read(jpi.path("shop.jar")).unwrap();

    instrument(&jpi, &["--probe", &methods, "shop.jar", "-o", "probed.jar"]).success();
    assert_eq!(java(&jpi, &["-jar", "probed.jar"]), INSIDE_METHODS);
    instrument(&jpi, &["--probe", &methods, classes, "-o", "folder"]).success();
    assert_eq!(java(&jpi, &["-cp", "folder", "Shop"]), INSIDE_METHODS);
    instrument(&jpi, &["--probe", &methods, &format!("{classes}/Shop.class"), "-o", "Shop.class"]).success();
    assert_eq!(java(&jpi, &["-cp", ".", "Shop"]), INSIDE_METHODS);

    let again = instrument(&jpi, &["--probe", &methods, "probed.jar", "-o", "twice.jar"]).success();
    assert!(again.stderr.contains("classes with probes: 0 of"), "{}", again.stderr);
    assert_eq!(fs::read(jpi.path("shop.jar")).unwrap(), original);
}

#[test]
fn a_compiled_script_loads_through_tptps_agent_options() {
    let jpi = jpi();
    instrument(&jpi, &["--probe", &probe("methods"), "-o", "kit"]).success();
    let agent = format!(
        "-agentpath:{}=JPIAgent:server=standalone;ProbekitAgent:ext-pk-BCILibraryName=BCIEngProbe,\
         ext-pk-probescript=kit/methods.probescript",
        jpi.agent_path().display()
    );
    assert_eq!(java(&jpi, &[&agent, "-cp", &format!("{}:kit", FIXTURES.class_path()), "Shop"]), INSIDE_METHODS);
}

#[test]
fn compiling_never_replaces_a_script_that_it_reads() {
    let (jpi, script) = (jpi(), "REM mine\nPROBE\nREF ONENTRY P f ()V\n");
    fs::write(jpi.path("mine.probescript"), script).unwrap();
    let ran = instrument(&jpi, &["--probe", "mine.probescript", "--probe", &probe("methods"), "-o", "."]);
    assert!(!ran.status.success() && ran.stderr.contains("would overwrite"), "{}", ran.stderr);
    assert_eq!(fs::read_to_string(jpi.path("mine.probescript")).unwrap(), script);
}

#[test]
fn the_input_is_never_written_to() {
    let jpi = jpi();
    fs::write(jpi.path("any.probescript"), "PROBE\nREF ONENTRY P f ()V\n").unwrap();
    fs::write(jpi.path("broken.jar"), "not a jar").unwrap();
    fs::create_dir(jpi.path("classes")).unwrap();
    fs::write(jpi.path("classes/Cut.class"), b"\xca\xfe\xba\xbe").unwrap();
    for (input, output, complaint) in [
        ("broken.jar", "./broken.jar", "would overwrite"),
        ("broken.jar", "out.jar", "it is no jar"),
        ("classes", "classes", "is in use"),
        ("classes", "classes/out", "would be inside"),
        ("classes/Cut.class", "Out.class", "malformed"),
        ("absent.jar", "out.jar", "cannot open absent.jar"),
    ] {
        let ran = instrument(&jpi, &["--probe", "any.probescript", input, "-o", output]);
        assert!(!ran.status.success() && ran.stderr.contains(complaint), "{input} {output}: {}", ran.stderr);
    }
    let count = |folder| jpi.path(folder).read_dir().unwrap().count();
    assert_eq!((count(""), count("classes")), (3, 1));
    assert_eq!(fs::read(jpi.path("broken.jar")).unwrap(), b"not a jar");
}
