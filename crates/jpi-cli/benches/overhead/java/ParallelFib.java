/** {@link Fib} on several threads at once. Arguments: rounds, threads. */
public class ParallelFib {
    public static void main(String[] args) throws Exception {
        Rounds.run(args, 0, () -> {
            Thread[] threads = new Thread[Integer.parseInt(args[1])];
            for (int i = 0; i < threads.length; i++) (threads[i] = new Thread(() -> Fib.fib(35))).start();
            for (Thread thread : threads) thread.join();
            return 0L;
        });
    }
}
