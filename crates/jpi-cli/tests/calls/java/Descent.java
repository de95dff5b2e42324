/** Long calls that come and go quickly, so the thread has moved on by the time that a tick is booked. */
public class Descent {
    static void descend(int depth) {
        if (depth > 0) {
            descend(depth - 1);
            return;
        }
        for (long start = System.nanoTime(); System.nanoTime() - start < 100_000; ) {}
    }

    public static void main(String[] arguments) {
        for (int i = 0; i < 500; i++) {
            descend(1000);
        }
    }
}
