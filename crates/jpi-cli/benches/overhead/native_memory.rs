//! Tells the agent's memory from HotSpot's, in a JDK 25 with `-XX:NativeMemoryTracking=summary` on glibc.

use std::process::Command;

use testkit::finish;

use crate::harness::jdk;

/// What HotSpot keeps of classes and methods: their metadata, ids and locks.
const CLASS_CATEGORIES: [&str; 4] = ["Metaspace", "Class", "Internal", "Synchronization"];
/// glibc aligns each arena but the first to this.
const ARENA_BYTES: u64 = 64 << 20;

/// In MiB.
pub struct NativeMemory {
    pub class_records: f64,
    /// All that HotSpot does not account for: the agent's, the JDK's native libraries', and malloc's headers.
    pub outside_hotspot: f64,
}

impl NativeMemory {
    pub fn of(pid: &str) -> NativeMemory {
        let jcmd = |words: &[&str]| finish(Command::new(jdk(25).tool("jcmd")).arg(pid).args(words)).success().stdout;
        // HotSpot's pool of scratch memory comes and goes, so malloc is asked again until it has stood still.
        let (tracked, in_arenas) = loop {
            let tracking = || jcmd(&["VM.native_memory", "scale=b"]);
            let (before, malloc, after) = (tracking(), jcmd(&["System.native_heap_info"]), tracking());
            if (number(&before, "Total:", "malloc: ") - number(&after, "Total:", "malloc: ")).abs() < 0.2 {
                let totals = malloc.rsplit("</heap>").next().unwrap_or_default();
                let size = |kind| number(totals, kind, "size=\"");
                break (after, size("\"current\"") - size("\"rest\"") - size("\"fast\""));
            }
        };
        let committed = |category| number(&tracked, &format!(" {category} (reserved"), "committed=");
        let mapped: f64 = jcmd(&["System.map"]).lines().filter_map(resident_if_nobodys).sum();
        NativeMemory {
            class_records: CLASS_CATEGORIES.map(committed).iter().sum(),
            outside_hotspot: in_arenas + mapped - number(&tracked, "Total:", "malloc: "),
        }
    }
}

/// The bytes after the first `key` that follows `heading`, in MiB.
fn number(text: &str, heading: &str, key: &str) -> f64 {
    let rest = text.split_once(heading).and_then(|(_, rest)| rest.split_once(key));
    let digits = rest.and_then(|(_, rest)| rest.split(|c: char| !c.is_ascii_digit()).next());
    mebibytes(digits.unwrap_or_else(|| panic!("no {key} after {heading} in:\n{text}")))
}

fn mebibytes(bytes: &str) -> f64 {
    bytes.parse::<f64>().expect("a number") / f64::from(1 << 20)
}

/// For a mapping that is no file, no arena and not HotSpot's.
fn resident_if_nobodys(line: &str) -> Option<f64> {
    let [range, _, _, resident, .., "-", "-"] = line.split_whitespace().collect::<Vec<_>>()[..] else { return None };
    let start = u64::from_str_radix(range.strip_prefix("0x")?.split('-').next()?, 16).ok()?;
    // The probes' tables lie low, and may be aligned like an arena.
    (start % ARENA_BYTES != 0 || start < 1 << 32).then(|| mebibytes(resident))
}
