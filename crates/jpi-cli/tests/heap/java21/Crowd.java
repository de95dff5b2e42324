import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executors;

/** Virtual threads that allocate on both sides of a yield, some pinned, and all alive at once. */
public class Crowd {
    static final Object LOCK = new Object();
    static volatile Object sink;

    record Before(int id) {}

    record After(int id) {}

    static void visit(int id, CountDownLatch arrived) throws InterruptedException {
        sink = new Before(id);
        if (id < 4) {
            synchronized (LOCK) {
                Thread.sleep(1);
            }
        }
        arrived.countDown();
        arrived.await();
        sink = new After(id);
    }

    static void concatenate(int id) {
        sink = "a" + id + '\u20ac';
    }

    public static void main(String[] arguments) {
        int count = Integer.parseInt(arguments[0]);
        CountDownLatch arrived = new CountDownLatch(count);
        try (var executor = Executors.newVirtualThreadPerTaskExecutor()) {
            for (int i = 0; i < count; i++) {
                int id = i;
                concatenate(id);
                executor.submit(() -> {
                    visit(id, arrived);
                    return null;
                });
            }
        }
    }
}
