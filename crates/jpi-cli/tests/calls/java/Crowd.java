import java.util.concurrent.CountDownLatch;

/** A thread for each task: waves of them that are alive together, and then one with another name. */
public class Crowd {
    static class Parcel {}

    static volatile Parcel latest;

    static void wrap() { latest = new Parcel(); }

    static void task(CountDownLatch together, int parcels) {
        together.countDown();
        try {
            together.await();
        } catch (InterruptedException never) {
            throw new AssertionError(never);
        }
        for (int i = 0; i < parcels; i++) wrap();
    }

    static void wave(String name, int first, int atOnce) throws InterruptedException {
        CountDownLatch together = new CountDownLatch(atOnce);
        Thread[] threads = new Thread[atOnce];
        for (int i = 0; i < atOnce; i++) {
            threads[i] = new Thread(() -> task(together, 50), name + (first + i));
            threads[i].start();
        }
        for (Thread thread : threads) thread.join();
    }

    public static void main(String[] args) throws Exception {
        int tasks = 0;
        // These leave as many idle trees as are kept.
        for (int wave = 0; wave < 2 && args.length > 1; wave++) wave(args[1], 0, 250);
        for (int wave = 0; wave < Integer.parseInt(args[0]); wave++) {
            // More than the profiler keeps trees for.
            int atOnce = wave == 30 ? 300 : 4;
            wave("task-", tasks, atOnce);
            tasks += atOnce;
        }
        wave("report-", 1, 1);
        System.out.println("expect Crowd.task " + (tasks + 1));
        System.out.println("expect Crowd.task Crowd.wrap " + 50 * (tasks + 1));
    }
}
