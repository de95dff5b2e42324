import java.util.Arrays;
import org.eclipse.tptp.platform.jvmti.runtime.profiler.Profiler;

/** Profiles another main class through the Java API. */
public class Within {
    public static void main(String[] args) throws Exception {
        Profiler.getProfiler().startProfiling();
        Class.forName(args[0]).getMethod("main", String[].class).invoke(null, (Object) Arrays.copyOfRange(args, 1, args.length));
        Profiler.getProfiler().stopProfiling();
    }
}
