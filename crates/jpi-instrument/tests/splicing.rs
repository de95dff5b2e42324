//! What needs no JVM to check. That rewritten classes verify and run is tested through the agent, in `jpi-cli`.

use std::sync::LazyLock;

use jpi_instrument::calls::{Probes, add_probes, is_trivial};
use jpi_instrument::{ClassFile, Patch, text};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use testkit::Fixtures;

static CLASSES: LazyLock<[Vec<u8>; 3]> = LazyLock::new(|| {
    let folder = Fixtures::compile("../jpi-cli/tests/calls/java").classes;
    ["Shapes", "Constructors$Derived", "Shapes$Box"]
        .map(|name| std::fs::read(folder.join(format!("{name}.class"))).unwrap())
});

fn with_probes(bytes: &[u8]) -> jpi_instrument::Result<Vec<u8>> {
    let mut class = ClassFile::parse(bytes)?;
    for index in 0..class.methods.len() {
        let Some(body) = class.body(index)? else { continue };
        let mut patch = Patch::new(&body);
        let probes = if is_trivial(&class, &body) { Probes::Count } else { Probes::Adaptive };
        add_probes(&mut class, &mut patch, "Runtime", 40_000 + index as i32, probes)?;
        class.apply(&patch)?;
    }
    class.to_bytes()
}

fn code_len(bytes: &[u8], method: &str) -> usize {
    let class = ClassFile::parse(bytes).unwrap();
    let index = class.methods.iter().position(|it| text(class.pool.utf8(it.name).unwrap()) == method).unwrap();
    class.body(index).unwrap().unwrap().code.len()
}

#[test]
fn an_untouched_class_is_written_back_byte_for_byte() {
    for bytes in &*CLASSES {
        assert_eq!(&ClassFile::parse(bytes).unwrap().to_bytes().unwrap(), bytes);
    }
}

/// Every byte counts against the JIT's limits on inlining.
#[test]
fn probes_stay_small() {
    for (class, method, added) in [(2, "get", 6), (2, "<init>", 6), (0, "passesItOn", 16), (0, "locked", 11)] {
        let rewritten = with_probes(&CLASSES[class]).unwrap();
        assert_eq!(code_len(&rewritten, method) - code_len(&CLASSES[class], method), added, "{method}");
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), cases: 4000, failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_damaged_class_is_refused_or_rewritten_to_one_that_parses(
        class in 0..3usize,
        damage in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..4),
    ) {
        let mut bytes = CLASSES[class].clone();
        for (place, byte) in damage {
            // The later half holds the code.
            let half = bytes.len() / 2;
            bytes[half + place.index(half)] = byte;
        }
        if let Ok(rewritten) = with_probes(&bytes) {
            prop_assert!(ClassFile::parse(&rewritten).is_ok());
        }
    }
}
