import java.io.File;
import java.util.concurrent.ConcurrentSkipListMap;

/** Programs that the profiler could mistake or harm. The first argument names one. */
public class Edges {
    static class Base {
        Base(boolean fails) {
            if (fails) throw new IllegalArgumentException();
        }
    }

    static class Sub extends Base {
        Sub(boolean fails) {
            super(fails);
        }

        void work() throws InterruptedException {
            Thread.sleep(5);
        }
    }

    static void down(int depth) throws InterruptedException {
        if (depth == 0) Thread.sleep(400);
        else down(depth - 1);
    }

    static void await(String file) throws InterruptedException {
        while (!new File(file).exists()) Thread.sleep(10);
    }

    /** Begins under a profiler, and goes on after it has left. */
    static void outlive() throws Exception {
        new File("entered").createNewFile();
        await("detached");
        long[] comparisons = {0};
        ConcurrentSkipListMap<Integer, Integer> map = new ConcurrentSkipListMap<>((one, other) -> {
            comparisons[0]++;
            return one - other;
        });
        for (int key = 0; key < 10_000; key++) {
            try {
                new Base(true);
            } catch (IllegalArgumentException expected) {
                map.put(key, key);
            }
        }
        System.out.println(comparisons[0]);
    }

    public static void main(String[] arguments) throws Exception {
        if (arguments[0].equals("deep")) {
            down(10_000);
        } else if (arguments[0].equals("outlive")) {
            await("attached");
            outlive();
        } else {
            try {
                new Sub(true);
            } catch (IllegalArgumentException expected) {
                Sub sub = new Sub(false);
                for (int round = 0; round < 400; round++) sub.work();
            }
        }
    }
}
