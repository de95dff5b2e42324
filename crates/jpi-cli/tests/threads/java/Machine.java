import java.net.URL;
import java.net.URLClassLoader;

/** Makes the JVM collect, unload a class and compile a method with another inlined. */
public class Machine {
    public static final class Guest {
        public static int spin() {
            int x = 1;
            for (int i = 0; i < 200000; i++) x = x * 31 + i;
            return x;
        }
    }

    static Object garbage;

    static int inner(int x) {
        return x * 31 + (x >>> 3);
    }

    static int outer(int rounds) {
        int x = 1;
        for (int i = 0; i < rounds; i++) x = inner(x) + i;
        return x;
    }

    static void visit() throws Exception {
        URL here = Machine.class.getProtectionDomain().getCodeSource().getLocation();
        try (URLClassLoader loader = new URLClassLoader(new URL[] {here}, null)) {
            loader.loadClass("Machine$Guest").getMethod("spin").invoke(null);
        }
    }

    public static void main(String[] args) throws Exception {
        int sum = 0;
        for (int i = 0; i < 20000; i++) sum += outer(100);
        for (int i = 0; i < 2; i++) visit();
        for (int i = 0; i < 3; i++) {
            garbage = new byte[20000000];
            garbage = null;
            System.gc();
            Thread.sleep(400);
        }
        if (args.length > 0) {
            System.load(args[0]);
            keep(args);
        }
        System.out.println("sum=" + sum);
    }

    /** Makes 5 global references and 3 weak ones, and deletes 2 and 1. */
    static native void keep(Object object);
}
