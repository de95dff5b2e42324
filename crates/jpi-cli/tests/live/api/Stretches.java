import static org.eclipse.tptp.platform.jvmti.runtime.profiler.Profiler.*;

import java.util.Arrays;
import org.eclipse.tptp.platform.jvmti.runtime.profiler.Answer;
import org.eclipse.tptp.platform.jvmti.runtime.profiler.LiveProfile;
import org.eclipse.tptp.platform.jvmti.runtime.profiler.Profiler;
import org.eclipse.tptp.platform.jvmti.runtime.profiler.Query;

/** Each method is a scenario, which the first argument names. */
public class Stretches {
    static Profiler profiler;
    static volatile boolean isOver;
    static volatile long spins;

    static int leaf(int i) {
        return Integer.toString(i).length();
    }

    static int work(int calls) {
        int sum = 0;
        for (int i = 0; i < calls; i++) {
            sum += leaf(i);
        }
        return sum;
    }

    static void around(Runnable command) {
        work(1);
        command.run();
        work(1);
    }

    static void check(boolean claim, Object what) {
        if (!claim) {
            throw new AssertionError(what);
        }
    }

    static void refuses(Runnable command, String why) {
        try {
            command.run();
        } catch (IllegalArgumentException | IllegalStateException refusal) {
            check(refusal.getMessage().contains(why), refusal);
            return;
        }
        throw new AssertionError(why);
    }

    /** Leaf is profiled 1,000 + 1 + 1 + 1 + 200 times. */
    static void parts(String mode, String binary) {
        profiler.setMode(mode.equals("flow") ? PROFILER_EXECUTION_CG : PROFILER_EXECUTION_AGG);
        profiler.setOption(PROFILER_BINARY_OUTPUT, binary);
        work(7);
        check(emitXMLFragment("<early/>") == 1, "before the start");
        profiler.startProfiling();
        profiler.startProfiling();
        work(1000);
        check(emitXMLFragment("<phase name='gr\u00fcn &amp; blau'/>") == 0, "sent");
        for (String bad : new String[] {"<a>", "</TRACE>", "<a b=c/>", "<a>&nbsp;</a>", "<a>\0</a>", "", null}) {
            check(emitXMLFragment(bad) == 2, bad);
        }
        around(profiler::pauseProfiling);
        check(emitXMLFragment("<paused/>") == 1, "in a pause");
        work(5000);
        around(profiler::resumeProfiling);
        around(profiler::stopProfiling);
        profiler.stopProfiling();
        work(5000);
        profiler.setFilter(new String[] {"Stretches leaf INCLUDE", "* * EXCLUDE"});
        profiler.startProfiling();
        work(200);
        profiler.setFilter(new String[] {"Stretches leaf EXCLUDE", "Stretches * INCLUDE", "* * EXCLUDE"});
        work(5000);
        profiler.stopProfiling();
    }

    static void mistakes() {
        refuses(() -> profiler.setMode(0), "no mode 0");
        refuses(() -> profiler.setFilter(new String[] {"* * EXCLUDE", "Stretches"}), "line 2");
        refuses(() -> profiler.setFilter(new String[] {null}), "null");
        refuses(() -> profiler.setOption(PROFILER_CG_EXECDETAILS, "maybe"), "true, false, on or off");
        refuses(() -> profiler.setOption("COLOUR", "on"), "no option COLOUR");
        refuses(() -> LiveProfile.query(Query.by(Query.By.TYPE)), "not being profiled");
        profiler.startProfiling();
        refuses(() -> profiler.setOption(PROFILER_BINARY_OUTPUT, "ON"), "has begun");
        work(3);
        java.lang.ref.WeakReference<Object> garbage = new java.lang.ref.WeakReference<>(new Object());
        profiler.enableGC();
        profiler.disableGC();
        profiler.disableGC();
        profiler.enableGC();
        profiler.runGC();
        refuses(LiveProfile::runGC, "disabled");
        refuses(LiveProfile::suspend, "disabled");
        check(garbage.get() != null, "collected while disabled");
        profiler.enableGC();
        profiler.runGC();
        check(garbage.get() == null, "not collected");
    }

    static class Parcel {}

    static Object kept;

    static void pack(int parcels) {
        for (int i = 0; i < parcels; i++) {
            kept = new Parcel();
        }
    }

    static long parcels(String statistic) {
        return LiveProfile.query(Query.by(Query.By.TYPE)).get(statistic, "Stretches$Parcel");
    }

    /** Of 100 parcels that are counted, the last dies in a pause. */
    static void objects() {
        profiler.setMode(PROFILER_HEAP_ALLOCSITE | PROFILER_THREAD);
        profiler.startProfiling();
        profiler.disableGC();
        pack(100);
        System.gc();
        check(parcels("live-objects") == 100, "freed while collection is disabled");
        profiler.enableGC();
        profiler.runGC();
        check(parcels("live-objects") == 1, parcels("live-objects"));
        String pack = "Stretches.pack(int)";
        Answer stacks = LiveProfile.query(Query.by(Query.By.STACK));
        String main = "Stretches.main(String[])";
        check(stacks.get("objects", main, "Stretches.objects()", pack, "Stretches$Parcel") == 100, "by stack");
        String row = Answer.Row.class.getName();
        check(LiveProfile.query(Query.by(Query.By.TYPE)).get("objects", row) == 0, "answers are in the profile");
        // Loading the class of the parcels allocates too.
        check(LiveProfile.query(Query.by(Query.By.METHOD)).get("objects", pack) >= 100, "by method");
        profiler.pauseProfiling();
        pack(5);
        profiler.resumeProfiling();
        profiler.runGC();
        check(parcels("objects") == 100 && parcels("live-objects") == 0, "after a pause");
        profiler.setMode(PROFILER_HEAP_STAT);
        pack(2);
        profiler.stopProfiling();
        check(parcels("objects") == 102, parcels("objects"));
    }

    static void queries() throws InterruptedException {
        profiler.startProfiling();
        String leaf = "Stretches.leaf(int)";
        Query changes = Query.by(Query.By.METHOD).statistic("calls").changes().above(10);
        long[] seen = new long[3];
        for (int round = 0; round < 3; round++) {
            work(6);
            seen[round] = LiveProfile.query(changes).get("calls", leaf);
        }
        check(Arrays.equals(seen, new long[] {0, 12, 0}), Arrays.toString(seen));
        Answer stacks = LiveProfile.query(Query.by(Query.By.STACK).perThread().statistic("calls").limit(1));
        check(stacks.getRows().size() == 1 && stacks.get("calls", "main", "Stretches.work(int)", leaf) == 18, "stacks");
        check(LiveProfile.report().contains("\"leaf\""), "report");
        LiveProfile.reset();
        work(2);
        profiler.stopProfiling();
        check(LiveProfile.query(Query.by(Query.By.TYPE)).get("calls", "Stretches") == 3, "after a reset and a stop");

        Thread spinner = new Thread(Stretches::spin);
        spinner.start();
        LiveProfile.suspend();
        long before = spins;
        Thread.sleep(100);
        check(spins == before, "it spins while suspended");
        LiveProfile.resume();
        while (spins == before) {
            Thread.yield();
        }
        LiveProfile.holdAtShutdown(false);
        LiveProfile.exit(0);
    }

    /** Counted is profiled once a cycle, while another thread checks its own results. */
    static void cycles(int cycles) throws InterruptedException {
        Thread load = new Thread(() -> {
            while (!isOver) {
                check(work(100) == 190, "a wrong result");
            }
        });
        load.setUncaughtExceptionHandler((thread, error) -> Runtime.getRuntime().halt(9));
        load.start();
        profiler.setFilter(new String[] {"Stretches$Unknown value EXCLUDE", "Stretches* * INCLUDE", "* * EXCLUDE"});
        for (int cycle = 0; cycle < cycles; cycle++) {
            profiler.setMode(cycle % 8 == 7 ? PROFILER_EXECUTION_CG : PROFILER_EXECUTION_AGG);
            profiler.startProfiling();
            counted();
            profiler.stopProfiling();
            counted();
        }
        isOver = true;
        load.join();
    }

    /** Puts a NaN in the constant pool, which the JVM copies at each rewrite. It must not multiply until the pool is full. */
    static double unknown = Double.NaN;
    static Class<?> withNoProbes = Unknown.class;

    /** The filters leave out its one method, so it is retransformed and does not change. */
    interface Unknown {
        static float value() {
            return Float.NaN;
        }
    }

    static void counted() {
        work(1);
    }

    /** Another thread calls leaf all through a pause, in which the settings change. */
    static void pause() throws InterruptedException {
        profiler.startProfiling();
        profiler.pauseProfiling();
        Thread load = new Thread(() -> {
            while (!isOver) {
                spins += leaf(1);
            }
        });
        load.start();
        for (int i = 0; i < 100; i++) {
            profiler.setMode(i % 2 == 0 ? PROFILER_EXECUTION_CG : PROFILER_EXECUTION_AGG);
        }
        isOver = true;
        load.join();
        profiler.setFilter(new String[] {"Stretches leaf INCLUDE", "* * EXCLUDE"});
        profiler.resumeProfiling();
        work(3);
        check(LiveProfile.query(Query.by(Query.By.METHOD)).get("calls", "Stretches.work(int)") == 0, "the new filter");
    }

    /** Every profiler, where the program may do next to nothing. */
    @SuppressWarnings("removal")
    static void guarded() {
        check(System.getSecurityManager() != null, "no security manager");
        profiler.setMode(PROFILER_EXECUTION_AGG | PROFILER_HEAP_ALLOCSITE | PROFILER_THREAD);
        profiler.startProfiling();
        work(300);
        pack(3);
        check(parcels("objects") == 3, parcels("objects"));
        profiler.stopProfiling();
    }

    static void spin() {
        while (!isOver) {
            spins++;
        }
    }

    static void loop() {
        Thread spinner = new Thread(Stretches::spin);
        spinner.start();
        while (spins == 0) {
            Thread.yield();
        }
        profiler.startProfiling();
        profiler.stopProfiling();
        isOver = true;
    }

    public static void main(String[] arguments) throws Exception {
        if (arguments[0].equals("absent")) {
            refuses(Profiler::getProfiler, arguments[1]);
            check(emitXMLFragment("<a/>") == 2, "with no application mode");
            return;
        }
        profiler = Profiler.getProfiler();
        switch (arguments[0]) {
            case "parts":
                parts(arguments[1], arguments[2]);
                break;
            case "mistakes":
                mistakes();
                break;
            case "guarded":
                guarded();
                break;
            case "loop":
                loop();
                break;
            case "pause":
                pause();
                break;
            case "objects":
                objects();
                break;
            case "queries":
                queries();
                break;
            default:
                cycles(Integer.parseInt(arguments[1]));
        }
    }
}
