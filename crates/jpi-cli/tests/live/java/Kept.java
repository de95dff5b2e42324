import java.lang.ref.SoftReference;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.List;

/** Holds objects weakly, softly, and for a moment, while other threads make more. */
public class Kept {
    static final class Weak implements Cloneable {
        Object copy() {
            try {
                return clone();
            } catch (CloneNotSupportedException impossible) {
                throw new AssertionError(impossible);
            }
        }
    }

    static final class Soft {}

    static final class Brief {}

    static volatile Object latest;
    static volatile boolean isDone;

    /** Copies run no constructor, so they go on while the heap is counted. */
    static void copyWeakly() {
        Weak original = new Weak();
        Object[] references = new Object[10_000];
        for (int i = 0; !isDone; i = (i + 1) % references.length) {
            references[i] = new WeakReference<>(original.copy());
        }
    }

    static void holdBriefly() {
        Brief[] briefs = new Brief[5000];
        for (int i = 0; i < briefs.length; i++) {
            briefs[i] = new Brief();
        }
        latest = briefs;
    }

    public static void main(String[] arguments) throws InterruptedException {
        Thread copier = new Thread(Kept::copyWeakly);
        copier.start();
        for (int i = 0; i < 4000; i++) {
            latest = new Weak();
        }
        isDone = true;
        copier.join();

        List<Object> held = new ArrayList<>();
        while (held.size() < 1001) {
            held.add(new SoftReference<>(new Soft()));
        }

        Thread[] holders = {new Thread(Kept::holdBriefly), new Thread(Kept::holdBriefly), new Thread(Kept::holdBriefly)};
        for (Thread holder : holders) {
            holder.start();
        }
        for (Thread holder : holders) {
            holder.join();
        }
        latest = held;
        System.gc();
    }
}
