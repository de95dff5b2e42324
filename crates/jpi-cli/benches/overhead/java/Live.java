import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.instrument.Instrumentation;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Callable;
import org.eclipse.tptp.platform.jvmti.runtime.profiler.LiveProfile;
import org.eclipse.tptp.platform.jvmti.runtime.profiler.Profiler;
import org.eclipse.tptp.platform.jvmti.runtime.profiler.Query;

/** The programs of the benchmark's live sections. The first argument names one. */
public class Live {
    static Instrumentation instrumentation;

    /** Lets a program retransform classes with no change, which shows what the JVM itself spends on that. */
    public static void premain(String options, Instrumentation given) {
        instrumentation = given;
    }

    public static void agentmain(String options, Instrumentation given) {
        instrumentation = given;
    }

    static String pid() {
        return ManagementFactory.getRuntimeMXBean().getName().split("@")[0];
    }

    /** From another JVM, since the JIT works otherwise with an agent that is there from the start. */
    static void loadLate(String jar) throws Exception {
        String home = System.getProperty("java.home");
        String classPath = System.getProperty("java.class.path") + ":" + home + "/../lib/tools.jar";
        new ProcessBuilder(home + "/bin/java", "-cp", classPath, "Live", "load", pid(), jar).inheritIO().start().waitFor();
    }

    /** Runs {@code meanwhile} once the probes are in, and returns once they are out. */
    static void attach(String jpi, Callable<?> meanwhile) throws Exception {
        Process attached = new ProcessBuilder(jpi, "attach", pid(), "-d", "1s", "-o", "attached.trcbin").start();
        BufferedReader said = new BufferedReader(new InputStreamReader(attached.getErrorStream()));
        for (String line; (line = said.readLine()) != null; ) {
            if (line.endsWith("Ctrl-C stops")) {
                meanwhile.call();
            }
        }
        if (attached.waitFor() != 0) {
            throw new AssertionError("jpi attach failed");
        }
    }

    /** The agent is jpi's command, or the jar that changes nothing. */
    static void classes(String agent) throws Exception {
        Class<?>[] beans = new Beans(10_000).all.toArray(new Class<?>[0]);
        Callable<?> halfway = () -> System.out.append("detaching\n");
        System.out.println("attaching");
        if (!agent.endsWith(".jar")) {
            attach(agent, halfway);
        } else {
            loadLate(agent);
            instrumentation.retransformClasses(beans);
            halfway.call();
            instrumentation.retransformClasses(beans);
        }
        System.out.println("classes=" + beans.length);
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
            double[] ms = new double[25];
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
            while (left(8) == 256) {
                Thread.yield();
            }
            Runtime.getRuntime().halt(1);
        });
        load.setDaemon(true);
        load.start();
        for (int cycle = 1; cycle <= 1000; cycle++) {
            if (instrumentation == null) {
                Profiler.getProfiler().startProfiling();
                viaAnother();
                Profiler.getProfiler().stopProfiling();
            } else {
                instrumentation.retransformClasses(Live.class);
                viaAnother();
                instrumentation.retransformClasses(Live.class);
            }
            // Compiled code holds on to the old versions of a class, and from JDK 20 on only a full collection frees that.
            if (cycle % 25 == 0) {
                System.gc();
            }
            if (cycle == 200 || cycle == 600 || cycle == 1000) {
                // A session's threads end within a second.
                Thread.sleep(1500);
                for (String line : Files.readAllLines(Paths.get("/proc/self/status"))) {
                    String[] words = line.split(":?\\s+");
                    if (words[0].equals("RssAnon") || words[0].equals("Threads")) {
                        System.out.println(words[0] + cycle + "=" + words[1]);
                    }
                }
                long own = ManagementFactory.getMemoryMXBean().getNonHeapMemoryUsage().getCommitted();
                System.out.println("NonHeap" + cycle + "=" + own / 1024);
                System.out.println("Files" + cycle + "=" + new java.io.File("/proc/self/fd").list().length);
            }
        }
    }

    public static void main(String[] arguments) throws Exception {
        switch (arguments[0]) {
            case "classes":
                classes(arguments[1]);
                break;
            case "load":
                Class<?> machine = Class.forName("com.sun.tools.attach.VirtualMachine");
                Object attached = machine.getMethod("attach", String.class).invoke(null, arguments[1]);
                machine.getMethod("loadAgent", String.class).invoke(attached, arguments[2]);
                break;
            case "queries":
                queries();
                break;
            default:
                cycles();
        }
    }
}
