/**
 * Allocates small objects that escape and die young: three instances to each array.
 *
 * <p>{@code -Dpeer=tags} tags each object, through {@code peers/tags.c}.
 */
public class Allocate {
    static final int OBJECTS = Integer.getInteger("objects");
    static final boolean TAGS = "tags".equals(System.getProperty("peer"));
    static final Object[] RING = new Object[1024];

    static final class Point {
        final int x;

        Point(int x) {
            this.x = x;
        }
    }

    static native void tag(Object object);

    static native long freed();

    static void keep(int index, Object object) {
        if (TAGS) {
            tag(object);
        }
        RING[index & (RING.length - 1)] = object;
    }

    static long round() {
        for (int i = 0; i < OBJECTS; i += 4) {
            keep(i, new Point(i));
            keep(i + 1, new Point(i));
            keep(i + 2, new Point(i));
            keep(i + 3, new int[2]);
        }
        return ((Point) RING[0]).x;
    }

    public static void main(String[] args) throws Exception {
        Rounds.run(args, 8, Allocate::round);
        if (TAGS) {
            System.out.println("seen=" + freed());
        }
    }
}
