import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Semaphore;

/** Runs as many sleeping virtual threads as it is told, a thousand at a time, and one that sleeps while pinned. */
public class Virtual {
    /** A class initializer pins on every release. */
    static final class Pinning {
        static {
            nap(100);
        }

        static void load() {}
    }

    static void nap(long millis) {
        try {
            Thread.sleep(millis);
        } catch (InterruptedException unexpected) {
            throw new AssertionError(unexpected);
        }
    }

    static void run(int threads) {
        Semaphore room = new Semaphore(1000);
        for (int i = 0; i < threads; i++) {
            room.acquireUninterruptibly();
            Thread.startVirtualThread(() -> {
                nap(1);
                room.release();
            });
        }
        room.acquireUninterruptibly(1000);
    }

    static String residentKilobytes() throws Exception {
        return Files.readString(Path.of("/proc/self/status")).replaceAll("(?s).*VmRSS:\\s*(\\d+).*", "$1");
    }

    static void cross(Object first, Object second, CountDownLatch both) {
        synchronized (first) {
            both.countDown();
            while (both.getCount() > 0) nap(1);
            synchronized (second) {
                throw new AssertionError();
            }
        }
    }

    public static void main(String[] args) throws Exception {
        if (args[0].equals("deadlock")) {
            Object a = new Object();
            Object b = new Object();
            CountDownLatch both = new CountDownLatch(2);
            Thread.ofVirtual().name("left").start(() -> cross(a, b, both));
            Thread.ofVirtual().name("right").start(() -> cross(b, a, both)).join();
        }
        Thread.startVirtualThread(() -> Pinning.load()).join();
        int half = Integer.parseInt(args[0]) / 2;
        run(half);
        System.out.println("half_kb=" + residentKilobytes());
        run(half);
        System.out.println("end_kb=" + residentKilobytes());
    }
}
