/** Compiled for Java 1.3, where {@code finally} is a {@code jsr} and there are no stack maps. */
public class Subroutines extends java.util.ArrayList {
    static int cleaned;

    Subroutines(int n) {
        super(n % 5 == 0 ? -1 : n % 8);
        try {
            if (n % 3 == 0) throw new IllegalArgumentException();
        } finally {
            cleanUp();
        }
    }

    static void cleanUp() { cleaned += String.valueOf(1).length(); }

    static long attempt(int n) {
        try {
            return new Subroutines(n).size();
        } catch (IllegalArgumentException expected) {
            return -1;
        } finally {
            cleanUp();
        }
    }

    public static void main(String[] args) {
        for (int n = 0; n < 30000; n++) attempt(n);
        System.out.println("expect Subroutines.attempt Subroutines.cleanUp 30000");
        System.out.println("expect Subroutines.<init> Subroutines.cleanUp 24000");
    }
}
