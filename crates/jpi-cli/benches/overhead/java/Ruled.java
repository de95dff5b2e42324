import java.util.stream.IntStream;

/** Each of some threads makes a million short calls a round, each of which makes one object. */
public class Ruled {
    static final int CALLS = 1_000_000;

    static final class Item {}

    static void call(Object[] slot) {
        slot[32] = new Item();
    }

    static Thread start(int number) {
        Thread thread = new Thread(() -> {
            Object[] slot = new Object[64];
            IntStream.range(0, CALLS).forEach(i -> call(slot));
        });
        thread.start();
        return thread;
    }

    public static void main(String[] args) throws Exception {
        Rounds.run(args, 8, () -> {
            for (Thread thread : IntStream.range(0, Integer.parseInt(args[1])).mapToObj(Ruled::start).toArray(Thread[]::new)) {
                thread.join();
            }
            return (long) CALLS;
        });
    }
}
