//! The blocks of `docs/tools.md`, run with the real tools, in a folder with a space in its name.

use std::path::Path;
use std::process::Command;

use testkit::{Jpi, Report, finish, jdk, skip, system_jar};

use crate::{JPI, root};

/// The code blocks under a heading.
fn blocks(heading: &str) -> Vec<String> {
    let page = std::fs::read_to_string(root().join("docs/tools.md")).unwrap();
    let section = page.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    section.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap().1.to_owned()).collect()
}

fn is_installed(what: &str) -> Option<()> {
    let is_found = Path::new(what).exists() || finish(Command::new("which").arg(what)).status.success();
    if !is_found {
        skip(&format!("{what} is not installed"));
    }
    is_found.then_some(())
}

/// Runs `script` in a copy of the project, and reports the one trace that it leaves.
fn run(script: &str) -> Option<Report> {
    let (jpi, project) = (Jpi::new(JPI), Path::new("tests/manual/project").canonicalize().unwrap());
    let agent = &blocks("# Maven")[0];
    let script = format!(
        r#"cp -r "$PROJECT" 'my app'; cd 'my app'
        {agent}{script}
        mv "$(find . -name 'app-*.trcbin')" ../only.trcbin"#
    );
    finish(jpi.shell(jdk(17)?, &[], &script).env("PROJECT", project)).success();
    let report = jpi.report(&jpi.path("only.trcbin"));
    assert_eq!(report.0["cut"], false);
    Some(report)
}

#[test]
fn maven_profiles_its_tests() {
    let surefire = "/usr/share/maven-repo/org/apache/maven/plugins/maven-surefire-plugin";
    let offline = r#"mvn() { command mvn --offline -Dmaven.repo.local=/usr/share/maven-repo "$@"; }"#;
    let script = format!("{offline}\n{}", blocks("Maven")[0]);
    let Some(report) = is_installed("mvn").and(is_installed(surefire)).and_then(|()| run(&script)) else { return };
    assert_eq!(report.calls("TillTest.add"), 1000);
}

#[test]
fn gradle_profiles_its_tests_even_when_they_are_up_to_date() {
    let [setting, command] = &blocks("Gradle")[..] else { panic!("two blocks") };
    let script = format!(
        r#"echo '{setting}' >> build.gradle
        gradle() {{ command gradle --offline --gradle-user-home ../home "$@"; }}
        trap 'gradle --stop' EXIT
        gradle test; {command} rm app-*; {command}"#
    );
    let Some(report) = is_installed("gradle").and(system_jar("junit4.jar")).and_then(|_| run(&script)) else { return };
    assert_eq!(report.calls("TillTest.add"), 1000);
}

#[test]
fn tomcat_is_profiled_until_it_stops() {
    let [install, setting] = &blocks("Tomcat")[..] else { panic!("two blocks") };
    let script = format!(
        r#"export CATALINA_HOME=/usr/share/tomcat10 CATALINA_BASE=$PWD
        mkdir bin conf logs
        echo '<Server port="-1"><Service name="s"><Engine name="e"/></Service></Server>' > conf/server.xml
        {install}cat > bin/setenv.sh << 'END'
{setting}END
        $CATALINA_HOME/bin/catalina.sh run > log 2>&1 &
        until grep -q 'Server startup' log; do kill -0 $! || {{ cat log; exit 1; }}; sleep 0.1; done
        kill $!; wait"#
    );
    let Some(report) = is_installed("/usr/share/tomcat10/bin/catalina.sh").and_then(|()| run(&script)) else { return };
    assert_eq!(report.calls("org.apache.catalina.startup.Catalina.start"), 1);
}
