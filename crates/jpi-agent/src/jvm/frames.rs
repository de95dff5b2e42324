//! Stacks as the JVM gives them, and the names of their methods.

use std::ptr::null_mut;
use std::sync::Once;

use jvmti_bindings::sys::jni::{jmethodID, jobject};
use jvmti_bindings::sys::jvmti::{jvmtiCapabilities, jvmtiFrameInfo};

use super::tool::tool;
use super::{Class, Jni, Object, Result, ThreadState};

/// A method's id. HotSpot never frees one, and refuses it once its class is unloaded.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct MethodRef(pub(super) usize);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct RawFrame {
    pub method: MethodRef,
    /// The offset in its bytecode; negative if there is none.
    pub offset: i32,
}

impl RawFrame {
    pub fn of(method: MethodRef) -> RawFrame {
        RawFrame { method, offset: -1 }
    }

    /// For a frame of a real stack.
    pub fn is_native(self) -> bool {
        self.offset < 0
    }
}

impl From<&jvmtiFrameInfo> for RawFrame {
    fn from(frame: &jvmtiFrameInfo) -> RawFrame {
        RawFrame { method: MethodRef(frame.method as usize), offset: frame.location as i32 }
    }
}

/// Without the capability, the calls that need it fail.
fn ask_for(capability: fn(&mut jvmtiCapabilities, bool)) {
    let mut needed = jvmtiCapabilities::default();
    capability(&mut needed, true);
    let _ = tool().add_capabilities(&needed);
}

#[derive(Default)]
pub struct MethodInfo {
    pub class: String,
    pub name: String,
    pub signature: String,
    /// Each line, after the offset where it starts.
    pub lines: Vec<(i32, i32)>,
}

impl MethodInfo {
    /// 0 if it is not known.
    pub fn line_at(&self, offset: i32) -> i32 {
        self.lines.iter().filter(|(start, _)| *start <= offset).max().map_or(0, |&(_, line)| line)
    }
}

impl<'local> Jni<'local> {
    /// Each platform thread with its frames, at one safepoint.
    pub fn all_stacks(self, most: usize) -> Vec<(Object<'local>, ThreadState, Vec<RawFrame>)> {
        let stacks = tool().get_all_stack_traces(most as i32).unwrap_or_default();
        let threads = self.locals(stacks.iter().map(|stack| stack.thread).collect()).into_iter().flatten();
        let frames = |frames: &[jvmtiFrameInfo]| frames.iter().map(RawFrame::from).collect();
        threads
            .zip(&stacks)
            .map(|(thread, stack)| (thread, ThreadState::of(stack.state), frames(&stack.frames)))
            .collect()
    }

    /// 0 if the JVM cannot tell.
    pub fn thread_cpu_ns(self, thread: Object<'_>) -> i64 {
        static ASKED: Once = Once::new();
        ASKED.call_once(|| ask_for(jvmtiCapabilities::set_can_get_thread_cpu_time));
        // SAFETY: the reference is valid, and JVMTI checks that it is a live thread.
        unsafe { tool().get_thread_cpu_time(thread.raw) }.unwrap_or(0)
    }

    /// HotSpot makes a method's id only when it is first asked for.
    pub fn make_method_ids(self, class: Class<'_>) {
        // SAFETY: the reference is a valid class.
        let _ = unsafe { tool().get_class_methods(class.0.raw) };
    }

    /// A thread's innermost frames, innermost first.
    pub fn frames_of(self, thread: Object<'_>, most: usize) -> Vec<RawFrame> {
        // SAFETY: the reference is valid.
        unsafe { stack_trace(thread.raw, most) }
    }

    /// Likewise for the calling thread.
    pub fn own_frames(self, most: usize) -> Vec<RawFrame> {
        // SAFETY: a null thread is the calling one.
        unsafe { stack_trace(null_mut(), most) }
    }

    /// One frame of the calling thread.
    pub fn frame_at(self, depth: i32) -> Option<RawFrame> {
        // SAFETY: a null thread is the calling one.
        let (method, location) = unsafe { tool().get_frame_location(null_mut(), depth) }.ok()?;
        Some(RawFrame::from(&jvmtiFrameInfo { method, location }))
    }

    pub fn has_frames(self, thread: Object<'_>) -> bool {
        // SAFETY: the reference is valid, and JVMTI checks that it is a live thread.
        unsafe { tool().get_frame_count(thread.raw) }.is_ok_and(|frames| frames > 0)
    }

    /// With its descriptor.
    pub fn method_name(self, method: MethodRef) -> Result<(String, String)> {
        // SAFETY: see `MethodRef`.
        let (name, signature, _) = unsafe { tool().get_method_name(method.0 as jmethodID) }?;
        Ok((name, signature))
    }

    pub fn method_info(self, method: MethodRef) -> Result<MethodInfo> {
        static ASKED: Once = Once::new();
        ASKED.call_once(|| ask_for(jvmtiCapabilities::set_can_get_line_numbers));
        let id = method.0 as jmethodID;
        // SAFETY: see `MethodRef`. The reference to the class keeps it loaded for the later calls.
        self.with_frame(2, |jni| unsafe {
            let class = Object::new(tool().get_method_declaring_class(id)?);
            let class = class.map(|class| jni.class_name(Class(class))).transpose()?.unwrap_or_default();
            let (name, signature) = jni.method_name(method)?;
            let lines = tool().get_line_number_table(id).unwrap_or_default();
            let lines = lines.iter().map(|line| (line.start_location as i32, line.line_number)).collect();
            Ok(MethodInfo { class, name, signature, lines })
        })?
    }
}

/// Empty if the thread has ended.
///
/// # Safety
/// `thread` must be a valid reference or null. JVMTI checks that it is a thread.
unsafe fn stack_trace(thread: jobject, most: usize) -> Vec<RawFrame> {
    // SAFETY: the caller says so.
    let frames = unsafe { tool().get_stack_trace(thread, 0, most as i32) };
    frames.unwrap_or_default().iter().map(RawFrame::from).collect()
}
