package jpi;

/**
 * What methods call under the heap profiler. {@code allocations.rs} in {@code jpi-instrument} says where;
 * {@code heap/cells.rs} and {@code heap/table.rs} own the layouts.
 *
 * <p>The agent defines this class as {@code java.lang.JpiHeapProbes}. It allocates nothing and calls no Java code,
 * since {@code Object}'s constructor calls it.
 */
public final class HeapProbes {
    private static final Unsafe UNSAFE = Unsafe.getUnsafe();
    private static final long THREAD_ID = Probes.THREAD_ID;
    private static final long CELLS = link();

    private static final int CELL_MASK = 0x3ffff;
    private static final int CELL_SHIFT = 6;
    private static final long CELL_OWNER = 0;
    private static final long CELL_CALLERS = 8;
    private static final long CELL_CONNECTED = 16;
    private static final long CELL_TABLE = 24;
    private static final long CELL_TABLE_MASK = 32;
    private static final long CELL_FOLDS = 40;
    private static final long CELL_COUNTED = 44;
    private static final long CELL_LINE = 48;
    private static final long OWNERS = CELLS + CELL_OWNER;
    private static final long HASHES = CELLS + CELL_CALLERS;
    private static final long LINES = CELLS + CELL_LINE;
    /** The hash in the cell after the direct ones is not 0 while allocations are counted. */
    private static final long SWITCH = ((CELL_MASK + 1L) << CELL_SHIFT) + CELL_CALLERS;

    private static final long ENTRY_BYTES = 32;
    private static final long ENTRY_TYPE = 8;
    private static final long ENTRY_LAYOUT = 12;
    private static final long ENTRY_OBJECTS = 16;
    private static final long ENTRY_BYTES_LEFT = 24;

    private static final long MIX = 0x9e3779b97f4a7c15L;
    private static final long OTHER_MIX = 0xd1342543de82ef95L;
    private static final long FOLDED = 0xffffffff00000000L;
    private static final int LINE_BITS = 10;
    private static final int NO_LENGTH = -1;

    static {
        if (CELLS == 0) {
            throw new InternalError("the agent could not bind the probes");
        }
    }

    /** A compact header is the mark alone, with the class in its top 22 bits. */
    private static final boolean IS_COMPACT = Probes.offsetOf(Integer.class, "value") <= UNSAFE.addressSize();
    /** Not final, since the JIT does not compile a read at this offset if it is a constant. */
    private static long classWordOffset = IS_COMPACT ? 4 : UNSAFE.addressSize();

    private HeapProbes() {}

    @ForceInline
    @Hidden
    private static long ownIndex() {
        long thread = UNSAFE.getLong(Thread.currentThread(), THREAD_ID);
        long index = thread & CELL_MASK;
        return UNSAFE.getLong(null, OWNERS + (index << CELL_SHIFT)) == thread ? index : findCell(thread);
    }

    /**
     * A thread's context is the line that runs in its innermost included method, and a 64-bit hash of the included
     * methods down to that one. A method leaves both as it found them: this gives the cell's index above that line.
     *
     * <p>C2 reduces {@code (index << 32) + line >>> 32} to {@code index}. Otherwise each address would wait for the line
     * that the last probe stored, which doubles the time of a program with many calls.
     */
    @ForceInline
    @Hidden
    public static long cell() {
        long index = ownIndex();
        return (index << 32) + (UNSAFE.getInt(null, LINES + (index << CELL_SHIFT)) & ~FOLDED);
    }

    /** The hash, which is 0 outside all included methods. */
    @ForceInline
    @Hidden
    public static long context(long cell) {
        return UNSAFE.getLong(null, HASHES + (cell >>> 32 << CELL_SHIFT));
    }

    @ForceInline
    @Hidden
    public static void setContext(long cell, long hash) {
        long offset = cell >>> 32 << CELL_SHIFT;
        UNSAFE.putLong(null, HASHES + offset, hash);
        UNSAFE.putInt(null, LINES + offset, (int) cell);
    }

    /** Charges what follows to a line of the method that was entered with the hash {@code outer}. */
    @ForceInline
    @Hidden
    public static void at(long cell, long outer, int line) {
        long offset = cell >>> 32 << CELL_SHIFT;
        UNSAFE.putLong(null, HASHES + offset, ((outer ^ outer >>> 32) + (line >>> LINE_BITS)) * MIX);
        UNSAFE.putInt(null, LINES + offset, line);
    }

    /** A constructor is about to call another: the object is its creator's, if that is included. */
    @ForceInline
    @Hidden
    public static void delegate(long cell, long outer, int line) {
        setContext(outer == 0 ? cell & FOLDED | line & ~FOLDED : cell, ((outer ^ outer >>> 32) + (line >>> LINE_BITS)) * OTHER_MIX);
    }

    /** The JVM's number for an object's class. No other loaded class has it, but one that was unloaded may have had it. */
    @ForceInline
    @Hidden
    private static int classWord(Object object) {
        return UNSAFE.getInt(object, classWordOffset) >>> (IS_COMPACT ? 10 : 0);
    }

    /** Above 0. It tells apart the classes that have had one {@link #classWord} in turn. */
    @ForceInline
    @Hidden
    private static int type(Object object) {
        return System.identityHashCode(object.getClass()) & Integer.MAX_VALUE | 1;
    }

    @DontInline
    @Hidden
    public static void instance(Object object) {
        count(object, type(object), NO_LENGTH);
    }

    @DontInline
    @Hidden
    public static void array(Object array, int length) {
        count(array, type(array), length);
    }

    @Hidden
    public static void anyArray(Object array) {
        array(array, java.lang.reflect.Array.getLength(array));
    }

    /** Counts an array and the arrays within it. A backtrace may hold its first element twice. */
    @Hidden
    public static void arrays(Object array) {
        if (array != null && array.getClass().isArray()) {
            anyArray(array);
            if (array instanceof Object[]) {
                Object[] elements = (Object[]) array;
                for (int index = 0; index < elements.length; index++) {
                    if (index == 0 || elements[index] != elements[0]) {
                        arrays(elements[index]);
                    }
                }
            }
        }
    }

    /** Counts what a virtual call of {@code Object.clone} gave. The sign bit has the agent look for an override. */
    @DontInline
    @Hidden
    public static void cloned(Object copy) {
        if (copy != null) {
            int length = copy.getClass().isArray() ? java.lang.reflect.Array.getLength(copy) : NO_LENGTH;
            count(copy, type(copy) | Integer.MIN_VALUE, length);
        }
    }

    /** Says whether the result of an intrinsic needs no counting: its body has run, or it was given the array. */
    @ForceInline
    @Hidden
    public static void setCounted(Object result) {
        UNSAFE.putInt(null, CELLS + (ownIndex() << CELL_SHIFT) + CELL_COUNTED, result == null ? 0 : 1);
    }

    @ForceInline
    @Hidden
    public static void unlessCounted(Object array) {
        if (array != null && UNSAFE.getInt(null, CELLS + (ownIndex() << CELL_SHIFT) + CELL_COUNTED) == 0) {
            anyArray(array);
        }
    }

    /** Uses an object in a way that the JIT cannot see through, so that it keeps the code that makes it. */
    @DontInline
    @Hidden
    public static void keep(Object object) {}

    /** A virtual thread counts in its carrier's table: it cannot leave its carrier in here. */
    @ForceInline
    @Hidden
    private static void count(Object object, int type, int length) {
        long thread = UNSAFE.getLong(Thread.currentThread(), THREAD_ID);
        long carrier = UNSAFE.getLong(Carrier.currentCarrierThread(), THREAD_ID);
        long cell = CELLS + ((thread & CELL_MASK) << CELL_SHIFT);
        long home = CELLS + ((carrier & CELL_MASK) << CELL_SHIFT);
        if (UNSAFE.getLong(null, cell + CELL_OWNER) == thread && UNSAFE.getLong(null, home + CELL_CONNECTED) == carrier) {
            long callers = UNSAFE.getLong(null, cell + CELL_CALLERS);
            long site = ((long) classWord(object) << 32) + (UNSAFE.getInt(null, cell + CELL_LINE) & ~FOLDED);
            long entry = find(home, callers + site, type);
            if (entry == 0 && UNSAFE.getInt(null, home + CELL_FOLDS) != 0 && callers != 0) {
                entry = find(home, FOLDED + site, type);
            }
            if (entry != 0) {
                int layout = UNSAFE.getInt(null, entry + ENTRY_LAYOUT);
                long size = length < 0 ? layout : ((long) length << (layout & 3)) + (layout >> 16) & (short) layout >> 2;
                long left = UNSAFE.getLong(null, entry + ENTRY_BYTES_LEFT) - size;
                if (left >= 0) {
                    UNSAFE.putLong(null, entry + ENTRY_BYTES_LEFT, left);
                    UNSAFE.putLong(null, entry + ENTRY_OBJECTS, UNSAFE.getLong(null, entry + ENTRY_OBJECTS) + 1);
                    return;
                }
            }
        }
        if (UNSAFE.getLong(null, CELLS + SWITCH) != 0) {
            countSlowly(object, classWord(object), type, length, thread, carrier);
        }
    }

    @ForceInline
    @Hidden
    private static long find(long home, long context, int type) {
        long table = UNSAFE.getLong(null, home + CELL_TABLE);
        long mask = UNSAFE.getLong(null, home + CELL_TABLE_MASK);
        for (long offset = (context + type) * MIX >>> 39; ; offset += ENTRY_BYTES) {
            long entry = table + (offset & mask);
            int found = UNSAFE.getInt(null, entry + ENTRY_TYPE);
            if (found == type && UNSAFE.getLong(null, entry) == context) {
                return entry;
            }
            if (found == 0) {
                return 0;
            }
        }
    }

    /** The program has asked for a collection, and had it. */
    @Hidden
    public static native void collected();

    /** The program has ended, and the JVM can still collect. */
    @Hidden
    public static native void ending();

    @Hidden
    private static native void countSlowly(Object object, int classWord, int type, int length, long threadId, long carrierId);

    @Hidden
    private static native long findCell(long threadId);

    private static native long link();
}
