import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;

/** The thread profiler's worst case: two threads that do nothing but wake each other. */
public class Handoff {
    static long round() throws Exception {
        BlockingQueue<Integer> queue = new ArrayBlockingQueue<>(1);
        Thread producer = new Thread(() -> {
            try {
                for (int i = 0; i < 5000; i++) queue.put(i);
            } catch (InterruptedException unexpected) {
                throw new AssertionError(unexpected);
            }
        });
        producer.start();
        long sum = 0;
        for (int i = 0; i < 5000; i++) sum += queue.take();
        producer.join();
        return sum;
    }

    public static void main(String[] args) throws Exception {
        Rounds.run(args, 20, Handoff::round);
    }
}
