import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Leaks sessions into a map and links into a chain, beside garbage and a cache that fills once. */
public class Leaky {
    interface Constants {
        Object UNRELATED = new Object();
    }

    static class Base implements Constants {
        Object spare;
    }

    static class Registry extends Base {
        final Map<Integer, Session> sessions = new HashMap<>();
    }

    static class Session {}

    static class Link {
        Link next;
    }

    static class Cached {}

    static final List<WeakReference<Session>> WATCHED = new ArrayList<>();
    static final List<Cached> CACHE = new ArrayList<>();
    static final Registry REGISTRY = new Registry();
    static Link chain;
    static Object sink;

    public static void main(String[] arguments) {
        for (int i = 0; i < 500; i++) {
            CACHE.add(new Cached());
        }
        for (int round = 0; round < 6; round++) {
            for (int i = 0; i < 2000; i++) {
                Session session = new Session();
                REGISTRY.sessions.put(round * 2000 + i, session);
                WATCHED.add(new WeakReference<>(session));
                Link link = new Link();
                link.next = chain;
                chain = link;
                sink = new long[100];
            }
            System.gc();
        }
    }
}
