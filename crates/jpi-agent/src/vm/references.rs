//! JNI's global and weak global references, by the stack that made them.

use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use tptp_protocol::trace::JniReferences;

use crate::jvm::Here;
use crate::kernel::Output;
use crate::kernel::stacks::{StackId, Stacks};

const MOST_FRAMES: usize = 64;

/// A stack, and whether the references are weak.
type Origin = (StackId, bool);

#[derive(Default)]
struct Book {
    live: FxHashMap<usize, Origin>,
    /// Made and deleted since the last flush.
    changes: FxHashMap<Origin, (i64, i64)>,
}

pub struct References {
    output: Output,
    stacks: Arc<Stacks>,
    book: Mutex<Book>,
}

impl References {
    pub fn new(output: Output) -> References {
        References { output, stacks: Arc::default(), book: Mutex::default() }
    }

    pub fn on_made(&self, Here { jni, thread }: Here<'_>, id: usize, is_weak: bool) {
        let frames = jni.frames_of(thread, MOST_FRAMES);
        if frames.first().is_some_and(|frame| self.stacks.is_probe(jni, frame.method)) {
            return;
        }
        let origin = (self.stacks.intern(jni, &frames, MOST_FRAMES), is_weak);
        let mut book = self.book.lock();
        book.live.insert(id, origin);
        book.changes.entry(origin).or_default().0 += 1;
    }

    pub fn on_deleted(&self, id: usize) {
        let mut book = self.book.lock();
        if let Some(origin) = book.live.remove(&id) {
            book.changes.entry(origin).or_default().1 += 1;
        }
    }

    pub fn flush(&self) {
        let (changes, stacks) = (std::mem::take(&mut self.book.lock().changes), self.stacks.clone());
        self.output.send(move |trace| {
            for ((stack, is_weak), (made, deleted)) in changes {
                let stack = stacks.define(trace, stack);
                trace.event(JniReferences { stack, is_weak, made, deleted });
            }
        });
    }
}
