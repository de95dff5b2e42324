package jpi;

/**
 * What the thread profiler's hooks call: what JVMTI has no event for. The agent defines this class as
 * {@code java.lang.JpiThreadProbes}; {@code jvm/thread_hooks.rs} reads the codes.
 */
public final class ThreadProbes {
    static {
        link();
    }

    private ThreadProbes() {}

    /** 0 is for ever. */
    public static void park(long nanos) {
        report(Thread.currentThread(), 0, null, nanos);
    }

    public static void parkUntil(long millis) {
        park(Math.max(1, Math.min(millis - System.currentTimeMillis(), Long.MAX_VALUE / 1000000) * 1000000));
    }

    public static void parked() {
        report(Thread.currentThread(), 1, null, 0);
    }

    public static void sleep() {
        report(Thread.currentThread(), 2, null, 0);
    }

    public static void slept() {
        report(Thread.currentThread(), 3, null, 0);
    }

    public static void pinned() {
        report(Thread.currentThread(), 4, null, 0);
    }

    public static void notified(Object monitor) {
        report(Thread.currentThread(), 5, monitor, 0);
    }

    public static void notifiedAll(Object monitor) {
        report(Thread.currentThread(), 5, monitor, 1);
    }

    public static void start(Object thread) {
        report(Thread.currentThread(), 6, thread, 0);
    }

    public static void interrupt(Object thread) {
        report(Thread.currentThread(), 7, thread, 0);
    }

    private static native void report(Thread current, int code, Object subject, long value);

    private static native void link();
}
