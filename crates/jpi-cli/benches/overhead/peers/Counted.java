import com.google.monitoring.runtime.instrumentation.AllocationRecorder;

/** Runs {@code Allocate} with a counting callback in Google's allocation instrumenter. */
public class Counted {
    static long objects;
    static long bytes;

    public static void main(String[] args) throws Exception {
        AllocationRecorder.addSampler((length, type, object, size) -> {
            objects++;
            bytes += size;
        });
        Class.forName("Allocate").getMethod("main", String[].class).invoke(null, (Object) args);
        System.out.println("seen=" + objects);
    }
}
