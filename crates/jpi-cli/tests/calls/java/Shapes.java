import java.lang.reflect.Member;
import java.util.*;
import java.util.function.IntUnaryOperator;

/** Each shape of method that javac makes. What it prints must be the same with probes as without. */
public class Shapes {
    interface Greeter {
        int SEED = seed();

        static int seed() { return 3; }

        default int greet() { return SEED; }
    }

    static final class Box implements Greeter {
        final long value;

        Box(long value) { this.value = value; }

        @Override
        @SuppressWarnings({"deprecation", "removal"})
        protected void finalize() {}

        long get() { return value; }
    }

    static int dense(int n) {
        switch (n & 3) {
            case 0: return 10;
            case 1: return 20;
            case 2: return 30;
            default: return 40;
        }
    }

    static String sparse(String word) {
        switch (word) {
            case "Aa": return "first";
            case "BB": return "same hash";
            default: return null;
        }
    }

    static double wide(long a, double b, float c) {
        for (int i = 0; i < 3; i++) b += a * c;
        return b;
    }

    /** A branch between {@code new} and its constructor. */
    static Box choose(int n) {
        return new Box(n % 2 == 0 ? dense(n) : -1L);
    }

    static void loopsFromTheStart(int[] left) {
        while (left[0] > 0) left[0]--;
    }

    static void thrower(int n) {
        if (n % 3 == 0) throw new IllegalStateException();
    }

    static void passesItOn(int n) { thrower(n); }

    static void cleanUp() { Thread.holdsLock(Shapes.class); }

    static int catches(int n) {
        try {
            passesItOn(n);
            return 1;
        } catch (IllegalStateException expected) {
            return 2;
        } finally {
            cleanUp();
        }
    }

    static synchronized int locked(int n) { return n + 1; }

    static native void unbound();

    public static void main(String[] args) {
        int rounds = Expect.rounds();
        IntUnaryOperator lambda = n -> locked(n);
        IntUnaryOperator reference = Shapes::catches;
        double sum = 0;
        for (int n = 0; n < rounds; n++) {
            Box box = choose(n);
            sum += box.get() + box.greet() + wide(n, 0.5, 2f) + lambda.applyAsInt(n) + reference.applyAsInt(n);
            sum += sparse(n % 2 == 0 ? "Aa" : "BB").length();
            loopsFromTheStart(new int[] {2});
        }
        System.out.println(sum);
        try {
            passesItOn(0);
        } catch (IllegalStateException thrown) {
            System.out.println(Arrays.toString(thrown.getStackTrace()));
        }
        try {
            unbound();
        } catch (UnsatisfiedLinkError expected) {
            cleanUp();
        }
        for (Member[] members : new Member[][] {Box.class.getDeclaredFields(), Shapes.class.getDeclaredMethods()}) {
            System.out.println(Arrays.toString(Arrays.stream(members).map(Member::getName).sorted().toArray()));
        }
        Expect.calls("Shapes.choose", "Shapes.dense", (rounds + 1) / 2);
        Expect.calls("Shapes.choose", "Shapes$Box.<init>", rounds);
        Expect.calls("Shapes$Greeter.<clinit>", "Shapes$Greeter.seed", 1);
        for (String method : "$Box.get $Greeter.greet .wide .sparse .catches .loopsFromTheStart".split(" ")) {
            Expect.calls("Shapes.main", "Shapes" + method, rounds);
        }
        Expect.calls("Shapes.lambda$main$0", "Shapes.locked", rounds);
        Expect.calls("Shapes.passesItOn", "Shapes.thrower", rounds + 1);
        Expect.calls("Shapes.catches", "Shapes.cleanUp", rounds);
        Expect.calls("Shapes.main", "Shapes.cleanUp", 1);
    }
}
