import java.io.ObjectStreamClass;
import java.io.Serializable;

/** Prints default serial versions, which depend on whether a class has an initializer. */
@SuppressWarnings("serial")
public class Saved implements Serializable, Cloneable {
    public volatile int count;
    transient String note;
    private transient int hidden;
    private long[] values;

    protected static final class Nested extends Saved implements Comparable<Nested> {
        Nested() {}

        protected Nested(String... notes) {}

        @Override
        public synchronized int compareTo(Nested other) {
            return 0;
        }

        private void unseen() {}
    }

    public static void main(String[] args) {
        new Nested().unseen();
        System.out.println(ObjectStreamClass.lookup(Saved.class).getSerialVersionUID());
        System.out.println(ObjectStreamClass.lookup(Nested.class).getSerialVersionUID());
    }
}
