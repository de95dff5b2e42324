/** Works for a moment, and then one thread stays blocked behind another until the process is killed. */
public class Hung {
    static final class Crumb {}

    static Object last;

    public static void main(String[] args) throws Exception {
        synchronized (Hung.class) {
            new Thread(() -> { synchronized (Hung.class) { last = null; } }, "blocked").start();
            System.gc();
            Thread.sleep(Long.parseLong(args[0]));
            for (int count = 0; count < 5000; count++) last = new Crumb();
            System.out.println(java.lang.management.ManagementFactory.getRuntimeMXBean().getName().split("@")[0]);
            Thread.sleep(120_000);
        }
    }
}
