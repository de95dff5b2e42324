import java.util.concurrent.locks.LockSupport;

/** A loop of one thing that the thread profiler records, and that never stalls. */
public class Signals {
    static final int EVENTS = 100_000;
    static Object monitor = new Object();

    static long round(String event) {
        boolean interrupts = event.equals("interrupt"), parks = event.equals("park"), renews = event.equals("notify-new");
        for (int i = 0; i < EVENTS; i++) {
            if (interrupts) {
                Thread.currentThread().interrupt();
                Thread.interrupted();
            } else if (parks) {
                LockSupport.unpark(Thread.currentThread());
                LockSupport.park();
            } else {
                monitor = renews ? new Object() : monitor;
                synchronized (monitor) {
                    monitor.notifyAll();
                }
            }
        }
        return EVENTS;
    }

    public static void main(String[] args) throws Exception {
        Rounds.run(args, 12, () -> round(args[1]));
    }
}
