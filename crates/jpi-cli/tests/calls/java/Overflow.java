/** Overflows the stack again and again, cold and hot, and goes on. */
public class Overflow {
    static long entered;

    static void dive() {
        entered++;
        dive();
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
        Expect.calls("Overflow.dive", entered);
        Expect.calls("Overflow.main", "Overflow.dive", 30);
        Expect.calls("Overflow.main", "Overflow.surfaced", 30);
    }
}
