/** Threads that each live for a fraction of a tick, nearly all of it in one hot method. */
public class ShortThreads {
    static volatile long result;

    static long hot(long x) {
        for (int i = 0; i < 1000; i++) x = x * 6364136223846793005L + (x >>> 7);
        return x;
    }

    static void task() {
        for (int i = 0; i < 150; i++) result = hot(result);
    }

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < 2000; i++) {
            Thread thread = new Thread(ShortThreads::task);
            thread.start();
            thread.join();
        }
    }
}
