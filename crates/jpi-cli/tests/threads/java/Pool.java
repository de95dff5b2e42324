import java.util.concurrent.locks.LockSupport;

/** Many threads that idle in spells of about 12 ms. */
public class Pool {
    public static void main(String[] args) throws Exception {
        Object lock = new Object();
        Thread[] threads = new Thread[100];
        for (int i = 0; i < threads.length; i++) {
            threads[i] = new Thread(() -> {
                for (int spell = 0; spell < 100; spell++) LockSupport.parkNanos(lock, 12_000_000);
            });
            threads[i].start();
        }
        for (Thread thread : threads) thread.join();
    }
}
