//! What is to be spliced into one method. Several kinds of probe can share a patch.

use std::collections::BTreeMap;

use crate::{Body, Error, Result, Snippet, descriptor};

pub struct Patch<'b> {
    pub body: &'b Body,
    pub(crate) prologue: Snippet,
    pub(crate) before: BTreeMap<usize, Snippet>,
    pub(crate) after: BTreeMap<usize, Snippet>,
    pub(crate) if_it_throws: BTreeMap<usize, Snippet>,
    pub(crate) on_catch: BTreeMap<usize, Snippet>,
    /// The local that keeps the exception meanwhile, and its index in `locals`.
    pub(crate) caught: Option<(u16, usize)>,
    pub(crate) on_return: Snippet,
    pub(crate) on_throw: Snippet,
    pub(crate) locals: Vec<Vec<u8>>,
    pub(crate) max_locals: u16,
}

impl<'b> Patch<'b> {
    pub fn new(body: &'b Body) -> Self {
        Patch {
            body,
            prologue: Snippet::default(),
            before: BTreeMap::new(),
            after: BTreeMap::new(),
            if_it_throws: BTreeMap::new(),
            on_catch: BTreeMap::new(),
            caught: None,
            on_return: Snippet::default(),
            on_throw: Snippet::default(),
            locals: Vec::new(),
            max_locals: body.max_locals,
        }
    }

    pub fn is_empty(&self) -> bool {
        let ends = [&self.prologue, &self.on_return, &self.on_throw];
        [&self.before, &self.after, &self.if_it_throws, &self.on_catch].iter().all(|places| places.is_empty())
            && ends.iter().all(|snippet| snippet.code.is_empty())
    }

    /// A new local of this field descriptor that lives through the method. Code given to [`Self::on_entry`] must set it.
    pub fn add_local(&mut self, descriptor: &[u8]) -> Result<u16> {
        let local = self.max_locals;
        self.max_locals = local.checked_add(descriptor::slots(descriptor)).ok_or(Error::TooMany("locals"))?;
        self.locals.push(descriptor.to_vec());
        Ok(local)
    }

    /// The first of `slots` added locals, for values of any type. They keep a value only within one snippet, so
    /// all can share them.
    pub fn add_scratch(&mut self, slots: u16) -> Result<u16> {
        let present = self.locals.iter().rev().take_while(|local| local.is_empty()).count() as u16;
        let first = self.max_locals - present;
        (present..slots).try_for_each(|_| self.add_local(b"").map(drop))?;
        Ok(first)
    }

    /// Runs once, before the first instruction and outside every handler.
    pub fn on_entry(&mut self, code: &Snippet) {
        self.prologue.append(code);
    }

    /// Runs before each return, with the result on the stack. It may use only added locals.
    pub fn on_return(&mut self, code: &Snippet) {
        self.on_return.append(code);
    }

    /// Runs when an exception leaves the method, with the exception on the stack. It may use only added locals.
    ///
    /// It does not run if a constructor's call of `super(...)` or `this(...)` throws: no handler that covers that
    /// call can be verified, since it must accept `this` both uninitialized and initialized (JVMS 4.10.1.9).
    pub fn on_throw(&mut self, code: &Snippet) {
        self.on_throw.append(code);
    }

    /// Runs when the handler at `target` catches something, on an empty stack. If it throws, as any call does when the
    /// stack is full, that is dropped and the handler runs all the same. Not for a handler that code also falls into.
    pub fn on_catch(&mut self, target: usize, code: &Snippet) -> Result<()> {
        if target > 0 && !self.body.instructions[target - 1].falls_through() {
            if self.caught.is_none() {
                self.caught = Some((self.add_local(b"")?, self.locals.len() - 1));
            }
            self.on_catch.entry(target).or_default().append(code);
        }
        Ok(())
    }

    /// Runs whenever the instruction is about to, jumps to it included.
    pub fn before(&mut self, instruction: usize, code: &Snippet) {
        self.before.entry(instruction).or_default().append(code);
    }

    /// Runs when the instruction has passed control to the next, under the same handlers.
    pub fn after(&mut self, instruction: usize, code: &Snippet) {
        self.after.entry(instruction).or_default().append(code);
    }

    /// Runs when the instruction throws, with the exception on the stack, which then goes its usual way. It may use only
    /// added locals. As with [`Self::on_throw`], it does not run for `super(...)` or `this(...)`.
    pub fn if_it_throws(&mut self, instruction: usize, code: &Snippet) {
        self.if_it_throws.entry(instruction).or_default().append(code);
    }
}
