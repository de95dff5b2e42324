import org.eclipse.hyades.collection.profiler.Profiler;
import org.eclipse.hyades.collection.profiler.ProfilerNotAvailableException;

/** Leaf is profiled 10 times on main alone, then 200 times on another thread. Three parcels are made, and one stays. */
public class Older {
    static class Parcel {}

    static Object kept;

    static int leaf(int i) {
        return Integer.toString(i).length();
    }

    static void work(int calls) {
        for (int i = 0; i < calls; i++) {
            leaf(i);
        }
    }

    static void workElsewhere(int calls) throws InterruptedException {
        Thread worker = new Thread(() -> work(calls));
        worker.start();
        worker.join();
    }

    static void pack() {
        for (int i = 0; i < 3; i++) {
            kept = new Parcel();
        }
    }

    public static void main(String[] arguments) throws Exception {
        Profiler profiler;
        try {
            profiler = Profiler.getProfiler();
        } catch (ProfilerNotAvailableException absent) {
            System.out.println(absent.getMessage());
            return;
        }
        profiler.setMode(Profiler.PROFILER_EXECUTION_ONLY);
        work(3000);
        profiler.startProfiling(true);
        work(10);
        workElsewhere(3000);
        int sent = Profiler.emitXMLFragment("x<older/>x".getBytes("UTF-8"), 1, 8);
        int refused = Profiler.emitXMLFragment(new byte[2], 1, 8);
        profiler.stopProfiling();
        work(3000);
        profiler.setMode(Integer.parseInt(arguments[0]));
        profiler.startProfiling(false, 2);
        workElsewhere(200);
        profiler.markHeap();
        pack();
        profiler.analyzeHeap("packed");
        profiler.disableGC();
        profiler.enableGC();
        profiler.runGC();
        boolean areClocksRight = Math.abs(Profiler.getCurrentTime() - System.currentTimeMillis() / 1e3) < 60
                && Profiler.getCurrentThreadCpuTime() > 0;
        System.out.println(sent + " " + refused + " " + profiler.isProfiling() + " " + areClocksRight);
        profiler.stopProfiling();
        profiler.release();
    }
}
