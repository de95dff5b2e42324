/** A hot method whose calls lie in handlers and monitors. */
public class Locked {
    private static final Object LOCK = new Object();
    private static long sum;

    static int step(int value) {
        if (value % 1000 == 0) {
            throw new ArithmeticException();
        }
        return value;
    }

    static void hot(int value) {
        try {
            synchronized (LOCK) {
                try {
                    sum += step(value);
                } catch (ArithmeticException expected) {
                    sum += step(1);
                }
            }
        } finally {
            sum += step(2);
        }
    }

    public static void main(String[] args) {
        for (int i = 0; i < 40_000; i++) {
            hot(i);
        }
        System.out.println("sum " + sum);
    }
}
