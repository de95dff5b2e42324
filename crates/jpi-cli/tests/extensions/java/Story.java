/** One thread does one of each thing that a plug-in can hear of. */
public class Story extends Thread {
    static class Base {
        Base(long size, String why) {
            throw new IllegalStateException(why);
        }
    }

    static class Derived extends Base {
        Derived() {
            super(1, "no");
        }
    }

    Story() {
        super("teller");
    }

    static void tick() {}

    static void nap(long millis) throws InterruptedException {
        synchronized ("lock") {
            "lock".wait(millis);
        }
    }

    @Override
    public void run() {
        try {
            new Derived();
        } catch (IllegalStateException expected) {
            tick();
        }
        int[][] grid = new int[2][4];
        try {
            nap(2);
            tick();
            nap(grid.length + 1);
            tick();
        } catch (InterruptedException unexpected) {
            throw new AssertionError(unexpected);
        }
    }

    public static void main(String[] args) throws InterruptedException {
        Story story = new Story();
        story.start();
        story.join();
        System.gc();
    }
}
