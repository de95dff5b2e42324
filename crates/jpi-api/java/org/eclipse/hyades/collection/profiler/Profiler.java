package org.eclipse.hyades.collection.profiler;

import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;

/**
 * TPTP's older interface to application mode, for programs that were written for it. It has the members of the class
 * in Eclipse's {@code hcframe.jar}, and the same native methods. Start Java with {@code -XrunpiAgent:server=application}.
 *
 * @see org.eclipse.tptp.platform.jvmti.runtime.profiler.Profiler
 */
public final class Profiler {
    /** Mode: calls. */
    public static final int PROFILER_EXECUTION_ONLY = 1;
    /** Mode: objects. */
    public static final int PROFILER_HEAP_ONLY = 2;
    /** Mode: calls and objects. It is the default. */
    public static final int PROFILER_EXECUTION_AND_HEAP = 3;
    /** Mode: objects, with {@link #optimizedHeapInfoSnapshot}. */
    public static final int PROFILER_OPTIMIZED_HEAP_ONLY = 4;

    /** The fragment is in the trace. */
    public static final int EMIT_XML_SUCCESS = 0;
    /** Profiling is not running, so the fragment was dropped. */
    public static final int EMIT_XML_SUSPENDED_IO = 1;
    /** The fragment was refused or could not be written, or there is no agent. */
    public static final int EMIT_XML_FAIL = 2;

    private static Profiler instance;

    private final List<String> snapshots = new ArrayList<>();
    private int mode = PROFILER_EXECUTION_AND_HEAP;
    private boolean profiling;

    private Profiler() {}

    /**
     * Returns the JVM's one profiler.
     *
     * @return the profiler
     * @throws ProfilerNotAvailableException if the agent is not loaded, or not with {@code server=application}
     */
    public static synchronized Profiler getProfiler() throws ProfilerNotAvailableException {
        String advice = " Start Java with -XrunpiAgent:server=application.";
        try {
            if (instance == null) {
                Profiler first = new Profiler();
                if (first.initialize0() < 0) {
                    throw new ProfilerNotAvailableException("The jpi agent is not in application mode." + advice);
                }
                instance = first;
            }
            return instance;
        } catch (UnsatisfiedLinkError absent) {
            throw new ProfilerNotAvailableException("The jpi agent is not loaded." + advice);
        }
    }

    /**
     * Chooses what is measured.
     *
     * @param mode one of the modes above
     * @throws ProfilerNotAvailableException if it is not
     */
    public synchronized void setMode(int mode) throws ProfilerNotAvailableException {
        if (mode < PROFILER_EXECUTION_ONLY || mode > PROFILER_OPTIMIZED_HEAP_ONLY) {
            throw new ProfilerNotAvailableException("There is no mode " + mode + ".");
        }
        setMode0(mode);
        this.mode = mode;
    }

    /**
     * Adds the probes, unless they are in.
     *
     * @param currentThreadOnly whether to leave other threads' calls out of the trace
     */
    public void startProfiling(boolean currentThreadOnly) {
        startProfiling(currentThreadOnly, 0);
    }

    /**
     * Adds the probes, unless they are in.
     *
     * @param currentThreadOnly whether to leave other threads' calls out of the trace
     * @param boundaryDepth has no effect: methods that the filters exclude never get probes
     */
    public synchronized void startProfiling(boolean currentThreadOnly, int boundaryDepth) {
        profiling = profiling || startProfiling0(currentThreadOnly, boundaryDepth) == 0;
    }

    /** Writes out what was measured, and removes the probes. */
    public synchronized void stopProfiling() {
        stopProfiling0();
        profiling = false;
    }

    /**
     * Tells whether the probes are in.
     *
     * @return true if so
     */
    public synchronized boolean isProfiling() {
        return profiling;
    }

    /** Notes the time from which the next {@link #analyzeHeap} counts objects as new. */
    public void markHeap() {
        markHeap0();
    }

    /**
     * Runs a collection, and brings the trace's live objects up to date under a name.
     *
     * @param name what the trace calls this moment
     */
    public void analyzeHeap(String name) {
        analyzeHeap0(name);
    }

    /**
     * In {@link #PROFILER_OPTIMIZED_HEAP_ONLY}, analyzes the heap and saves a copy of the trace so far.
     *
     * @return null, as Eclipse's does
     */
    public synchronized List<String> optimizedHeapInfoSnapshot() {
        if (mode == PROFILER_OPTIMIZED_HEAP_ONLY) {
            snapshots.add(optimizedHeapDump0());
        }
        return null;
    }

    /**
     * Takes a last {@link #optimizedHeapInfoSnapshot}.
     *
     * @return the paths of the copies since the last call, with null for one that failed; null in any other mode
     */
    public synchronized List<String> stopOptimizedHeapInfoSnapshot() {
        if (mode != PROFILER_OPTIMIZED_HEAP_ONLY) {
            return null;
        }
        snapshots.add(stopOptimizedHeapInfoSnapshot0());
        List<String> paths = new ArrayList<>(snapshots);
        snapshots.clear();
        return paths;
    }

    /** As {@link org.eclipse.tptp.platform.jvmti.runtime.profiler.Profiler#disableGC}. */
    public void disableGC() {
        disableGC0();
    }

    /** Undoes one {@link #disableGC}, if there is one. */
    public void enableGC() {
        enableGC0();
    }

    /** Runs a full collection, unless collection is disabled. */
    public void runGC() {
        runGC0();
    }

    /** Stops profiling, and enables collection. */
    public synchronized void release() {
        release0();
        profiling = false;
    }

    /**
     * Puts XML of the program's own into the trace.
     *
     * @param fragment one or more well-formed elements
     * @return {@link #EMIT_XML_SUCCESS}, {@link #EMIT_XML_SUSPENDED_IO} or {@link #EMIT_XML_FAIL}
     */
    public static int emitXMLFragment(String fragment) {
        byte[] utf8 = fragment == null ? null : fragment.getBytes(StandardCharsets.UTF_8);
        return emitXMLFragment(utf8, 0, utf8 == null ? 0 : utf8.length);
    }

    /**
     * Puts XML of the program's own into the trace.
     *
     * @param utf8 holds the fragment
     * @param offset where it starts
     * @param length how many bytes it has
     * @return {@link #EMIT_XML_SUCCESS}, {@link #EMIT_XML_SUSPENDED_IO} or {@link #EMIT_XML_FAIL}
     */
    public static int emitXMLFragment(byte[] utf8, int offset, int length) {
        try {
            return emitXMLFragment0(utf8, offset, length);
        } catch (UnsatisfiedLinkError absent) {
            return EMIT_XML_FAIL;
        }
    }

    /**
     * Reads the trace's clock. It needs the agent.
     *
     * @return seconds since 1970
     */
    public static double getCurrentTime() {
        return getCurrentTime0();
    }

    /**
     * Reads the calling thread's CPU clock. It needs the agent.
     *
     * @return seconds
     */
    public static double getCurrentThreadCpuTime() {
        return getCurrentThreadCpuTime0();
    }

    private native int initialize0();

    private native void setMode0(int mode);

    private native int startProfiling0(boolean currentThreadOnly, int boundaryDepth);

    private native void stopProfiling0();

    private native void markHeap0();

    private native void analyzeHeap0(String name);

    private native String optimizedHeapDump0();

    private native String stopOptimizedHeapInfoSnapshot0();

    private native void disableGC0();

    private native void enableGC0();

    private native void runGC0();

    private native void release0();

    private static native int emitXMLFragment0(byte[] utf8, int offset, int length);

    private static native double getCurrentTime0();

    private static native double getCurrentThreadCpuTime0();
}
