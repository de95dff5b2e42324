//! Threads of the agent's that need the JVM all the time. Profiles leave them out, and of the program's ways to list
//! threads only `ThreadMXBean.dumpAllThreads` shows them.

use std::ffi::c_void;

use jni::{JValue, jni_sig, jni_str};
use jvmti_bindings::sys::jni::JNIEnv;
use jvmti_bindings::sys::jvmti::{JVMTI_THREAD_NORM_PRIORITY, jvmtiEnv};
use parking_lot::Mutex;

use super::tool::tool;
use super::{Jni, JvmError, Object, Result, contain, with_attached_thread};

type Work = Box<dyn FnOnce(Jni<'_>) + Send>;

static OWN: Mutex<Vec<i64>> = Mutex::new(Vec::new());
static SPAWNED: Mutex<Vec<std::thread::Thread>> = Mutex::new(Vec::new());

/// Ends their rests in `park_timeout`. An ending JVM waits up to 300 ms for each of its threads that is in native code.
pub fn wake_own_threads() {
    SPAWNED.lock().iter().for_each(std::thread::Thread::unpark);
}

/// Gives them a moment to end, which saves the JVM's first look for such threads, 10 ms later.
pub fn await_own_threads() {
    wake_own_threads();
    for _ in (0..50).take_while(|_| !SPAWNED.lock().is_empty()) {
        std::thread::sleep(std::time::Duration::from_micros(50));
    }
}

/// Whether the thread with this `Thread.tid` is the agent's.
pub fn is_own_thread(thread_id: i64) -> bool {
    OWN.lock().contains(&thread_id)
}

/// Counts the calling thread as the agent's while `work` runs.
pub(super) fn as_own_thread<T>(jni: Jni<'_>, work: impl FnOnce() -> T) -> T {
    let id = jni.current_thread().and_then(|thread| jni.thread_id(thread)).unwrap_or(0);
    OWN.lock().push(id);
    let outcome = work();
    OWN.lock().retain(|&own| own != id);
    outcome
}

impl Jni<'_> {
    /// Runs `work`, muted, on a new daemon thread. It must free the local references that it makes.
    pub fn spawn(self, name: &str, work: impl FnOnce(Jni<'_>) + Send + 'static) -> Result<()> {
        // A thread of the program's would pass on its class loader and thread locals, and answer to a security manager.
        let start = || {
            crate::kernel::muting::mute_for_good();
            with_attached_thread(c"jpi", |jni| jni.start_agent_thread(name, work))?
        };
        std::thread::scope(|scope| {
            let starter = std::thread::Builder::new().spawn_scoped(scope, start).map_err(|_| JvmError::Attach)?;
            starter.join().map_err(|_| JvmError::Attach)?
        })
    }

    fn start_agent_thread(self, name: &str, work: impl FnOnce(Jni<'_>) + Send + 'static) -> Result<()> {
        self.with_frame(8, |jni| {
            // In the program's own group it would change `Thread.activeCount()`.
            let group = tool().get_top_thread_groups()?.first().map(|&raw| jni.local(raw)).ok_or(JvmError::Attach)?;
            let thread: Object<'_> = jni.with_env(|env| {
                let (group, name) = (group.typed(env), env.new_string(name)?);
                let class = env.find_class(jni_str!("java/lang/Thread"))?;
                let signature = jni_sig!("(Ljava/lang/ThreadGroup;Ljava/lang/String;)V");
                let thread = env.new_object(&class, signature, &[JValue::Object(&group), JValue::Object(&name)])?;
                Ok(jni.local(thread.into_raw().cast()))
            })?;
            let id = jni.thread_id(thread)?;
            OWN.lock().push(id);
            // It may end during a census, and then no list of threads has it.
            crate::heap::note_own_object(jni, thread);
            let work: *mut Work = Box::into_raw(Box::new(Box::new(work)));
            // SAFETY: the thread is new, and `run` takes the box back. If it never runs, the box only leaks.
            Ok(unsafe { tool().run_agent_thread(thread.raw, run, work.cast(), JVMTI_THREAD_NORM_PRIORITY) }?)
        })?
    }
}

unsafe extern "system" fn run(_: *mut jvmtiEnv, env: *mut JNIEnv, work: *mut c_void) {
    // SAFETY: the JVM gives the new thread's environment, and what `spawn` passed, once.
    let (jni, work) = unsafe { (Jni::new(env), Box::from_raw(work.cast::<Work>())) };
    crate::kernel::muting::mute_for_good();
    contain((), || {
        let this = std::thread::current();
        SPAWNED.lock().push(this.clone());
        as_own_thread(jni, || work(jni));
        SPAWNED.lock().retain(|other| other.id() != this.id());
    });
}
