//! Beside an agent that redefines the program's classes.

use std::process::Command;

use nix::sys::signal::Signal;
use testkit::{Jdk, Jpi, finish, jdks};

use crate::{Shop, jpi};

fn swapper(jpi: &Jpi, jdk: &Jdk) -> &'static str {
    let manifest = "Premain-Class: Swapper\nCan-Redefine-Classes: true\nCan-Retransform-Classes: true\n";
    std::fs::write(jpi.path("manifest"), manifest).unwrap();
    finish(Command::new(jdk.tool("jar")).current_dir(jpi.path("")).args(["cfm", "swapper.jar", "manifest"])).success();
    "-javaagent:swapper.jar"
}

#[test]
fn attaching_and_detaching_keep_a_hot_swap_and_do_not_apply_a_refused_one() {
    for jdk in jdks() {
        let jpi = jpi();
        let mut shop = Shop::start(&jpi, jdk, &["-Xcheck:jni", swapper(&jpi, jdk)]);
        let mut editions = vec![shop.ask("edition")];
        for commands in [["swap 2", "swap 3"], ["fail-to-swap", "fail-to-swap"], ["swap 1", "edition"]] {
            let mut attached = shop.attach(&jpi, &["-o", "t.trcbin"]);
            editions.extend([shop.ask("edition"), shop.ask(commands[0])]);
            attached.signal(Signal::SIGINT);
            assert!(attached.wait().success(), "{}", attached.stderr());
            assert_eq!(jpi.report(&jpi.path("t.trcbin")).calls("Edition.name"), 2);
            editions.extend([shop.ask("edition"), shop.ask(commands[1])]);
        }
        assert_eq!(editions, [1, 1, 2, 2, 3, 3, 3, 3, 3, 3, 1, 1, 1].map(|it| format!("edition {it}")), "{jdk:?}");
        shop.end();
    }
}

#[test]
fn a_class_that_is_redefined_with_its_probes_keeps_its_code_and_counts_once() {
    for jdk in jdks() {
        let jpi = jpi();
        let options = ["-q", "-o", "t.trcbin", "--profiler", "cpu,heap"];
        let mut shop = Shop::start_with(&mut jpi.run(jdk, &options, &[swapper(&jpi, jdk)]));
        assert_eq!(["swap 2", "copy", "edition"].map(|command| shop.ask(command)), ["edition 2"; 3], "{jdk:?}");
        shop.end();
        assert_eq!(jpi.report(&jpi.path("t.trcbin")).calls("Edition.name"), 3, "{jdk:?}");
    }
}

#[test]
fn an_earlier_agent_can_still_change_a_swapped_class() {
    for jdk in jdks() {
        let jpi = jpi();
        let mut shop = Shop::start(&jpi, jdk, &[swapper(&jpi, jdk)]);
        shop.ask("edition");
        shop.run(&jpi, "attach", &["-q", "-d", "50ms"]).success();
        assert_eq!(["swap 2", "retransform"].map(|command| shop.ask(command)), ["edition 2"; 2], "{jdk:?}");
        let is_undone = jdk.version < 20;
        assert_eq!(shop.ask("weave"), if is_undone { "Edition 1" } else { "Edition 2" });
        assert_eq!(shop.process.stderr().contains("undoes its hot swap"), is_undone, "{jdk:?}");
    }
}
