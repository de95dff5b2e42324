//! `.probe` and `.probescript` files: what they mean, and what is said of their mistakes.

use std::fs;

use jpi_instrument::ClassFile;
use probekit::{Compiler, Kit, Script};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use testkit::{Fixtures, jdks};

fn load(name: &str, content: impl AsRef<[u8]>) -> Result<Kit, String> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(name), content).unwrap();
    let compiler = Compiler { javac: jdks()[0].tool("javac"), class_path: "".into(), release: None };
    Kit::load(&[folder.path().join(name)], &compiler).map_err(|error| error.to_string())
}

#[test]
fn a_source_compiles_to_the_script_that_eclipse_would_write_however_it_was_saved() {
    let source = r#"<?xml version="1.0" encoding="UTF-8"?>
<probekit>
  <probe>
    <target className="*Job" method="run*" package="com.acme" signature="" type="include"/>
    <target type="exclude"/>
    <fragment type="exit">
      <data name="m" type="methodName"/>
      <data name="r" type="returnedObject"/>
      <code>System.out.println(m + &quot;: &quot; + r);</code>
    </fragment>
    <staticField type="java.util.Date"/>
  </probe>
</probekit>"#;
    let script = "\
PROBE
RULE com/acme *Job run* * include
RULE * * * * exclude
REF ONEXIT Jobs_probe$Probe_0 _exit (Ljava/lang/Object;Ljava/lang/String;)V returnedObject,methodName
STATICFIELD java/util/Date
";
    let from_windows = |text: &str| format!("\u{feff}\r\n{}\r\n\r\n", text.replace('\n', "\r\n"));
    for (name, content) in [
        ("Jobs.probe", source.to_owned()),
        ("Jobs.PROBE", from_windows(source)),
        (
            "Jobs.probescript",
            from_windows(&format!("REM a note\n{}", script.replace(' ', "\t").replace("RULE", "rule"))),
        ),
    ] {
        assert_eq!(load(name, content).unwrap().script.to_string(), script, "{name}");
    }
}

#[test]
fn a_source_is_read_in_the_encoding_that_it_declares() {
    let source = b"<?xml version='1.0' encoding='ISO-8859-1'?>\
        <probekit><probe><target className='Caf\xe9' type='exclude'/><fragment type='entry'/></probe></probekit>";
    assert!(load("a.probe", source).unwrap().script.to_string().contains("RULE * Caf\u{e9} * * exclude"));
}

#[test]
fn a_mistake_is_named_with_its_line() {
    let in_probe = |part: &str| format!("<probekit><probe>\n<fragment type='entry'/>\n{part}</probe></probekit>");
    for (content, complaint) in [
        (in_probe("<fragment type='enter'/>"), ":3: unknown fragment type `enter`; use entry, exit"),
        (in_probe("<fragment type='entry'/>"), ":3: the probe has a second entry fragment"),
        (in_probe("<fragment type='afterCall'/>"), ":2: a probe with beforeCall or afterCall can have no other"),
        (in_probe("<fragment type='exit'><data name='f' type='isFinally'/></fragment>"), ":3: exit fragments have no"),
        (in_probe("<fragment type='exit'><data name='f' type='staticField'/></fragment>"), ":3: the fragment asks for"),
        (in_probe("<fragment type='exit'><code>if (1 < 2) {}</code></fragment>"), ":3: "),
        (in_probe("<target class='A' type='include'/>"), ":3: <target> has no `class`"),
        (in_probe("<target type='only'/>"), ":3: expected include or exclude"),
        (
            in_probe("<staticField type='A'/><fragmentAtClassScope>static class A {}</fragmentAtClassScope>"),
            ":3: A and",
        ),
        ("PROBE\nRULE * * include".to_owned(), ":2: expected RULE PACKAGE"),
        (
            "PROBE\n\nREF ONENTRY P f ()V args".to_owned(),
            ":3: these data items need the descriptor ([Ljava/lang/Object;)V",
        ),
        ("REF ONENTRY P f ()V".to_owned(), ":1: REF comes before any PROBE"),
        (String::new(), ":1: it is neither XML nor a script"),
    ] {
        let said = load("a.probe", &content).err().unwrap_or_else(|| panic!("accepted: {content}"));
        assert!(said.contains(complaint), "{content}\n{said}");
    }
}

#[test]
fn filters_then_rules_decide_and_an_interface_can_bring_a_class_in() {
    let cart = fs::read(Fixtures::compile("tests/files/java").classes.join("shop/web/Cart.class")).unwrap();
    for (rules, probed) in [
        ("", "<init> run add"),
        ("RULE shop.web * * (I)* include\nRULE * * * * exclude", "add"),
        ("RULE shop/* C*t r* * include\nRULE * * * * exclude", "run"),
        ("RULE shop * * * include\nRULE . * * * include\nRULE * * * * exclude", ""),
        ("RULE java.lang Runnable run * include\nRULE * * * * exclude", "run"),
        ("RULE java* * * * exclude", "<init> run add"),
        ("RULE shop* * * * exclude", ""),
        ("RULE shop* * * * include\nFILTER * * <init> * exclude", "run add"),
        ("RULE * * * * exclude\nFILTER * * add * include", ""),
    ] {
        let script: Script = format!("PROBE\nREF ONENTRY P f ()V\n{rules}").parse().unwrap();
        let bytes = script.apply(&cart, |_| true).unwrap().bytes.unwrap_or(cart.clone());
        let (old, new) = (ClassFile::parse(&cart).unwrap(), ClassFile::parse(&bytes).unwrap());
        let code = |class: &ClassFile<'_>, method| class.body(method).unwrap().unwrap().code;
        let changed = (0..3).filter(|&method| code(&old, method) != code(&new, method));
        assert_eq!(
            changed.map(|method| ["<init>", "run", "add"][method]).collect::<Vec<_>>().join(" "),
            probed,
            "{rules}"
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Default::default() })]

    #[test]
    fn whatever_reads_as_a_script_reads_the_same_once_written(
        lines in prop::collection::vec(
            "PROBE|(RULE|REF|STATICFIELD)( [*.a]{1,2}){1,4}( include)?|REF ON(ENTRY|EXIT) a.P f \\(I?\\)V( methodNumber)?",
            0..4,
        ),
    ) {
        if let Ok(script) = format!("PROBE\n{}", lines.join("\n")).parse::<Script>() {
            prop_assert_eq!(script.to_string().parse(), Ok(script));
        }
    }
}
