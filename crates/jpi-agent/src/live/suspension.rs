//! Suspends the program's threads. The JVM's own go on, so that clients can still attach and SIGTERM still works.

use std::sync::mpsc::{self, Sender};
use std::thread::JoinHandle;

use parking_lot::Mutex;

use crate::jvm::{self, Jni};
use crate::kernel::{self, muting};
use crate::say;

/// Carriers stop with the virtual threads that they run.
const SPARED_GROUPS: [&str; 2] = ["system", "CarrierThreads"];

/// A thread that resumes the others once the sender is dropped. It joins the JVM beforehand, since joining takes Java
/// locks that a suspended thread may hold.
struct Waker {
    hold: Sender<()>,
    thread: JoinHandle<()>,
}

static WAKER: Mutex<Option<Waker>> = Mutex::new(None);

pub fn is_suspended() -> bool {
    WAKER.lock().is_some()
}

/// Suspends all but the calling thread, and those that have started since an earlier call.
pub fn suspend(jni: Jni<'_>) -> Result<(), String> {
    let mut waker = WAKER.lock();
    if waker.is_none() {
        jvm::hold_right_to_suspend(true).map_err(|_| "another agent, such as a debugger, has the right to suspend")?;
        *waker = Some(Waker::start().ok_or("no thread could be started to resume the others")?);
    }
    let suspend_others = |jni: Jni<'_>| {
        let (mut threads, own_id) = (jni.all_threads()?, jni.thread_id(jni.current_thread()?)?);
        threads.retain(|&thread| {
            let is_spared = |names: jvm::ThreadNames| names.name == "jpi" || SPARED_GROUPS.contains(&&*names.group);
            jni.thread_id(thread).is_ok_and(|id| id != own_id && !jvm::is_own_thread(id))
                && !jni.thread_names(thread).is_ok_and(is_spared)
        });
        jni.suspend(&threads)
    };
    // A thread that was suspended in one of the kernel's commands would keep out all others.
    kernel::between_commands(|| jni.with_frame(16, suspend_others)).flatten().map_err(|error| error.to_string())
}

pub fn resume() {
    let mut waker = WAKER.lock();
    if let Some(Waker { hold, thread }) = waker.take() {
        drop(hold);
        let _ = thread.join();
    }
}

impl Waker {
    fn start() -> Option<Waker> {
        let ((hold, held), (ready, is_ready)) = (mpsc::channel(), mpsc::channel());
        let wait_and_resume = move |jni: Jni<'_>| {
            let _ = (ready.send(()), held.recv());
            jni.resume_all().and_then(|()| jvm::hold_right_to_suspend(false))
        };
        let thread = std::thread::Builder::new().name("jpi-waker".into()).spawn(|| {
            muting::mute_for_good();
            if let Err(error) = jvm::with_attached_thread(c"jpi", wait_and_resume).flatten() {
                say(format_args!("cannot resume the threads: {error}"));
            }
        });
        is_ready.recv().ok().and(thread.ok()).map(|thread| Waker { hold, thread })
    }
}
