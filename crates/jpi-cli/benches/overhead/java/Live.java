import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.eclipse.tptp.platform.jvmti.runtime.profiler.LiveProfile;
import org.eclipse.tptp.platform.jvmti.runtime.profiler.Profiler;
import org.eclipse.tptp.platform.jvmti.runtime.profiler.Query;

/** The programs of the benchmark's live sections. The first argument names one. */
public class Live {
    static volatile boolean isOver;

    static void attach(String jpi, String duration) throws Exception {
        String pid = ManagementFactory.getRuntimeMXBean().getName().split("@")[0];
        if (new ProcessBuilder(jpi, "attach", pid, "-q", "-d", duration, "-o", "/dev/null").start().waitFor() != 0) {
            throw new AssertionError("jpi attach failed");
        }
    }

    /** Runs a workload, and profiles one second near its start, by attaching or from within. */
    static void after(String how, String workload, String rounds) throws Exception {
        Thread profiling = new Thread(() -> {
            try {
                Thread.sleep(200);
                if (how.equals("stop")) {
                    Profiler.getProfiler().startProfiling();
                    Thread.sleep(1000);
                    Profiler.getProfiler().stopProfiling();
                } else if (!how.equals("bare")) {
                    attach(how, "1s");
                }
            } catch (Exception failure) {
                throw new AssertionError(failure);
            }
        });
        profiling.setUncaughtExceptionHandler((thread, error) -> Runtime.getRuntime().halt(1));
        profiling.start();
        Class.forName(workload).getMethod("main", String[].class).invoke(null, (Object) new String[] {rounds});
    }

    /** Copied under other names of the same length. */
    static class Bean00000 {
        private String name = "bean";
        private int size;

        String name() {
            return name;
        }

        void grow(int by) {
            size += Math.max(by, 1);
        }

        int weigh(List<String> parts) {
            int sum = size;
            for (String part : parts) {
                sum += part.length();
            }
            return sum;
        }

        @Override
        public String toString() {
            return name.concat(Integer.toString(size));
        }
    }

    static class Beans extends ClassLoader {
        final List<Class<?>> all = new ArrayList<>();

        Beans(int count) throws Exception {
            byte[] bytes = Files.readAllBytes(Paths.get(Live.class.getResource("Live$Bean00000.class").toURI()));
            String template = new String(bytes, StandardCharsets.ISO_8859_1);
            for (int i = 1; i <= count; i++) {
                bytes = template.replace("Bean00000", String.format("Bean%05d", i)).getBytes(StandardCharsets.ISO_8859_1);
                all.add(Class.forName(defineClass(null, bytes, 0, bytes.length).getName(), true, this));
            }
        }
    }

    /** From a depth of N, these two make 2^(N + 1) - 1 contexts. */
    static int left(int depth) {
        return depth == 0 ? 1 : left(depth - 1) + right(depth - 1);
    }

    static int right(int depth) {
        return depth == 0 ? 1 : left(depth - 1) + right(depth - 1);
    }

    /** All 100,350 contexts change before each query. */
    static void queries() {
        Profiler.getProfiler().startProfiling();
        Query[] queries = {Query.by(Query.By.METHOD), Query.by(Query.By.STACK), Query.by(Query.By.STACK).changes()};
        for (int kind = 0; kind < queries.length; kind++) {
            double[] ms = new double[15];
            int rows = 0;
            for (int i = 0; i < ms.length; i++) {
                left(15);
                right(14);
                viaAnother();
                long start = System.nanoTime();
                rows = LiveProfile.query(queries[kind]).getRows().size();
                ms[i] = (System.nanoTime() - start) / 1e6;
            }
            Arrays.sort(ms);
            System.out.println("rows" + kind + "=" + rows + "\nms" + kind + "=" + ms[ms.length / 2]);
        }
    }

    static void viaAnother() {
        left(10);
    }

    static void cycles() throws Exception {
        Thread load = new Thread(() -> {
            while (!isOver) {
                if (left(8) != 256) {
                    Runtime.getRuntime().halt(1);
                }
            }
        });
        load.start();
        for (int cycle = 1; cycle <= 1000; cycle++) {
            Profiler.getProfiler().startProfiling();
            viaAnother();
            Profiler.getProfiler().stopProfiling();
            if (cycle == 200 || cycle == 600 || cycle == 1000) {
                // The JVM frees old versions of classes in a collection, and a session's threads end within a second.
                System.gc();
                Thread.sleep(1500);
                for (String line : Files.readAllLines(Paths.get("/proc/self/status"))) {
                    String[] words = line.split(":?\\s+");
                    if (words[0].equals("RssAnon") || words[0].equals("Threads")) {
                        System.out.println(words[0] + cycle + "=" + words[1]);
                    }
                }
                System.out.println("Files" + cycle + "=" + new java.io.File("/proc/self/fd").list().length);
            }
        }
        isOver = true;
    }

    public static void main(String[] arguments) throws Exception {
        switch (arguments[0]) {
            case "after":
                after(arguments[1], arguments[2], arguments[3]);
                break;
            case "classes":
                Beans beans = new Beans(10_000);
                System.out.println("attaching");
                attach(arguments[1], "1ms");
                System.out.println("classes=" + beans.all.size());
                break;
            case "queries":
                queries();
                break;
            default:
                cycles();
        }
    }
}
