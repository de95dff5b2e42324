//! The one interface of all profilers, built in or not.

use crate::{Bridged, abi};

/// The handles through which a profiler sees the JVM. A plug-in's are [`Bridged`]: they cross the C ABI. The built-in
/// profilers are in the agent's own library, and hold JNI's references directly.
pub trait Access {
    /// Given at each stage of a session.
    type Vm<'a>: Copy;
    /// The thread that an event happened on, which is the calling one.
    type Here<'a>: Copy;
    type Object<'a>: Copy;
    type Class<'a>: Copy;
    /// What the kernel's probes recorded for a plug-in. A built-in profiler splices in probes of its own instead.
    type Batch<'a>: Copy;
    /// The events that do not cross the C ABI, such as compiled code.
    type Internal<'a>: Copy;

    fn interest_of(event: Self::Internal<'_>) -> Interest;
}

/// One kind of measurement. Events come from many threads at once; the other methods are called one at a time.
///
/// A session calls [`start`](Self::start), then any of the others, then [`stop`](Self::stop). Another may follow.
pub trait Profiler<A: Access = Bridged>: Send + Sync {
    /// The events that [`Self::on_event`] gets. Those that no profiler wants are never produced.
    fn interests(&self) -> &[Interest] {
        &[]
    }
    fn on_event(&self, _event: Event<'_, A>) {}
    /// Called once the probes are in.
    fn start(&self, _vm: A::Vm<'_>) {}
    /// Sends what is new since the last snapshot.
    fn snapshot(&self, _vm: A::Vm<'_>) {}
    /// Called about once a second, to send what waits in buffers.
    fn flush(&self) {}
    /// While paused, a profiler sends nothing.
    fn set_paused(&self, _vm: A::Vm<'_>, _paused: bool) {}
    /// A client's custom command that the agent does not know. Returns whether this profiler does.
    fn command(&self, _vm: A::Vm<'_>, _text: &str) -> bool {
        false
    }
    /// Sends the rest. Called before the probes come out.
    fn stop(&self, vm: A::Vm<'_>) {
        self.snapshot(vm);
    }
}

/// A group of events that a profiler can ask for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
#[non_exhaustive]
pub enum Interest {
    /// Entries and exits, in [`Event::Batch`].
    Calls = abi::JPI_CALLS,
    /// The time of each entry and exit. Reading the clock costs several times as much as the rest of a call's probes.
    CallTimes = abi::JPI_CALL_TIMES,
    /// The objects and arrays that included methods make with `new`, in [`Event::Batch`].
    Allocations = abi::JPI_ALLOCATIONS,
    ThreadStart = abi::JPI_THREAD_START,
    ThreadEnd = abi::JPI_THREAD_END,
    MonitorContendedEnter = abi::JPI_MONITOR_CONTENDED_ENTER,
    MonitorContendedEntered = abi::JPI_MONITOR_CONTENDED_ENTERED,
    MonitorWait = abi::JPI_MONITOR_WAIT,
    MonitorWaited = abi::JPI_MONITOR_WAITED,
    ClassLoad = abi::JPI_CLASS_LOAD,
    ClassPrepare = abi::JPI_CLASS_PREPARE,
    GcStart = abi::JPI_GC_START,
    GcFinish = abi::JPI_GC_FINISH,
    // The rest are for `Event::Internal`.
    #[doc(hidden)]
    ThreadHook = 1 << 27,
    #[doc(hidden)]
    CodeLoad = 1 << 28,
    #[doc(hidden)]
    CodeUnload = 1 << 29,
    #[doc(hidden)]
    Stub = 1 << 30,
    #[doc(hidden)]
    JniReference = 1 << 31,
}

impl Interest {
    /// Those that a plug-in can have.
    pub const ALL: [Interest; 13] = {
        use Interest::*;
        [
            Calls,
            CallTimes,
            Allocations,
            ThreadStart,
            ThreadEnd,
            MonitorContendedEnter,
            MonitorContendedEntered,
            MonitorWait,
            MonitorWaited,
            ClassLoad,
            ClassPrepare,
            GcStart,
            GcFinish,
        ]
    };

    /// As the C ABI gives a set of them.
    pub fn bits(interests: &[Interest]) -> u32 {
        interests.iter().fold(0, |bits, &interest| bits | interest as u32)
    }
}

pub enum Event<'a, A: Access = Bridged> {
    /// One thread's entries, exits and allocations, in order. It may be delivered on another thread.
    Batch(A::Batch<'a>),
    /// Of a platform thread.
    ThreadStart(A::Here<'a>),
    /// Of any thread.
    ThreadEnd(A::Here<'a>),
    MonitorContendedEnter(A::Here<'a>, A::Object<'a>),
    MonitorContendedEntered(A::Here<'a>),
    MonitorWait {
        here: A::Here<'a>,
        monitor: A::Object<'a>,
        timeout_ms: i64,
    },
    MonitorWaited {
        here: A::Here<'a>,
        timed_out: bool,
    },
    /// Older JVMs repeat it for each loader that asks for the class.
    ClassLoad(A::Here<'a>, A::Class<'a>),
    ClassPrepare(A::Here<'a>, A::Class<'a>),
    /// A plug-in hears of a collection's pause up to a second later. A built-in profiler hears while the world is
    /// stopped: it must call nothing in the JVM, and take no lock that is ever held across such a call.
    GcStart {
        time_ns: i64,
    },
    GcFinish {
        time_ns: i64,
    },
    /// Only for built-in profilers.
    Internal(A::Internal<'a>),
}

impl<A: Access> Clone for Event<'_, A> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A: Access> Copy for Event<'_, A> {}

impl<A: Access> Event<'_, A> {
    /// The interest that it answers. That of a batch is [`Interest::Calls`], whatever is in it.
    pub fn kind(&self) -> Interest {
        match self {
            Event::Batch(_) => Interest::Calls,
            Event::ThreadStart(_) => Interest::ThreadStart,
            Event::ThreadEnd(_) => Interest::ThreadEnd,
            Event::MonitorContendedEnter(..) => Interest::MonitorContendedEnter,
            Event::MonitorContendedEntered(_) => Interest::MonitorContendedEntered,
            Event::MonitorWait { .. } => Interest::MonitorWait,
            Event::MonitorWaited { .. } => Interest::MonitorWaited,
            Event::ClassLoad(..) => Interest::ClassLoad,
            Event::ClassPrepare(..) => Interest::ClassPrepare,
            Event::GcStart { .. } => Interest::GcStart,
            Event::GcFinish { .. } => Interest::GcFinish,
            Event::Internal(event) => A::interest_of(*event),
        }
    }
}
