//! The functions of [`JpiHost`]. They rely on the ABI: `host` is the table that [`Link::leak`] made, an event is the one
//! being delivered on this thread, and text is null or NUL-terminated.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{Declaration, Inspector, MethodDetails, Services};
use crate::abi::*;
use crate::{borrowed, c_string};

pub struct Link {
    services: &'static dyn Services,
    /// What it has asked for or why it refuses, until it has been created.
    creation: Mutex<Option<Result<Declaration, String>>>,
    pub has_failed: AtomicBool,
    /// Answers are never freed, so that a plug-in may keep them.
    methods: Mutex<HashMap<u32, *const JpiMethod>>,
    classes: Mutex<HashMap<u32, *const JpiClass>>,
}

pub struct EventContext<'a> {
    pub inspector: Option<&'a dyn Inspector>,
    pub texts: RefCell<Vec<CString>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Link {
    pub fn leak(services: &'static dyn Services) -> (&'static Link, *const JpiHost) {
        let (creation, (has_failed, methods, classes)) =
            (Mutex::new(Some(Ok(Declaration::default()))), Default::default());
        let link: &Link = Box::leak(Box::new(Link { services, creation, has_failed, methods, classes }));
        let host = JpiHost {
            context: std::ptr::from_ref(link).cast(),
            declare,
            add_criterion,
            set_enabled,
            method_details,
            class_details,
            object_details,
            stack,
            record,
            note,
            fail,
            now_ns,
        };
        (link, Box::leak(Box::new(host)))
    }

    pub fn finish_creation(&self) -> Result<Declaration, String> {
        lock(&self.creation).take().expect("a plug-in is created once")
    }

    fn declare(&self, change: impl FnOnce(&mut Declaration)) {
        if let Some(Ok(declaration)) = &mut *lock(&self.creation) {
            change(declaration);
        }
    }
}

/// Nothing may unwind into a plug-in.
fn contain<T>(work: impl FnOnce() -> Option<T>) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok().flatten()
}

/// # Safety
/// `host` must be a table that [`Link::leak`] made.
unsafe fn serve<T>(host: *const JpiHost, work: impl FnOnce(&Link) -> T) -> Option<T> {
    // SAFETY: such a table and its link are never freed.
    contain(|| Some(work(unsafe { host.as_ref()?.context.cast::<Link>().as_ref() }?)))
}

unsafe extern "C" fn declare(host: *const JpiHost, events: u32) {
    // SAFETY: see the top of the file.
    unsafe { serve(host, |link| link.declare(|declared| declared.events |= events)) };
}

unsafe extern "C" fn add_criterion(host: *const JpiHost, kind: u32, pattern: *const c_char) {
    // SAFETY: see the top of the file.
    let pattern = unsafe { borrowed(pattern) }.to_owned();
    let add = |declared: &mut Declaration| match kind {
        JPI_CRITERION_INCLUDE => declared.include.push(pattern),
        JPI_CRITERION_EXCLUDE => declared.exclude.push(pattern),
        JPI_CRITERION_THREAD => declared.threads.push(pattern),
        _ => {}
    };
    // SAFETY: see the top of the file.
    unsafe { serve(host, |link| link.declare(add)) };
}

unsafe extern "C" fn set_enabled(host: *const JpiHost, events: u32, enabled: bool) {
    // SAFETY: see the top of the file.
    unsafe { serve(host, |link| link.services.set_enabled(events, enabled)) };
}

fn remembered<T>(answers: &Mutex<HashMap<u32, *const T>>, id: u32, find: impl FnOnce() -> Option<T>) -> *const T {
    let mut answers = lock(answers);
    let known = answers.get(&id).copied();
    known.or_else(|| find().map(|found| *answers.entry(id).or_insert(Box::leak(Box::new(found))))).unwrap_or(null())
}

fn leaked(text: String) -> *const c_char {
    c_string(&text).into_raw()
}

unsafe extern "C" fn method_details(host: *const JpiHost, id: u32) -> *const JpiMethod {
    let raw = |MethodDetails { class_id, names, lines: (first_line, last_line), is_static }| {
        let [class_name, name, signature] = names.map(leaked);
        JpiMethod { class_id, class_name, name, signature, first_line, last_line, is_static }
    };
    // SAFETY: see the top of the file.
    unsafe { serve(host, |link| remembered(&link.methods, id, || link.services.method(id).map(raw))) }.unwrap_or(null())
}

unsafe extern "C" fn class_details(host: *const JpiHost, id: u32) -> *const JpiClass {
    let raw = |(name, source_file)| JpiClass { name: leaked(name), source_file: leaked(source_file) };
    // SAFETY: see the top of the file.
    unsafe { serve(host, |link| remembered(&link.classes, id, || link.services.class(id).map(raw))) }.unwrap_or(null())
}

/// # Safety
/// `event` must be the one being delivered on this thread.
unsafe fn context<'a>(event: *const JpiEvent) -> Option<&'a EventContext<'a>> {
    // SAFETY: such an event points to its context, which lasts as long as it does.
    unsafe { event.as_ref()?.context.cast::<EventContext<'a>>().as_ref() }
}

unsafe extern "C" fn object_details(event: *const JpiEvent, out: *mut JpiObject) -> bool {
    // SAFETY: see the top of the file.
    let Some(found) = contain(|| unsafe { context(event) }?.inspector?.object()) else { return false };
    // SAFETY: the plug-in gives a place for the answer.
    unsafe { out.write(JpiObject { class_id: found.class.0, bytes: found.bytes }) };
    true
}

unsafe extern "C" fn stack(event: *const JpiEvent, out: *mut JpiFrame, most: usize) -> usize {
    let write = || {
        // SAFETY: see the top of the file.
        let context = unsafe { context(event) }?;
        let mut frames = context.inspector?.stack(most);
        frames.truncate(most);
        for (index, (names, line)) in frames.iter().enumerate() {
            let texts = names.each_ref().map(|name| c_string(name));
            let [class_name, method_name, signature] = texts.each_ref().map(|text| text.as_ptr());
            context.texts.borrow_mut().extend(texts);
            // SAFETY: the plug-in gives room for `most`.
            unsafe { out.add(index).write(JpiFrame { class_name, method_name, signature, line: *line }) };
        }
        Some(frames.len())
    };
    contain(write).unwrap_or(0)
}

unsafe extern "C" fn record(host: *const JpiHost, subject: *const c_char, figure: *const c_char, value: i64) {
    // SAFETY: see the top of the file.
    unsafe { serve(host, |link| link.services.record(borrowed(subject), borrowed(figure), value)) };
}

unsafe extern "C" fn note(host: *const JpiHost, text: *const c_char) {
    // SAFETY: see the top of the file.
    unsafe { serve(host, |link| link.services.note(borrowed(text))) };
}

unsafe extern "C" fn fail(host: *const JpiHost, reason: *const c_char) {
    // SAFETY: see the top of the file.
    let reason = unsafe { borrowed(reason) };
    let turn_off = |link: &Link| {
        if !link.has_failed.swap(true, Relaxed) {
            let is_refusal = lock(&link.creation).as_mut().map(|creation| *creation = Err(reason.to_owned())).is_some();
            if !is_refusal {
                link.services.failed(reason);
            }
        }
    };
    // SAFETY: see the top of the file.
    unsafe { serve(host, turn_off) };
}

unsafe extern "C" fn now_ns(host: *const JpiHost) -> i64 {
    // SAFETY: see the top of the file.
    unsafe { serve(host, |link| link.services.now_ns()) }.unwrap_or(0)
}
