import java.util.concurrent.CountDownLatch;

/** Threads that fill many buffers. Two never end, and the program exits from inside a call. */
public class Crowd implements Runnable {
    private static final CountDownLatch DONE = new CountDownLatch(4);
    static Object kept;

    static int fib(int n) {
        return n < 2 ? n : fib(n - 1) + fib(n - 2);
    }

    static void make() {
        for (int i = 0; i < 50_000; i++) {
            kept = new long[6];
        }
    }

    @Override
    public void run() {
        fib(25);
        make();
        DONE.countDown();
        while (Thread.currentThread().isDaemon()) {
            java.util.concurrent.locks.LockSupport.park();
        }
    }

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < 4; i++) {
            Thread thread = new Thread(new Crowd(), "worker " + i);
            thread.setDaemon(i < 2);
            thread.start();
        }
        DONE.await();
        if (args.length > 0) {
            Thread[] threads = new Thread[2000];
            for (int i = 0; i < threads.length; i++) {
                Runnable work = () -> {
                    fib(5);
                    Thread.yield();
                    fib(5);
                };
                threads[i] = (Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, work);
            }
            for (Thread thread : threads) {
                thread.join();
            }
        }
        System.exit(0);
    }
}
