package jpi;

/**
 * What rewritten methods call. Only the path that the JIT must inline is here: one lookup in a table that Rust fills.
 * Everything else is a native call. ARCHITECTURE.md explains the design; {@code calls/cells.rs} and
 * {@code calls/edge_cache.rs} own the layouts.
 *
 * <p>The agent defines this class as {@code java.lang.JpiProbes}, since every class loader and module can see that
 * package. It calls no Java code, which could itself be probed.
 */
public final class Probes {
    private static final Unsafe UNSAFE = Unsafe.getUnsafe();
    static final long THREAD_ID = threadIdOffset();
    private static final long CELLS = link();

    private static final int CELL_MASK = 0xffff;
    private static final int CELL_SHIFT = 6;
    private static final long CELL_CONNECTED = 0;
    private static final long CELL_TABLE = 8;
    private static final long CELL_THREAD = 16;
    private static final long CELL_ROW = 24;
    private static final long CELL_PINNED = 40;

    private static final int ENTRY_SHIFT = 4;
    private static final long ENTRY_ROW = 4;
    private static final long ENTRY_CALLS = 8;

    private static final int PAGE_SHIFT = 11;
    private static final int PAGE_SIZE = 1 << PAGE_SHIFT;

    /**
     * Each method's column in the edge cache, or 0 until it proves hot. The JIT takes a stable element that is set as a
     * constant, so a hot method compiles with no test of it and with no timing code.
     */
    @Stable
    private static final char[][] COLUMNS = new char[2048][];

    static {
        if (CELLS == 0) {
            throw new InternalError("the agent could not bind the probes");
        }
    }

    private Probes() {}

    private static long threadIdOffset() {
        try {
            return UNSAFE.objectFieldOffset(Thread.class.getDeclaredField("tid"));
        } catch (NoSuchFieldException absent) {
            throw new InternalError(absent);
        }
    }

    @ForceInline
    @Hidden
    private static int column(int method) {
        char[] page = COLUMNS[method >> PAGE_SHIFT];
        return page == null ? 0 : page[method & (PAGE_SIZE - 1)];
    }

    /** Counts a call of a method that calls nothing. */
    @ForceInline
    @Hidden
    public static void count(int method) {
        int column = column(method);
        long thread = UNSAFE.getLong(Thread.currentThread(), THREAD_ID);
        long cell = CELLS + ((thread & CELL_MASK) << CELL_SHIFT);
        if (column != 0 && UNSAFE.getLong(null, cell + CELL_CONNECTED) == thread) {
            long row = UNSAFE.getInt(null, cell + CELL_ROW);
            long entry = UNSAFE.getLong(null, cell + CELL_TABLE) + row + ((long) column << ENTRY_SHIFT);
            if (UNSAFE.getInt(null, entry) == column) {
                UNSAFE.putLong(null, entry + ENTRY_CALLS, UNSAFE.getLong(null, entry + ENTRY_CALLS) + 1);
                return;
            }
        }
        enterUncached(method);
    }

    /** Counts a call and makes it the thread's current context. Returns the caller's row, or a negative token if the call is timed. */
    @ForceInline
    @Hidden
    public static int enter(int method) {
        int column = column(method);
        if (column == 0) {
            return enterTimed(method);
        }
        long thread = UNSAFE.getLong(Thread.currentThread(), THREAD_ID);
        long cell = CELLS + ((thread & CELL_MASK) << CELL_SHIFT);
        // The masks show the JIT that the token is not negative, so that it drops the test in exit.
        if (UNSAFE.getLong(null, cell + CELL_CONNECTED) == thread) {
            int row = UNSAFE.getInt(null, cell + CELL_ROW) & Integer.MAX_VALUE;
            long entry = UNSAFE.getLong(null, cell + CELL_TABLE) + row + ((long) column << ENTRY_SHIFT);
            if (UNSAFE.getInt(null, entry) == column) {
                UNSAFE.putLong(null, entry + ENTRY_CALLS, UNSAFE.getLong(null, entry + ENTRY_CALLS) + 1);
                UNSAFE.putInt(null, cell + CELL_ROW, UNSAFE.getInt(null, entry + ENTRY_ROW));
                return row;
            }
        }
        return enterUncached(method) & Integer.MAX_VALUE;
    }

    /**
     * Makes the caller the thread's current context again. Finding the cell afresh measures a tenth faster on real
     * programs than carrying it in the token, where the store's address would wait for the row.
     */
    @ForceInline
    @Hidden
    public static void exit(int token) {
        long thread = UNSAFE.getLong(Thread.currentThread(), THREAD_ID);
        long cell = CELLS + ((thread & CELL_MASK) << CELL_SHIFT);
        if (token < 0) {
            exitSlowly(thread, token);
        } else if (UNSAFE.getLong(null, cell + CELL_THREAD) == thread) {
            UNSAFE.putInt(null, cell + CELL_ROW, token);
        } else {
            // A call site of its own: few programs get here, so the JIT leaves it out.
            exitSlowly(thread, token);
        }
    }

    /** Stores a method's result where nobody reads it, so that the JIT computes it before the exit that follows. */
    @ForceInline
    @Hidden
    public static void pin(long result) {
        long thread = UNSAFE.getLong(Thread.currentThread(), THREAD_ID);
        UNSAFE.putLong(null, CELLS + ((thread & CELL_MASK) << CELL_SHIFT) + CELL_PINNED, result);
    }

    @ForceInline
    @Hidden
    public static void pin(double result) {
        pin(Double.doubleToRawLongBits(result));
    }

    /** Makes the method that got {@code token} the current context again, after it caught an exception. */
    @DontInline
    @Hidden
    public static void resume(int token, int method) {
        resumeSlowly(UNSAFE.getLong(Thread.currentThread(), THREAD_ID), token, method);
    }

    @DontInline
    @Hidden
    public static int enterTimed(int method) {
        Thread thread = Thread.currentThread();
        return enterSlowly(thread, UNSAFE.getLong(thread, THREAD_ID), method, true);
    }

    @DontInline
    @Hidden
    private static int enterUncached(int method) {
        Thread thread = Thread.currentThread();
        return enterSlowly(thread, UNSAFE.getLong(thread, THREAD_ID), method, false);
    }

    /** Called by the agent, from one thread at a time, when a method proves hot. */
    @Hidden
    private static void setColumn(int method, int column) {
        if (COLUMNS[method >> PAGE_SHIFT] == null) {
            COLUMNS[method >> PAGE_SHIFT] = new char[PAGE_SIZE];
        }
        COLUMNS[method >> PAGE_SHIFT][method & (PAGE_SIZE - 1)] = (char) column;
    }

    @Hidden
    private static native int enterSlowly(Thread thread, long threadId, int method, boolean timed);

    @Hidden
    private static native void exitSlowly(long threadId, int token);

    @Hidden
    private static native void resumeSlowly(long threadId, int token, int method);

    /** With the next two, the probes of rules. */
    @Hidden
    public static native void ruleCount(int rule);

    @Hidden
    public static native long ruleBegin(int rule);

    @Hidden
    public static native void ruleEnd(long start, int rule);

    private static void linkRules() {
        ruleCount(-1);
        ruleEnd(ruleBegin(-1), -1);
    }

    private static native long link();
}
