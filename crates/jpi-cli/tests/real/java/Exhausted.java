/** Fills the heap and stalls while it is full. Then it recovers, or does as its argument says: exit, die, or free it by dying. */
public class Exhausted {
    static final class Link {
        final Link next;
        final long[] load;

        Link(Link next, int length) {
            this.next = next;
            load = new long[length];
        }
    }

    static final class Holder extends ClassLoader {
        Link held;
    }

    static Link held;
    static Object[] crumbs;

    static void fill() {
        for (int length = 1 << 14; length > 0; length >>= 7) {
            try {
                while (true) held = new Link(held, length);
            } catch (OutOfMemoryError full) {
                continue;
            }
        }
        try {
            while (true) crumbs = new Object[] {crumbs};
        } catch (OutOfMemoryError full) {
            return;
        }
    }

    static void stall() throws InterruptedException {
        synchronized (Exhausted.class) {
            Exhausted.class.wait(20);
            Exhausted.class.notifyAll();
        }
        java.util.concurrent.locks.LockSupport.parkNanos(20_000_000);
    }

    static void farewell() {}

    public static void main(String[] args) throws Exception {
        boolean exits = args.length > 0 && args[0].equals("exit");
        // Halting must need no more classes.
        Class.forName("java.lang.Shutdown");
        Runtime.getRuntime();
        Thread.sleep(1);
        Holder holder = args.length > 0 && args[0].equals("free") ? new Holder() : null;
        if (holder != null) {
            Runtime.getRuntime().addShutdownHook(new Thread(Exhausted::farewell));
            Thread.currentThread().setContextClassLoader(holder);
        }
        stall();
        for (int round = 0; round < 2; round++) {
            held = null;
            crumbs = null;
            fill();
            stall();
        }
        if (args.length > 0) {
            Runtime.getRuntime().gc();
            Thread.sleep(1500);
            if (holder != null) {
                holder.held = held;
                held = null;
            }
            if (exits) Runtime.getRuntime().halt(1);
            throw new OutOfMemoryError();
        }
        held = null;
        System.out.println("recovered");
    }
}
