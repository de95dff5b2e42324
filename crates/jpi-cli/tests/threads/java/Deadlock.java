import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReentrantLock;

/** Never ends: one thread has a monitor and wants a lock, the other the reverse. Two more only seem deadlocked. */
public class Deadlock {
    static final class Fork {}

    interface Work {
        void run() throws Exception;
    }

    static void start(String name, Work work) {
        new Thread(() -> {
            try {
                work.run();
            } catch (Exception unexpected) {
                throw new AssertionError(unexpected);
            }
        }, name).start();
    }

    static void meet(CountDownLatch all) throws InterruptedException {
        all.countDown();
        all.await();
    }

    public static void main(String[] args) throws Exception {
        Fork fork = new Fork();
        ReentrantLock knife = new ReentrantLock();
        ReentrantLock[] pair = {new ReentrantLock(), new ReentrantLock()};
        CountDownLatch all = new CountDownLatch(4);
        for (int i = 0; i < 2; i++) {
            int own = i;
            start("patient", () -> {
                pair[own].lock();
                meet(all);
                pair[1 - own].tryLock(1, TimeUnit.HOURS);
            });
        }
        start("left", () -> {
            synchronized (fork) {
                meet(all);
                knife.lock();
            }
        });
        start("right", () -> {
            knife.lock();
            meet(all);
            synchronized (fork) {
                knife.unlock();
            }
        });
        all.await();
        Thread.sleep(300);
        System.out.println("stuck");
    }
}
