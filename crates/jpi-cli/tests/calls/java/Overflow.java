/** Overflows the stack again and again, cold and hot, and goes on. */
public class Overflow {
    static long entered;

    static void dive() {
        entered++;
        dive();
    }

    static int unfinished;

    static void diveAndReturn(int depth) {
        unfinished++;
        try {
            if (depth > 0) diveAndReturn(depth - 1);
        } finally {
            unfinished--;
        }
    }

    static void surfaced() { Thread.yield(); }

    public static void main(String[] args) {
        for (int i = 0; i < 30; i++) {
            try {
                dive();
            } catch (StackOverflowError expected) {
                surfaced();
            }
        }
        for (int i = 0; i < 20008; i++) {
            try {
                diveAndReturn(i < 20000 ? 5 : Integer.MAX_VALUE);
            } catch (StackOverflowError expected) {
                if (unfinished != 0) throw new AssertionError(unfinished + " finally blocks were skipped");
            }
        }
        Expect.calls("Overflow.dive", entered);
        Expect.calls("Overflow.main", "Overflow.dive", 30);
        Expect.calls("Overflow.main", "Overflow.surfaced", 30);
    }
}
