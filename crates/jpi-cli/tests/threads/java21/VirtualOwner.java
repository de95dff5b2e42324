/** The main thread wants a new monitor that a virtual thread holds, while that runs and then while it sleeps. */
public class VirtualOwner {
    static final class Running {}

    static final class Sleeping {}

    static volatile Object held;

    static void want(Object monitor, Runnable pause) throws InterruptedException {
        Thread main = Thread.currentThread();
        Thread owner = Thread.startVirtualThread(() -> {
            synchronized (monitor) {
                held = monitor;
                while (main.getState() != Thread.State.BLOCKED) pause.run();
                for (long end = System.nanoTime() + 20_000_000; System.nanoTime() < end; ) pause.run();
            }
        });
        while (held != monitor) Thread.sleep(5);
        synchronized (monitor) {
            held = null;
        }
        owner.join();
    }

    public static void main(String[] args) throws Exception {
        for (int turn = 0; turn < 10; turn++) {
            want(new Running(), Thread::onSpinWait);
            want(new Sleeping(), () -> Virtual.nap(20));
        }
    }
}
