import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;

/** Many threads fight over a monitor and a queue, while short-lived ones come and go. */
public class Storm {
    static long total;

    static synchronized void add() {
        total++;
        Storm.class.notify();
    }

    public static void main(String[] args) throws Exception {
        BlockingQueue<Integer> queue = new ArrayBlockingQueue<>(4);
        Thread[] workers = new Thread[8];
        for (int i = 0; i < workers.length; i++) {
            boolean puts = i % 2 == 0;
            workers[i] = new Thread(() -> {
                try {
                    for (int n = 0; n < 1000; n++) {
                        for (int k = 0; k < 10; k++) add();
                        if (puts) queue.put(n);
                        else queue.take();
                    }
                } catch (InterruptedException unexpected) {
                    throw new AssertionError(unexpected);
                }
            });
            workers[i].start();
        }
        for (int i = 0; i < 200; i++) {
            Thread brief = new Thread(Storm::add);
            brief.start();
            brief.join();
        }
        for (Thread worker : workers) worker.join();
        System.out.println("total=" + total);
    }
}
