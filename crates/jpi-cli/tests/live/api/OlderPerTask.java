import org.eclipse.hyades.collection.profiler.Profiler;

/** Asks for the calls of one thread after another, among others of the same name. */
public class OlderPerTask {
    public static void main(String[] arguments) throws Exception {
        Profiler profiler = Profiler.getProfiler();
        profiler.setMode(Profiler.PROFILER_EXECUTION_ONLY);
        for (int i = 0; i < 120; i++) {
            Thread task = new Thread(() -> {
                profiler.startProfiling(true);
                Older.work(1);
                try {
                    Older.workElsewhere(1000);
                } catch (InterruptedException never) {
                    throw new AssertionError(never);
                }
                profiler.stopProfiling();
            });
            task.start();
            task.join();
        }
    }
}
