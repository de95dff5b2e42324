//! Places a method's instructions and the code spliced between them, widening the jumps that no longer reach.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use crate::bytes::Put;
use crate::instruction::switch_padding;
use crate::opcode::*;
use crate::{Error, Instruction, Patch, Result, Snippet};

/// How far from a jump its relay may be put. The slack is for other relays that come between them.
const RELAY_REACH: usize = 30_000;

/// Where one original instruction went.
#[derive(Clone, Copy, Default)]
pub struct Place {
    /// Where exceptions land, if it starts a handler.
    pub catch: usize,
    /// The start of the code spliced in before it, where jumps to it land.
    pub start: usize,
    pub opcode: usize,
    /// The end of the code spliced in after it.
    pub end: usize,
}

/// The code that comes before a handler for [`Patch::on_catch`]:
///
/// ```text
/// store the exception; PROBE; goto join
/// guard: pop
/// join:  load the exception
/// ```
pub struct Landing {
    pub handler: usize,
    pub probe: Range<usize>,
    pub guard: usize,
    pub join: usize,
}

pub struct Layout<'p> {
    patch: &'p Patch<'p>,
    /// The returns that jump to one shared copy of the patch's `on_return` code, which follows the last instruction.
    shared_returns: &'p BTreeSet<usize>,
    widened: BTreeSet<usize>,
    /// A conditional jump has no wide form, and turning it round would need a frame that we cannot compute. So it
    /// jumps to a relay: a `goto_w` with its target's frame. This gives the instruction that each one's relay precedes.
    relayed: BTreeMap<usize, usize>,
    /// The offset of each jump's relay.
    pub relays: BTreeMap<usize, usize>,
    /// One for each instruction, and one for the end.
    pub places: Vec<Place>,
    pub landings: Vec<Landing>,
    pub code: Vec<u8>,
}

impl<'p> Layout<'p> {
    /// `can_host_relay(jump, instruction)` says whether a jump's relay may precede an instruction.
    pub fn new(
        patch: &'p Patch<'p>,
        shared_returns: &'p BTreeSet<usize>,
        can_host_relay: impl Fn(usize, usize) -> bool,
    ) -> Result<Self> {
        let mut layout = Layout {
            patch,
            shared_returns,
            widened: BTreeSet::new(),
            relayed: BTreeMap::new(),
            relays: BTreeMap::new(),
            places: vec![Place::default(); patch.body.instructions.len() + 1],
            landings: Vec::new(),
            code: Vec::new(),
        };
        loop {
            // The first pass finds the places; the second writes the jumps between them.
            layout.emit();
            let too_far = layout.emit();
            if layout.code.len() > usize::from(u16::MAX) {
                return Err(Error::CodeTooLong);
            }
            if too_far.is_empty() {
                return Ok(layout);
            }
            too_far.into_iter().try_for_each(|jump| layout.lengthen(jump, &can_host_relay))?;
        }
    }

    fn lengthen(&mut self, jump: usize, can_host_relay: impl Fn(usize, usize) -> bool) -> Result<()> {
        if matches!(self.patch.body.instructions[jump].opcode, GOTO | JSR) || self.shared_returns.contains(&jump) {
            self.widened.insert(jump);
            return Ok(());
        }
        let distance = |host: usize| self.places[host].start.abs_diff(self.places[jump].opcode);
        let hosts = (0..self.places.len() - 1).filter(|&host| distance(host) < RELAY_REACH);
        let host = hosts.filter(|&host| can_host_relay(jump, host)).min_by_key(|&host| distance(host));
        match self.relayed.insert(jump, host.ok_or(Error::JumpTooLong)?) {
            Some(_already_tried) => Err(Error::JumpTooLong),
            None => Ok(()),
        }
    }

    /// Writes the code with the places known so far, and returns the jumps that did not reach.
    fn emit(&mut self) -> Vec<usize> {
        let patch = self.patch;
        let mut too_far = Vec::new();
        self.code.clone_from(&patch.prologue.code);
        self.landings.clear();
        for (index, instruction) in patch.body.instructions.iter().enumerate() {
            if !self.relayed.is_empty() {
                self.emit_relays(index);
            }
            self.places[index].catch = self.code.len();
            if let (Some(probe), Some((local, _))) = (patch.on_catch.get(&index), patch.caught) {
                self.emit_landing(index, probe, local);
            }
            self.places[index].start = self.code.len();
            self.code.extend(patch.before.get(&index).into_iter().flat_map(|snippet| &snippet.code));
            self.places[index].opcode = self.code.len();
            if !self.emit_instruction(index, instruction) {
                too_far.push(index);
            }
            self.code.extend(patch.after.get(&index).into_iter().flat_map(|snippet| &snippet.code));
            self.places[index].end = self.code.len();
        }
        let end = self.code.len();
        self.places[patch.body.instructions.len()] = Place { catch: end, start: end, opcode: end, end };
        too_far
    }

    fn emit_landing(&mut self, handler: usize, code: &Snippet, local: u16) {
        const EXCEPTION: &[u8] = b"Ljava/lang/Throwable;";
        self.code.extend(Snippet::default().store(EXCEPTION, local).code);
        let probe = self.code.len()..self.code.len() + code.code.len();
        let (guard, join) = (probe.end + 3, probe.end + 4);
        self.code.extend_from_slice(&code.code);
        self.emit_jump(GOTO, join);
        self.code.push(POP);
        self.code.extend(Snippet::default().load(EXCEPTION, local).code);
        self.landings.push(Landing { handler, probe, guard, join });
    }

    fn emit_relays(&mut self, host: usize) {
        let instructions = &self.patch.body.instructions;
        let jumps: Vec<usize> = self.relayed.iter().filter(|&(_, &at)| at == host).map(|(&jump, _)| jump).collect();
        if !jumps.is_empty() && (host == 0 || instructions[host - 1].falls_through()) {
            self.emit_jump(GOTO_W, self.places[host].start);
        }
        for jump in jumps {
            self.relays.insert(jump, self.code.len());
            self.emit_jump(GOTO_W, self.places[instructions[jump].targets[0]].start);
        }
    }

    fn emit_instruction(&mut self, index: usize, instruction: &Instruction) -> bool {
        let original = &self.patch.body.code[instruction.at as usize..][..instruction.len as usize];
        let (opcode, target) = match instruction.opcode {
            TABLESWITCH | LOOKUPSWITCH => {
                self.emit_switch(instruction, original);
                return true;
            }
            _ if self.shared_returns.contains(&index) => (GOTO, self.places.len() - 1),
            opcode if !instruction.targets.is_empty() => (opcode, instruction.targets[0]),
            _ => {
                if instruction.is_return() {
                    self.code.extend_from_slice(&self.patch.on_return.code);
                }
                self.code.extend_from_slice(original);
                return true;
            }
        };
        let opcode = if self.widened.contains(&index) { opcode - GOTO + GOTO_W } else { opcode };
        self.emit_jump(opcode, self.relays.get(&index).copied().unwrap_or(self.places[target].start))
    }

    fn emit_jump(&mut self, opcode: u8, target: usize) -> bool {
        let distance = target as i32 - self.code.len() as i32;
        self.code.push(opcode);
        if opcode >= GOTO_W {
            self.code.put_i32(distance);
            return true;
        }
        self.code.put_u16(distance as u16);
        i16::try_from(distance).is_ok()
    }

    fn emit_switch(&mut self, instruction: &Instruction, original: &[u8]) {
        let at = self.code.len();
        self.code.push(instruction.opcode);
        self.code.resize(at + 1 + switch_padding(at), 0);
        let table = self.code.len();
        self.code.extend_from_slice(&original[1 + switch_padding(instruction.at as usize)..]);
        let stride = if instruction.opcode == TABLESWITCH { 4 } else { 8 };
        for (case, &target) in instruction.targets.iter().enumerate() {
            // In both kinds the default comes first and the first case's offset is the fourth word.
            let field = table + if case == 0 { 0 } else { 12 + (case - 1) * stride };
            let distance = self.places[target].start as i32 - at as i32;
            self.code[field..field + 4].copy_from_slice(&distance.to_be_bytes());
        }
    }
}
