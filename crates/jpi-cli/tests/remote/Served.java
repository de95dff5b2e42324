package served;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;

/** Runs its arguments as orders, or else each line of its input, and prints each result. */
public final class Served {
    /** Each order leaves a new one here. */
    static Served[] latest;

    public static void main(String[] args) throws IOException, ReflectiveOperationException {
        for (String order : args) {
            obey(order);
        }
        if (args.length == 0) {
            obey("0");
            BufferedReader in = new BufferedReader(new InputStreamReader(System.in));
            for (String order = in.readLine(); order != null; order = in.readLine()) {
                if (order.endsWith("Profiling")) {
                    control(order);
                } else {
                    obey(order);
                }
            }
        }
    }

    /** An order such as {@code startProfiling} goes to application mode. */
    private static void control(String method) throws ReflectiveOperationException {
        Class<?> profiler = Class.forName("org.eclipse.tptp.platform.jvmti.runtime.profiler.Profiler");
        profiler.getMethod(method).invoke(profiler.getMethod("getProfiler").invoke(null));
        System.out.println("done");
    }

    /** The order 20 makes 21891 calls of fib, and one of Other.twice. */
    static void obey(String order) {
        latest = new Served[1];
        System.out.println(Other.twice(fib(Integer.parseInt(order))));
    }

    static long fib(int n) {
        return n < 2 ? n : fib(n - 1) + fib(n - 2);
    }

    static final class Other {
        static long twice(long n) {
            return 2 * n;
        }
    }
}
