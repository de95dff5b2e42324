import java.lang.management.ManagementFactory;
import java.lang.reflect.Array;
import java.lang.reflect.Constructor;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;
import java.util.function.IntSupplier;

/** Allocates in every way, until the JIT has compiled each, and prints the JVM's own count of each way's bytes. */
public class Kinds {
    static final int CALLS = 30_000;
    static final com.sun.management.ThreadMXBean THREADS =
            (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
    static final Item[] ITEMS = new Item[5];
    static final Item ITEM = new Item();
    static final Copier OVERRIDING = new Overriding();
    static final BigInteger BIG = BigInteger.ONE.shiftLeft(300).subtract(BigInteger.TEN);
    static final BigInteger OTHER_BIG = BIG.shiftRight(7);
    static final char[] WIDE = "\u20ac uro".toCharArray();
    static Constructor<Item> constructor;
    static Method allocateInstance;
    static Object unsafe;
    static Object sink;
    static int sum;

    static class Item implements Cloneable {
        long a, b;

        Item copy() {
            try {
                return (Item) super.clone();
            } catch (CloneNotSupportedException impossible) {
                throw new AssertionError(impossible);
            }
        }
    }

    static class Child extends Item {
        Child(Object unused) {}
    }

    static class Grandchild extends Child {
        Grandchild() {
            super(new int[1]);
        }
    }

    static class Refusing {
        Refusing(RuntimeException refusal) {
            throw refusal;
        }
    }

    static class Copier implements Cloneable {
        Object copy() {
            try {
                return clone();
            } catch (CloneNotSupportedException impossible) {
                throw new AssertionError(impossible);
            }
        }
    }

    static class Overriding extends Copier {
        @Override
        protected Object clone() throws CloneNotSupportedException {
            return super.clone();
        }
    }

    static final RuntimeException REFUSAL = new RuntimeException();

    static Object plain(int i) { return new Item(); }
    static Object inherited(int i) { return new Grandchild(); }
    static Object unescaped(int i) { sum += (int) new Item().a; return null; }
    static Object primitives(int i) { sink = new byte[i % 19]; sink = new char[i % 7]; return new double[i % 5]; }
    static Object references(int i) { return new Item[i % 9]; }
    static Object ranks(int i) { return new Item[2][3][i % 4]; }
    static Object arrayClone(int i) { return ITEMS.clone(); }
    static Object instanceClone(int i) { return ITEM.copy(); }
    static Object copyOf(int i) { return Arrays.copyOf(ITEMS, i % 9); }
    static Object copyOfRange(int i) { return Arrays.copyOfRange(ITEMS, 1, 3); }
    static Object reflectedArray(int i) { return Array.newInstance(Item.class, i % 9); }
    static Object reflectedRanks(int i) { return Array.newInstance(Item.class, 2, 3); }
    static Object lambda(int i) { return (IntSupplier) () -> i; }
    static Object boxed(int i) { Integer box = i + 1000; sum += box; return null; }
    static Object builder(int i) { return new StringBuilder().append("a").append(i).append('b').toString(); }
    static Object wideString(int i) { return new String(WIDE); }
    static Object product(int i) { return BIG.multiply(OTHER_BIG); }
    static Object exception(int i) { return new IllegalStateException(); }
    static Object overriddenClone(int i) { return OVERRIDING.copy(); }

    static Object refused(int i) {
        try {
            return new Refusing(REFUSAL);
        } catch (RuntimeException expected) {
            return null;
        }
    }

    static Object collections(int i) {
        List<Object> list = new ArrayList<>();
        Map<Object, Object> map = new HashMap<>();
        for (int n = 0; n < 14; n++) {
            list.add(map.put(n, ITEM));
        }
        return list;
    }

    static Object reflected(int i) {
        try {
            sink = allocateInstance.invoke(unsafe, Item.class);
            return constructor.newInstance();
        } catch (ReflectiveOperationException impossible) {
            throw new AssertionError(impossible);
        }
    }

    static void measure(String name, IntFunction<Object> kind) {
        long start = THREADS.getThreadAllocatedBytes(id);
        long overhead = THREADS.getThreadAllocatedBytes(id) - start;
        for (int i = 0; i < CALLS; i++) {
            sink = kind.apply(i);
        }
        long bytes = THREADS.getThreadAllocatedBytes(id) - start - 2 * overhead;
        System.out.println(name + " " + bytes);
    }

    static long id;

    public static void main(String[] arguments) throws Exception {
        id = Thread.currentThread().getId();
        constructor = Item.class.getDeclaredConstructor();
        constructor.setAccessible(true);
        Field field = Class.forName("sun.misc.Unsafe").getDeclaredField("theUnsafe");
        field.setAccessible(true);
        unsafe = field.get(null);
        allocateInstance = unsafe.getClass().getMethod("allocateInstance", Class.class);
        measure("plain", Kinds::plain);
        measure("inherited", Kinds::inherited);
        measure("unescaped", Kinds::unescaped);
        measure("primitives", Kinds::primitives);
        measure("references", Kinds::references);
        measure("ranks", Kinds::ranks);
        measure("arrayClone", Kinds::arrayClone);
        measure("instanceClone", Kinds::instanceClone);
        measure("copyOf", Kinds::copyOf);
        measure("copyOfRange", Kinds::copyOfRange);
        measure("reflectedArray", Kinds::reflectedArray);
        measure("reflectedRanks", Kinds::reflectedRanks);
        measure("lambda", Kinds::lambda);
        measure("boxed", Kinds::boxed);
        measure("builder", Kinds::builder);
        measure("wideString", Kinds::wideString);
        measure("product", Kinds::product);
        measure("exception", Kinds::exception);
        measure("overriddenClone", Kinds::overriddenClone);
        measure("refused", Kinds::refused);
        measure("collections", Kinds::collections);
        measure("reflected", Kinds::reflected);
    }
}
