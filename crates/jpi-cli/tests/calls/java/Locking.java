/** Monitors inside and around handlers, in methods that get hot. */
public class Locking {
    static final Object LOCK = new Object();
    static int count;

    static int insideFinally(int n) {
        try {
            synchronized (LOCK) {
                if (n % 7 == 0) return -1;
                count++;
            }
            return count;
        } finally {
            synchronized (LOCK) {
                count--;
            }
        }
    }

    static synchronized int aroundCatch(int n) {
        synchronized (LOCK) {
            try {
                return 100 / (n % 50);
            } catch (ArithmeticException expected) {
                return 0;
            }
        }
    }

    public static void main(String[] args) {
        for (int n = 0; n < 40000; n++) count += insideFinally(n) + aroundCatch(n);
    }
}
