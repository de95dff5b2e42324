import org.eclipse.tptp.platform.jvmti.runtime.profiler.Profiler;

/** Calls that a start, a pause, an overflow or the end cuts through. The argument names which. */
public class Spans {
    static final Profiler PROFILER = Profiler.getProfiler();
    static volatile Object latest;
    static volatile boolean isOver;

    static void ruled(Runnable work) {
        latest = new byte[100];
        work.run();
    }

    static void nothing() {}

    static void litter() {
        while (!isOver) {
            ruled(Spans::nothing);
            latest = new byte[2_000_000];
        }
    }

    static void overflow(Runnable work) {
        try {
            overflow(work);
        } catch (StackOverflowError full) {
            ruled(work);
        }
    }

    static void ruled() {
        try {
            ruled();
        } catch (StackOverflowError full) {
            if (latest == null) throw full;
        }
    }

    static void descend(int levels) {
        if (levels == 0) PROFILER.startProfiling();
        else descend(levels - 1);
    }

    static void pauseAndResume() {
        PROFILER.pauseProfiling();
        PROFILER.resumeProfiling();
    }

    public static void main(String[] arguments) throws Exception {
        ruled(Spans::nothing);
        if (arguments[0].equals("virtual")) {
            ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, new Thread())).join();
        }
        if (arguments[0].equals("deep")) ruled(() -> descend(2000));
        else PROFILER.startProfiling();
        switch (arguments[0]) {
            case "pauses":
                Thread litterer = new Thread(Spans::litter);
                litterer.start();
                for (int i = 0; i < 100; i++) pauseAndResume();
                isOver = true;
                litterer.join();
                break;
            case "pause":
                ruled(PROFILER::pauseProfiling);
                break;
            case "overflow":
                for (int i = 0; i < 30; i++) overflow(Spans::nothing);
                for (int i = 0; i < 300; i++) ruled();
                latest = new byte[2_000_000];
                ruled(() -> System.exit(0));
                break;
            default:
                ruled(() -> ruled(() -> System.exit(0)));
        }
    }
}
