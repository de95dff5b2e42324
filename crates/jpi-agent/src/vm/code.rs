//! Each compiled form of a method, with what was inlined into it.

use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use tptp_protocol::trace::{CodeLoad, CodeUnload};

use super::perf_map::PerfMap;
use crate::jvm::{Code, Jni, MethodRef, RawFrame};
use crate::kernel::stacks::{StackId, Stacks};
use crate::kernel::{Output, clock, muting};

#[derive(Default)]
struct Known {
    /// By address: the code that the trace has loaded.
    loaded: FxHashMap<usize, MethodRef>,
    unloads: Vec<CodeUnload>,
}

pub struct CodeCache {
    output: Output,
    stacks: Arc<Stacks>,
    known: Mutex<Known>,
    perf_map: Option<PerfMap>,
}

impl CodeCache {
    pub fn new(perf_map: bool, output: Output) -> CodeCache {
        CodeCache {
            output,
            stacks: Arc::default(),
            known: Mutex::default(),
            perf_map: perf_map.then(PerfMap::create).flatten(),
        }
    }

    pub fn on_load(&self, jni: Jni<'_>, code: Code<'_>) {
        let is_replayed = muting::is_muted();
        if is_replayed {
            super::replay::count(code.size);
        }
        // Code that is compiled during a replay comes twice.
        let is_repeat = |known: &Known| known.loaded.get(&code.address) == Some(&code.method);
        if is_repeat(&self.known.lock()) {
            return;
        }
        if let Some(perf_map) = &self.perf_map {
            let name = jni.method_info(code.method).map(|it| format!("{}.{}{}", it.class, it.name, it.signature));
            perf_map.add(code.address, code.size, name.as_deref().unwrap_or("[unknown method]"));
        }
        let method = self.stacks.intern(jni, &[RawFrame::of(code.method)], usize::MAX);
        let (time_ns, ranges) = (clock::now_ns(), self.inlined_ranges(jni, code, method));
        let mut known = self.known.lock();
        // The stack of one of the agent's own methods is empty.
        if method == 0 || is_repeat(&known) {
            return;
        }
        let (address, size, stacks) = (code.address as i64, code.size as i64, self.stacks.clone());
        if known.loaded.insert(code.address, code.method).is_some() {
            known.unloads.push(CodeUnload { time_ns, address });
        }
        self.send_unloads(&mut known);
        self.output.send(move |trace| {
            let method = stacks.define(trace, method);
            let range = |(start, end, stack)| [start as i64, end as i64, stacks.define(trace, stack)];
            let inlined = ranges.into_iter().flat_map(range).collect();
            trace.event(CodeLoad { time_ns, address, size, method, is_replayed, inlined });
        });
    }

    /// The stretches of the code, as offsets, that came from other methods than its own.
    fn inlined_ranges(&self, jni: Jni<'_>, code: Code<'_>, own: StackId) -> Vec<(usize, usize, StackId)> {
        let (mut ranges, mut start) = (Vec::<(usize, usize, StackId)>::new(), 0);
        for (address, frames) in code.origins() {
            let end = address.saturating_sub(code.address).clamp(start, code.size);
            let stack = self.stacks.intern(jni, &Vec::from_iter(frames), usize::MAX);
            match ranges.last_mut() {
                Some(last) if (last.1, last.2) == (start, stack) => last.1 = end,
                _ if stack != own => ranges.push((start, end, stack)),
                _ => {}
            }
            start = end;
        }
        ranges
    }

    pub fn on_unload(&self, address: usize) {
        let mut known = self.known.lock();
        if known.loaded.remove(&address).is_some() {
            known.unloads.push(CodeUnload { time_ns: clock::now_ns(), address: address as i64 });
        }
    }

    pub fn on_stub(&self, name: &str, address: usize, size: usize) {
        self.perf_map.as_ref().inspect(|perf_map| perf_map.add(address, size, name));
    }

    fn send_unloads(&self, known: &mut Known) {
        if !known.unloads.is_empty() {
            let unloads = std::mem::take(&mut known.unloads);
            self.output.send(move |trace| unloads.into_iter().for_each(|unload| trace.event(unload)));
        }
    }

    pub fn flush(&self) {
        self.send_unloads(&mut self.known.lock());
    }
}
