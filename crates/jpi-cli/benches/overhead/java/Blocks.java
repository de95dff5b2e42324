import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.reflect.Method;
import org.eclipse.tptp.platform.jvmti.runtime.profiler.Profiler;

/**
 * Runs rounds of the workload that it is given, as stdin says, so that profilers can come and go in one JVM. A number
 * asks for at least so many milliseconds of rounds, and is answered with their mean time and the checksum.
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

    static String time(Method round, long millis) throws Exception {
        long start = System.nanoTime();
        for (int rounds = 1; ; rounds++) {
            Object checksum = round.invoke(null);
            long elapsed = System.nanoTime() - start;
            if (elapsed >= millis * 1000000) {
                return elapsed / 1e6 / rounds + " " + checksum;
            }
        }
    }

    public static void main(String[] args) throws Exception {
        Method round = Class.forName(args[0]).getDeclaredMethod("round");
        BufferedReader commands = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
        AutoCloseable recording = null;
        for (String command; (command = commands.readLine()) != null; ) {
            String answer = "done";
            if (command.equals("start JFR")) {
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
