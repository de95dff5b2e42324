//! What a plug-in's events carry. None of it outlasts the event.

use std::any::Any;
use std::cell::{RefCell, RefMut};

use crate::abi::{self, JpiEvent, JpiFrame, JpiObject, JpiStep, JpiThread};
use crate::{ClassId, Host, MethodId, borrowed};

pub(crate) type ThreadState = RefCell<Vec<Box<dyn Any + Send>>>;

/// Events of one thread never overlap, and come in order.
#[derive(Clone, Copy)]
pub struct Thread<'a> {
    pub(crate) raw: &'a JpiThread,
    pub(crate) state: &'a ThreadState,
}

impl<'a> Thread<'a> {
    /// What `Thread.getId` returns.
    pub fn id(self) -> i64 {
        self.raw.id
    }

    /// As it was at the thread's first event.
    pub fn name(self) -> &'a str {
        // SAFETY: the text lasts as long as the event.
        unsafe { borrowed(self.raw.name) }
    }

    pub fn group(self) -> &'a str {
        // SAFETY: as above.
        unsafe { borrowed(self.raw.group) }
    }

    pub fn is_virtual(self) -> bool {
        self.raw.is_virtual
    }

    /// The thread's own `T`, which is dropped once the thread has ended. Panics while an earlier answer is still held.
    pub fn state<T: Default + Send + 'static>(self) -> RefMut<'a, T> {
        RefMut::map(self.state.borrow_mut(), |values| {
            if !values.iter().any(|value| value.is::<T>()) {
                values.push(Box::new(T::default()));
            }
            values.iter_mut().find_map(|value| value.downcast_mut()).expect("it was just added")
        })
    }
}

/// The thread that an event happened on, which is the calling one.
#[derive(Clone, Copy)]
pub struct Here<'a> {
    pub thread: Thread<'a>,
    pub(crate) host: Host,
    pub(crate) event: &'a JpiEvent,
}

#[derive(Debug, Clone, Copy)]
pub struct Frame<'a> {
    pub class_name: &'a str,
    pub method_name: &'a str,
    pub signature: &'a str,
    /// 0 if unknown.
    pub line: u32,
}

impl<'a> Here<'a> {
    pub fn time_ns(self) -> i64 {
        self.event.time_ns
    }

    /// Up to `most` frames, innermost first, whatever the filters say.
    pub fn stack(self, most: u16) -> Vec<Frame<'a>> {
        let mut frames: Vec<JpiFrame> = Vec::with_capacity(most.into());
        // SAFETY: there is room for `most`; the agent fills in as many as it says, with text that lasts as the event does.
        unsafe {
            let count = (self.host.0.stack)(self.event, frames.as_mut_ptr(), most.into());
            frames.set_len(count);
            let frame = |raw: &JpiFrame| {
                let texts = [raw.class_name, raw.method_name, raw.signature];
                let [class_name, method_name, signature] = texts.map(|text| borrowed(text));
                Frame { class_name, method_name, signature, line: raw.line }
            };
            frames.iter().map(frame).collect()
        }
    }
}

/// An event's monitor.
#[derive(Clone, Copy)]
pub struct Object<'a>(pub(crate) Here<'a>);

#[derive(Debug, Clone, Copy)]
pub struct ObjectDetails {
    pub class: ClassId,
    pub bytes: i64,
}

impl Object<'_> {
    /// `None` if the JVM is ending.
    pub fn details(self) -> Option<ObjectDetails> {
        let mut raw = JpiObject { class_id: 0, bytes: 0 };
        // SAFETY: the event is still being delivered, and `raw` is writable.
        let is_known = unsafe { (self.0.host.0.object_details)(self.0.event, &mut raw) };
        let JpiObject { class_id, bytes } = raw;
        is_known.then_some(ObjectDetails { class: ClassId(class_id), bytes })
    }
}

#[derive(Clone, Copy)]
pub struct Batch<'a> {
    pub thread: Thread<'a>,
    pub(crate) steps: &'a [JpiStep],
}

/// Within a thread, each entry has its exit, and they nest. A time is 0 without [`crate::Interest::CallTimes`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Entry { method: MethodId, time_ns: i64 },
    Exit { method: MethodId, time_ns: i64, threw: bool },
    Allocation { method: MethodId, class: ClassId, bytes: i64 },
}

impl<'a> Batch<'a> {
    #[inline]
    pub fn steps(self) -> impl Iterator<Item = Step> + 'a {
        self.steps.iter().map(|&JpiStep { kind, method_id, class_id, value }| {
            let method = MethodId(method_id);
            match kind {
                abi::JPI_STEP_ENTRY => Step::Entry { method, time_ns: value },
                abi::JPI_STEP_ALLOCATION => Step::Allocation { method, class: ClassId(class_id), bytes: value },
                _ => Step::Exit { method, time_ns: value, threw: kind == abi::JPI_STEP_THROW },
            }
        })
    }
}
