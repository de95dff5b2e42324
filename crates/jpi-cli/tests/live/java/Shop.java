import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.nio.file.Paths;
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
    static String touch() {
        return "touched".trim();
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
            byte[] bytes = Files.readAllBytes(Paths.get(System.getProperty("java.class.path"), name + ".class"));
            return defineClass(name, bytes, 0, bytes.length);
        } catch (java.io.IOException absent) {
            throw new ClassNotFoundException(name);
        }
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
