/** One line that makes objects of three classes. */
public class Mixed {
    static Object kept;

    static Object make(int kind) {
        return kind == 0 ? new Mixed() : kind == 1 ? new Mixed[2] : new short[3];
    }

    public static void main(String[] arguments) {
        for (int i = 0; i < 90_000; i++) {
            kept = make(i % 3);
        }
    }
}
