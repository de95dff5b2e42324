//! Finds a site's callers. The probes give only a hash of them, so the real stack is read once for each hash.
//!
//! That is slow, and stacks are deep. But a step of the hash can be undone, given its method. So a few frames mostly
//! lead to the hash of a caller whose own callers are known.

use rustc_hash::FxHashMap;

use super::included::Stack;
use super::places::ContextId;
use super::table::MIX;
use crate::kernel::symbols::{self, FOLDED, MethodId};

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

/// A call, and the id of its line that allocates.
pub type Visit = (Call, u32);

/// The way to a new context.
pub struct Path {
    pub start: ContextId,
    /// The outermost first.
    pub callers: Vec<MethodId>,
    /// The calls that the hash proves to be on it, each with how many of `callers` it has.
    proven: Vec<(Call, usize)>,
    /// What it was read for, if the hash proves nothing.
    unproven: Option<Visit>,
}

impl Path {
    /// From the outermost frame, with no hash.
    pub fn of(Stack { methods: mut callers, is_cut, .. }: Stack) -> Path {
        callers.splice(..0, is_cut.then_some(FOLDED));
        Path { start: 0, callers, proven: Vec::new(), unproven: None }
    }

    /// `calls` has the site's own call and then some of its callers'. `site` differs from the first by its constructors.
    fn proven(start: ContextId, callers: Vec<MethodId>, site: Call, calls: &[Call]) -> Path {
        let len = callers.len();
        let proven = calls.iter().copied().zip((0..=len).rev()).chain([(site, len)]).collect();
        Path { start, callers, proven, unproven: None }
    }
}

/// One way to match a stack with a hash. If it is wrong, its calls are ones that no probe gives; so are those past a
/// frame that has run no probe.
struct Guess {
    /// Which of the stack's methods is the site's.
    at: usize,
    /// The site's call and then its callers', as far as the hash goes.
    calls: Vec<Call>,
}

/// A stack that has been read for a site.
pub struct Reading {
    visit: Visit,
    stack: Stack,
    guesses: Vec<Guess>,
}

impl Reading {
    /// `class` is the new object's.
    pub fn new(visit: Visit, stack: Stack, class: &str) -> Reading {
        let (site, methods) = (visit.0, &stack.methods);
        // The frames above the site are the new object's constructors, which have changed the hash.
        let guess = |at: usize, above: &[MethodId]| {
            let hash = above.iter().rfold(site.hash, |hash, &it| outer_hash(hash, it, UNDO_DELEGATE));
            let mut callers = methods[..at].iter().rev();
            let caller = |call: &Call| {
                Some(Call { hash: outer_hash(call.hash, call.method, UNDO_AT), method: *callers.next()?, ..site })
            };
            let calls = std::iter::successors(Some(Call { hash, ..site }), caller);
            Guess { at, calls: calls.take_while(|call| call.hash != 0).collect() }
        };
        // The innermost frame may have run no probe yet, and may be of the site's own method.
        let mut guesses = Vec::new();
        for probed in [methods.len(), methods.len().saturating_sub(1)].map(|len| &methods[..len]) {
            let sites = (0..probed.len()).rev().filter(|&at| probed[at] == site.method);
            guesses.extend(sites.take(2).map(|at| guess(at, &probed[at + 1..])));
        }
        // The first serves if none is proven. An object's own constructor is its site only if no caller could be.
        let method = &symbols::method(site.method).identity;
        if &*method.name == "<init>" && &*symbols::class(method.class).name == class {
            guesses.sort_by_key(|guess| guess.at + 1 == methods.len());
        }
        Reading { visit, stack, guesses }
    }

    pub fn is_cut(&self) -> bool {
        self.stack.is_cut
    }

    /// From the outermost frame.
    pub fn path(self) -> Path {
        let Reading { visit, mut stack, guesses } = self;
        let ends = |guess: &&Guess| guess.calls.last().is_some_and(|it| outer_hash(it.hash, it.method, UNDO_AT) == 0);
        // Under `[folded]`, the callers would get a context that their own stacks may not need.
        let proven = guesses.iter().find(ends).filter(|_| !stack.is_cut);
        stack.methods.truncate(proven.or(guesses.first()).map_or(usize::MAX, |guess| guess.at));
        match proven {
            Some(guess) => Path::proven(0, stack.methods, visit.0, &guess.calls),
            None => Path { unproven: Some(visit), ..Path::of(stack) },
        }
    }
}

/// The callers that were found before.
#[derive(Default)]
pub struct Known {
    proven: FxHashMap<Call, ContextId>,
    /// These serve their own line alone.
    unproven: FxHashMap<Visit, ContextId>,
    /// How many stacks these came from.
    pub readings: usize,
}

impl Known {
    pub fn get(&self, visit: Visit) -> Option<ContextId> {
        self.proven.get(&visit.0).or_else(|| self.unproven.get(&visit)).copied()
    }

    /// From the innermost call whose callers are known.
    pub fn path(&self, reading: &Reading) -> Option<Path> {
        reading.guesses.iter().find_map(|Guess { calls, .. }| {
            let (at, &start) = (0..).zip(calls).find_map(|(at, call)| Some((at, self.proven.get(call)?)))?;
            let callers = calls[1..=at].iter().rev().map(|call| call.method).collect();
            Some(Path::proven(start, callers, reading.visit.0, &calls[..at]))
        })
    }

    /// `contexts` has the path's start, and then the context after each of its callers.
    pub fn add(&mut self, path: &Path, contexts: &[ContextId]) {
        self.readings += usize::from(path.unproven.is_some() || !path.proven.is_empty());
        self.proven.extend(path.proven.iter().map(|&(call, callers)| (call, contexts[callers])));
        self.unproven.extend(path.unproven.zip(contexts.last().copied()));
    }
}
