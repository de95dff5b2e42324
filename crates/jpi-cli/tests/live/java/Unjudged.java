import java.util.ArrayList;
import java.util.List;

/** What a rule's probes do not see through: main never returns, a constructor's super throws, and objects are cloned. */
public class Unjudged implements Cloneable {
    static final List<Object> KEPT = new ArrayList<>();

    @SuppressWarnings("serial")
    static class Refused extends ArrayList<String> {
        Refused() {
            super(-1);
        }
    }

    static void send() {}

    static native void send(int times);

    public static void main(String[] arguments) throws Exception {
        Unjudged original = new Unjudged();
        for (int i = 0; i < 10; i++) {
            KEPT.add(original.clone());
            KEPT.add(new byte[1_000_000]);
        }
        try {
            new Refused();
        } catch (IllegalArgumentException expected) {
            send();
        }
        System.exit(0);
    }
}
