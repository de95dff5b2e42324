import java.util.concurrent.*;

/** Virtual threads that park in mid-call and move between carriers: all alive at once, then one after another. */
public class Virtuals {
    static void leaf() { Thread.onSpinWait(); }

    static void park(CountDownLatch together) throws InterruptedException {
        together.countDown();
        together.await();
        Thread.yield();
    }

    static void even(CountDownLatch together) throws InterruptedException {
        park(together);
        leaf();
    }

    static void odd(CountDownLatch together) throws InterruptedException {
        park(together);
        leaf();
        leaf();
    }

    public static void main(String[] args) throws Exception {
        int atOnce = Integer.parseInt(args[0]), waves = Integer.parseInt(args[1]);
        for (int wave = 0; wave < waves; wave++) {
            CountDownLatch together = new CountDownLatch(atOnce);
            try (ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor()) {
                for (int i = 0; i < atOnce / 2; i++) {
                    threads.submit(() -> { even(together); return null; });
                    threads.submit(() -> { odd(together); return null; });
                }
            }
        }
        System.out.println("expect Virtuals.even Virtuals.leaf " + atOnce / 2 * waves);
        System.out.println("expect Virtuals.odd Virtuals.leaf " + atOnce * waves);
        System.out.println("expect Virtuals.park " + atOnce * waves);
    }
}
