import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.CompilationMXBean;
import java.lang.management.ManagementFactory;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.eclipse.tptp.platform.jvmti.runtime.profiler.Profiler;

/**
 * Runs rounds of the workload that it is given, as stdin says, so that profilers can come and go in one JVM. A number
 * asks for at least so many milliseconds of rounds, and is answered with their median time and the checksum.
 */
public class Blocks {
    /** By reflection, since JDK 8 has no such classes. */
    static AutoCloseable startJfr() throws Exception {
        Class<?> settings = Class.forName("jdk.jfr.Configuration");
        Object profile = settings.getMethod("getConfiguration", String.class).invoke(null, "profile");
        Object recording = Class.forName("jdk.jfr.Recording").getConstructor(settings).newInstance(profile);
        recording.getClass().getMethod("start").invoke(recording);
        return (AutoCloseable) recording;
    }

    /** The median, since a collection or a compilation falls on one round or another by chance. */
    static String time(Method round, long millis) throws Exception {
        List<Long> times = new ArrayList<>();
        Object checksum = null;
        for (long total = 0; total < millis * 1000000; total += times.get(times.size() - 1)) {
            long start = System.nanoTime();
            checksum = round.invoke(null);
            times.add(System.nanoTime() - start);
        }
        Collections.sort(times);
        return times.get((times.size() - 1) / 2) / 1e6 + " " + checksum;
    }

    /** Until the JIT works for under a tenth of the time, or for 20 seconds. */
    static void warmUp(Method round) throws Exception {
        CompilationMXBean jit = ManagementFactory.getCompilationMXBean();
        for (int second = 0; second < 20; second++) {
            long before = jit.getTotalCompilationTime();
            time(round, 1000);
            if (jit.getTotalCompilationTime() - before < 100) {
                return;
            }
        }
    }

    public static void main(String[] args) throws Exception {
        Method round = Class.forName(args[0]).getDeclaredMethod("round");
        BufferedReader commands = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
        AutoCloseable recording = null;
        for (String command; (command = commands.readLine()) != null; ) {
            String answer = "done";
            if (command.equals("warm up")) {
                warmUp(round);
            } else if (command.equals("start JFR")) {
                recording = startJfr();
            } else if (command.equals("stop JFR")) {
                recording.close();
            } else if (command.equals("startProfiling")) {
                Profiler.getProfiler().startProfiling();
            } else if (command.equals("stopProfiling")) {
                Profiler.getProfiler().stopProfiling();
            } else {
                answer = time(round, Long.parseLong(command));
            }
            System.out.println(answer);
        }
    }
}
