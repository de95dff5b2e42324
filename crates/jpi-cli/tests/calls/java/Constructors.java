import java.util.ArrayList;
import java.util.concurrent.FutureTask;

/** Constructors that throw before, in and after {@code super(...)}. Later calls must keep their true callers. */
public class Constructors {
    static int stage;

    static int failAt(int failing) {
        if (stage == failing) throw new IllegalStateException();
        return 1;
    }

    static int shared() { return Integer.toString(stage).length(); }

    static void afterJdkCaught() { shared(); }

    static class Base {
        Base(int unused) { failAt(1); }
    }

    static class Derived extends Base {
        Derived() {
            super(stage > 5 ? 0 : failAt(0));
            failAt(2);
            shared();
        }
    }

    static class OfJdk extends ArrayList<String> {
        private static final long serialVersionUID = 1;

        OfJdk() { super(stage == 1 ? -1 : 1); }
    }

    static void catchesHere() {
        try {
            new Derived();
        } catch (IllegalStateException expected) {
            shared();
        }
        try {
            new OfJdk();
        } catch (IllegalArgumentException expected) {
            shared();
        }
    }

    /** No probed frame lies between the constructor and the catch. */
    static void jdkCatches() {
        new FutureTask<>(Derived::new).run();
        afterJdkCaught();
        new FutureTask<>(OfJdk::new).run();
        afterJdkCaught();
    }

    public static void main(String[] args) {
        int rounds = Expect.rounds() / 4;
        for (int i = 0; i < 4 * rounds; i++) {
            stage = i % 4;
            catchesHere();
            jdkCatches();
        }
        Expect.calls("Constructors.catchesHere", "Constructors.shared", 4 * rounds);
        Expect.calls("Constructors$Derived.<init>", "Constructors.shared", 2 * rounds);
        Expect.calls("Constructors$Derived.<init>", "Constructors$Base.<init>", 6 * rounds);
        Expect.calls("Constructors.jdkCatches", "Constructors.afterJdkCaught", 8 * rounds);
        Expect.calls("Constructors.jdkCatches", "Constructors$OfJdk.<init>", 4 * rounds);
        Expect.calls("Constructors.main", "Constructors.jdkCatches", 4 * rounds);
    }
}
