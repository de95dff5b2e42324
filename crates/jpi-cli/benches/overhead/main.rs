//! What jpi costs the programs that it profiles, beside the bare programs and its peers. It prints Markdown tables.
//!
//! `cargo bench -p jpi-cli --bench overhead -- [SECTION...]` runs the named sections, or all. It needs the JDKs and
//! packages that `.ci/setup` installs, and an otherwise idle machine.

mod accuracy;
mod blocks;
mod calls;
mod extensions;
mod harness;
mod heap;
mod live;
mod native_memory;
mod soak;
mod threads;

use harness::Bench;

type Section = fn(&Bench);

const SECTIONS: &[(&str, Section)] = &[
    ("calls", calls::beside_jfr),
    ("older-jdks", calls::on_older_jdks),
    ("threads", calls::on_two_threads),
    ("tasks", calls::of_tasks),
    ("every-call", calls::every_call),
    ("start-up", calls::start_up),
    ("memory", calls::memory),
    ("thread-sample-vm", threads::beside_jfr),
    ("thread-events", threads::each_event),
    ("virtual-threads", threads::million_virtual_threads),
    ("accuracy", accuracy::shares),
    ("heap", heap::counting),
    ("heap-each-object", heap::each_object),
    ("heap-programs", heap::real_programs),
    ("extensions", extensions::on_fib),
    ("rules", extensions::rules),
    ("after-profiling", live::speed_afterwards),
    ("attach-pause", live::attach_pause),
    ("live-query", live::query),
    ("cycles", live::cycles),
    ("hour", soak::an_hour),
];

fn main() {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let names: Vec<&str> = SECTIONS.iter().map(|&(name, _)| name).collect();
    assert!(wanted.iter().all(|name| names.contains(&name.as_str())), "the sections are {names:?}");
    let bench = Bench::new();
    for (name, section) in SECTIONS.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|it| it == name)) {
        println!("\n## {name}\n");
        section(&bench);
    }
}
