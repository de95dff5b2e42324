//! What a thread waits for, and who has it.

use jni::{JValue, jni_sig, jni_str};
use jvmti_bindings::sys::jni::{jfieldID, jmethodID, jvalue};
use jvmti_bindings::sys::jvmti as sys;

use super::tool::tool;
use super::{Class, Global, Jni, Object, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ThreadState {
    Running,
    Blocked,
    Waiting,
    Parked { is_timed: bool },
    Sleeping,
}

impl ThreadState {
    pub(super) fn of(bits: i32) -> ThreadState {
        let is = |state| bits & state != 0;
        match () {
            () if is(sys::JVMTI_THREAD_STATE_BLOCKED_ON_MONITOR_ENTER) => ThreadState::Blocked,
            () if is(sys::JVMTI_THREAD_STATE_IN_OBJECT_WAIT) => ThreadState::Waiting,
            () if is(sys::JVMTI_THREAD_STATE_SLEEPING) => ThreadState::Sleeping,
            () if is(sys::JVMTI_THREAD_STATE_PARKED) => {
                ThreadState::Parked { is_timed: is(sys::JVMTI_THREAD_STATE_WAITING_WITH_TIMEOUT) }
            }
            () => ThreadState::Running,
        }
    }
}

/// Members of the JDK's classes, which are never unloaded.
pub struct Locks {
    thread_class: Global,
    class_class: Global,
    ownable_class: Global,
    park_blocker: usize,
    exclusive_owner: usize,
    holds_lock: usize,
}

impl Locks {
    pub fn new(jni: Jni<'_>) -> Result<Locks> {
        jni.with_env(|env| {
            let thread = env.find_class(jni_str!("java/lang/Thread"))?;
            let class = env.find_class(jni_str!("java/lang/Class"))?;
            let ownable = env.find_class(jni_str!("java/util/concurrent/locks/AbstractOwnableSynchronizer"))?;
            let blocker = env.get_field_id(&thread, jni_str!("parkBlocker"), jni_sig!("Ljava/lang/Object;"))?;
            let owner = env.get_field_id(&ownable, jni_str!("exclusiveOwnerThread"), jni_sig!("Ljava/lang/Thread;"))?;
            let holds = env.get_static_method_id(&thread, jni_str!("holdsLock"), jni_sig!("(Ljava/lang/Object;)Z"))?;
            Ok(Locks {
                thread_class: Global(env.new_global_ref(thread)?.into_raw().cast()),
                class_class: Global(env.new_global_ref(class)?.into_raw().cast()),
                ownable_class: Global(env.new_global_ref(ownable)?.into_raw().cast()),
                park_blocker: blocker.into_raw() as usize,
                exclusive_owner: owner.into_raw() as usize,
                holds_lock: holds.into_raw() as usize,
            })
        })
    }

    fn is_instance(jni: Jni<'_>, object: Object<'_>, class: &Global) -> bool {
        // SAFETY: the environment is this thread's, and the second reference is a class.
        unsafe { ((**jni.env).IsInstanceOf)(jni.env, object.raw, class.get().raw) != 0 }
    }

    fn field<'a>(jni: Jni<'a>, object: Object<'_>, class: &Global, field: usize) -> Option<Object<'a>> {
        Locks::is_instance(jni, object, class).then_some(())?;
        // SAFETY: the field is a reference in `class`, and the object is of that class.
        unsafe { Object::new(((**jni.env).GetObjectField)(jni.env, object.raw, field as jfieldID)) }
    }

    pub fn park_blocker<'a>(&self, jni: Jni<'a>, thread: Object<'_>) -> Option<Object<'a>> {
        Locks::field(jni, thread, &self.thread_class, self.park_blocker)
    }

    /// The thread that holds a `java.util.concurrent` lock for itself.
    pub fn lock_owner<'a>(&self, jni: Jni<'a>, blocker: Object<'_>) -> Option<Object<'a>> {
        Locks::field(jni, blocker, &self.ownable_class, self.exclusive_owner)
    }

    pub fn as_class<'a>(&self, jni: Jni<'_>, object: Object<'a>) -> Option<Class<'a>> {
        Locks::is_instance(jni, object, &self.class_class).then_some(Class(object))
    }

    /// Whether the calling thread holds the monitor.
    pub fn is_held(&self, jni: Jni<'_>, monitor: Object<'_>) -> bool {
        let (env, class, argument) = (jni.env, self.thread_class.get().raw, jvalue { l: monitor.raw });
        // SAFETY: the method is a static one of that class, from an object to a boolean. Only a full stack makes it throw.
        unsafe {
            let is_held = ((**env).CallStaticBooleanMethodA)(env, class, self.holds_lock as jmethodID, &argument);
            if ((**env).ExceptionCheck)(env) != 0 {
                ((**env).ExceptionClear)(env);
            }
            is_held != 0
        }
    }
}

impl<'local> Jni<'local> {
    pub fn thread_state(self, thread: Object<'_>) -> ThreadState {
        // SAFETY: the reference is valid, and JVMTI checks that it is a thread.
        ThreadState::of(unsafe { tool().get_thread_state(thread.raw) }.unwrap_or(0))
    }

    /// The `Thread.tid` of a monitor's owner. Asking stops the world. From JDK 23 on, a virtual owner is not told.
    pub fn monitor_owner(self, monitor: Object<'_>) -> Option<i64> {
        // SAFETY: the reference is valid, and the answer's owner is a new one or null.
        let owner = self.with_frame(16, |jni| unsafe {
            let usage = tool().get_object_monitor_usage(monitor.raw).ok()?;
            let _ = jni.locals([usage.waiters, usage.notify_waiters].concat());
            jni.thread_id(Object::new(usage.owner)?).ok()
        });
        owner.ok()?
    }

    /// Empty unless the agent was loaded with a JVM of release 23 or later.
    pub fn owned_monitors(self, thread: Object<'_>) -> Vec<Object<'local>> {
        // SAFETY: the reference is valid, and JVMTI checks that it is a thread.
        let monitors = unsafe { tool().get_owned_monitor_info(thread.raw) }.unwrap_or_default();
        self.locals(monitors).map_or(Vec::new(), Iterator::collect)
    }

    /// The class of the monitor that a platform thread is blocked on, and its owner's `Thread.tid`. This loads
    /// `java.lang.management`, which alone can tell it of a thread that was blocked before the agent came.
    pub fn ask_management_for_lock(self, thread_id: i64) -> Result<(String, i64)> {
        self.with_env(|env| {
            env.with_local_frame(8, |env| {
                let factory = env.find_class(jni_str!("java/lang/management/ManagementFactory"))?;
                let signature = jni_sig!("()Ljava/lang/management/ThreadMXBean;");
                let bean = env.call_static_method(&factory, jni_str!("getThreadMXBean"), signature, &[])?.l()?;
                let signature = jni_sig!("(J)Ljava/lang/management/ThreadInfo;");
                let info =
                    env.call_method(&bean, jni_str!("getThreadInfo"), signature, &[JValue::Long(thread_id)])?.l()?;
                let owner = env.call_method(&info, jni_str!("getLockOwnerId"), jni_sig!("()J"), &[])?.j()?;
                let name =
                    env.call_method(&info, jni_str!("getLockName"), jni_sig!("()Ljava/lang/String;"), &[])?.l()?;
                let name = env.cast_local::<jni::objects::JString>(name)?.try_to_string(env)?;
                Ok((name.split('@').next().unwrap_or_default().to_owned(), owner))
            })
        })
    }
}
