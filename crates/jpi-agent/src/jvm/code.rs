//! JVMTI's events about machine code.

use std::ffi::{CStr, c_char, c_int, c_void};

use jvmti_bindings::sys::jni::{jint, jmethodID};
use jvmti_bindings::sys::jvmti::{self as sys, jvmtiAddrLocationMap, jvmtiEnv, jvmtiEventCallbacks};

use super::events::deliver;
use super::references::attached_env;
use super::tool::tool;
use super::{Internal, Jni, MethodRef, RawFrame, Result, VmEvent};

/// `JVMTI_CMLR_INLINE_INFO`. The layouts are those of the JDK's `jvmticmlr.h`.
const INLINE_INFO: c_int = 2;

#[repr(C)]
struct Header {
    kind: c_int,
    versions: [jint; 2],
    next: *const Header,
}

#[repr(C)]
struct InlineRecord {
    header: Header,
    len: jint,
    points: *const Point,
}

#[repr(C)]
struct Point {
    address: usize,
    depth: jint,
    methods: *const usize,
    offsets: *const jint,
}

/// One compiled form of a method.
#[derive(Clone, Copy)]
pub struct Code<'a> {
    pub method: MethodRef,
    pub address: usize,
    pub size: usize,
    points: &'a [Point],
}

impl Code<'_> {
    /// Rising addresses, each with the methods, innermost first, that the code up to it came from.
    pub fn origins(&self) -> impl Iterator<Item = (usize, impl Iterator<Item = RawFrame>)> {
        self.points.iter().filter(|point| point.depth > 0).map(|point| {
            // SAFETY: a point has `depth` methods, which last as long as the point.
            let methods = unsafe { std::slice::from_raw_parts(point.methods, point.depth as usize) };
            (point.address, methods.iter().map(|&method| RawFrame::of(MethodRef(method))))
        })
    }
}

impl Jni<'_> {
    /// Delivers an event, on this thread, for each stub that there is now.
    pub fn replay_stubs(self) -> Result<()> {
        Ok(tool().generate_events(sys::JVMTI_EVENT_DYNAMIC_CODE_GENERATED)?)
    }

    /// Likewise for all code.
    pub fn replay_code(self) -> Result<()> {
        self.replay_stubs()?;
        Ok(tool().generate_events(sys::JVMTI_EVENT_COMPILED_METHOD_LOAD)?)
    }
}

pub(super) fn fill(callbacks: &mut jvmtiEventCallbacks) {
    callbacks.CompiledMethodLoad = Some(load);
    callbacks.CompiledMethodUnload = Some(unload);
    callbacks.DynamicCodeGenerated = Some(stub);
}

unsafe extern "system" fn load(
    _: *mut jvmtiEnv,
    method: jmethodID,
    size: jint,
    address: *const c_void,
    _: jint,
    _: *const jvmtiAddrLocationMap,
    records: *const c_void,
) {
    let Some(env) = attached_env() else { return };
    // SAFETY: the environment is this thread's. `records` is null or a list that lasts until this returns, and the
    // kind of a record gives its type.
    let (jni, points) = unsafe {
        let mut headers = std::iter::successors(Some(records.cast::<Header>()), |header| Some(header.as_ref()?.next));
        let record = headers.find(|header| header.as_ref().is_none_or(|header| header.kind == INLINE_INFO));
        let record = record.and_then(|header| header.cast::<InlineRecord>().as_ref()).filter(|record| record.len > 0);
        (Jni::new(env), record.map_or(&[][..], |record| std::slice::from_raw_parts(record.points, record.len as usize)))
    };
    let code = Code { method: MethodRef(method as usize), address: address as usize, size: size as usize, points };
    deliver(VmEvent::Internal(Internal::CodeLoad(jni, code)));
}

extern "system" fn unload(_: *mut jvmtiEnv, _: jmethodID, address: *const c_void) {
    deliver(VmEvent::Internal(Internal::CodeUnload { address: address as usize }));
}

unsafe extern "system" fn stub(_: *mut jvmtiEnv, name: *const c_char, address: *const c_void, size: jint) {
    if !name.is_null() {
        // SAFETY: the name ends in NUL, and lasts until this returns.
        let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
        deliver(VmEvent::Internal(Internal::Stub { name: &name, address: address as usize, size: size as usize }));
    }
}
