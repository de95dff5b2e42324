import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Semaphore;

/** Does what each line of its input says, and answers with a line. A checkout calls price twice. */
public class Shop {
    static int price(int item) {
        return Integer.toString(item).length();
    }

    static int checkout(int item) {
        return price(item) + price(item + 1);
    }

    static int work(int checkouts) {
        int sum = 0;
        for (int i = 0; i < checkouts; i++) {
            sum += checkout(i);
        }
        return sum;
    }

    public static void main(String[] arguments) throws Exception {
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in));
        System.out.println("ready");
        for (String line; (line = in.readLine()) != null; ) {
            String[] words = line.split(" ");
            System.out.println(obey(words[0], words.length > 1 ? Integer.parseInt(words[1]) : 0));
        }
    }

    static Object obey(String verb, int count) throws Exception {
        switch (verb) {
            case "work":
                return work(count);
            case "thread":
                Thread worker = new Thread(() -> work(count), "worker");
                worker.start();
                worker.join();
                return "joined";
            case "hang":
                return Hang.begin();
            case "release":
                return Hang.end();
            case "spin":
                return Spinner.begin();
            case "crowd":
                return Loader.crowd(count);
            case "herd":
                return Herd.drive(count);
            case "churn":
                return Herd.churn();
            case "edition":
                return Edition.name();
            case "swap":
                Swapper.swap(count);
                return Edition.name();
            case "fail-to-swap":
                Swapper.failToSwap();
                return Edition.name();
            case "copy":
                Swapper.copy();
                return Edition.name();
            case "litter":
                return Other.litter(count);
            case "hoard":
                return Scrap.hoard(count);
            case "scrap":
                return Scrap.begin();
            case "retransform":
                Swapper.instrumentation.retransformClasses(Edition.class);
                return Edition.name();
            case "weave":
                Swapper.weave();
                return Edition.name();
            case "trivial":
                return Other.same(count);
            case "other":
                return Other.touch();
            case "break":
                try {
                    return Broken.VALUE;
                } catch (ExceptionInInitializerError expected) {
                    return "broken";
                }
            case "unlinkable":
                return Class.forName("Unlinkable", false, new Loader()).getName();
            case "begin-loading":
                return Loader.begin();
            case "finish-loading":
                return Loader.finish(count);
            default:
                throw new IllegalArgumentException(verb);
        }
    }
}

class Other {
    static long[] kept;

    static int litter(int arrays) {
        for (int i = 0; i < arrays; i++) {
            kept = new long[1];
        }
        return arrays;
    }

    static int same(int number) {
        return number;
    }

    static String touch() {
        return "touched".trim();
    }
}

interface Plain {
    void act();
}

class Hang extends ArrayList<String> implements Plain {
    private static final long serialVersionUID = 1;
    static final Semaphore GO_ON = new Semaphore(0);
    static Thread stuck;

    Hang() {}

    /** It ends at once, where no probe can see that. */
    Hang(int capacity) {
        super(capacity);
    }

    @Override
    public void act() {
        GO_ON.acquireUninterruptibly();
    }

    static String begin() {
        try {
            new Hang(-1);
        } catch (IllegalArgumentException expected) {
            stuck = new Thread(new Hang()::act, "stuck");
        }
        stuck.setDaemon(true);
        stuck.start();
        return "hanging";
    }

    static String end() throws InterruptedException {
        GO_ON.release();
        stuck.join();
        return "released";
    }
}

class Spinner extends Thread {
    volatile long turns;

    @Override
    public void run() {
        while (turns >= 0) {
            turns++;
        }
    }

    static String begin() throws InterruptedException {
        Spinner spinner = new Spinner();
        spinner.setDaemon(true);
        spinner.start();
        while (spinner.turns == 0) {
            Thread.sleep(1);
        }
        return "spinning";
    }
}

class Broken {
    static final int VALUE = Integer.parseInt("no");
}

class Missing extends RuntimeException {
    private static final long serialVersionUID = 1;
}

/** Verifying it needs a class that its loader lacks. */
class Unlinkable {
    static void fail() {
        throw new Missing();
    }
}

class Base {}

class Late extends Base {
    public static int call() {
        return "late".length();
    }
}

/** Stalls on Base, when Late has passed the class file hook and is not yet defined. */
class Loader extends ClassLoader {
    static final Semaphore STALLED = new Semaphore(0);
    static final Semaphore GO_ON = new Semaphore(0);
    static final List<Class<?>> CROWD = new ArrayList<>();
    static Loader loader;
    static Thread loading;
    static Class<?> late;

    static {
        registerAsParallelCapable();
    }

    Loader() {
        super(null);
        loader = this;
    }

    @Override
    protected Class<?> findClass(String name) throws ClassNotFoundException {
        if (name.equals("Missing")) {
            throw new ClassNotFoundException(name);
        }
        if (name.equals("Base")) {
            STALLED.release();
            GO_ON.acquireUninterruptibly();
        }
        try {
            byte[] bytes = bytesOf(name);
            return defineClass(name, bytes, 0, bytes.length);
        } catch (java.io.IOException absent) {
            throw new ClassNotFoundException(name);
        }
    }

    /** Loads copies of Other, under names of the same length. */
    static int crowd(int count) throws Exception {
        Loader copier = new Loader();
        String template = new String(bytesOf("Other"), StandardCharsets.ISO_8859_1);
        while (CROWD.size() < count) {
            String name = String.format("O%04x", CROWD.size());
            byte[] bytes = template.replace("Other", name).getBytes(StandardCharsets.ISO_8859_1);
            CROWD.add(Class.forName(copier.defineClass(name, bytes, 0, bytes.length).getName(), true, copier));
        }
        return count;
    }

    static byte[] bytesOf(String name) throws java.io.IOException {
        return Files.readAllBytes(Paths.get(System.getProperty("java.class.path"), name + ".class"));
    }

    static String begin() {
        loading = new Thread(() -> {
            try {
                late = new Loader().loadClass("Late");
            } catch (ClassNotFoundException absent) {
                throw new AssertionError(absent);
            }
        });
        loading.start();
        STALLED.acquireUninterruptibly();
        return "stalled";
    }

    static String finish(int calls) throws Exception {
        GO_ON.release();
        loading.join();
        java.lang.reflect.Method call = late.getMethod("call");
        call.setAccessible(true);
        for (int i = 0; i < calls; i++) {
            call.invoke(null);
        }
        return "loaded";
    }
}

/** Virtual threads that stay in one call for good, and wait there between drives. */
class Herd {
    static final int SIZE = 2000;
    static final Semaphore GO = new Semaphore(0), DONE = new Semaphore(0);
    static boolean isStarted;

    static void graze() {
        while (true) {
            GO.acquireUninterruptibly();
            Shop.work(1000);
            DONE.release();
        }
    }

    static void start(Runnable task) {
        try {
            Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task);
        } catch (ReflectiveOperationException absent) {
            throw new AssertionError(absent);
        }
    }

    /** From now on virtual threads end without pause, each after it has started the next. */
    static String churn() {
        Shop.work(1);
        start(Herd::churn);
        return "churning";
    }

    static String drive(int times) throws Exception {
        for (int i = 0; i < SIZE && !isStarted; i++) {
            start(Herd::graze);
        }
        isStarted = true;
        GO.release(times);
        DONE.acquire(times);
        return "driven";
    }
}

class Scrap {
    static final List<Scrap> HOARD = new ArrayList<>();
    static volatile Scrap latest;

    static int hoard(int count) {
        while (HOARD.size() < count) {
            HOARD.add(new Scrap());
        }
        return count;
    }

    static void make(int count) {
        for (int i = 0; i < count; i++) {
            latest = new Scrap();
        }
    }

    /** Returns once there are far more than the hoard, and goes on making them for good. */
    static String begin() {
        make(100_000);
        Thread maker = new Thread(() -> {
            while (true) {
                make(1000);
            }
        });
        maker.setDaemon(true);
        maker.start();
        return "scrapping";
    }
}
