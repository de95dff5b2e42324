/** Spends its time where the JVM cannot walk a stack unaided: in its code for strings, and in its stubs. */
public class Awkward {
    static final String[] WORDS = new String[64];
    static double sink;

    static void compare() {
        for (String one : WORDS) {
            for (String other : WORDS) sink += one.compareTo(other);
        }
    }

    static void raise() {
        for (int i = 0; i < 1000; i++) sink += Math.pow(i, 1.37);
    }

    public static void main(String[] args) {
        for (int i = 0; i < WORDS.length; i++) WORDS[i] = "prefix-" + i;
        for (int i = 0; i < 15000; i++) {
            compare();
            raise();
        }
    }
}
