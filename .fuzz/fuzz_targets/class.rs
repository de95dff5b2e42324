//! A class file is refused, or gets its probes and still parses. Seed the corpus with real classes.
#![no_main]

use jpi_instrument::allocations::{add_contexts, add_counting};
use jpi_instrument::calls::{Probes, add_probes, is_trivial};
use jpi_instrument::{ClassFile, Patch, Result};

fn with_probes(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut class = ClassFile::parse(bytes)?;
    for index in 0..class.methods.len() {
        let Some(body) = class.body(index)? else { continue };
        let mut patch = Patch::new(&body);
        let probes = if is_trivial(&class, &body) { Probes::Count } else { Probes::Adaptive };
        add_probes(&mut class, &mut patch, "Calls", index as i32, probes)?;
        add_contexts(&mut class, &mut patch, "Heap", i32::from)?;
        add_counting(&mut class, &mut patch, "Heap", "Unsafe")?;
        class.apply(&patch)?;
    }
    class.to_bytes()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(rewritten) = with_probes(bytes) {
        ClassFile::parse(&rewritten).unwrap();
    }
});
