package jpi;

/**
 * What methods call for a plug-in. Each probe appends one step to a buffer of its thread, which Rust hands over when it is
 * full. {@code plugins/cells.rs} owns the layouts. A word is a method's id, a plug-in's slot and the kind of step.
 *
 * <p>The agent defines this class as {@code java.lang.JpiPluginProbes}. It calls no Java code, which could be probed.
 */
public final class PluginProbes {
    private static final Unsafe UNSAFE = Unsafe.getUnsafe();
    private static final long THREAD_ID = Probes.THREAD_ID;
    private static final long CELLS = link();

    private static final int SLOT_SHIFT = 3;
    private static final int SLOTS = 32;
    private static final int THREAD_BITS = 16;
    private static final int CELL_SHIFT = 6;
    private static final long CELL_CONNECTED = 0;
    private static final long CELL_CONTROL = 8;
    private static final long CELL_NEXT = 16;
    private static final long CELL_END = 24;
    private static final long CELL_IGNORED = 32;

    private static final long CALLS = 1;
    private static final long ALLOCATIONS = 4;
    private static final long STEP_BYTES = 16;

    static {
        if (CELLS == 0) {
            throw new InternalError("the agent could not bind the probes");
        }
    }

    private PluginProbes() {}

    @ForceInline
    @Hidden
    public static void step(int word) {
        long control = control(word);
        if ((control & CALLS) != 0) {
            append(control, word, 0, 0);
        }
    }

    @ForceInline
    @Hidden
    public static void timedStep(int word) {
        long control = control(word);
        if ((control & CALLS) != 0) {
            append(control, word, 0, System.nanoTime());
        }
    }

    @Hidden
    public static void allocated(Object object, int word, int classId) {
        long control = control(word);
        if ((control & ALLOCATIONS) != 0) {
            append(control, word, classId, sizeOf(object));
        }
    }

    /** For an array of several dimensions, which holds only new arrays or nothing. */
    @Hidden
    public static void allocatedNested(Object array, int word, int classId) {
        allocated(array, word, classId);
        if (array instanceof Object[] && ((Object[]) array).length > 0 && ((Object[]) array)[0] != null) {
            int rowClassId = componentOf(classId);
            for (Object row : (Object[]) array) {
                allocatedNested(row, word, rowClassId);
            }
        }
    }

    @ForceInline
    @Hidden
    private static long slot(int word) {
        return word >> SLOT_SHIFT & (SLOTS - 1);
    }

    /** Which groups the plug-in has on. It differs after every change. */
    @ForceInline
    @Hidden
    private static long control(int word) {
        return UNSAFE.getLongVolatile(null, CELLS + ((SLOTS << THREAD_BITS | slot(word)) << CELL_SHIFT) + CELL_CONTROL);
    }

    @ForceInline
    @Hidden
    private static void append(long control, int word, int classId, long value) {
        long thread = UNSAFE.getLong(Thread.currentThread(), THREAD_ID);
        long cell = CELLS + ((slot(word) << THREAD_BITS | thread & (1 << THREAD_BITS) - 1) << CELL_SHIFT);
        long head = (long) classId << 32 | word;
        long next = UNSAFE.getLong(null, cell + CELL_NEXT);
        if (UNSAFE.getLong(null, cell + CELL_CONNECTED) == thread
                && UNSAFE.getLong(null, cell + CELL_CONTROL) == control
                && next < UNSAFE.getLong(null, cell + CELL_END)) {
            UNSAFE.putLong(null, next, head);
            UNSAFE.putLong(null, next + 8, value);
            // Another thread may read all that lies before CELL_NEXT.
            UNSAFE.storeFence();
            UNSAFE.putLong(null, cell + CELL_NEXT, next + STEP_BYTES);
        } else {
            appendUnlessIgnored(cell, thread, head, value);
        }
    }

    @DontInline
    @Hidden
    private static void appendUnlessIgnored(long cell, long thread, long head, long value) {
        if (UNSAFE.getLong(null, cell + CELL_IGNORED) != thread) {
            appendSlowly(Thread.currentThread(), thread, head, value);
        }
    }

    @Hidden
    private static native void appendSlowly(Thread thread, long threadId, long head, long value);

    @Hidden
    private static native long sizeOf(Object object);

    @Hidden
    private static native int componentOf(int arrayClassId);

    private static native long link();
}
