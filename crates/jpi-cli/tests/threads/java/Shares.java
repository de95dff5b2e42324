import java.lang.management.ManagementFactory;

/** Spends known CPU time in two inlined loops with no safepoint, and wall-clock time in a sleep. */
public class Shares {
    static long state = 1;

    static long heavy(long x) {
        for (int i = 0; i < 3000; i++) x = x * 6364136223846793005L + (x >>> 7);
        return x;
    }

    static long light(long x) {
        for (int i = 0; i < 1000; i++) x = x * 6364136223846793005L + (x >>> 7);
        return x;
    }

    static void work() {
        for (int i = 0; i < 100; i++) state = light(heavy(state));
    }

    static void rest() {
        long start = System.nanoTime();
        try {
            Thread.sleep(1000);
        } catch (InterruptedException unexpected) {
            throw new AssertionError(unexpected);
        }
        System.out.println("rest=" + (System.nanoTime() - start));
    }

    public static void main(String[] args) throws Exception {
        Thread resting = new Thread(Shares::rest, "resting");
        resting.start();
        java.lang.management.ThreadMXBean clock = ManagementFactory.getThreadMXBean();
        long start = clock.getCurrentThreadCpuTime();
        while (clock.getCurrentThreadCpuTime() - start < 1500000000L) work();
        System.out.println("work=" + (clock.getCurrentThreadCpuTime() - start));
        resting.join();
    }
}
