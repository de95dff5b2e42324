import java.lang.reflect.Field;
import java.util.HashSet;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.ConcurrentSkipListSet;
import sun.misc.Unsafe;

/** Uses the field that the probes borrow: through the JDK, as a library's copy of it does, or in a way of its own. */
public class Seeds {
    static final int ROUNDS = 200_000;
    static final Unsafe UNSAFE;
    static final long SECONDARY;
    static final long ELSEWISE;
    static final ConcurrentSkipListSet<Integer> SET = new ConcurrentSkipListSet<>();
    static final Set<Integer> SEEDS = new HashSet<>();
    static final Random RANDOM = new Random(1);

    static {
        try {
            Field instance = Unsafe.class.getDeclaredField("theUnsafe");
            instance.setAccessible(true);
            UNSAFE = (Unsafe) instance.get(null);
            ELSEWISE = SECONDARY = UNSAFE.objectFieldOffset(Thread.class.getDeclaredField("threadLocalRandomSecondarySeed"));
        } catch (ReflectiveOperationException failure) {
            throw new AssertionError(failure);
        }
    }

    static int nextSeed() {
        Thread thread = Thread.currentThread();
        int seed = UNSAFE.getInt(thread, SECONDARY) + 1;
        UNSAFE.putInt(thread, SECONDARY, seed);
        return seed;
    }

    static void step(String how, int round) {
        if (how.equals("jdk")) {
            SET.add(round % 1000);
            SET.remove(round * 7 % 1000);
        } else if (how.equals("copy")) {
            SEEDS.add(nextSeed());
        } else {
            UNSAFE.putInt(Thread.currentThread(), ELSEWISE, RANDOM.nextInt() | 1 << 27);
        }
        after();
    }

    static void after() {
        Thread.holdsLock(SET);
    }

    public static void main(String[] args) {
        for (int round = 0; round < ROUNDS; round++) {
            step(args[0], round);
        }
        System.out.println("seeds " + SEEDS.size());
    }
}
