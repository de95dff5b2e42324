import java.util.BitSet;
import java.util.TreeMap;
import java.util.stream.IntStream;

/** Calls classes of the JDK that were loaded before the agent started, and after. */
public class UsesJdk {
    static int work(int rounds) {
        BitSet bits = new BitSet();
        TreeMap<Integer, String> map = new TreeMap<>();
        StringBuilder text = new StringBuilder();
        for (int i = 0; i < rounds; i++) {
            bits.flip(i % 64);
            map.put(i % 100, "x");
            text.reverse();
        }
        return map.size();
    }

    public static void main(String[] args) throws Exception {
        Thread thread = new Thread(() -> work(Expect.rounds()));
        thread.start();
        thread.join();
        System.out.println(IntStream.range(0, 1000).parallel().map(n -> n * n).sum());
        for (String method : new String[] {"util.BitSet.flip", "util.TreeMap.put", "lang.StringBuilder.reverse"}) {
            Expect.calls("UsesJdk.work", "java." + method, Expect.rounds());
        }
    }
}
