//! The manual is true: its commands run, and its links lead somewhere.

mod tools;

use std::path::{Path, PathBuf};
use std::process::Command;

use testkit::{Fixtures, Jpi, finish, newest_jdk};

const JPI: &str = env!("CARGO_BIN_EXE_jpi");

fn root() -> PathBuf {
    Path::new("../..").canonicalize().unwrap()
}

fn pages() -> Vec<(PathBuf, String)> {
    let entries = [root(), root().join("docs")].into_iter().flat_map(|folder| folder.read_dir().unwrap());
    let paths = entries.map(|entry| entry.unwrap().path()).filter(|path| path.extension().is_some_and(|it| it == "md"));
    paths.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

/// A page's `sh` blocks run as one script, in a folder with the examples and an `app.jar`.
#[test]
fn every_sh_block_runs() {
    let (jdk, mut scripts) = (newest_jdk(), 0);
    for (path, text) in pages() {
        let blocks = text.split("```sh\n").skip(1).map(|block| block.split("```").next().unwrap());
        let script: String = blocks.collect();
        if script.is_empty() {
            continue;
        }
        let jpi = Jpi::new(JPI);
        std::os::unix::fs::symlink(root().join("examples"), jpi.path("examples")).unwrap();
        let mut jar = Command::new(jdk.tool("jar"));
        jar.arg("cfe").arg(jpi.path("app.jar")).args([
            "Primes",
            "-C",
            Fixtures::compile("../../examples").class_path(),
            ".",
        ]);
        finish(&mut jar).success();
        let mut shell = jpi.shell(jdk, &[], &format!("set -x\n{script}"));
        let run = finish(shell.env("HOME", jpi.path("")).env_remove("XDG_CACHE_HOME"));
        assert!(run.status.success(), "{}:\n{}", path.display(), run.stderr);
        scripts += 1;
    }
    assert!(scripts > 0);
}

/// For commands that need a user's own program or server, and so cannot run here.
#[test]
fn every_jpi_command_names_options_that_exist() {
    for (path, text) in pages() {
        let commands =
            text.lines().flat_map(|line| line.split('`')).filter_map(|part| part.trim().strip_prefix("jpi "));
        for words in
            commands.map(|command| command.split_whitespace().take_while(|&word| word != "--").collect::<Vec<_>>())
        {
            let options: Vec<&str> = words.iter().copied().filter(|word| word.starts_with("--")).collect();
            if !options.is_empty() {
                let help = finish(Command::new(JPI).args([words[0], "--help"])).stdout;
                let absent: Vec<_> = options.iter().filter(|option| !help.contains(**option)).collect();
                assert!(absent.is_empty(), "{}: jpi {} has no {absent:?}", path.display(), words[0]);
            }
        }
    }
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    for (path, text) in pages() {
        let targets = text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for target in targets.filter(|target| !target.contains("://")) {
            let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
            let linked = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            assert!(linked.exists(), "{}: {target}", path.display());
            if !anchor.is_empty() {
                let slug = |heading: &str| {
                    let kept = heading
                        .trim_start_matches('#')
                        .trim()
                        .replace(|c: char| !c.is_alphanumeric() && !" -".contains(c), "");
                    kept.to_lowercase().replace(' ', "-")
                };
                let page = std::fs::read_to_string(linked).unwrap();
                assert!(
                    page.lines().any(|line| line.starts_with('#') && slug(line) == anchor),
                    "{}: {target}",
                    path.display()
                );
            }
        }
    }
}

#[test]
fn the_options_page_holds_the_agents_own_help() {
    let page = std::fs::read_to_string(root().join("docs/options.md")).unwrap();
    assert!(page.contains(tptp_protocol::options::HELP));
}
