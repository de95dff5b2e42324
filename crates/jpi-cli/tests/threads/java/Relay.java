import java.util.concurrent.SynchronousQueue;

/** Two threads in turn hold a monitor of their own class while the main thread wants it. Most monitors are new. */
public class Relay {
    static final class Left {}

    static final class Right {}

    static final int TURNS = 300;
    static final Thread MAIN = Thread.currentThread();
    static volatile Object held;

    static void hold(SynchronousQueue<Object> monitors) {
        try {
            for (int turn = 0; turn < TURNS; turn++) {
                Object monitor = monitors.take();
                synchronized (monitor) {
                    held = monitor;
                    while (MAIN.getState() != Thread.State.BLOCKED) Thread.sleep(1);
                    Thread.sleep(1);
                }
            }
        } catch (InterruptedException unexpected) {
            throw new AssertionError(unexpected);
        }
    }

    static void want(SynchronousQueue<Object> holder, Object monitor) throws InterruptedException {
        holder.put(monitor);
        while (held != monitor) Thread.yield();
        synchronized (monitor) {
            held = null;
        }
    }

    public static void main(String[] args) throws Exception {
        SynchronousQueue<Object> left = new SynchronousQueue<>();
        SynchronousQueue<Object> right = new SynchronousQueue<>();
        new Thread(() -> hold(left), "left").start();
        new Thread(() -> {
            Thread.currentThread().setName("right");
            hold(right);
        }, "unnamed").start();
        Right old = new Right();
        for (int turn = 0; turn < TURNS; turn++) {
            want(left, new Left());
            want(right, turn % 2 == 0 ? old : new Right());
        }
        Thread.currentThread().setName("wanting");
    }
}
