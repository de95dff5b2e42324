//! Finds a site's callers. The probes give only a hash of them, so the real stack is read once for each hash.
//!
//! That is slow, and stacks are deep. But a step of the hash can be undone, given its method. So a few frames mostly
//! lead to the hash of a caller whose own callers are known.

use rustc_hash::FxHashMap;

use super::included::Stack;
use super::places::ContextId;
use super::table::MIX;
use crate::kernel::symbols::{FOLDED, MethodId};

/// They undo the multiplications in `HeapProbes.at` and `HeapProbes.delegate`.
const UNDO_AT: i64 = inverse(MIX);
const UNDO_DELEGATE: i64 = inverse(0xd134_2543_de82_ef95_u64.cast_signed());

/// By Newton's method, where each step doubles the bits that are right.
const fn inverse(odd: i64) -> i64 {
    let mut guess = odd;
    while odd.wrapping_mul(guess) != 1 {
        guess = guess.wrapping_mul(2i64.wrapping_sub(odd.wrapping_mul(guess)));
    }
    guess
}

fn outer_hash(hash: i64, method: MethodId, undo: i64) -> i64 {
    let folded = hash.wrapping_mul(undo).wrapping_sub(method.into()).cast_unsigned();
    (folded ^ folded >> 32).cast_signed()
}

/// A running method, as the probes know it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Call {
    pub hash: i64,
    pub method: MethodId,
    /// The thread's id if it has frames that the probes do not know, or 0.
    pub thread: i64,
}

/// The way to a new context.
pub struct Path {
    pub start: ContextId,
    /// The outermost first.
    pub callers: Vec<MethodId>,
    /// Calls that are on it, each with how many of `callers` it has.
    calls: Vec<(Call, usize)>,
}

impl Path {
    /// From the outermost frame, with no hash.
    pub fn of(Stack { methods: mut callers, is_cut, .. }: Stack) -> Path {
        callers.splice(..0, is_cut.then_some(FOLDED));
        Path { start: 0, callers, calls: Vec::new() }
    }

    fn with_calls(mut self, site: Call, calls: &[Call]) -> Path {
        let len = self.callers.len();
        self.calls = calls.iter().copied().zip((0..=len).rev()).chain([(site, len)]).collect();
        self
    }
}

/// A stack that has been read for the call of a site's method.
pub struct Reading {
    site: Call,
    callers: Stack,
    /// Each has the site's call and then its callers', as far as the hash goes. At most one is right, and the others are
    /// of calls that no probe gives. So is the part past a frame that has run no probe.
    guesses: Vec<Vec<Call>>,
}

impl Reading {
    pub fn new(site: Call, mut callers: Stack) -> Reading {
        let Some(at) = callers.methods.iter().rposition(|&it| it == site.method) else {
            return Reading { site, callers, guesses: Vec::new() };
        };
        // The new object's constructors have changed the hash, though the innermost may not have.
        let constructors = callers.methods.split_off(at).split_off(1);
        let guess = |len: usize| {
            let hash = constructors[..len].iter().rfold(site.hash, |hash, &it| outer_hash(hash, it, UNDO_DELEGATE));
            let mut methods = callers.methods.iter().rev();
            let caller = |call: &Call| {
                Some(Call { hash: outer_hash(call.hash, call.method, UNDO_AT), method: *methods.next()?, ..site })
            };
            std::iter::successors(Some(Call { hash, ..site }), caller).take_while(|call| call.hash != 0).collect()
        };
        let guesses = (constructors.len().saturating_sub(1)..=constructors.len()).map(guess).collect();
        Reading { site, callers, guesses }
    }

    pub fn is_cut(&self) -> bool {
        self.callers.is_cut
    }

    /// From the outermost frame.
    pub fn path(self) -> Path {
        let ends = |calls: &&Vec<Call>| calls.last().is_some_and(|it| outer_hash(it.hash, it.method, UNDO_AT) == 0);
        // Under `[folded]`, the callers would get a context that their own stacks may not need.
        let calls = self.guesses.iter().find(ends).filter(|_| !self.callers.is_cut);
        Path::of(self.callers).with_calls(self.site, calls.map_or(&[], |calls| calls))
    }
}

/// The callers of each call, when it was first met.
#[derive(Default)]
pub struct Known(FxHashMap<Call, ContextId>);

impl Known {
    pub fn get(&self, call: Call) -> Option<ContextId> {
        self.0.get(&call).copied()
    }

    /// From the innermost call whose callers are known.
    pub fn path(&self, reading: &Reading) -> Option<Path> {
        reading.guesses.iter().find_map(|calls| {
            let (at, start) = (0..).zip(calls).find_map(|(at, &call)| Some((at, self.get(call)?)))?;
            let callers = calls[1..=at].iter().rev().map(|call| call.method).collect();
            Some(Path { start, callers, calls: Vec::new() }.with_calls(reading.site, &calls[..at]))
        })
    }

    /// `contexts` has the path's start, and then the context after each of its callers.
    pub fn add(&mut self, path: &Path, contexts: &[ContextId]) {
        path.calls.iter().for_each(|&(call, callers)| _ = self.0.entry(call).or_insert(contexts[callers]));
    }
}
