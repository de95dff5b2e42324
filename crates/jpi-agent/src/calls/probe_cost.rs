//! Takes the probes' own time out of the profile.
//!
//! An inline probe's time shows up half in its method and half in the caller. But a processor runs a probe's loads and stores
//! beside a method's arithmetic, so a method that only computes hides its probes, once it takes longer than they do;
//! what shows up in the caller is then the method's own time. Any other method that is four times as long as its probes may
//! hide them or not, so half is subtracted. Methods are corrected as a whole, since most single
//! contexts have too few samples.

use std::hint::black_box;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Instant;

use rustc_hash::FxHashMap;

use super::tree::{ROOT, Tree};
use crate::kernel::symbols::{self, Identity, MethodId};

/// An inline entry and exit are some 12 instructions, which the widest processors run in two cycles. One turn of this
/// loop, a multiplication that waits for the last, takes three. On a narrower
/// processor the probes cost more, and too little is subtracted rather than too much.
static PROBES_NS: LazyLock<f64> = LazyLock::new(|| {
    const TURNS: u32 = 4000;
    let round = || {
        let start = Instant::now();
        black_box((0..TURNS).fold(black_box(3u64), |value, _| value.wrapping_mul(value)));
        start.elapsed().as_nanos() as f64 / f64::from(TURNS) * 2.0 / 3.0
    };
    (0..8).map(|_| round()).fold(f64::MAX, f64::min)
});

/// What a timed probe takes: the shortest time seen between two readings of the clock.
pub struct TimedProbe {
    shortest_gap_ns: AtomicI64,
    /// Until a gap this short is seen, none is known to be empty.
    limit_ns: i64,
}

pub static WITH_ONE_CLOCK: TimedProbe = TimedProbe { shortest_gap_ns: AtomicI64::new(i64::MAX), limit_ns: 150 };
/// Reading a CPU clock is a system call.
pub static WITH_CPU_CLOCK: TimedProbe = TimedProbe { shortest_gap_ns: AtomicI64::new(i64::MAX), limit_ns: 2000 };

impl TimedProbe {
    /// Notes a gap, and returns the probe's time as far as it is known.
    #[inline]
    pub fn observe(&self, gap_ns: i64) -> i64 {
        if gap_ns > 0 && gap_ns < self.shortest_gap_ns.load(Relaxed) {
            self.shortest_gap_ns.store(gap_ns, Relaxed);
        }
        Some(self.shortest_gap_ns.load(Relaxed)).filter(|&shortest| shortest <= self.limit_ns).unwrap_or(0)
    }
}

/// The cost is a model, so it may not explain away all of a method's time.
const MOST_OVERHEAD: f64 = 0.8;

#[derive(Default)]
struct Account {
    /// In the contexts that may be corrected.
    self_ns: f64,
    calls: f64,
    /// The callees' probes that show up in this method.
    for_callees_ns: f64,
    /// This method's probes that were found in its callers.
    in_callers_ns: f64,
}

impl Account {
    fn callees_share(&self) -> f64 {
        self.for_callees_ns.min(self.self_ns * MOST_OVERHEAD)
    }
}

/// Corrects the self time of the nodes whose time is estimated. All three slices are by node.
pub fn subtract(tree: &Tree, untimed_calls: &[i64], estimated: &[bool], self_ns: &mut [i64]) {
    let all_calls: i64 = untimed_calls.iter().sum();
    if all_calls == 0 {
        return;
    }
    // While a lane's cache is closed each entry is a native call, as a timed one is, and nothing hides that.
    let native_ns = WITH_ONE_CLOCK.observe(0) as f64 * tree.calls_out_of_turn as f64 / all_calls as f64;
    let (probes_ns, is_native) = (native_ns.max(*PROBES_NS), native_ns > *PROBES_NS);
    let can_hide = |method: &Identity| method.only_computes && !is_native;
    let corrected = || tree.nodes.iter().enumerate().skip(1).filter(|&(id, _)| estimated[id]);
    let edges = || {
        let called = tree.nodes.iter().zip(untimed_calls).filter(|&(node, &calls)| calls != 0 && node.parent != ROOT);
        let is_hidden = move |callee: &Identity| callee.is_trivial && can_hide(callee);
        let shown = called.filter(move |(node, _)| !is_hidden(&symbols::method(node.method).identity));
        shown.map(|(node, &calls)| (tree.node(node.parent).method, node.method, calls as f64))
    };
    let mut accounts = FxHashMap::<MethodId, Account>::default();
    corrected().for_each(|(id, node)| accounts.entry(node.method).or_default().self_ns += self_ns[id] as f64);
    for (caller, callee, calls) in edges() {
        accounts.entry(caller).or_default().for_callees_ns += calls * probes_ns / 2.0;
        accounts.entry(callee).or_default().calls += calls;
    }
    for (caller, callee, calls) in edges() {
        let found = accounts[&caller].callees_share() / accounts[&caller].for_callees_ns;
        accounts.entry(callee).or_default().in_callers_ns += found * calls * probes_ns / 2.0;
    }
    for (id, node) in corrected() {
        let account = &accounts[&node.method];
        let measured_ns = account.self_ns - account.callees_share() + account.in_callers_ns;
        let all_ns = account.calls * probes_ns;
        let overhead_ns = match can_hide(&symbols::method(node.method).identity) {
            true => (2.0 * all_ns - measured_ns).clamp(0.0, all_ns),
            false if is_native => all_ns,
            false => (1.5 * all_ns - measured_ns / 4.0).clamp(all_ns / 2.0, all_ns),
        };
        let scale = (measured_ns - overhead_ns.min(measured_ns * MOST_OVERHEAD)) / account.self_ns.max(1.0);
        self_ns[id] = (self_ns[id] as f64 * scale) as i64;
    }
}
