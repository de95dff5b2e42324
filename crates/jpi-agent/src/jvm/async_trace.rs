//! Takes a thread's stack wherever it stands, from a signal handler, with HotSpot's `AsyncGetCallTrace`.
//!
//! The handler takes no lock and allocates nothing: it claims a slot, and [`AsyncTracer::drain`] frees it later.
//! It stays installed for good, since a signal may always be on its way.

use std::cell::UnsafeCell;
use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI64, AtomicU8, Ordering};

use super::{Jni, MOST_SAMPLED_FRAMES, MethodRef, Occasion, RawFrame, Sample};
use crate::os::CpuClock;

const SLOTS: usize = 1024;
const CPU_SIGNAL: c_int = libc::SIGPROF;
const WALL_SIGNAL: c_int = libc::SIGVTALRM;
/// The codes for a thread in Java code whose frame the JVM cannot make out.
const UNWALKABLE_JAVA: [i32; 2] = [-5, -6];
const FREE: u8 = 0;
const CLAIMED: u8 = 1;
const FULL: u8 = 2;

#[repr(C)]
struct CallFrame {
    offset: i32,
    method: usize,
}

#[repr(C)]
struct CallTrace {
    env: usize,
    /// Not positive if the walk failed.
    len: i32,
    frames: *mut CallFrame,
}

type AsyncGetCallTrace = unsafe extern "C" fn(*mut CallTrace, i32, *mut c_void);

struct Content {
    os_thread: i32,
    occasion: Occasion,
    len: i32,
    frames: Vec<CallFrame>,
}

struct Slot {
    state: AtomicU8,
    content: UnsafeCell<Content>,
}

// SAFETY: `state` gives the content to one thread at a time.
unsafe impl Sync for Slot {}

pub struct AsyncTracer {
    walk: AsyncGetCallTrace,
    /// Under this key each thread of the JVM keeps its own address. Unlike `GetEnv`, reading it never allocates.
    key: libc::pthread_key_t,
    /// From that address to the thread's `JNIEnv`.
    env_offset: usize,
    slots: Vec<Slot>,
    /// Samples that found no free slot.
    pub lost: AtomicI64,
}

static TRACER: OnceLock<AsyncTracer> = OnceLock::new();

impl AsyncTracer {
    /// Call it on a platform thread. An error says why this JVM does not allow it.
    pub fn get(jni: Jni<'_>) -> Result<&'static AsyncTracer, &'static str> {
        if let Some(tracer) = TRACER.get() {
            return Ok(tracer);
        }
        const NOT_HOTSPOT: &str = "this JVM has no usable AsyncGetCallTrace";
        let walk = super::exported(c"AsyncGetCallTrace").ok_or(NOT_HOTSPOT)?;
        let env_offset = jni.env_offset().ok_or(NOT_HOTSPOT)?;
        let own = jni.env as usize - env_offset;
        // SAFETY: the C libraries of Linux answer null for an unused key below 128, the least that POSIX allows.
        let key = (0..128).find(|&key| unsafe { libc::pthread_getspecific(key) } as usize == own).ok_or(NOT_HOTSPOT)?;
        // SAFETY: zeros are a valid action, and the JVM's function has this type.
        let (mut action, walk): (libc::sigaction, AsyncGetCallTrace) =
            unsafe { (std::mem::zeroed(), std::mem::transmute::<*mut c_void, AsyncGetCallTrace>(walk)) };
        for signal in [CPU_SIGNAL, WALL_SIGNAL] {
            // SAFETY: this only reads the signal's action.
            if unsafe { libc::sigaction(signal, std::ptr::null(), &mut action) } != 0
                || action.sa_sigaction > libc::SIG_IGN
            {
                return Err("something else in this process handles SIGPROF or SIGVTALRM");
            }
        }
        let slot = |_| {
            let (occasion, frames) = (Occasion::Cpu { intervals: 0 }, Vec::with_capacity(MOST_SAMPLED_FRAMES));
            Slot { state: FREE.into(), content: Content { os_thread: 0, occasion, len: 0, frames }.into() }
        };
        let slots = (0..SLOTS).map(slot).collect();
        let tracer = TRACER.get_or_init(|| AsyncTracer { walk, key, env_offset, slots, lost: 0.into() });
        (action.sa_sigaction, action.sa_flags) = (on_signal as *const () as usize, libc::SA_SIGINFO | libc::SA_RESTART);
        // SAFETY: the handler has the type that `SA_SIGINFO` calls for. Neither signal interrupts the other's walk.
        unsafe {
            for signal in [CPU_SIGNAL, WALL_SIGNAL] {
                libc::sigaddset(&mut action.sa_mask, signal);
            }
            for signal in [CPU_SIGNAL, WALL_SIGNAL] {
                libc::sigaction(signal, &action, std::ptr::null_mut());
            }
        }
        Ok(tracer)
    }

    fn signal(&self, os_thread: i32, signal: c_int) {
        // SAFETY: the signal has our handler, and a thread that is gone is only an error.
        unsafe { libc::syscall(libc::SYS_tgkill, libc::getpid(), os_thread, signal) };
    }

    /// Any thread of this process may be asked.
    pub fn call_roll(&self, os_thread: i32) {
        self.signal(os_thread, CPU_SIGNAL);
    }

    /// `os_thread` must be a Java thread.
    pub fn sample_now(&self, os_thread: i32) {
        self.signal(os_thread, WALL_SIGNAL);
    }

    /// Samples a Java thread after `first_ns` of its CPU time, and then after each `interval_ns`.
    pub fn cpu_timer(&self, os_thread: i32, first_ns: i64, interval_ns: i64) -> Option<CpuTimer> {
        let time = |ns: i64| libc::timespec { tv_sec: ns / 1_000_000_000, tv_nsec: ns % 1_000_000_000 };
        let times = libc::itimerspec { it_value: time(first_ns), it_interval: time(interval_ns) };
        // SAFETY: zeros are a valid event, all pointers outlive the calls, and the signal has our handler.
        unsafe {
            let (mut event, mut timer): (libc::sigevent, _) = (std::mem::zeroed(), std::ptr::null_mut());
            (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, CPU_SIGNAL);
            event.sigev_notify_thread_id = os_thread;
            (libc::timer_create(CpuClock::of(os_thread).0, &mut event, &mut timer) == 0).then_some(())?;
            let timer = CpuTimer(timer as usize);
            (libc::timer_settime(timer.0 as libc::timer_t, 0, &times, std::ptr::null_mut()) == 0).then_some(timer)
        }
    }

    pub fn drain(&self) -> Vec<Sample> {
        let full = self.slots.iter().filter(|slot| slot.claim(FULL));
        let take = |slot: &Slot| {
            // SAFETY: this thread has claimed the slot, and the walk wrote `len` frames.
            let (Content { os_thread, occasion, len, .. }, frames) = unsafe {
                let content = &*slot.content.get();
                (content, std::slice::from_raw_parts(content.frames.as_ptr(), content.len.max(0) as usize))
            };
            let frame = |frame: &CallFrame| RawFrame { method: MethodRef(frame.method), offset: frame.offset };
            let frames = if *len > 0 { Ok(frames.iter().map(frame).collect()) } else { Err(*len) };
            let sample = Sample { os_thread: *os_thread, occasion: *occasion, frames };
            slot.state.store(FREE, Ordering::Release);
            sample
        };
        full.map(take).collect()
    }
}

impl Slot {
    fn claim(&self, from: u8) -> bool {
        self.state.load(Ordering::Relaxed) == from
            && self.state.compare_exchange(from, CLAIMED, Ordering::Acquire, Ordering::Relaxed).is_ok()
    }
}

pub struct CpuTimer(usize);

impl Drop for CpuTimer {
    fn drop(&mut self) {
        // SAFETY: the timer exists until now.
        unsafe { libc::timer_delete(self.0 as libc::timer_t) };
    }
}

unsafe extern "C" fn on_signal(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let Some(tracer) = TRACER.get() else { return };
    // SAFETY: the kernel gives valid `info` and `context`. Only Java threads get timers and `WALL_SIGNAL`, so the offset
    // leads to an environment; HotSpot clears the key before it frees the thread. The walk fills a claimed slot, up to
    // its capacity.
    unsafe {
        let vm_thread = libc::pthread_getspecific(tracer.key) as usize;
        if vm_thread == 0 {
            return;
        }
        let Some(slot) = tracer.slots.iter().find(|slot| slot.claim(FREE)) else {
            tracer.lost.fetch_add(1, Ordering::Relaxed);
            return;
        };
        let (content, errno) = (&mut *slot.content.get(), *libc::__errno_location());
        let is_roll_call = signal == CPU_SIGNAL && (*info).si_code != libc::SI_TIMER;
        let mut trace = CallTrace { env: vm_thread + tracer.env_offset, len: 0, frames: content.frames.as_mut_ptr() };
        if !is_roll_call {
            (tracer.walk)(&mut trace, MOST_SAMPLED_FRAMES as i32, context);
        }
        if UNWALKABLE_JAVA.contains(&trace.len) {
            let mut caller: libc::ucontext_t = std::mem::zeroed();
            caller.uc_mcontext = (*context.cast::<libc::ucontext_t>()).uc_mcontext;
            if super::unwind::step_out(&mut caller.uc_mcontext) {
                (tracer.walk)(&mut trace, MOST_SAMPLED_FRAMES as i32, (&raw mut caller).cast());
            }
        }
        (content.os_thread, content.len) = (crate::os::thread_id(), trace.len);
        content.occasion = match signal {
            _ if is_roll_call => Occasion::RollCall { vm_thread },
            // A timer's count of overruns lies where other signals have the sender's user.
            CPU_SIGNAL => Occasion::Cpu { intervals: 1 + i64::from((*info).si_uid()) },
            _ => Occasion::Wall { cpu_clock_ns: CpuClock::of(content.os_thread).read_ns().unwrap_or(0) },
        };
        slot.state.store(FULL, Ordering::Release);
        *libc::__errno_location() = errno;
    }
}
