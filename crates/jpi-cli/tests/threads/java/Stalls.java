import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/** Stalls a known number of times in each way, and prints how long each way took by its own clock. */
public class Stalls {
    static final class Door {}

    static final class Bell {}

    static final Door DOOR = new Door();
    static final Bell BELL = new Bell();
    static final ReentrantLock LOCK = new ReentrantLock();
    static volatile long monitorNs;
    static volatile long lockNs;

    static void await(Thread thread, Thread.State state) {
        while (thread.getState() != state) Thread.yield();
    }

    static void idle(long millis) {
        long end = System.nanoTime() + millis * 1000000;
        while (System.nanoTime() < end) LockSupport.parkNanos(end - System.nanoTime());
    }

    static Thread start(String name, Runnable work) {
        Thread thread = new Thread(work, name);
        thread.start();
        return thread;
    }

    static void enterDoor() {
        long start = System.nanoTime();
        synchronized (DOOR) {
            monitorNs += System.nanoTime() - start;
        }
    }

    static void takeLock() {
        long start = System.nanoTime();
        LOCK.lock();
        lockNs += System.nanoTime() - start;
        LOCK.unlock();
    }

    static void listen() {
        synchronized (BELL) {
            try {
                BELL.wait();
            } catch (InterruptedException unexpected) {
                throw new AssertionError(unexpected);
            }
        }
    }

    static void doze() {
        try {
            Thread.sleep(600000);
        } catch (InterruptedException expected) {
            System.out.println("interrupted=1");
        }
    }

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < 3; i++) {
            Thread visitor;
            synchronized (DOOR) {
                visitor = start("visitor", Stalls::enterDoor);
                await(visitor, Thread.State.BLOCKED);
                idle(250);
            }
            visitor.join();
        }

        LOCK.lock();
        Thread locker = start("locker", Stalls::takeLock);
        await(locker, Thread.State.WAITING);
        idle(700);
        LOCK.unlock();
        locker.join();

        Thread listener = start("listener", Stalls::listen);
        await(listener, Thread.State.WAITING);
        idle(30);
        synchronized (BELL) {
            BELL.notifyAll();
        }
        listener.join();
        try {
            BELL.wait();
        } catch (IllegalMonitorStateException expected) {
            System.out.println("refused=1");
        }

        Thread dozer = start("dozer", Stalls::doze);
        await(dozer, Thread.State.TIMED_WAITING);
        idle(30);
        dozer.interrupt();
        dozer.join();

        long start = System.nanoTime();
        for (int i = 0; i < 5; i++) Thread.sleep(100);
        long sleepNs = System.nanoTime() - start;

        Thread main = Thread.currentThread();
        start("joined", () -> {
            await(main, Thread.State.WAITING);
            idle(30);
        }).join();
        System.out.println("monitor=" + monitorNs + "\nlock=" + lockNs + "\nsleep=" + sleepNs);
        System.out.println("threads=" + Thread.activeCount());
    }
}
