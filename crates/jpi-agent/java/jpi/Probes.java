package jpi;

/**
 * What rewritten methods call. Only the path that the JIT must inline is here: one lookup in a table that Rust fills.
 * Everything else is a native call. ARCHITECTURE.md explains the design; {@code calls/cells.rs} and
 * {@code calls/table.rs} own the layouts.
 *
 * <p>The agent defines this class as {@code java.lang.JpiProbes}, since every class loader and module can see that
 * package. It calls no Java code, which could itself be probed. The three busy probes call no helper either: C1 would
 * count each such call, and a young program spends much of its time in C1's code.
 */
public final class Probes {
    private static final Unsafe UNSAFE = Unsafe.getUnsafe();
    static final long THREAD_ID = offsetOf(Thread.class, "tid");
    private static final long CELLS = link();
    private static final long TABLE = tableAddress();
    /** Whatever a thread's field holds, masked with this it is a row that may be read. */
    private static final int ROW_MASK = rowMask();

    private static final int CELL_MASK = 0xffff;
    private static final int CELL_SHIFT = 6;
    private static final long CELL_PINNED = 0;
    private static final long CELL_SEED = 8;

    private static final int ENTRY_SHIFT = 4;
    private static final long ENTRY_ROW = 4;
    private static final long ENTRY_CALLS = 8;

    private static final int PAGE_SHIFT = 11;
    private static final int PAGE_MASK = (1 << PAGE_SHIFT) - 1;

    /**
     * Each method's column in the edge cache, or 0 until it proves hot. The JIT takes a stable element that is set as a
     * constant, so a hot method compiles with no test of it and with no timing code.
     */
    @Stable
    private static final char[][] COLUMNS = new char[2048][];

    private Probes() {}

    static long offsetOf(Class<?> owner, String field) {
        try {
            return UNSAFE.objectFieldOffset(owner.getDeclaredField(field));
        } catch (NoSuchFieldException absent) {
            throw new InternalError(absent);
        }
    }

    /** The thread's current context. {@code calls/row_field.rs} says why it is kept in this field. */
    @ForceInline
    @Hidden
    private static int row() {
        return Carrier.currentThread().threadLocalRandomSecondarySeed & ROW_MASK;
    }

    @ForceInline
    @Hidden
    private static void setRow(int row) {
        Carrier.currentThread().threadLocalRandomSecondarySeed = row;
    }

    @ForceInline
    @Hidden
    private static long threadId() {
        return UNSAFE.getLong(Thread.currentThread(), THREAD_ID);
    }

    @ForceInline
    @Hidden
    private static long cell() {
        return CELLS + ((threadId() & CELL_MASK) << CELL_SHIFT);
    }

    /** Counts a call of a method that calls nothing. */
    @ForceInline
    @Hidden
    public static void count(int method) {
        char[] page = COLUMNS[method >> PAGE_SHIFT];
        int column = page == null ? 0 : page[method & PAGE_MASK];
        int row = Carrier.currentThread().threadLocalRandomSecondarySeed & ROW_MASK;
        long entry = TABLE + row + (column << ENTRY_SHIFT);
        if (column != 0 && UNSAFE.getInt(null, entry) == row) {
            UNSAFE.putLong(null, entry + ENTRY_CALLS, UNSAFE.getLong(null, entry + ENTRY_CALLS) + 1);
        } else {
            enterSlowly(method, false);
        }
    }

    /** Counts a call and makes it the thread's current context. Returns the caller's row, or a negative token if the call is timed. */
    @ForceInline
    @Hidden
    public static int enter(int method) {
        char[] page = COLUMNS[method >> PAGE_SHIFT];
        int column = page == null ? 0 : page[method & PAGE_MASK];
        if (column == 0) {
            return enterSlowly(method, true);
        }
        Carrier thread = Carrier.currentThread();
        int row = thread.threadLocalRandomSecondarySeed & ROW_MASK;
        long entry = TABLE + row + (column << ENTRY_SHIFT);
        int next;
        if (UNSAFE.getInt(null, entry) == row) {
            UNSAFE.putLong(null, entry + ENTRY_CALLS, UNSAFE.getLong(null, entry + ENTRY_CALLS) + 1);
            next = UNSAFE.getInt(null, entry + ENTRY_ROW);
        } else {
            // The mask shows the JIT that no token is negative, so that it drops the test in exit.
            row = enterSlowly(method, false) & ROW_MASK;
            next = thread.threadLocalRandomSecondarySeed;
        }
        // One store for both paths, so that the probe of an inlined callee need not load it again.
        thread.threadLocalRandomSecondarySeed = next;
        return row;
    }

    @ForceInline
    @Hidden
    public static int enterTimed(int method) {
        return enterSlowly(method, true);
    }

    /** Makes the caller the thread's current context again. */
    @ForceInline
    @Hidden
    public static void exit(int token) {
        if (token < 0) {
            exitTimed(token);
        } else {
            Carrier.currentThread().threadLocalRandomSecondarySeed = token;
        }
    }

    /** Keeps the JIT from moving an entry's store past the work that follows, whose time would then be the caller's. */
    @ForceInline
    @Hidden
    public static void anchor() {
        UNSAFE.getLongVolatile(null, TABLE);
    }

    /** Stores a method's result where nobody reads it, so that the JIT computes it before the exit that follows. */
    @ForceInline
    @Hidden
    public static void pin(long result) {
        UNSAFE.putLongOpaque(null, cell() + CELL_PINNED, result);
    }

    @ForceInline
    @Hidden
    public static void pin(double result) {
        pin(Double.doubleToRawLongBits(result));
    }

    /** Where the JDK keeps the seed whose field holds the row. Threads may share one, since it is only a source of noise. */
    @ForceInline
    @Hidden
    public static long seedAddress() {
        return cell() + CELL_SEED;
    }

    /** Makes the method that got {@code token} the current context again, after it caught an exception. */
    @DontInline
    @Hidden
    public static void resume(int token, int method) {
        char[] page = COLUMNS[method >> PAGE_SHIFT];
        int column = page == null ? 0 : page[method & PAGE_MASK];
        if (token >= 0 && column != 0) {
            // Nearly always the callees' exits have put it right already.
            long entry = TABLE + token + (column << ENTRY_SHIFT);
            if (UNSAFE.getInt(null, entry) == token && UNSAFE.getInt(null, entry + ENTRY_ROW) == row()) {
                return;
            }
        }
        setRow(resume(threadId(), row(), token, method));
    }

    @DontInline
    @Hidden
    private static int enterSlowly(int method, boolean timed) {
        long tokenAndRow = enter(Thread.currentThread(), threadId(), row(), method, timed);
        setRow((int) tokenAndRow);
        return (int) (tokenAndRow >> 32);
    }

    @DontInline
    @Hidden
    private static void exitTimed(int token) {
        setRow(exit(threadId(), row(), token));
    }

    /** Called by a carrier, before and after it runs a virtual thread. */
    @Hidden
    public static void setMounted(Thread thread, boolean isMounted) {
        setMounted(UNSAFE.getLong(thread, THREAD_ID), isMounted);
    }

    @Hidden
    private static native void setMounted(long threadId, boolean isMounted);

    /** Called by the agent, from one thread at a time, when a method proves hot. */
    @Hidden
    private static void setColumn(int method, int column) {
        if (COLUMNS[method >> PAGE_SHIFT] == null) {
            COLUMNS[method >> PAGE_SHIFT] = new char[PAGE_MASK + 1];
        }
        COLUMNS[method >> PAGE_SHIFT][method & PAGE_MASK] = (char) column;
    }

    /** With the next two, the slow paths. Each takes the thread's row, and returns its new one. */
    @Hidden
    private static native long enter(Thread thread, long threadId, int row, int method, boolean timed);

    @Hidden
    private static native int exit(long threadId, int row, int token);

    @Hidden
    private static native int resume(long threadId, int row, int token, int method);

    /** With the next two, the probes of rules. */
    @Hidden
    public static native void ruleCount(int rule);

    @ForceInline
    @Hidden
    public static long ruleBegin(int rule, boolean isWatched) {
        return beginCall(rule, isWatched, threadId(), Thread.currentThread());
    }

    @ForceInline
    @Hidden
    public static void ruleEnd(int rule, boolean isWatched, long token) {
        endCall(rule, isWatched, threadId(), token);
    }

    @Hidden
    private static native long beginCall(int rule, boolean isWatched, long threadId, Thread thread);

    @Hidden
    private static native void endCall(int rule, boolean isWatched, long threadId, long token);

    private static void linkRules() {
        ruleCount(-1);
        ruleEnd(-1, false, ruleBegin(-1, false));
    }

    /** Binds the other native methods, and returns the address of the cells. */
    private static native long link();

    private static native long tableAddress();

    private static native int rowMask();
}
