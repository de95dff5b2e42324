/** Objects that native code and the JVM make. */
public class Natives {
    static class Made {}

    static Object sink;

    /** Makes two of {@link Made}, one array of them, a {@code float[]} and a string. */
    static native void make(Class<?> made);

    static void fromNative() {
        for (int i = 0; i < 100; i++) {
            make(Made.class);
        }
    }

    static void fromVm() {
        for (int i = 0; i < 100; i++) {
            try {
                sink = 1 / (i / 100);
            } catch (ArithmeticException expected) {
                sink = Thread.currentThread().getStackTrace();
            }
        }
        sink = Made.class.getDeclaredConstructors();
    }

    public static void main(String[] arguments) {
        System.load(arguments[0]);
        fromNative();
        fromVm();
    }
}
