import java.util.concurrent.*;
import java.util.concurrent.locks.LockSupport;

/** More virtual threads than there are trees, which make hot calls between every way of leaving a carrier. */
public class Turns {
    static final int THREADS = 2500, STRETCHES = 8, CALLS = 3000;
    static final Object[] LOCKS = {new Object(), new Object()};
    static volatile long result;

    static long leaf(long x) { return x + 1; }

    static long left(long x) { return leaf(x) * 3; }

    static long right(long x) { return leaf(leaf(x)); }

    static void work() {
        long x = 0;
        for (int i = 0; i < CALLS; i++) x = right(left(x));
        result = x;
    }

    static void leave(int way, Object lock) throws InterruptedException {
        switch (way % 4) {
            case 0 -> Thread.yield();
            case 1 -> LockSupport.parkNanos(1000);
            // From JDK 24 on, the JVM itself unmounts a thread that waits for a monitor, or on it.
            case 2 -> { synchronized (lock) { Thread.yield(); } }
            default -> { synchronized (lock) { if (way % 64 == 3) lock.wait(1); } }
        }
    }

    static Void task(CountDownLatch together, int id) throws InterruptedException {
        together.countDown();
        together.await();
        for (int stretch = 0; stretch < STRETCHES; stretch++) {
            work();
            leave(id + stretch, LOCKS[id % 2]);
        }
        return null;
    }

    public static void main(String[] args) {
        CountDownLatch together = new CountDownLatch(THREADS);
        try (ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor()) {
            for (int i = 0; i < THREADS; i++) {
                int id = i;
                threads.submit(() -> task(together, id));
            }
        }
        long calls = (long) THREADS * STRETCHES * CALLS;
        System.out.println("expect Turns.work Turns.left " + calls);
        System.out.println("expect Turns.left Turns.leaf " + calls);
        System.out.println("expect Turns.right Turns.leaf " + 2 * calls);
    }
}
