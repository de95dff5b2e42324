/** Arguments: n, and how many threads compute fib(n) at once. */
public class Fibs {
    static long fib(int n) {
        return n < 2 ? n : fib(n - 1) + fib(n - 2);
    }

    public static void main(String[] args) throws Exception {
        Thread[] threads = new Thread[Integer.parseInt(args[1])];
        for (int i = 0; i < threads.length; i++) {
            threads[i] = new Thread(() -> fib(Integer.parseInt(args[0])), "w\u00f6rker <" + i + "> & \"co\"");
            threads[i].start();
        }
        for (Thread thread : threads) thread.join();
    }
}
